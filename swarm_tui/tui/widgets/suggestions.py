"""The list of completions above the prompt."""

from collections.abc import Sequence

from textual.strip import Strip

from swarm_tui.tui.actions import AcceptSuggestion
from swarm_tui.tui.drawing.rows import row
from swarm_tui.tui.widgets.canvas import Canvas

MOST_ROWS = 6


class Suggestions(Canvas):
    def __init__(self) -> None:
        super().__init__(id="suggestions")
        self.typed = ""
        self.options: Sequence[tuple[str, str]] = ()
        self.index = 0
        self.is_chosen = False
        """The user has moved through the list, so enter means the suggestion."""

    def offer(self, typed: str = "", options: Sequence[tuple[str, str]] = ()) -> None:
        if options or self.options:
            self.typed, self.options, self.index, self.is_chosen = typed, options, 0, False
            self.fit_height(min(len(options), MOST_ROWS))
            self.redraw()

    def move(self, step: int) -> None:
        self.index, self.is_chosen = (self.index + step) % len(self.options), True
        self.redraw()

    def draw(self, width: int, height: int) -> list[Strip]:
        look, rows = self.look, []
        first = max(0, self.index - height + 1)
        column = max((len(text) for text, _ in self.options), default=0) + 2
        for number, (text, remark) in list(enumerate(self.options))[first : first + height]:
            on = look.raised if number == self.index else look.surface
            click = AcceptSuggestion(number)
            name = (
                f" {'▸' if number == self.index else ' '} {text.ljust(column) if remark else text}"
            )
            muted = look.style(look.muted, on, click=click)
            spans = [(name, look.style(look.members[0], on, click=click)), (remark, muted)]
            rows.append(row(spans, width, muted))
        return rows
