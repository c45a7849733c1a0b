"""What it takes to run one turn of an agent, whatever runs it."""

from dataclasses import dataclass
from typing import Protocol

from swarm_tui import events as ev
from swarm_tui.agents.role import Role
from swarm_tui.agents.state import AgentState
from swarm_tui.agents.streaming import CallWatcher
from swarm_tui.agents.tool_calls import Toolbox
from swarm_tui.models.protocol import Fault
from swarm_tui.records import Ending


@dataclass(frozen=True)
class TurnSpec:
    agent: AgentState
    """Who it is, with its conversation so far."""
    instructions: str
    environment: str
    """Where it works, as that is for our own file tools and shell."""

    @property
    def system(self) -> str:
        return f"{self.instructions}\n\n{self.environment}".lstrip("\n")


@dataclass(frozen=True)
class Port:
    """All that a turn can reach of the engine."""

    events: ev.Log
    tools: Toolbox
    role: Role
    """It fills the agent's inbox between calls, and says when the turn is over."""
    meter: CallWatcher
    """It admits each request under the budget, and takes the text and the spend."""


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    text: str
    """The answer, or what went wrong."""
    fault: Fault | None = None


class Handover(Exception):
    """The next call is for a model that another runner must make, as after `--escalate`."""


class TurnRunner(Protocol):
    async def run(self, spec: TurnSpec, port: Port) -> Outcome:
        """Work until the agent has answered. Cancelling stops it at once."""
