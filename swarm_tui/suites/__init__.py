"""Running a project's tests so that each test's outcome can be read."""

from swarm_tui.suites.outcomes import SuiteError, TestOutcome
from swarm_tui.suites.planning import SuiteRun, plan_run
from swarm_tui.suites.proposing import propose_command
from swarm_tui.suites.reading import read_outcomes

__all__ = ["SuiteError", "SuiteRun", "TestOutcome", "plan_run", "propose_command", "read_outcomes"]
