"""A board member's part in the agent loop."""

from collections.abc import Callable, Sequence

from swarm_tui import events as ev
from swarm_tui.agents.role import Role
from swarm_tui.agents.runtime import Runtime
from swarm_tui.messages import AssistantMessage, Message, ToolResult, UserMessage
from swarm_tui.models.protocol import arguments_or_nothing
from swarm_tui.swarm import moves
from swarm_tui.swarm.acts import Acts
from swarm_tui.swarm.claims import named_whole
from swarm_tui.swarm.handout import standing
from swarm_tui.tools.protocol import Tool

_MORE_TO_DO = "There is more to do."


class MemberRole(Role):
    shared_messages = 1
    pinned_messages = 2

    def __init__(
        self,
        runtime: Runtime,
        acts: Acts,
        tools: Sequence[Tool],
        member: str,
        is_over: Callable[[], bool],
    ) -> None:
        self._is_over = is_over
        self._acts = acts
        self._state = acts.state
        self._agent = runtime.agents[member]
        self._tools = tools if member in acts.state.plan.on_board else ()
        self._pruned_at = self._prompted_at = self.milestones()
        if self._tools:
            self.guide = lambda: moves.guide(self._state, self._agent, runtime.workspace)

    async def tools(self) -> Sequence[Tool]:
        return self._tools

    def offers(self, tool: str) -> bool:
        """A schema is paid for in every request. With dealt keys, the handouts are news enough."""
        return not (tool == "board_read" and self._state.plan.deal)

    def milestones(self) -> int:
        return self._state.finished[self._agent.id]

    def needs_answer(self) -> bool:
        has_posted = bool(self._state.turn_posts.get(self._agent.id))
        return not self._tools or not (has_posted or self._is_left_without_keys())

    def restate(self) -> str:
        return f"You are {self._agent.id}. {standing(self._state, self._agent.id)}"

    def after_tools(self) -> bool:
        if has_finished_one := self._pruned_at != self.milestones():
            self._pruned_at = self.milestones()
            messages = self._agent.messages
            keep = still_needed(messages, self._state.claims.held_by(self._agent.id))
            if len(keep) < len(messages):
                self._acts.log.emit(ev.ContextCut(self._agent.id, keep))
        return self._is_over() or (has_finished_one and self._has_nothing_left())

    def before_ending(self) -> None:
        """Many models stop after one key. One that is getting on is asked for the next."""
        if self._prompted_at != self.milestones() and not self._is_left_without_keys():
            self._prompted_at = self.milestones()
            self._acts.deal(self._agent.id)
            more = f"{_MORE_TO_DO} {standing(self._state, self._agent.id)}"
            self._acts.log.emit(ev.Told(self._agent.id, more, "board"))

    def _has_nothing_left(self) -> bool:
        """Asking the model only for it to say so would cost a whole request."""
        return self._is_left_without_keys() and not self._agent.queued

    def _is_left_without_keys(self) -> bool:
        claims = self._state.claims
        return bool(claims.keys) and not claims.free and not claims.held_by(self._agent.id)


def still_needed(messages: Sequence[Message], held: Sequence[str]) -> tuple[int, ...]:
    """What stays when a key is done: instructions, work on keys still held, and the last reply."""
    exchanges: list[list[int]] = []
    for position, message in enumerate(messages):
        if isinstance(message, ToolResult):
            exchanges[-1].append(position)
        else:
            exchanges.append([position])
    return tuple(
        position
        for exchange in exchanges
        if exchange is exchanges[-1] or _is_needed(messages[exchange[0]], held)
        for position in exchange
    )


def _is_needed(message: Message, held: Sequence[str]) -> bool:
    if isinstance(message, UserMessage):
        return not message.text.startswith(_MORE_TO_DO)
    assert isinstance(message, AssistantMessage)
    return any(
        named_whole(" ".join(map(str, arguments_or_nothing(call).values())), held)
        for call in message.tool_calls
        if not call.name.startswith("board_")
    )
