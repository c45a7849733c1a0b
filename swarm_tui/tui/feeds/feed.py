"""The source of a transcript."""

from collections.abc import MutableSequence, Sequence

from textual.strip import Strip

from swarm_tui.tui.actions import Action
from swarm_tui.tui.drawing.blocks import Block
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.rows import Span, row


class Feed:
    """As it stands: blocks that do not change, with nothing fixed above or below them."""

    starts_at_top = False

    def __init__(self, blocks: Sequence[Block] = ()) -> None:
        self.blocks: MutableSequence[Block] = list(blocks)
        self.are_folds_open = False
        self.reveal: int | None = None
        """A block from which the reader should start, in place of the end."""

    def sync(self) -> None:
        """Catch up with the session."""

    def add(self, blocks: Sequence[Block], *, reveal: bool = True) -> None:
        self.reveal = len(self.blocks) if reveal else self.reveal
        self.blocks += blocks

    def header(self, width: int, look: Look, *, is_focused: bool) -> list[Strip]:
        return []

    def footer(self, width: int, look: Look) -> list[Strip]:
        return []


def title_bar(
    title: str, links: Sequence[tuple[str, Action]], width: int, look: Look, on: str
) -> Strip:
    fill = look.style(on=on)
    right: list[Span] = [
        (f" {label} ", look.style(look.accent, on, click=click)) for label, click in links
    ]
    return row([(f" {title}", look.style(on=on, emphasis="bold"))], width, fill, right)
