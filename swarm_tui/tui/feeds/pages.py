"""Pages that open over the chat: help and the timeline."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from time import time

from textual.strip import Strip

from swarm_tui.agents.state import BUSY, AgentState
from swarm_tui.text import short_duration
from swarm_tui.tui.actions import Do
from swarm_tui.tui.drawing.blocks import Block, Custom, Plain
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.rows import Span, row
from swarm_tui.tui.feeds.feed import Feed, title_bar

_CLOSE = ("close", Do.BACK)
_STROKES = {
    "running": "█",
    "retrying": "↻",
    "asking": "?",
    "paused": "?",
    "checking": "◌",
    "pending": "·",
    "waiting": "·",
}
_FIGURES_WIDTH = 26


class Page(Feed):
    starts_at_top = True

    def __init__(self, title: str, blocks: Sequence[Block]) -> None:
        super().__init__(blocks)
        self._title = title

    def header(self, width: int, look: Look, *, is_focused: bool) -> list[Strip]:
        return [title_bar(self._title, [_CLOSE], width, look, look.raised)]


class Timeline(Feed):
    starts_at_top = True

    def __init__(self, agents: Callable[[], Sequence[AgentState]]) -> None:
        super().__init__()
        self._agents = agents
        self._start = self._end = 0.0
        self._name_width = 0

    def sync(self) -> None:
        agents = [agent for agent in self._agents() if agent.marks]
        is_live = any(agent.status in BUSY for agent in agents)
        self._start = min((agent.marks[0][0] for agent in agents), default=0)
        self._end = time() if is_live else max((agent.marks[-1][0] for agent in agents), default=0)
        self._name_width = max((len(agent.id) for agent in agents), default=0) + 2
        lanes: list[Block] = [Custom(agent.id, partial(self._lane, agent)) for agent in agents]
        self.blocks = lanes or [Plain("No member has worked yet.", "muted")]

    def _lane(self, agent: AgentState, width: int, look: Look) -> list[Strip]:
        cells = max(1, width - self._name_width - _FIGURES_WIDTH)
        step, times = (self._end - self._start) / cells, [at for at, _ in agent.marks]
        strokes = []
        for cell in range(cells):
            first = bisect_right(times, self._start + cell * step)
            last = bisect_right(times, self._start + (cell + 1) * step)
            seen = {status for _, status in agent.marks[max(0, first - 1) : last]} or {"pending"}
            # A short wait would vanish between samples, so the rarer state wins the cell.
            order = ("asking", "paused", "retrying", "running", "checking", "waiting", "pending")
            strokes.append(next((_STROKES[status] for status in order if status in seen), " "))
        own = look.member(agent.number)
        colors = {"█": own, "·": look.muted, "◌": look.muted}
        spans: list[Span] = [(f" {agent.id}".ljust(self._name_width), look.style(own))]
        spans += [
            ("".join(run), look.style(colors.get(s, look.warning))) for s, run in groupby(strokes)
        ]
        cost = agent.usage.cost_text if agent.usage.cost_usd is not None else ""
        numbers = (
            f"{short_duration(agent.elapsed(time())):>7}{agent.usage.tokens_text:>8}{cost:>10} "
        )
        return [row(spans, width, look.style(), [(numbers, look.style(look.muted))])]

    def header(self, width: int, look: Look, *, is_focused: bool) -> list[Strip]:
        title = f"Timeline · {short_duration(self._end - self._start)}"
        legend = [
            (
                " █ worked  · waited  ◌ was checked  ↻ retried  ? waited for you",
                look.style(look.muted),
            )
        ]
        return [
            title_bar(title, [_CLOSE], width, look, look.raised),
            row(legend, width, look.style()),
        ]
