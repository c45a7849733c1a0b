"""What the diff and the attempts have in common: files to move between, and evidence."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice

from textual.strip import Strip

from swarm_tui.records import Evidence
from swarm_tui.text import one_line
from swarm_tui.tui.drawing.blocks import BLANK, Block, Fold, Plain
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.numbered import coloured, lacks_colour
from swarm_tui.tui.feeds.feed import Feed
from swarm_tui.tui.feeds.files import ChangedFile
from swarm_tui.work.selection import Piece

FIRST_BLOCKS = 40
FIRST_RUNS = 6
NEAR_THE_START = 300
"""Lines up to here are lexed quickly enough to wait for."""


class ReviewFeed(Feed):
    starts_at_top = True
    wanted_width: int

    def __init__(self, files: Sequence[ChangedFile]) -> None:
        super().__init__()
        self.files = files
        self.starts: dict[ChangedFile, int] = {}
        """Each file that is laid out starts at this block. They are in the order of the page."""
        self.at = 0
        """The transcript keeps this at the first block in view."""
        self.notice = ""
        """The page hides the chat, so it says for itself what a command has done."""

    def fit(self, width: int) -> None:
        """Lay the blocks out for this width, if they depend on it."""

    def start_of(self, file: ChangedFile) -> int:
        return self.starts[file]

    def turn(self, step: int) -> int:
        """Go on by a commit or a page of attempts, and return the block to read from."""
        raise NotImplementedError

    def next_file(self, step: int) -> int:
        return self._next(sorted(set(self.starts.values())), step)

    def _next(self, stops: Sequence[int], step: int) -> int:
        if step > 0:
            return next((stop for stop in stops if stop > self.at), self.at)
        return max((stop for stop in stops if stop < self.at), default=0)

    @property
    def file_in_view(self) -> ChangedFile | None:
        # The blank row that ends a file shows nothing of it.
        at = self.at + (self.blocks[self.at : self.at + 1] == [BLANK])
        passed = bisect_right(list(self.starts.values()), at)
        return list(self.starts)[passed - 1] if passed else None

    def colour_the_start(self) -> None:
        """This blocks. It spares a small diff from being drawn first without its colours."""
        if any(file.diff.last_number > NEAR_THE_START for file in self.files[:FIRST_RUNS]):
            return
        lacking = (n for n, block in enumerate(self.blocks[:FIRST_BLOCKS]) if lacks_colour(block))
        for index in islice(lacking, FIRST_RUNS):
            self.blocks[index] = coloured(self.blocks[index])

    def footer(self, width: int, look: Look) -> list[Strip]:
        if not self.notice:
            return []
        return Plain(self.notice, "good", "✓ ", on="raised").rows(width, look)[:2]


def by_commit(files: Sequence[ChangedFile]) -> list[list[ChangedFile]]:
    groups: dict[str, list[ChangedFile]] = {}
    for file in files:
        groups.setdefault(file.piece.attempt.id, []).append(file)
    return list(groups.values())


def caveats(piece: Piece) -> Iterator[Block]:
    """Say why the evidence may count for less than it seems to."""
    attempt = piece.attempt
    if not attempt.verdict:
        yield Plain("Not finished: this is what it has changed so far.", "warning", "◌ ")
    elif not piece.is_on_trunk:
        reason = one_line(attempt.reason, 600)
        yield Plain(f"Set aside ({attempt.verdict}). {reason}".strip(), "warning", "! ")
    elif not attempt.evidence:
        yield Plain("Reported done, and not checked.", "muted", "? ")
    elif attempt.is_moved:
        yield Plain("The trunk has changed under it since these ran.", "warning", "! ")


def evidence_fold(evidence: Evidence) -> Fold:
    outcome = evidence.problem or "passed"
    title = (
        f"{evidence.kind} {outcome} in {evidence.seconds:.1f}s: {one_line(evidence.command, 300)}"
    )
    return Fold(title, evidence.output.strip(), "passed" if evidence.passed else "failed")
