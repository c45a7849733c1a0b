"""Judging a commit by the project's own tests: its test must pass, and nothing else may break."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field

from swarm_tui import events as ev
from swarm_tui.records import Evidence
from swarm_tui.suites import SuiteError, TestOutcome, read_outcomes
from swarm_tui.text import clip_middle, counted, some_of
from swarm_tui.work.commands import why_it_cannot_start
from swarm_tui.work.scheduler import side_by_side
from swarm_tui.work.state import WorkState
from swarm_tui.work.trunk import Trunk
from swarm_tui.workspace.git import off_loop
from swarm_tui.workspace.shells import Ran

WHOLE_SUITE = "tests"
"""The one key of a command that tells nothing but its exit status."""
RERUN_SECONDS = 20
"""The time that is worth spending on one commit to tell a flaky test from a broken one."""
MOST_RERUNS = 8
TREES_KEPT = 48
FAILURES_SHOWN = 3
OUTPUT_CHARS = 8000
_BROKEN = {"failed": "fails", "skipped": "is skipped", None: "has gone"}

RunTests = Callable[[str, str, tuple[str, ...]], Awaitable[Ran]]


@dataclass
class Reading:
    """What the tests came to on one tree."""

    outcomes: Mapping[str, TestOutcome] = field(default_factory=dict)
    problem: str = ""
    """Why there are no outcomes."""
    output: str = ""
    seconds: float = 0
    runs: int = 0

    def status_of(self, test: str) -> str | None:
        return outcome.status if (outcome := self.outcomes.get(test)) else None

    def tests_that(self, status: str) -> list[str]:
        return [test for test, outcome in self.outcomes.items() if outcome.status == status]

    def runs_to_be_sure(self, least_reruns: int) -> int:
        affordable = int(RERUN_SECONDS / max(self.seconds, 0.01))
        return 1 + min(MOST_RERUNS, max(least_reruns, affordable))


class Suite:
    def __init__(
        self, log: ev.Log, state: WorkState, trunk: Trunk, run: RunTests, width: Callable[[], int]
    ) -> None:
        """`width` says how many runs to start at once, where one after another would also do."""
        self._width = width
        self._log = log
        self._state = state
        self._trunk = trunk
        self._run = run
        self._readings: dict[object, Reading] = {}
        self._locks: defaultdict[object, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def failing(
        self, command: str, commit: str, known: Collection[str]
    ) -> tuple[dict[str, TestOutcome], int]:
        """The tests not known yet that fail every time, and how many tests there are."""
        reading = await self._read(command, commit, ())
        if reading.problem:
            raise SuiteError(reading.problem)
        new = [test for test in self._steady(reading.tests_that("failed")) if test not in known]
        if new:
            await self._read(command, commit, (), reading.runs_to_be_sure(1))
        return {test: reading.outcomes[test] for test in self._steady(new)}, len(reading.outcomes)

    async def passes(self, command: str, test: str, commit: str) -> bool:
        return (await self._read(command, commit, ())).status_of(test) == "passed"

    def reading_ahead(
        self, command: str, commit: str, member: str
    ) -> AbstractAsyncContextManager[object]:
        """With runs to spare, a commit's tests run while its parent's still do."""
        commits = [commit] if self._width() > 1 else []
        return side_by_side(self._read(command, each, (member,)) for each in commits)

    async def judge(
        self, command: str, test: str | None, parent: str, commit: str, member: str
    ) -> Evidence:
        before = await self._read(command, parent, (member,))
        after = await self._read(command, commit, (member,))

        def evidence(problem: str, output: str, mended: Collection[str] = ()) -> Evidence:
            shown = clip_middle(output, OUTPUT_CHARS)
            return Evidence("check", command, commit, problem, after.seconds, shown, (*mended,))

        def broken() -> list[str]:
            passed = self._steady(before.tests_that("passed"))
            return [name for name in passed if after.status_of(name) != "passed"]

        if trouble := after.problem or before.problem:
            return evidence("gave no outcomes", f"{trouble}\n{after.output}")
        is_mended = test is None or after.status_of(test) == "passed"
        # A failure is its author's only if it comes every time here, and never on the parent.
        for tried in (commit, parent):
            most, step = after.runs_to_be_sure(2), self._width()
            for runs in range(1, most, step):
                if is_mended and any(after.status_of(name) == "failed" for name in broken()):
                    await self._read(command, tried, (member,), min(most, runs + step))
        faults = [*([] if is_mended or test is None else [test]), *broken()]
        if faults:
            return evidence(_problem(test, faults, after), _failures(faults, after))
        failed = self._steady(before.tests_that("failed"))
        mended = [name for name in failed if after.status_of(name) == "passed"]
        left = len(after.tests_that("failed"))
        return evidence("", f"{counted(len(mended), 'test')} mended, {left:,} failing.", mended)

    def _steady(self, tests: list[str]) -> list[str]:
        return [test for test in tests if test not in self._state.flaky]

    async def _read(
        self, command: str, commit: str, members: tuple[str, ...], runs: int = 1
    ) -> Reading:
        """The first run's outcomes. Later runs on the same files only show what is flaky."""
        sameness = (command, await self._trunk.files_of(commit))
        async with self._locks[sameness]:
            reading = self._readings.get(sameness)
            if reading is None:
                reading = await self._read_once(command, commit, members)
            while reading.runs < runs and not reading.problem:
                at_once = min(self._width(), runs - reading.runs)
                more = (self._read_once(command, commit, members) for _ in range(at_once))
                async with side_by_side(more) as reruns:
                    for rerun in reruns:
                        self._note_flaky(reading, await rerun)
                        reading.runs += 1
            self._readings.pop(sameness, None)
            if not reading.problem:
                self._readings[sameness] = reading
            if len(self._readings) > TREES_KEPT:
                del self._readings[next(iter(self._readings))]
        return reading

    async def _read_once(self, command: str, commit: str, members: tuple[str, ...]) -> Reading:
        ran = await self._run(command, commit, members)
        reading = Reading(output=ran.output[-OUTPUT_CHARS:], seconds=round(ran.seconds, 2), runs=1)
        try:
            outcomes = await off_loop(lambda: read_outcomes(ran.report, ran, command))
            reading.outcomes = outcomes or _by_exit_status(ran)
        except SuiteError as error:
            reading.problem = str(error)
        return reading

    def _note_flaky(self, first: Reading, again: Reading) -> None:
        changed = (
            test
            for test, outcome in first.outcomes.items()
            if {outcome.status, again.status_of(test)} == {"passed", "failed"}
        )
        if flaky := self._steady(list(changed)):
            self._log.emit(ev.TestsFlaked(tuple(flaky)))


def _by_exit_status(ran: Ran) -> dict[str, TestOutcome]:
    if said := why_it_cannot_start(ran, None):
        raise SuiteError(f"The tests did not start: {said}")
    if ran.status == 0:
        return {WHOLE_SUITE: TestOutcome("passed")}
    message = clip_middle(f"{ran.output}\n{ran.problem}".strip(), OUTPUT_CHARS // 2)
    return {WHOLE_SUITE: TestOutcome("failed", message)}


def _problem(test: str | None, faults: list[str], after: Reading) -> str:
    parts = []
    if test in faults:
        status = after.status_of(test or "")
        parts.append(f"its test {'still fails' if status == 'failed' else _BROKEN[status]}")
    if others := [f"{name} {_BROKEN[after.status_of(name)]}" for name in faults if name != test]:
        parts.append(f"it breaks {counted(len(others), 'test')} that passed: {some_of(others, 5)}")
    return f"shows that {', and '.join(parts)}"


def _failures(faults: list[str], after: Reading) -> str:
    failed = [name for name in faults if after.status_of(name) == "failed"]
    return "\n\n".join(
        f"{name}\n{after.outcomes[name].message}" for name in failed[:FAILURES_SHOWN]
    )
