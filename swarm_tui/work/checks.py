"""Running a check or a gate on a commit, in view of the user."""

import asyncio
from typing import Literal

from msgspec.structs import replace

from swarm_tui.agents.runtime import Runtime
from swarm_tui.records import Evidence
from swarm_tui.suites import plan_run
from swarm_tui.text import clip_middle
from swarm_tui.work import commands
from swarm_tui.work.live_output import LiveOutput
from swarm_tui.work.placement import Placement
from swarm_tui.work.state import WorkState
from swarm_tui.work.suite import Suite
from swarm_tui.work.trunk import Trunk
from swarm_tui.work.vouching import require_vouched
from swarm_tui.workspace.shells import Command, Ran, Shells

Kind = Literal["check", "gate"]
SECONDS_TO_START = 3
"""A check that is still running after this long has shown that it can start."""
FAILED_OUTPUT_CHARS = 8000
PASSED_OUTPUT_CHARS = 400


class Checks:
    def __init__(self, runtime: Runtime, state: WorkState, trunk: Trunk, shells: Shells) -> None:
        self.gate_seconds = 0.0
        """How long the last gate took."""
        self.placement = Placement(runtime, trunk, shells)
        self.suite = Suite(runtime.log, state, trunk, self._run_tests, self.placement.runs_to_spare)
        self._runtime = runtime
        self._state = state
        self._trunk = trunk
        self._passes: dict[object, Evidence] = {}

    async def run(
        self, kind: Kind, command: str, key: str | None, commit: str, members: tuple[str, ...] = ()
    ) -> Evidence:
        """A command that has passed on the very same files is not run on them again."""
        sameness = (kind, commands.shown(command, key), await self._trunk.files_of(commit))
        if earlier := self._passes.get(sameness):
            return replace(earlier, commit=commit)
        seconds = self._runtime.settings.limits.check_seconds
        _, evidence = await self._run(kind, command, key, commit, members, seconds)
        if evidence.passed:
            self._passes[sameness] = evidence
        if kind == "gate":
            self.gate_seconds = evidence.seconds
        return evidence

    async def why_it_cannot_start(self, check: str, key: str) -> str | None:
        """Try the check briefly on the trunk, where it is expected to fail."""
        ran, _ = await self._run("check", check, key, self._state.tip, (), SECONDS_TO_START)
        return commands.why_it_cannot_start(ran, key if commands.PLACEHOLDER in check else None)

    async def _run_tests(self, command: str, commit: str, members: tuple[str, ...]) -> Ran:
        hooked = await asyncio.to_thread(plan_run, command, self._runtime.workspace)
        seconds = self._runtime.settings.limits.check_seconds
        to_run = Command(hooked.text, seconds, hooked.env, is_one_off=True, wants_report=True)
        ran, _ = await self._run("check", command, None, commit, members, seconds, to_run)
        return ran

    async def _run(
        self,
        kind: Kind,
        command: str,
        key: str | None,
        commit: str,
        members: tuple[str, ...],
        seconds: float,
        reporting: Command | None = None,
    ) -> tuple[Ran, Evidence]:
        require_vouched(self._trunk.store, command)
        shown = commands.shown(command, key)
        env = {commands.KEY_VARIABLE: key or ""}
        to_run = reporting or Command(commands.runnable(command), seconds, env, is_one_off=True)
        live = LiveOutput(self._runtime.log, kind, shown, members)
        evidence = None
        try:
            ran = await self.placement.run(commit, to_run, live)
            problem = _problem(ran, seconds)
            output = clip_middle(ran.output, FAILED_OUTPUT_CHARS)
            output = output if problem else ran.output[-PASSED_OUTPUT_CHARS:]
            evidence = Evidence(kind, shown, commit, problem, round(ran.seconds, 2), output)
        finally:
            # The exit status of a suite is no verdict, while other keys' tests still fail.
            live.end(None if reporting else evidence)
        return ran, evidence


def _problem(ran: Ran, seconds: float) -> str:
    if ran.bound == "time":
        return f"was killed after {seconds:g}s (limits.checkSeconds)"
    if ran.bound:
        return f"was killed: {ran.problem[0].lower()}{ran.problem[1:].rstrip('.')}"
    return f"exited with {ran.status}" if ran.status else ""
