"""The blocks of a review: numbered lines of a diff, and blocks that stand side by side."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, zip_longest

from textual.strip import Strip

from swarm_tui.text import counted
from swarm_tui.tui.actions import Comment
from swarm_tui.tui.drawing.blocks import Block
from swarm_tui.tui.drawing.code import color_of
from swarm_tui.tui.drawing.look import Look, action_of
from swarm_tui.tui.drawing.patch import Line, Run, spelled_out
from swarm_tui.tui.drawing.rows import Span, hanging, row
from swarm_tui.tui.drawing.syntax import Syntax, Tokens

MAX_SHOWN_LINE = 4000
_INDENT = re.compile(r"^[+-]([ \t])", re.M)


@dataclass(frozen=True, eq=False, slots=True)
class Numbered:
    """A click on one of these lines' numbers begins a comment on that line."""

    run: Run
    reference: str
    """This is what `/comment` calls the file."""
    digits: int
    syntax: Syntax
    tokens: Sequence[Tokens] | None = None

    @property
    def text(self) -> str:
        return self.run.text

    def rows(self, width: int, look: Look) -> list[Strip]:
        return [strip for rows in self.rows_by_line(width, look) for strip in rows]

    def rows_by_line(self, width: int, look: Look) -> list[list[Strip]]:
        # Where tabs and spaces take each other's place, the change would otherwise not show.
        marks_tabs = len(set(_INDENT.findall(self.text))) > 1
        return [
            self._line_rows(line, tokens or (), width, look, marks_tabs=marks_tabs)
            for line, tokens in zip_longest(self.run.lines(), self.tokens or ())
        ]

    def _line_rows(
        self, line: Line, tokens: Tokens, width: int, look: Look, *, marks_tabs: bool
    ) -> list[Strip]:
        signs = {"+": (look.good, look.added), "-": (look.bad, look.removed)}
        color, on = signs.get(line.sign, (look.text, look.surface))
        fill = look.style(color, on)
        numbers = f" {line.old or '':>{self.digits}} {line.new or '':>{self.digits}} "
        margin = [(" " * (len(numbers) + 2), fill)]
        if line.sign == "\\":
            remark = ("\\ No newline at end of file", look.style(look.warning, on))
            return [row([(numbers, fill), remark], width, fill)]
        comment = Comment(f"/comment {self.reference}:{line.number} ", is_changed=line.sign != " ")
        gutter = look.style(look.muted, on, click=comment)
        first = [(numbers, gutter), (f"{line.sign} ", fill)]
        spans = _code(line.code, tokens, look, on, marks_tabs=marks_tabs)
        return hanging(first, margin, spans, width, fill, at_spaces=False)


def _code(code: str, tokens: Tokens, look: Look, on: str, *, marks_tabs: bool) -> Iterator[Span]:
    text = code.removesuffix("\r")
    # What is shown is the patch's text, whatever a lexer has made of it.
    if "".join(piece for _, piece in tokens) != text:
        tokens = [((), text[:MAX_SHOWN_LINE])]
    marked = look.style(look.warning, on, emphasis="italic")
    for kind, piece in tokens:
        style = look.style(color_of(kind, look), on)
        if piece.isprintable():
            yield piece, style
            continue
        for is_visible, group in groupby(piece, str.isprintable):
            if is_visible:
                yield "".join(group), style
            else:
                yield "".join(_hidden(c, marks_tabs=marks_tabs) for c in group), marked
    if len(text) > MAX_SHOWN_LINE:
        yield f" … and {counted(len(text) - MAX_SHOWN_LINE, 'more character')}", marked
    if code.endswith("\r"):
        yield "\\r", look.style(look.muted, on, emphasis="italic")


def _hidden(character: str, *, marks_tabs: bool) -> str:
    if character == "\t":
        return "→   " if marks_tabs else "    "
    return spelled_out(character)


@dataclass(frozen=True, eq=False, slots=True)
class Columns:
    """Lines of diffs stay level with each other here, however each of them wraps."""

    parts: Sequence[Block | None]

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if part)

    def rows(self, width: int, look: Look) -> list[Strip]:
        each = max(1, (width + 1) // len(self.parts) - 1)
        empty = row([], each, look.style())
        rule = row([("│", look.style(look.faint))], 1, look.style())
        columns = [_rows_by_line(part, each, look) for part in self.parts]
        rows = []
        for lines in zip_longest(*columns, fillvalue=()):
            for strips in zip_longest(*lines, fillvalue=empty):
                ruled = [piece for strip in strips for piece in (rule, strip)][1:]
                rows.append(Strip.join(ruled).adjust_cell_length(width, look.style()))
        return rows


def _rows_by_line(block: Block | None, width: int, look: Look) -> list[list[Strip]]:
    if isinstance(block, Numbered):
        return block.rows_by_line(width, look)
    return [block.rows(width, look)] if block else []


def comments_on_changes(rows: Iterable[Strip]) -> list[str]:
    """Return how a comment starts for each changed line that has its number in these rows."""
    actions = (action_of(part.style) for strip in rows for part in strip if part.style)
    return [action.line for action in actions if isinstance(action, Comment) and action.is_changed]


def lacks_colour(block: Block | None) -> bool:
    if isinstance(block, Columns):
        return any(map(lacks_colour, block.parts))
    return isinstance(block, Numbered) and block.tokens is None


def coloured(block: Block) -> Block:
    """Return the block with its syntax colours. This reads and lexes files, so it blocks."""
    if isinstance(block, Columns):
        return Columns([part and coloured(part) for part in block.parts])
    if isinstance(block, Numbered) and block.tokens is None:
        return replace(block, tokens=block.syntax.tokens(list(block.run.lines())))
    return block
