"""One turn of one agent: its beginning and its end, however it ends."""

import asyncio

from swarm_tui import events as ev
from swarm_tui.agents.budget import BudgetSpent
from swarm_tui.agents.environment import environment_note
from swarm_tui.agents.loop import ModelLoop
from swarm_tui.agents.programs.runner import WithPrograms
from swarm_tui.agents.role import Role
from swarm_tui.agents.runtime import Runtime
from swarm_tui.agents.seam import Outcome, Port, TurnRunner, TurnSpec
from swarm_tui.agents.streaming import CallWatcher
from swarm_tui.agents.tool_calls import Toolbox, answer_interrupted_calls
from swarm_tui.errors import SwarmError
from swarm_tui.models.protocol import ModelError


async def run_turn(runtime: Runtime, agent: str, role: Role) -> Outcome:
    """Cancelling stops the turn at once, and leaves a conversation that can go on."""
    spec, port = _connect(runtime, agent, role)
    runner: TurnRunner = WithPrograms(runtime, ModelLoop(runtime.models, runtime.settings.limits))
    runtime.log.emit(ev.TurnStarted(agent))
    answer_interrupted_calls(runtime.log, spec.agent)
    try:
        with runtime.budget.shared_with_turn():
            outcome = await runner.run(spec, port)
    except asyncio.CancelledError:
        _end(spec, port, Outcome("stopped", ""))
        raise
    except BudgetSpent as error:
        outcome = Outcome("budget", str(error))
    except ModelError as error:
        outcome = Outcome("failed", str(error), error.fault)
    except SwarmError as error:
        outcome = Outcome("failed", str(error))
    except Exception as error:  # A fault of ours must not leave a member running for ever.
        outcome = Outcome("failed", runtime.log.describe_fault(error))
    _end(spec, port, outcome)
    return outcome


async def compact_conversation(runtime: Runtime, agent: str, role: Role) -> None:
    await ModelLoop(runtime.models, runtime.settings.limits).compact(
        *_connect(runtime, agent, role)
    )


def _connect(runtime: Runtime, name: str, role: Role) -> tuple[TurnSpec, Port]:
    agent = runtime.agents[name]
    parts = (agent.definition.prompt, role.system_note, runtime.instructions)
    spec = TurnSpec(agent, "\n\n".join(filter(None, parts)), environment_note(runtime, agent))
    meter = CallWatcher(name, runtime.log, runtime.deltas, runtime.budget.admit)
    return spec, Port(runtime.log, Toolbox(runtime, agent, role), role, meter)


def _end(spec: TurnSpec, port: Port, outcome: Outcome) -> None:
    agent = spec.agent
    port.meter.flush()
    if partial := "".join(part.text for part in agent.live if not part.is_reasoning):
        port.events.emit(ev.ReplyAbandoned(agent.id, partial))
    answer_interrupted_calls(port.events, agent)
    problem = "" if outcome.ending == "done" else outcome.text
    port.events.emit(ev.TurnEnded(agent.id, outcome.ending, problem, outcome.fault == "fatal"))
