import pytest

from swarm_tui.suites import SuiteError, read_outcomes
from swarm_tui.workspace.shells import Ran
from tests.suites.conftest import statuses

REPORT = """<testsuites><testsuite name="a"><testsuite name="b">
<testcase classname="b" name="größe"><error type="KeyError" message="no 'x' at 0x1f"/></testcase>
<testcase classname="b" name="größe"><error type="KeyError" message="no 'y' at 0x2e"/></testcase>
<testcase classname="b" name="größe #2"><flakyFailure message="once"/></testcase>
<testcase classname="b" name="later"><skipped/></testcase>
</testsuite></testsuite></testsuites>"""


def read(report, status=1, command="run {junit}"):
    return read_outcomes(report, Ran(status, "", 1), command)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_nested_suites_twins_and_reruns(encoding):
    outcomes = read(REPORT.encode(encoding))
    assert statuses(outcomes) == {
        "a > b > größe": "failed",
        "a > b > größe #3": "failed",
        "a > b > größe #2": "passed",
        "a > b > later": "skipped",
    }
    assert {outcome.cause for outcome in outcomes.values()} == {"", "KeyError: no _ at _"}


def test_a_hundred_thousand_tests_of_one_name_stay_distinct():
    cases = b'<testcase name="same"/>' * 100_000
    assert len(read(b"<testsuite>" + cases + b"</testsuite>", 0)) == 100_000


@pytest.mark.parametrize(
    ("report", "status", "said"),
    [
        (None, 0, "wrote no report"),
        (None, 127, "did not start"),
        (None, None, "did not finish"),
        (b"<testsuite><testcase", 1, "malformed"),
        (b"<html/>", 1, "not JUnit"),
        (b"<testsuites/>", 0, "no tests"),
        (b'<testsuite><testcase name="a"/></testsuite>', 1, "although no test did"),
        (REPORT.encode(), 137, "crashed"),
    ],
)
def test_a_report_that_cannot_be_trusted_says_why(report, status, said):
    with pytest.raises(SuiteError, match=said):
        read(report, status)


@pytest.mark.parametrize("command", ["make test", "npm test", "cargo test", "./pytest_like.sh"])
def test_an_unknown_runner_is_left_to_its_exit_status(command):
    assert read(None, 1, command) is None
