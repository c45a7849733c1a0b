"""Judging a run of the tests: its outcomes, or the reason why it has none to trust."""

import re

from swarm_tui.suites.junit import read_junit
from swarm_tui.suites.outcomes import SuiteError, TestOutcome, by_distinct_id
from swarm_tui.suites.records import Unfinished, read_records
from swarm_tui.suites.runners import JUNIT, names_a_runner
from swarm_tui.text import one_line, printable
from swarm_tui.workspace.runner import MAX_REPORT_BYTES
from swarm_tui.workspace.shells import CANNOT_RUN, Ran

_KILLED = (128 + 6, 128 + 9, 128 + 11, 128 + 15)
_COMPLAINT = re.compile(r"error\b|not found|No module named|^fatal|^FAIL |^go: ", re.IGNORECASE)
_WRAPPERS_COMPLAINT = re.compile(r"make(\[\d+\])?: |npm (error|ERR!)|\s*ELIFECYCLE|\s+at ")


def read_outcomes(report: bytes | None, ran: Ran, command: str) -> dict[str, TestOutcome] | None:
    """Return each test's outcome by its id, or None if only the exit status can judge the command.

    `command` is the user's own, as it was given to `plan_run`.
    """
    if not (report or JUNIT in command or names_a_runner(command)):
        return None
    if ran.status is None:
        raise SuiteError(f"The tests did not finish. {one_line(ran.problem)}")
    if not report:
        raise SuiteError(_why_no_report(ran, command))
    try:
        tests = read_junit(report) if JUNIT in command else read_records(report)
    except Unfinished:
        raise SuiteError(f"The test runner stopped before the end. {_last_words(ran)}") from None
    outcomes = by_distinct_id(tests)
    if not outcomes:
        raise SuiteError(f"The command ran no tests. {_last_words(ran)}")
    if ran.status < 0 or ran.status in _KILLED:
        raise SuiteError(f"The test runner crashed. {_last_words(ran)}")
    if ran.status and not any(outcome.status == "failed" for outcome in outcomes.values()):
        raise SuiteError(f"The command failed although no test did. {_last_words(ran)}")
    return outcomes


def _why_no_report(ran: Ran, command: str) -> str:
    if ran.status in CANNOT_RUN or (ran.status and JUNIT not in command):
        return f"The tests did not start. {_last_words(ran)}"
    limit = f"of at most {MAX_REPORT_BYTES // 10**6} MB"
    if JUNIT in command:
        return f"The command wrote no report {limit} to {JUNIT}. {_last_words(ran)}"
    return f"The tests left no report {limit}. Have the runner write JUnit XML to {JUNIT}."


def _last_words(ran: Ran) -> str:
    lines = [line for line in printable(ran.output).splitlines() if line.strip()]
    own = [line for line in lines if not _WRAPPERS_COMPLAINT.match(line)]
    complaints = [line for line in own if _COMPLAINT.search(line)]
    if not lines:
        return f"It exited with {ran.status}, and printed nothing."
    telling = (complaints or own or lines[:1])[-1]
    return f"It exited with {ran.status}: {one_line(telling, 300)}"
