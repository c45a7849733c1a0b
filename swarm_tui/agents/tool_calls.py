"""Running the tool calls of one reply. Whatever goes wrong goes back to the model."""

import asyncio
from functools import partial
from itertools import groupby

from swarm_tui import events as ev
from swarm_tui.agents.role import Role
from swarm_tui.agents.runtime import Runtime
from swarm_tui.agents.state import AgentState
from swarm_tui.errors import Refusal, SwarmError, did_you_mean
from swarm_tui.messages import ToolCall, ToolResult
from swarm_tui.models.protocol import Reply, ToolSpec, parse_arguments
from swarm_tui.tools.protocol import Tool, ToolContext, ToolOutput
from swarm_tui.workspace.root import Root

CUT_SHORT = "This call was cut short by the output limit and was not run. Do it in smaller parts."
INTERRUPTED = (
    "This call was interrupted. It may have had all, some or none of its effect, and it was not "
    "run again. Check before you repeat it."
)
_LIVE_OUTPUT_CHARS = 4000


def answer_interrupted_calls(log: ev.Log, agent: AgentState) -> None:
    """Every API rejects a conversation in which a call has no result."""
    for call in agent.unanswered_calls:
        log.emit(ev.ToolFinished(agent.id, call.name, ToolResult(call.id, INTERRUPTED, True)))


class Toolbox:
    """One agent's tools, for one turn."""

    def __init__(self, runtime: Runtime, agent: AgentState, role: Role) -> None:
        self._runtime = runtime
        self._agent = agent
        self._role = role
        self._own: list[Tool] | None = None
        self._tools: dict[str, Tool] = {}

    async def offered(self) -> list[ToolSpec]:
        if self._own is None:
            self._own = await self._runtime.tools_of(self._agent.definition)
        self._tools = {tool.spec.name: tool for tool in (*self._own, *await self._role.tools())}
        return [tool.spec for name, tool in self._tools.items() if self._role.offers(name)]

    async def run_all(self, reply: Reply) -> list[tuple[ToolCall, ToolOutput]]:
        # A command must not run before the reply that asks for it is stored.
        await self._runtime.log.flushed()
        calls = reply.message.tool_calls
        cut = calls[-1] if reply.truncated else None
        finished = []
        for is_concurrent, neighbours in groupby(calls, self._is_concurrent):
            group = list(neighbours)
            for batch in [group] if is_concurrent else [[call] for call in group]:
                root = await self._root_for(batch)
                runs = [self._run(call, root, is_cut=call is cut) for call in batch]
                # Awaited directly, a call's effects and its result are stored in one write.
                outputs = [await runs[0]] if len(runs) == 1 else await asyncio.gather(*runs)
                for call, output in zip(batch, outputs, strict=True):
                    text = output.text
                    if not output.is_error:
                        text += self._runtime.further_instructions(call, root, self._agent.messages)
                    result = ToolResult(call.id, text, output.is_error, output.images)
                    self._runtime.log.emit(
                        ev.ToolFinished(self._agent.id, call.name, result, output.diff)
                    )
                    finished.append((call, output))
        return finished

    async def _root_for(self, batch: list[ToolCall]) -> Root:
        """It is asked for each time, because a call may end one attempt and begin the next."""
        tools = (self._tools.get(call.name) for call in batch)
        uses_files = any(tool and tool.uses_files for tool in tools)
        copy = await self._role.root() if uses_files else None
        return copy or Root(self._runtime.workspace, self._runtime.workspace)

    def _is_concurrent(self, call: ToolCall) -> bool:
        return call.name in self._tools and self._tools[call.name].concurrent

    async def _run(self, call: ToolCall, root: Root, *, is_cut: bool) -> ToolOutput:
        self._runtime.log.emit(ev.ToolStarted(self._agent.id, call))
        try:
            if is_cut:
                raise Refusal(CUT_SHORT)
            if call.name not in self._tools:
                hint, known = did_you_mean(call.name, self._tools), ", ".join(self._tools) or "none"
                raise Refusal(f"You have no tool {call.name!r}.{hint} Your tools: {known}.")
            try:
                arguments = parse_arguments(call)
            except ValueError as error:
                raise Refusal(f"The arguments are not valid JSON ({error}). Call again.") from None
            permit = partial(self._runtime.approvals.permit, self._agent.id)
            seen = self._agent.seen_files
            context = ToolContext(self._agent.id, root, permit, partial(self._show, call), seen)
            return await self._tools[call.name].run(arguments, context)
        except SwarmError as error:
            return ToolOutput(str(error), is_error=True)
        except OSError as error:
            return ToolOutput(f"{call.name} failed: {error.strerror or error}.", is_error=True)

    def _show(self, call: ToolCall, output: str) -> None:
        self._runtime.log.emit(
            ev.ToolProgressed(self._agent.id, call.id, output[-_LIVE_OUTPUT_CHARS:])
        )
