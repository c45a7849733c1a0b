"""Running the calls that a program makes of our tools, such as a post to the board."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from swarm_tui import events as ev
from swarm_tui.agents.programs.calls import new_call_id
from swarm_tui.agents.programs.follower import Follower
from swarm_tui.agents.programs.transcript import joined
from swarm_tui.agents.roster import READING_TOOLS, WRITING_TOOLS
from swarm_tui.agents.seam import Port
from swarm_tui.messages import ToolCall
from swarm_tui.models.protocol import Reply, ToolSpec
from swarm_tui.tools.protocol import ToolOutput

PATIENCE_SECONDS = 45
"""Programs give up on a tool after as little as a minute, and a gate may take much longer."""
END_TURN = "End your turn now: call no more tools, and reply with one word."
_HAS_ITS_OWN = (*READING_TOOLS, *WRITING_TOOLS, "web_fetch")
"""`todo` is served, since most programs show no plan of their own."""
_LATER = f"If there is more to do, you will be asked again. {END_TURN}"
_NOT_RUN = ToolOutput(f"This call was not run. {END_TURN}", is_error=True)
_STILL_RUNNING = ToolOutput(
    f"This call is still running. Do not repeat it, since its result will be sent to you. {END_TURN}"
)


class ServedTools:
    """A call belongs to the turn and not to the request, so it outlasts a program that gives up."""

    def __init__(
        self, member: str, port: Port, follower: Follower, can_stay: Callable[[], Awaitable[bool]]
    ) -> None:
        self.specs: Sequence[ToolSpec] = ()
        self.lock = asyncio.Lock()
        """Held while the role is at work, since that may refill the copy."""
        self.is_turn_over = False
        self._member = member
        self._port = port
        self._follower = follower
        self._can_stay = can_stay
        self._running: list[asyncio.Task[ToolOutput]] = []
        self._late: set[str] = set()
        self._has_moved_on = False

    async def begin(self) -> None:
        """Start to serve a new process."""
        offered = await self._port.tools.offered()
        self.specs = [spec for spec in offered if spec.name not in _HAS_ITS_OWN]
        self._has_moved_on = False

    @property
    def is_busy(self) -> bool:
        return not all(task.done() for task in self._running)

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolOutput:
        if self._follower.is_dismissed:
            self._follower.has_overstayed = True
            self._follower.changed.set()
            return _NOT_RUN
        if name not in (spec.name for spec in self.specs):
            return ToolOutput(f"You have no tool {name!r}.", is_error=True)
        call = ToolCall(new_call_id(), name, json.dumps(arguments))
        task = asyncio.create_task(self._run(call))
        self._running.append(task)
        await asyncio.wait([task], timeout=PATIENCE_SECONDS)
        if task.done() and not (task.cancelled() or task.exception()):
            return task.result()
        self._late.add(call.id)
        self._follower.is_dismissed = True
        return _STILL_RUNNING

    async def finish(self) -> None:
        """Wait for the calls that are still running, and raise what any of them raised."""
        await asyncio.gather(*self._running)
        self._running.clear()

    async def cancel(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    async def _run(self, call: ToolCall) -> ToolOutput:
        role, follower = self._port.role, self._follower
        async with self.lock:
            if self._has_moved_on:
                return _NOT_RUN
            milestones = role.milestones()
            with follower.transcript.awaiting_result(call) as message:
                [(_, output)] = await self._port.tools.run_all(Reply(message))
            follower.progress.ran_tools([(call, output)])
            self.is_turn_over = role.after_tools()
            if self.is_turn_over or role.milestones() != milestones:
                # The copy is refilled for the next key only once this process has gone.
                self._has_moved_on = follower.is_dismissed = True
                follower.progress.reached_milestone()
            elif call.id in self._late:
                late = f"Your call of {call.name} has finished. It returned: {output.text}"
                self._port.events.emit(ev.Told(self._member, late, "engine"))
            elif not follower.is_dismissed and await self._can_stay():
                self._port.meter.sending()
                if follower.is_steered:
                    # Models are taught not to obey what a tool returns, so the user's words wait.
                    return output
                news = joined(follower.transcript.deliver()).text
                return replace(output, text=f"{output.text}\n\n{news}".strip())
            follower.is_dismissed = True
            return replace(output, text=f"{output.text}\n\n{_LATER}")
