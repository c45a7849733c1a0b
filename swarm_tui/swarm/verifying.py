"""The checks that a swarm runs by itself: before any money is spent, and on the trunk as it ends."""

import asyncio

from swarm_tui import events as ev
from swarm_tui.agents.roster import can_write
from swarm_tui.errors import SwarmError
from swarm_tui.swarm.state import SwarmState
from swarm_tui.text import one_line
from swarm_tui.work.attempts import Work
from swarm_tui.work.commands import shown
from swarm_tui.work.feedback import evidence_line
from swarm_tui.workspace.runner import MOST_AT_ONCE
from swarm_tui.workspace.sandbox import sandbox_problem

LAST_OUTPUT_CHARS = 500


def needs_trunk(work: Work, state: SwarmState) -> bool:
    agents = work.runtime.agents
    has_writers = any(can_write(agents[member].definition) for member in state.plan.members)
    return has_writers or state.plan.terms.is_checked or bool(work.state.unapplied_on_trunk())


async def get_ready(work: Work, state: SwarmState) -> None:
    """Raises `SwarmError` if the swarm could only waste its tries."""
    terms = state.plan.terms
    await work.trunk.catch_up()
    if not terms.is_checked:
        return
    if problem := await asyncio.to_thread(sandbox_problem):
        text = f"There is no sandbox ({problem}), so the checks run the members' code without one."
        work.runtime.log.emit(ev.Noticed(text, "warning"))
    if terms.check:
        key = next(iter(state.claims.free), next(iter(state.claims.keys), ""))
        if said := await work.checks.why_it_cannot_start(terms.check, key):
            command = one_line(shown(terms.check, key), 300)
            raise SwarmError(f"The check `{command}` cannot start, so nothing was spent: {said}")
    if terms.gate:
        evidence = await work.checks.run("gate", terms.gate, None, work.state.tip)
        if not evidence.passed:
            ending = one_line(evidence.output.strip()[-LAST_OUTPUT_CHARS:], LAST_OUTPUT_CHARS)
            raise SwarmError(
                f"The gate fails before any work, so nothing was spent. {evidence_line(evidence)} A gate "
                f"must pass from the start: leave out of it what the keys are to mend. {ending}".strip()
            )


def needs_recheck(work: Work, state: SwarmState) -> bool:
    has_checked_keys = state.plan.terms.check and state.claims.done
    return bool(has_checked_keys) and state.rechecked != work.state.tip


async def recheck(work: Work, state: SwarmState) -> None:
    """A key's check passed on its own commit, but a later landing may have broken it again."""
    tip, check = work.state.tip, state.plan.terms.check or ""
    waiting, broken = list(state.claims.done), {}

    async def check_keys() -> None:
        while waiting:
            key = waiting.pop(0)
            evidence = await work.checks.run("check", check, key, tip)
            if not evidence.passed:
                broken[key] = evidence

    runs = [asyncio.create_task(check_keys()) for _ in range(MOST_AT_ONCE)]
    try:
        await asyncio.gather(*runs)
    finally:
        for run in runs:
            run.cancel()
        await asyncio.gather(*runs, return_exceptions=True)
    work.runtime.log.emit(ev.KeysRechecked(tip, broken))
