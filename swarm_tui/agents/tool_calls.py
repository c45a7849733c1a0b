"""Running the tool calls of one reply. Whatever goes wrong goes back to the model."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from swarm_tui import events as ev
from swarm_tui.agents.runtime import Runtime
from swarm_tui.agents.state import AgentState
from swarm_tui.errors import Refusal, SwarmError, did_you_mean
from swarm_tui.messages import ToolCall, ToolResult
from swarm_tui.models.protocol import Reply, parse_arguments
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


@dataclass(frozen=True)
class ToolRunner:
    runtime: Runtime
    agent: str
    root: Root
    tools: Mapping[str, Tool]

    async def run_all(self, reply: Reply) -> list[tuple[ToolCall, ToolOutput]]:
        calls = reply.message.tool_calls
        cut = calls[-1] if reply.truncated else None
        finished = []
        for is_concurrent, neighbours in groupby(calls, self._is_concurrent):
            group = list(neighbours)
            for batch in [group] if is_concurrent else [[call] for call in group]:
                runs = [self._run(call, is_cut=call is cut) for call in batch]
                # Awaited directly, a call's effects and its result are stored in one write.
                outputs = [await runs[0]] if len(runs) == 1 else await asyncio.gather(*runs)
                for call, output in zip(batch, outputs, strict=True):
                    result = ToolResult(call.id, output.text, output.is_error)
                    self.runtime.log.emit(
                        ev.ToolFinished(self.agent, call.name, result, output.diff)
                    )
                    finished.append((call, output))
        return finished

    def _is_concurrent(self, call: ToolCall) -> bool:
        return call.name in self.tools and self.tools[call.name].concurrent

    async def _run(self, call: ToolCall, *, is_cut: bool) -> ToolOutput:
        self.runtime.log.emit(ev.ToolStarted(self.agent, call))
        try:
            if is_cut:
                raise Refusal(CUT_SHORT)
            if call.name not in self.tools:
                hint, known = did_you_mean(call.name, self.tools), ", ".join(self.tools) or "none"
                raise Refusal(f"You have no tool {call.name!r}.{hint} Your tools: {known}.")
            try:
                arguments = parse_arguments(call)
            except ValueError as error:
                raise Refusal(f"The arguments are not valid JSON ({error}). Call again.") from None
            permit = partial(self.runtime.approvals.permit, self.agent)
            seen = self.runtime.agents[self.agent].seen_files
            context = ToolContext(self.agent, self.root, permit, partial(self._show, call), seen)
            return await self.tools[call.name].run(arguments, context)
        except SwarmError as error:
            return ToolOutput(str(error), is_error=True)
        except OSError as error:
            return ToolOutput(f"{call.name} failed: {error.strerror or error}.", is_error=True)

    def _show(self, call: ToolCall, output: str) -> None:
        self.runtime.log.emit(ev.ToolProgressed(self.agent, call.id, output[-_LIVE_OUTPUT_CHARS:]))
