"""Choosing what runs a turn: our own loop, or an agent program."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module

from swarm_tui.agents.runtime import Runtime
from swarm_tui.agents.seam import Handover, Outcome, Port, TurnRunner, TurnSpec
from swarm_tui.errors import UsageError
from swarm_tui.records import ORCHESTRATOR
from swarm_tui.settings.programs import is_program


@dataclass(frozen=True)
class WithPrograms:
    runtime: Runtime
    loop: TurnRunner

    async def run(self, spec: TurnSpec, port: Port) -> Outcome:
        while True:
            model = port.role.model() or spec.agent.model
            with suppress(Handover):
                if not is_program(model):
                    return await self.loop.run(spec, port)
                return await self._run_program(spec, port, model)

    async def _run_program(self, spec: TurnSpec, port: Port, model: str) -> Outcome:
        if spec.agent.id == ORCHESTRATOR:
            raise UsageError("An agent program can only be a member. Choose a model with /model.")
        # The protocols' libraries take a second to load.
        await asyncio.to_thread(import_module, "swarm_tui.agents.programs.turn")
        from swarm_tui.agents.programs.turn import ProgramTurn

        return await ProgramTurn(self.runtime, spec, port, model).work()
