"""The units of a transcript. Each is small, never changes, and is drawn only when it is in view."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from typing import Protocol

from rich.cells import cell_len
from textual.strip import Strip

from swarm_tui.messages import ToolCall
from swarm_tui.models.protocol import arguments_or_nothing
from swarm_tui.text import clip_middle, counted, printable
from swarm_tui.tui.drawing.code import code_rows, diff_rows
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.markdown import Fence, markdown_rows, split
from swarm_tui.tui.drawing.rows import Row, Span, hanging, row
from swarm_tui.tui.drawing.table import column_widths, rule_row, table_row

FOLDED_DIFF_LINES = 12
UNFOLDED_DIFF_LINES = 300
LIVE_OUTPUT_LINES = 4
LINES_A_BLOCK = 30
MAX_UNFOLDED_CHARS = 100_000
_FILE_HEADER = re.compile(r"^(?:index \w+\.\.|--- |\+\+\+ ).*\n?", re.M)


class Block(Hashable, Protocol):
    @property
    def text(self) -> str:
        """What a search looks in."""

    def rows(self, width: int, look: Look) -> list[Strip]: ...


@lru_cache(768)
def rows_of(block: Block, width: int, look: Look) -> list[Strip]:
    return block.rows(width, look) or BLANK.rows(width, look)


@dataclass(frozen=True, eq=False, slots=True)
class Prose:
    text: str
    fence: Fence | None = None
    is_open: bool = False

    def rows(self, width: int, look: Look) -> list[Strip]:
        return markdown_rows(printable(self.text), self.fence, width, look, is_open=self.is_open)


@dataclass(frozen=True, eq=False, slots=True)
class Plain:
    """Text as it is, in one of the look's colours."""

    text: str
    color: str = "text"
    mark: str = ""
    emphasis: str = ""
    on: str = "background"

    def rows(self, width: int, look: Look) -> list[Strip]:
        style = look.style(
            getattr(look, self.color), getattr(look, self.on), emphasis=self.emphasis
        )
        fill, rows = look.style(on=getattr(look, self.on)), list[Strip]()
        indent = [(" " * (1 + cell_len(self.mark)), fill)]
        for line in self.text.split("\n"):
            first = indent if rows else [(f" {self.mark}", style)]
            rows += hanging(first, indent, [(line, style)], width, fill)
        return rows


BLANK = Plain("")


@dataclass(frozen=True, eq=False, slots=True)
class Custom:
    text: str
    draw: Callable[[int, Look], list[Strip]]

    def rows(self, width: int, look: Look) -> list[Strip]:
        return self.draw(width, look)


@dataclass(frozen=True, eq=False, slots=True)
class Code:
    text: str
    language: str

    def rows(self, width: int, look: Look) -> list[Strip]:
        return code_rows(self.text, self.language, width, look)


@dataclass(frozen=True, eq=False, slots=True)
class Diff:
    text: str
    path: str

    def rows(self, width: int, look: Look) -> list[Strip]:
        return diff_rows(self.text, self.path, width, look)


