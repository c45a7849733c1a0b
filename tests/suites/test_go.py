import shutil
import subprocess

import pytest

from swarm_tui.suites import SuiteError
from tests.suites.conftest import statuses
from tests.support import write_files

pytestmark = pytest.mark.skipif(not shutil.which("go"), reason="go is not installed")
HEAD = 'package calc\nimport "testing"\n'
FILES = {
    "go.mod": "module example.test/demo\n\ngo 1.19\n",
    "Makefile": "GO ?= go\ntest:\n\t$(GO) test -failfast ./...\n",
    "calc/calc.go": "package calc\nfunc First(a []int) int { return a[0] }\n",
    "calc/calc_test.go": HEAD
    + """
func TestTable(t *testing.T) {
    t.Run("a b", func(t *testing.T) { t.Errorf("First(%q) = 1, want 2", "x") })
    t.Run("a b", func(t *testing.T) {})
}
func TestSkipped(t *testing.T) { t.Skip() }
func TestPanic(t *testing.T) { t.Run("empty", func(t *testing.T) { First(nil) }) }
""",
}


async def test_go_tests_are_read_and_broken_runs_say_why(suites):
    # This keeps the compiled standard library in Go's cache, which the sandbox only borrows.
    write_files(suites.top, FILES)
    subprocess.run(["go", "test", "./..."], cwd=suites.top, capture_output=True)
    outcomes = await suites.outcomes("make test", FILES)
    outcomes = {name.partition("calc.")[2]: each for name, each in outcomes.items()}
    assert statuses(outcomes) == {
        "TestTable": "passed",
        "TestTable/a_b": "failed",
        "TestTable/a_b#01": "passed",
        "TestSkipped": "skipped",
        "TestPanic": "passed",
        "TestPanic/empty": "failed",
    }
    assert outcomes["TestTable/a_b"].file == "calc/calc_test.go"
    assert outcomes["TestPanic/empty"].cause == "panic in calc/calc.go calc.First"
    assert 'First("x") = 1, want 2\n' in suites.ran.output
    assert '"Action"' not in suites.ran.output

    leaving = HEAD + 'import "os"\nfunc TestExit(t *testing.T) { os.Exit(3) }\n'
    with pytest.raises(SuiteError, match=r"crashed in example\.test/demo/calc\.TestExit"):
        await suites.outcomes(f"{shutil.which('go')} test ./...", {"calc/a_test.go": leaving})
    with pytest.raises(SuiteError, match=r"could not be built: .*calc"):
        await suites.outcomes("go test ./...", {"calc/a_test.go": HEAD + "var x = absent\n"})
