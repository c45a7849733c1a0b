"""Members' changes, commit by commit, each with the evidence for it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from rich.cells import cell_len
from textual.strip import Strip

from swarm_tui.text import counted
from swarm_tui.tui.actions import Action, Do, Prefill, Run, TurnPage, Walk
from swarm_tui.tui.drawing.blocks import BLANK, Custom, Plain
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.rows import Span, row
from swarm_tui.tui.feeds.feed import title_bar
from swarm_tui.tui.feeds.files import ChangedFile, size_text
from swarm_tui.tui.feeds.review import ReviewFeed, by_commit, caveats, evidence_fold
from swarm_tui.work.review import ShownCommit
from swarm_tui.work.selection import Piece, Selection
from swarm_tui.work.state import WorkState


class ChangesFeed(ReviewFeed):
    """It shows the versions that it was opened with, whatever lands afterwards."""

    wanted_width = 100

    def __init__(self, files: Sequence[ChangedFile], note: str, work: WorkState) -> None:
        super().__init__(files)
        self._note = note
        self._work = work
        self._known_landings = set(work.trunk)
        self._lay_out()

    def _lay_out(self) -> None:
        commits = by_commit(self.files)
        self.selection = Selection(tuple(map(_joined, commits)))
        self.blocks, self.starts = [], {}
        self._commit_starts: list[int] = []
        names = {file.name for file in self.files}
        size = f"{counted(len(names), 'file')} in {counted(len(commits), 'commit')}"
        self._title = f"Not applied: {size}  {size_text(self.files)}"
        if len(self.files) > 1:
            self._add_list(commits)
        for files in commits:
            self._add_commit(files)
        if self._note and all(piece.is_on_trunk for piece in self.selection.pieces):
            self.blocks.append(Plain(self._note, "muted"))
        if any(files[0].commit.is_cut for files in commits):
            advice = "The rest is too long to show. /diff PATH shows one file."
            self.blocks.append(Plain(advice, "warning", "! "))

    def _add_list(self, commits: Sequence[Sequence[ChangedFile]]) -> None:
        name_width = max(cell_len(file.name) for file in self.files)
        for files in commits:
            if len(commits) > 1:
                self.blocks.append(Custom("", partial(_list_heading, files[0].commit)))
            self.blocks += [Custom(file.name, partial(file.entry, name_width)) for file in files]
        self.blocks.append(BLANK)

    def _add_commit(self, files: Sequence[ChangedFile]) -> None:
        commit = files[0].commit
        start = len(self.blocks)
        self._commit_starts.append(start)
        self.blocks.append(Custom(commit.subject, partial(_banner, commit)))
        self.blocks.append(Plain(_facts(commit.piece), "muted"))
        self.blocks += caveats(commit.piece)
        for evidence in commit.piece.attempt.evidence:
            self.blocks.append(replace(evidence_fold(evidence), is_open=self.are_folds_open))
        self.blocks.append(BLANK)
        for file in files:
            # A commit's first file starts at its banner, so that no jump skips the evidence.
            self.starts[file] = start
            links = [("apply file", Run(f"/apply {file.reference}"))]
            self.blocks.append(Custom(file.name, partial(file.heading, links)))
            for hunk in file.hunks:
                self.blocks += hunk
            self.blocks.append(BLANK)
            start = len(self.blocks)

    def drop(self, applied: Selection) -> int:
        """Take these changes off the page, and return the block from which to read on."""
        gone = {(piece.attempt.id, path) for piece in applied.pieces for path in piece.paths}
        reading = self.file_in_view
        onward = self.files[self.files.index(reading) :] if reading else []
        offset = max(0, self.at - self.starts[reading]) if reading else 0
        self.files = [
            file
            for file in self.files
            if not gone.issuperset((file.piece.attempt.id, path) for path in file.piece.paths)
        ]
        self._lay_out()
        if not (reading and self.files):
            return 0
        if reading in self.starts:
            return min(self.starts[reading] + offset, len(self.blocks) - 1)
        return self.starts[next((file for file in onward if file in self.starts), self.files[-1])]

    def turn(self, step: int) -> int:
        return self._next(self._commit_starts, step)

    def header(self, width: int, look: Look, *, is_focused: bool) -> list[Strip]:
        links: list[tuple[str, Action]] = [("apply all", Run("/apply")), ("close", Do.BACK)]
        title = title_bar(self._title, links, width, look, look.raised)
        return [title, self._position(width, look)] if len(self.files) > 1 else [title]

    def _position(self, width: int, look: Look) -> Strip:
        """This row names the file that the keys act on."""
        fill, muted = look.style(on=look.raised), look.style(look.muted, look.raised)
        spans: list[Span] = [(" Choose a file. Click a line's number to comment.", muted)]
        if file := self.file_in_view:
            count = f" {self.files.index(file) + 1}/{len(self.files)} "
            spans = [(count, muted), (file.name, fill), (f"  {file.piece.attempt.member}", muted)]
        links: list[tuple[str, Action]] = [("↑", Walk(-1)), ("↓", Walk(1))]
        if len(self._commit_starts) > 1:
            links.append(("next commit", TurnPage(1)))
        links.append(("files", Run("/files")))
        right = [
            (f" {text} ", look.style(look.accent, look.raised, click=do)) for text, do in links
        ]
        return row(spans, width, fill, right)

    def footer(self, width: int, look: Look) -> list[Strip]:
        rows = super().footer(width, look)
        if self._work.trunk.keys() - self._known_landings:
            links = [("show the trunk", Run("/diff all"))]
            title = "More has landed since. It is not shown or applied here."
            rows.append(title_bar(title, links, width, look, look.raised))
        return rows


def _joined(files: Sequence[ChangedFile]) -> Piece:
    """The paths keep the commit's order, by which a whole commit is recognised."""
    whole = files[0].commit.piece
    left = {path for file in files for path in file.piece.paths}
    return replace(whole, paths=tuple(path for path in whole.paths if path in left))


def _subject(commit: ShownCommit) -> str:
    attempt = commit.piece.attempt
    return commit.subject if commit.piece.is_on_trunk else attempt.key or attempt.item.about.title


def _list_heading(commit: ShownCommit, width: int, look: Look) -> list[Strip]:
    author = (f"  {commit.piece.attempt.member}", look.style(look.muted))
    return [row([(f" {_subject(commit)}", look.style()), author], width, look.style())]


def _banner(commit: ShownCommit, width: int, look: Look) -> list[Strip]:
    attempt = commit.piece.attempt
    links: list[tuple[str, Action]] = [
        ("apply commit", Run(f"/apply {attempt.id}")),
        # A stray click must not throw work away, so this one is only made ready.
        ("discard", Prefill(f"/discard {attempt.id}")),
    ]
    if sum(bool(other.paths and not other.is_taken_over) for other in attempt.item.attempts) > 1:
        links.insert(0, ("attempts", Run(f"/attempts {attempt.id}")))
    return [title_bar(_subject(commit), links, width, look, look.raised)]


def _facts(piece: Piece) -> str:
    attempt = piece.attempt
    usage = attempt.item.usage if piece.is_on_trunk else attempt.usage
    tries = attempt.item.tries_used if piece.is_on_trunk else 0
    facts = [
        attempt.id,
        attempt.member,
        attempt.model,
        *([f"try {tries + 1}"] if tries else []),
        usage.brief_text,
    ]
    return " · ".join(facts)
