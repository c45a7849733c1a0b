"""Moving transcripts, and conversations that nobody is having, from memory to the session's shelf."""

from swarm_tui import events as ev
from swarm_tui.agents.state import Agents
from swarm_tui.records import ORCHESTRATOR
from swarm_tui.shelf import Shelf

EVENTS_BETWEEN_SWEEPS = 500
MAX_SWEEP_BYTES = 4_000_000
"""A sweep holds up the event loop, so after this much it leaves the rest to the next one."""


class Shelving:
    def __init__(self, agents: Agents, shelf: Shelf) -> None:
        self._agents = agents
        self._shelf = shelf
        self._events = 0
        self._in_memory = dict.fromkeys(agents.by_id)
        """The agents that may have something to put away, the longest waiting first."""

    def on_event(self, event: ev.Event) -> None:
        if not event.stored:
            return
        self._in_memory[event.agent if isinstance(event, ev.AgentEvent) else ORCHESTRATOR] = None
        self._events += 1
        if self._events % EVENTS_BETWEEN_SWEEPS == 0:
            self._sweep()

    def _sweep(self) -> None:
        limit = self._shelf.size + MAX_SWEEP_BYTES
        for name in list(self._in_memory):
            if self._shelf.size > limit:
                return
            del self._in_memory[name]
            if not self._agents[name].shelve(self._shelf):
                self._in_memory[name] = None
