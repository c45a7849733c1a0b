"""The chat: the orchestrator's conversation, with notices, steps and a running swarm's results."""

from collections import deque
from collections.abc import Sequence

from textual.strip import Strip

from swarm_tui import events as ev
from swarm_tui.records import Step, SwarmPlan
from swarm_tui.session.state import SessionState
from swarm_tui.swarm.report import result_section
from swarm_tui.swarm.state import SwarmState
from swarm_tui.text import counted, one_line, some_of
from swarm_tui.tui.drawing.blocks import BLANK, Block, Plain, plain, prose
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.rows import row
from swarm_tui.tui.feeds.conversation import Conversation

LIVE_RESULT_BLOCKS = 120
_NOTICES = {"info": ("muted", "· "), "warning": ("warning", "! "), "error": ("bad", "✗ ")}


class ChatFeed(Conversation):
    def __init__(self, state: SessionState, split_key: str) -> None:
        super().__init__(state.orchestrator)
        self._state = state
        self._hint = Plain(
            f"Results appear here as they land. {split_key} toggles the members' panes.", "muted"
        )
        self._greeting: Sequence[Block] = ()
        self._swarm: SwarmState | None = None
        self._posts_read = 0
        self._results: deque[Block] = deque(maxlen=LIVE_RESULT_BLOCKS)

    def greet(self, blocks: Sequence[Block]) -> None:
        """It stays until the first work begins."""
        self._greeting = blocks
        self.blocks[:0] = blocks
        self.settled += len(blocks)

    def sync(self) -> None:
        if self._greeting and self._state.run:
            del self.blocks[: len(self._greeting)]
            self.settled -= len(self._greeting)
            self._greeting, self.reveal = (), None
        super().sync()
        if (swarm := self._state.swarm) and not swarm.ended:
            self._read_results(swarm)
            self.blocks += self._results or (BLANK, self._hint)

    def _read_results(self, swarm: SwarmState) -> None:
        if swarm is not self._swarm:
            self._swarm, self._posts_read = swarm, 0
            self._results.clear()
        for post in swarm.board.posts[self._posts_read :][-LIVE_RESULT_BLOCKS:]:
            if post.kind == "result":
                self._results += [BLANK, *prose(result_section(post))]
        self._posts_read = len(swarm.board.posts)

    def blocks_for(self, event: ev.Event) -> list[Block]:
        match event:
            case ev.Noticed():
                return plain(event.text, *_NOTICES[event.level])
            case ev.SwarmStarted():
                return _swarm_opening(event.plan)
            case ev.TaskCreated():
                return plain(
                    f"/step {event.member}: {event.description}", "text", "❯ ", "bold", "surface"
                )
            case ev.StepAdded():
                return _step(event.step)
        return super().blocks_for(event)

    def header(self, width: int, look: Look, *, is_focused: bool) -> list[Strip]:
        return []

    def footer(self, width: int, look: Look) -> list[Strip]:
        agent = self.agent
        if agent.status != "running" or agent.live or agent.running_calls:
            return []
        return [row([(" ◌ thinking…", look.style(look.muted))], width, look.style())]


def _swarm_opening(plan: SwarmPlan) -> list[Block]:
    holding = "dealt" if plan.deal else f"hold {plan.hold or 'any number'}"
    facts = [
        counted(len(plan.members), "member"),
        counted(len(plan.keys), "key") if plan.keys else "",
        holding if plan.has_claims else "",
        f"until {plan.until}" if plan.until else "",
        some_of(plan.choices),
        f"up to {counted(plan.rounds, 'round')}" if plan.on_board else "a fan-out, with no board",
    ]
    return [
        *plain(f"/swarm {plan.goal}", "text", "❯ ", "bold", "surface"),
        Plain(" · ".join(filter(None, facts)), "muted", "  ", "", "surface"),
    ]


def _step(step: Step) -> list[Block]:
    sign, color = ("✓ ", "good") if step.ok else ("■ ", "warning")
    title = f"Step {step.number}{'' if step.ok else ', not finished'}: {one_line(step.title, 100)}"
    hint = f"/quote {step.number} shows this to the orchestrator."
    return [Plain(title, color, sign, "bold"), BLANK, *prose(step.text), Plain(hint, "muted")]