@dataclass(frozen=True, eq=False, slots=True)
class Fold:
    """A tool call, or something that an agent was handed: one line until it is opened."""

    title: str
    body: str
    state: str = "done"
    """`running`, `done`, `passed`, `failed` or `note`."""
    diff: str = ""
    is_open: bool = False
    call: ToolCall | None = None

    @property
    def text(self) -> str:
        return f"{self.title}\n{self.body}\n{self.diff}\n{self.call.arguments if self.call else ''}"

    def _argument_lines(self) -> list[str]:
        """Those that the title and the diff do not already show."""
        arguments = arguments_or_nothing(self.call) if self.call and not self.diff else {}
        given = (
            f"{name}: {value}" for name, value in arguments.items() if str(value) not in self.title
        )
        return clip_middle("\n".join(given), MAX_UNFOLDED_CHARS).splitlines()

    def rows(self, width: int, look: Look) -> list[Strip]:
        plain, muted = look.style(), look.style(look.muted)
        lines = clip_middle(self.body, MAX_UNFOLDED_CHARS).strip("\n").split("\n")
        name, _, subject = self.title.partition(" ")
        color = {
            "running": look.warning,
            "passed": look.good,
            "failed": look.bad,
            "note": look.muted,
        }.get(self.state)
        mark = {"running": "◌", "passed": "✓", "failed": "✗"}.get(
            self.state, "▾" if self.is_open else "▸"
        )
        spans: list[Span] = [
            (f" {mark} {name}", look.style(color or look.accent)),
            (f" {subject}".rstrip(), muted if self.state == "note" else plain),
        ]
        if self.state != "running" and not self.is_open:
            is_brief = len(lines) == 1 or self.state in ("failed", "note")
            spans.append(
                (f"  {lines[0][:300] if is_brief else counted(len(lines), 'line')}", muted)
            )
        tail = lines[-LIVE_OUTPUT_LINES:] if self.state == "running" else []
        shown = lines if self.is_open else tail
        bar = [("   │ ", look.style(look.faint))]
        rows = [Row.join([row(spans, width - 1, plain), row([], 1, plain)])]
        for line in self._argument_lines() if self.is_open else ():
            rows += hanging(bar, bar, [(line, plain)], width, plain)
        for line in shown if self.body else ():
            rows += hanging(bar, bar, [(line, muted)], width, plain)
        return rows + self._diff_rows(subject, width, look)

    def _diff_rows(self, path: str, width: int, look: Look) -> list[Strip]:
        lines = self.diff.split("\n")[2:]
        limit = UNFOLDED_DIFF_LINES if self.is_open else FOLDED_DIFF_LINES
        rows = diff_rows("\n".join(line[:2000] for line in lines[:limit]), path, width, look, 3)
        if len(lines) > limit:
            more = f"   … {counted(len(lines) - limit, 'more line')}"
            rows.append(row([(more, look.style(look.muted))], width, look.style()))
        return rows


@dataclass(frozen=True, eq=False, slots=True)
class TableRow:
    cells: Sequence[str]
    natural_widths: Sequence[int]
    is_header: bool = False

    @property
    def text(self) -> str:
        return " ".join(self.cells)

    def rows(self, width: int, look: Look) -> list[Strip]:
        widths = column_widths(self.natural_widths, width)
        first, other = look.style(look.members[0]), look.style()
        if self.is_header:
            first = other = look.style(look.muted)
        cells = [[(cell, other if n else first)] for n, cell in enumerate(self.cells)]
        return table_row(cells, widths, width, look) + (
            [rule_row(widths, width, look)] if self.is_header else []
        )


def prose(text: str) -> list[Block]:
    return [Prose(piece, fence) for piece, fence in split(text.strip("\n"))]


def plain(
    text: str, color: str = "text", mark: str = "", emphasis: str = "", on: str = "background"
) -> list[Block]:
    pieces = enumerate(piece for piece, _ in split(text.strip("\n")))
    return [
        Plain(piece, color, " " * len(mark) if n else mark, emphasis, on) for n, piece in pieces
    ]


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[Block]:
    natural = [max(map(cell_len, column)) for column in zip_longest(header, *rows, fillvalue="")]
    return [
        TableRow(header, natural, is_header=True),
        *(TableRow(cells, natural) for cells in rows),
    ]


def line_runs(text: str) -> Iterator[str]:
    lines = text.rstrip("\n").split("\n")
    for start in range(0, len(lines), LINES_A_BLOCK):
        yield "\n".join(lines[start : start + LINES_A_BLOCK])


def patch(text: str) -> list[Block]:
    """A diff of any number of files."""
    blocks: list[Block] = []
    for part in text.removeprefix("diff --git ").split("\ndiff --git "):
        first_line, _, body = part.partition("\n")
        path = first_line.rpartition(" b/")[2]
        if text.startswith("diff --git "):
            blocks += ([BLANK] if blocks else []) + [Plain(path, "accent", emphasis="bold")]
        # Below the first hunk's start, a line that looks like a header is a changed line.
        header, start, hunks = body.partition("@@ -")
        shown = _FILE_HEADER.sub("", header) + start + hunks
        blocks += [Diff(run, path) for run in line_runs(shown)]
    return blocks
