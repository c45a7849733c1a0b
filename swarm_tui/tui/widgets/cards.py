"""The summary line, and a card for each member."""

from collections import Counter
from collections.abc import Sequence
from time import time

from textual.strip import Strip

from swarm_tui.agents.state import BUSY, AgentState
from swarm_tui.messages import Usage
from swarm_tui.session.state import SessionState
from swarm_tui.text import counted, one_line, some_of
from swarm_tui.tools.todo import todo_progress
from swarm_tui.tui.actions import Action, OpenMember, Toggle, TurnPage
from swarm_tui.tui.drawing.rows import Row, Span, row, width_of
from swarm_tui.tui.drawing.status import figures, name_and_status
from swarm_tui.tui.widgets.canvas import Canvas

CARD_WIDTH = 39
CARD_HEIGHT = 3
_WITHOUT_MARKUP = str.maketrans("", "", "*`#|")
_COUNTED = {
    "pending": "queued",
    "asking": "awaiting approval",
    "checking": "being checked",
    "paused": "paused",
    "failed": "failed",
    "stopped": "stopped",
}


def summary_line(members: Sequence[AgentState], width: int) -> str:
    counts = Counter(agent.status for agent in members)
    usage = sum((agent.usage for agent in members if agent.usage.input_tokens), Usage())
    parts = [
        counted(len(members), "specialist"),
        f"{counts['running'] + counts['retrying']} running",
        f"{counts['done'] + counts['handed-off']} completed",
        *(f"{count} {word}" for status, count in counts.items() if (word := _COUNTED.get(status))),
        f"{usage.tokens_text} tokens total",
    ]
    if usage.cost_usd is not None:
        parts.append(usage.cost_text)
    while len(parts) > 3 and len(" · ".join(parts)) > width:
        del parts[-1]  # Half a number would mislead, and the header has the totals too.
    return " · ".join(parts)


class Cards(Canvas):
    def __init__(self) -> None:
        super().__init__(id="cards")
        self.page_size = 1
        self._state = SessionState()
        self._members: Sequence[AgentState] = ()
        self._selected: str | None = None
        self._drawn: dict[str, tuple[object, list[Strip]]] = {}

    def show(
        self,
        state: SessionState,
        members: Sequence[AgentState],
        selected: str | None,
        most_rows: int,
    ) -> None:
        self._state, self._members, self._selected = state, members, selected
        columns = self._columns(self.screen.size.width)
        card_rows = min(most_rows, -(-len(members) // columns))
        self.page_size = max(1, card_rows * columns)
        self.fit_height(1 + card_rows * CARD_HEIGHT if members else 0)
        self.redraw()

    def _columns(self, width: int) -> int:
        return max(1, min(len(self._members), (width + 1) // (CARD_WIDTH + 1)))

    def draw(self, width: int, height: int) -> list[Strip]:
        members, columns = self._members, self._columns(width)
        position = next((n for n, agent in enumerate(members) if agent.id == self._selected), 0)
        start = position - position % self.page_size
        page = members[start : start + self.page_size] if height > 1 else []
        rows, drawn = [self._summary(width, start, len(page))], {}
        for first in range(0, len(page), columns):
            cards = []
            for column, agent in enumerate(page[first : first + columns]):
                card_width = width * (column + 1) // columns - width * column // columns
                drawn[agent.id] = self._card(agent, card_width)
                cards.append(drawn[agent.id][1])
            fill = self.look.style()
            gap = row([], width - sum(card[0].cell_length for card in cards), fill)
            rows += [Row.join([*parts, gap]) for parts in zip(*cards, strict=True)]
        self._drawn = drawn
        return rows

    def _summary(self, width: int, start: int, shown: int) -> Strip:
        look, on = self.look, self.look.raised
        links: list[tuple[str, Action | None]] = []
        if 0 < shown < len(self._members):
            span = f"{start + 1}–{start + shown}"
            links += [(" ‹ ", TurnPage(-1)), (span, None), (" › ", TurnPage(1))]
        right = [(text, look.style(look.accent, on, click=click)) for text, click in links]
        left = [
            (
                f" {summary_line(self._members, width - width_of(right) - 1)}",
                look.style(on=on, click=Toggle("cards")),
            )
        ]
        return row(left, width, look.style(on=on), right)

    def _card(self, agent: AgentState, width: int) -> tuple[object, list[Strip]]:
        look, is_selected = self.look, agent.id == self._selected
        on, click = look.raised if is_selected else look.surface, OpenMember(agent.id)
        fill, muted = look.style(on=on, click=click), look.style(look.muted, on, click=click)
        own = look.style(look.member(agent.number), on, click=click)
        edge = ("▌ " if is_selected else "▎ ", own)
        head = [("▌▸", own) if is_selected else edge, *name_and_status(agent, look, on, click)]
        numbers = figures(agent, width - width_of(head))
        holding, doing = self._holding(agent), _doing(agent, self._last_words(agent), width - 3)
        if self._is_queued_to_land(agent):
            doing = "waiting in the landing queue"
        progress = todo_progress(agent.todos)
        about = f"☐ {progress}" if progress else f"{agent.team} · {agent.label}"
        version = (look, width, is_selected, agent.status, numbers, holding, doing, about)
        if (last := self._drawn.get(agent.id)) and last[0] == version:
            return last
        shade = {"failed": look.bad, "retrying": look.warning, "asking": look.warning}.get(
            agent.status
        )
        task: list[Span] = [edge, (holding, fill), (about, muted)]
        lines = [
            row(head, width, fill, [(numbers, muted)]),
            row(task, width, fill, [(" ", fill)]),
            row(
                [edge, (doing, look.style(shade or "", on, click=click))],
                width,
                fill,
                [(" ", fill)],
            ),
        ]
        return version, lines

    def _is_queued_to_land(self, agent: AgentState) -> bool:
        """It has submitted its work, and no check is running on that yet."""
        checks = self._state.work.checks.values()
        return agent.status == "checking" and not any(agent.id in c.about.members for c in checks)

    def _last_words(self, agent: AgentState) -> str:
        posts = self._state.swarm.turn_posts.get(agent.id) if self._state.swarm else None
        if not posts:
            return agent.last_text
        return posts[-1].text.removeprefix(f"VOTE: {posts[-1].vote}")

    def _holding(self, agent: AgentState) -> str:
        if (swarm := self._state.swarm) is None:
            return ""
        if held := swarm.claims.held_by(agent.id):
            return f"⚑ {some_of(held, 2)} · "
        if vote := swarm.votes.latest.get(agent.id):
            return f"vote: {vote} · "
        return f"✓ {counted(done, 'key')} · " if (done := swarm.finished[agent.id]) else ""


def _doing(agent: AgentState, last_words: str, width: int) -> str:
    """The tool that it runs, or the end of what it is writing."""
    if agent.status == "retrying" and agent.wait:
        return f"in {max(0, agent.wait.at + agent.wait.seconds - time()):.0f}s: {agent.wait.reason}"
    if agent.status == "running" and agent.live:
        written = "".join(part.text[-width:] for part in agent.live[-width // 3 :])
        tail = one_line(written[-2 * width :].translate(_WITHOUT_MARKUP), 2 * width)
        return tail if len(tail) < width else f"…{tail[2 - width :]}"
    if agent.status in BUSY:
        return agent.activity
    return one_line(agent.problem or last_words[: 2 * width].translate(_WITHOUT_MARKUP), width)
