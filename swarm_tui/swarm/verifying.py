"""The checks that a swarm runs by itself: before any money is spent, and on the trunk as it ends."""

import asyncio

from swarm_tui import events as ev
from swarm_tui.agents.roster import can_write
from swarm_tui.errors import SwarmError
from swarm_tui.records import PlannedKey
from swarm_tui.suites import SuiteError
from swarm_tui.swarm.keys import MAX_KEYS
from swarm_tui.swarm.state import SwarmState
from swarm_tui.text import one_line
from swarm_tui.work.attempts import Work
from swarm_tui.work.commands import shown
from swarm_tui.work.feedback import evidence_line
from swarm_tui.work.scheduler import side_by_side
from swarm_tui.workspace.sandbox import sandbox_problem

LAST_OUTPUT_CHARS = 500
CHECKS_TRIED = 5


def needs_trunk(work: Work, state: SwarmState) -> bool:
    agents = work.runtime.agents
    has_writers = any(can_write(agents[member].definition) for member in state.plan.members)
    return has_writers or state.plan.is_checked or bool(work.state.unapplied_on_trunk())


async def get_ready(work: Work, state: SwarmState) -> None:
    """Raises `SwarmError` if the swarm could only waste its tries."""
    terms = state.plan.terms
    await work.trunk.catch_up()
    if not state.plan.is_checked:
        return
    if work.checks.placement.is_remote:
        await work.checks.placement.prepare(anew=True)
    elif problem := await asyncio.to_thread(sandbox_problem):
        text = f"There is no sandbox ({problem}), so the checks run the members' code without one."
        work.runtime.log.emit(ev.Noticed(text, "warning"))
    if terms.tests and state.tests is None:
        await read_tests(work, state)
    # A check that comes later in a plan may need a program that an earlier key is to make.
    checks = {state.plan.terms_of(key).check: key for key in reversed(state.claims.free)}
    to_try = checks if state.plan.has_claims else {terms.check: ""}
    for check, key in list(to_try.items())[-CHECKS_TRIED:]:
        if check and (said := await work.checks.why_it_cannot_start(check, key)):
            command = one_line(shown(check, key), 300)
            raise SwarmError(f"The check `{command}` cannot start, so nothing was spent: {said}")
    if terms.gate:
        evidence = await work.checks.run("gate", terms.gate, None, work.state.tip)
        if not evidence.passed:
            ending = one_line(evidence.output.strip()[-LAST_OUTPUT_CHARS:], LAST_OUTPUT_CHARS)
            raise SwarmError(
                f"The gate fails before any work, so nothing was spent. {evidence_line(evidence)} A gate "
                f"must pass from the start: leave out of it what the keys are to mend. {ending}".strip()
            )


async def read_tests(work: Work, state: SwarmState) -> None:
    """Also at the end, since a test that crashed its runner may have hidden others that fail."""
    command, tip = state.plan.terms.tests or "", work.state.tip
    try:
        failing, total = await work.checks.suite.failing(command, tip, state.plan.details)
    except SuiteError as error:
        spent = "" if state.round else ", so nothing was spent"
        raise SwarmError(f"`{one_line(command, 200)}` gives no keys{spent}. {error}") from None
    if len(failing) > MAX_KEYS:
        raise SwarmError(f"{len(failing):,} tests fail, and the limit is {MAX_KEYS:,}.")
    keys = (PlannedKey(test, f"It fails with:\n{own.message}") for test, own in failing.items())
    causes = {test: own.cause for test, own in failing.items() if own.cause}
    files = {test: own.file for test, own in failing.items() if own.file}
    work.runtime.log.emit(ev.TestsRead(tip, tuple(keys), causes, files, total))


def _checked_keys(work: Work, state: SwarmState) -> list[str]:
    with_attempts = (key for key in state.claims.done if state.item_id(key) in work.state.items)
    return [key for key in with_attempts if state.plan.terms_of(key).check]


def needs_recheck(work: Work, state: SwarmState) -> bool:
    return bool(_checked_keys(work, state)) and state.rechecked != work.state.tip


async def recheck(work: Work, state: SwarmState) -> None:
    """A key's check passed on its own commit, but a later landing may have broken it again."""
    tip, waiting, broken = work.state.tip, _checked_keys(work, state), {}

    async def check_keys() -> None:
        while waiting:
            key = waiting.pop(0)
            check = state.plan.terms_of(key).check or ""
            evidence = await work.checks.run("check", check, key, tip)
            if not evidence.passed:
                broken[key] = evidence

    async with side_by_side(check_keys() for _ in range(work.checks.placement.width)) as runs:
        await asyncio.gather(*runs)
    work.runtime.log.emit(ev.KeysRechecked(tip, broken))
