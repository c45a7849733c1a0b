"""A changed file as a review shows it: its entry in a list, its heading and its lines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rich.cells import cell_len
from textual.strip import Strip

from swarm_tui.text import revealed, storable_name
from swarm_tui.tui.actions import Action, Run
from swarm_tui.tui.drawing.blocks import Block, Plain
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.numbered import Numbered
from swarm_tui.tui.drawing.patch import FileDiff, file_name, parse
from swarm_tui.tui.drawing.rows import Span, hanging, row, width_of
from swarm_tui.tui.drawing.syntax import Syntax
from swarm_tui.work.review import ShownCommit
from swarm_tui.work.selection import Piece


@dataclass(frozen=True, eq=False)
class ChangedFile:
    commit: ShownCommit
    diff: FileDiff
    piece: Piece
    """This holds the file alone, with its old name too if it was renamed."""
    name: str
    reference: str
    """This is its name, after its attempt's if another commit in view has the same file."""
    hunks: Sequence[Sequence[Block]]

    @property
    def summary(self) -> str:
        return f"{size_text([self])}  {self.diff.happened}".strip()

    def code_at(self, number: int) -> str | None:
        line = self.diff.line(number)
        return line.code if line else None

    def entry(self, name_width: int, width: int, look: Look) -> list[Strip]:
        jump = Run(f"/files {self.reference}")
        room = max(8, min(name_width, width - 36))
        name = self.name
        # The end of a path says more than its start.
        while cell_len(name) > room:
            name = "…" + name[2:]
        size = size_spans([self], look, look.background)
        spans: list[Span] = [
            (f"   {name}", look.style(look.accent, click=jump)),
            (" " * (room - cell_len(name) + 2), look.style(click=jump)),
            *size,
            (" " * max(1, 11 - width_of(size)), look.style()),
            (self.diff.happened, look.style(look.muted)),
        ]
        return [row(spans, width, look.style())]

    def heading(self, links: Sequence[tuple[str, Action]], width: int, look: Look) -> list[Strip]:
        fill = look.style()
        right = [(f" {label} ", look.style(look.accent, click=click)) for label, click in links]
        size = size_spans([self], look, look.background)
        spans: list[Span] = [
            (self.name, look.style(look.accent, emphasis="bold")),
            ("  " if size else "", fill),
            *size,
            (f"  {self.diff.happened}", look.style(look.muted)),
        ]
        margin, room = [(" ", fill)], max(1, width - width_of(right))
        rows = hanging(margin, margin, spans, room, fill, at_spaces=False)
        rows[0] = Strip.join([rows[0], row(right, width - room, fill)])
        return [strip.adjust_cell_length(width, fill) for strip in rows]


def size_text(files: Sequence[ChangedFile]) -> str:
    added = sum(file.diff.added for file in files)
    removed = sum(file.diff.removed for file in files)
    return f"+{added} -{removed}" if added or removed else ""


def size_spans(files: Sequence[ChangedFile], look: Look, on: str) -> list[Span]:
    added, space, removed = size_text(files).partition(" ")
    spans = [(added + space, look.style(look.good, on)), (removed, look.style(look.bad, on))]
    return spans if added else []


def changed_files(commits: Sequence[ShownCommit]) -> list[ChangedFile]:
    """This takes a while for a large patch, so it belongs in a thread."""
    diffs = [(commit, diff) for commit in commits for diff in _diffs(commit)]
    times_shown = Counter(diff.path for _, diff in diffs)
    files = []
    for commit, diff in diffs:
        name = file_name(diff.path)
        is_unique = times_shown[diff.path] == 1
        reference = name if is_unique else f"{commit.piece.attempt.id}:{name}"
        piece = replace(commit.piece, paths=_paths(diff))
        hunks = list(_hunks(diff, reference, Syntax(diff, commit.read_blob)))
        files.append(ChangedFile(commit, diff, piece, name, reference, hunks))
    return files


def _paths(diff: FileDiff) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(storable_name, (diff.path, diff.old_path))))


def _diffs(commit: ShownCommit) -> list[FileDiff]:
    """Every path that would be applied is listed, even where the patch does not reach it."""
    diffs = parse(commit.raw_patch, is_cut=commit.is_cut)
    shown = {path for diff in diffs for path in _paths(diff)}
    reason = "not shown: the diff is too long" if commit.is_cut else "the same as before"
    return diffs + [
        FileDiff(path, path, reason) for path in commit.piece.paths if path not in shown
    ]


def _hunks(diff: FileDiff, reference: str, syntax: Syntax) -> Iterator[list[Block]]:
    digits = max(2, len(str(diff.last_number)))
    for hunk in diff.hunks:
        blocks: list[Block] = [Numbered(run, reference, digits, syntax) for run in hunk.runs]
        if hunk.runs and max(hunk.runs[0].old, hunk.runs[0].new) > 1:
            mark = "⋮".rjust(2 * digits + 1) + "   "
            blocks.insert(0, Plain(revealed(hunk.heading), "muted", mark, "italic"))
        yield blocks
