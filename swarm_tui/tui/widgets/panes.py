"""Members' live streams side by side, a page at a time."""

from collections.abc import Sequence

from textual.containers import Container

from swarm_tui.agents.state import AgentState
from swarm_tui.tui.actions import Do
from swarm_tui.tui.feeds.conversation import Conversation
from swarm_tui.tui.widgets.canvas import ActionRequested
from swarm_tui.tui.widgets.transcript import Transcript

MOST_PANES = 12
PANE_WIDTH = 33
PANE_HEIGHT = 7


class Panes(Container):
    def __init__(self) -> None:
        super().__init__(id="panes")
        self.visible_panes: list[Transcript] = []
        self.page_size = 1
        self._panes: list[Transcript] = []
        self._grid = (0, 0)

    def on_resize(self) -> None:
        self.post_message(ActionRequested(Do.REDRAW))

    def show(self, members: Sequence[AgentState], selected: str | None, *, is_zoomed: bool) -> None:
        width, height = self.size
        columns = max(1, min(4, (width + 1) // (PANE_WIDTH + 1)))
        most = min(MOST_PANES, columns * max(1, height // PANE_HEIGHT))
        self.page_size = 1 if is_zoomed else most
        position = next((n for n, agent in enumerate(members) if agent.id == selected), 0)
        page = members[position - position % self.page_size :][: self.page_size]
        rows = max(1, -(-len(page) // columns))
        self._lay_out(max(1, -(-len(page) // rows)), rows, len(page))
        for pane, agent in zip(self.visible_panes, page, strict=True):
            pane.is_focused = agent.id == selected
            is_same = isinstance(pane.feed, Conversation) and pane.feed.agent is agent
            pane.show(pane.feed if is_same else Conversation(agent))

    def _lay_out(self, columns: int, rows: int, count: int) -> None:
        if more := [Transcript() for _ in range(count - len(self._panes))]:
            self._panes += more
            self.mount(*more)
        if (columns, rows) != self._grid or count != len(self.visible_panes):
            self._grid, self.visible_panes = (columns, rows), self._panes[:count]
            self.styles.grid_size_columns, self.styles.grid_size_rows = columns, rows
            for number, pane in enumerate(self._panes):
                pane.display = number < count
                pane.styles.column_span = columns * rows - number if number == count - 1 else 1
