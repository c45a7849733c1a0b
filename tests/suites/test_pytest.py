import pytest

from swarm_tui.suites import SuiteError
from tests.suites.conftest import statuses

CODE = "def ratio(a, b):\n    return a / b\n\ndef double(a):\n    return a\n"
TESTS = """
import subprocess, sys, unittest, pytest
from sums import double, ratio

@pytest.mark.parametrize("text", ["a b", "it's \\"[x]\\"", "a::b"])
def test_ids(text): ratio(1, 0)
def test_größe(): ratio(2, 0)
def test_two(): assert double(1) == 2
def test_four():
    result = double(2)
    assert result == 4
class Old(unittest.TestCase):
    def test_six(self):
        found = str(double(3))
        self.assertEqual(found, "6")
@pytest.mark.xfail
def test_expected(): assert False
@pytest.mark.skip
def test_skipped(): pass
@pytest.fixture
def leaky():
    yield
    raise OSError("leak " * 5000)
def test_teardown(leaky): pass
class TestNested:
    def test_run(self, tmp_path):
        (tmp_path / "test_inner.py").write_text("def test_inner(): assert False")
        assert subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path).returncode == 1
"""
FILES = {
    "src/sums.py": CODE,
    "tests/test_a.py": TESTS,
    "Makefile": "test:\n\tPYTHONPATH=src python -m pytest -x -n2\n",
}
PASSING = {"test_a.py": "def test_a(): pass\n"}


@pytest.mark.parametrize("command", ["PYTHONPATH=src pytest -xq --tb=no", "make test"])
async def test_every_outcome_is_read_under_its_node_id(suites, command):
    outcomes = await suites.outcomes(command, FILES)
    outcomes = {name.removeprefix("tests/test_a.py::"): each for name, each in outcomes.items()}
    crashes = ["test_ids[a b]", 'test_ids[it\'s "[x]"]', "test_ids[a::b]", "test_größe"]
    assert statuses(outcomes) == {
        **dict.fromkeys(
            [*crashes, "test_two", "test_four", "Old::test_six", "test_teardown"], "failed"
        ),
        **dict.fromkeys(["test_expected", "test_skipped"], "skipped"),
        "TestNested::test_run": "passed",
    }
    causes = {outcomes[name].cause for name in crashes}
    assert causes == {"ZeroDivisionError in src/sums.py ratio"}
    causes = {outcomes[name].cause for name in ("test_two", "test_four", "Old::test_six")}
    assert causes == {"wrong result of src/sums.py double"}
    assert "assert 1 == 2" in outcomes["test_two"].message
    assert outcomes["test_two"].file == "tests/test_a.py"
    assert len(outcomes["test_teardown"].message) < 4100
    assert "7 failed" in suites.ran.output


@pytest.mark.parametrize(
    ("command", "files", "said"),
    [
        ("pytest", {"test_b.py": "import absent"}, "test_b.py could not be collected: Module"),
        ("pytest", {"conftest.py": "1 / 0"}, "conftest.py could not be loaded: ZeroDivision"),
        ("pytest --wrong", {}, "did not start.*unrecognized arguments: --wrong"),
        ("absent/pytest", {}, "did not start.*127"),
        ("pytest -k absent", {}, "ran no tests"),
        ("pytest && false", {}, "failed although no test did"),
        ("pytest", {"test_b.py": "import os\ndef test_b(): os._exit(0)"}, "before the end"),
        (
            "pytest",
            {"test_0.py": "import pytest\ndef test_0(): pytest.exit('bye', 0)"},
            "before the end",
        ),
    ],
)
async def test_a_run_that_cannot_be_trusted_says_why(suites, command, files, said):
    with pytest.raises(SuiteError, match=said) as raised:
        await suites.outcomes(command, PASSING | files)
    assert "\n" not in str(raised.value)
