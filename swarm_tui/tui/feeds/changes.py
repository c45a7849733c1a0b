"""Members' changes, commit by commit, each with the evidence for it."""

from collections.abc import Iterator, Sequence
from functools import partial

from textual.strip import Strip

from swarm_tui.records import Evidence
from swarm_tui.text import counted, one_line, revealed
from swarm_tui.tui.actions import Action, Do, Prefill, Run
from swarm_tui.tui.drawing.blocks import BLANK, Block, Custom, Fold, Plain, patch
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.feeds.feed import Feed, title_bar
from swarm_tui.work.review import ShownCommit
from swarm_tui.work.selection import Piece, Selection


class ChangesFeed(Feed):
    starts_at_top = True

    def __init__(self, selection: Selection, commits: Sequence[ShownCommit], note: str) -> None:
        super().__init__()
        self.selection = selection
        for commit in commits:
            self.blocks += [Custom(commit.subject, partial(_banner, commit))]
            self.blocks += [*_evidence(commit.piece), *patch(revealed(commit.patch)), BLANK]
        if note and all(piece.is_on_trunk for piece in selection.pieces):
            self.blocks.append(Plain(note, "muted"))

    def header(self, width: int, look: Look, *, is_focused: bool) -> list[Strip]:
        files, commits = len(self.selection.paths), len(self.selection.pieces)
        title = f"Not applied: {counted(files, 'file')} in {counted(commits, 'commit')}"
        links: list[tuple[str, Action]] = [("apply all", Run("/apply")), ("close", Do.BACK)]
        return [title_bar(title, links, width, look, look.raised)]


def _banner(commit: ShownCommit, width: int, look: Look) -> list[Strip]:
    piece = commit.piece
    attempt = piece.attempt
    links: list[tuple[str, Action]] = [
        ("apply", Run(f"/apply {attempt.id}")),
        # A stray click must not throw work away, so this one is only made ready.
        ("discard", Prefill(f"/discard {attempt.id}")),
    ]
    subject = commit.subject if piece.is_on_trunk else attempt.key or attempt.item.about.title
    return [title_bar(subject, links, width, look, look.surface)]


def _evidence(piece: Piece) -> Iterator[Block]:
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
    yield Plain(" · ".join(facts), "muted")
    if not attempt.verdict:
        yield Plain("Not finished: this is what it has changed so far.", "warning", "◌ ")
    elif not piece.is_on_trunk:
        yield Plain(f"Set aside ({attempt.verdict}). {attempt.reason}".strip(), "warning", "! ")
    elif not attempt.evidence:
        yield Plain("Reported done, and not checked.", "muted", "? ")
    elif attempt.is_moved:
        yield Plain("The trunk has changed under it since these ran.", "warning", "! ")
    yield from map(_fold, attempt.evidence)


def _fold(evidence: Evidence) -> Block:
    outcome = evidence.problem or "passed"
    title = (
        f"{evidence.kind} {outcome} in {evidence.seconds:.1f}s: {one_line(evidence.command, 300)}"
    )
    return Fold(title, evidence.output.strip(), "passed" if evidence.passed else "failed")
