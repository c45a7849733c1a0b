"""A project with one bug in each file, made from the QuixBugs programs and their test cases.

QuixBugs is by Lin, Koppel, Chen and Solar-Lezama, and under the MIT licence.
"""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

SOURCE = "https://github.com/jkoppel/QuixBugs"
HELD_BACK = 3
"""One case in so many is kept from the swarm, and used only to judge its work."""
PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider")
# Some of the bugs, and some of the wrong mends, never return.
CONFTEST = """\
import signal

import pytest


@pytest.fixture(autouse=True)
def time_limit():
    def stop(*_):
        raise TimeoutError("it did not return")

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.3)
    yield
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
"""


@dataclass(frozen=True)
class Bug:
    name: str
    source: str
    shown: list[str]
    """The assertions that the swarm's project has. At least one of them fails."""
    held_back: list[str]


def shortest_bugs(checkout, count, skip=0):
    """The programs that have cases in JSON, by the length of their code."""
    names = [path.stem for path in sorted((checkout / "json_testcases").glob("*.json"))]
    if not names:
        sys.exit(f"{checkout} is no checkout of {SOURCE}")
    sources = {name: (checkout / f"python_programs/{name}.py").read_text() for name in names}
    names.sort(key=lambda name: len(sources[name].partition('\n"""')[0]))
    return [_bug(checkout, name, sources[name]) for name in names[skip : skip + count]]


def _bug(checkout, name, source):
    cases = map(json.loads, (checkout / f"json_testcases/{name}.json").read_text().splitlines())
    assertions = [_assertion(name, *case) for case in cases]
    correct = (checkout / f"correct_python_programs/{name}.py").read_text()
    # A few cases take minutes even with the right program.
    too_slow = failing(name, correct, assertions)
    assertions = [each for each in assertions if each not in too_slow]
    first_failing = failing(name, source, assertions)[0]
    others = [each for each in assertions if each != first_failing]
    held_back = others[1::HELD_BACK]
    return Bug(name, source, [each for each in assertions if each not in held_back], held_back)


def _assertion(name, arguments, expected):
    call = f"{name}({', '.join(map(repr, arguments))})"
    if name in ("flatten", "kheapsort"):
        return f"list({call}) == {expected!r}"
    if name == "hanoi":
        return f"{call} == {[tuple(move) for move in expected]!r}"
    if name == "sqrt":
        return f"{call} == pytest.approx({expected!r}, abs={arguments[-1]!r})"
    return f"{call} == {expected!r}"


def write_program(project, name, source, assertions):
    (project / "tests").mkdir(exist_ok=True)
    (project / "tests/conftest.py").write_text(CONFTEST)
    (project / f"{name}.py").write_text(source)
    tests = (f"\n\ndef test_{n}():\n    assert {each}\n" for n, each in enumerate(assertions))
    header = f"import pytest\n\nfrom {name} import {name}\n"
    (project / f"tests/test_{name}.py").write_text(header + "".join(tests))


def run_tests(name, source, assertions, *flags):
    """Returns pytest's output. The code may be a model's, so it runs in a sandbox."""
    if not shutil.which("bwrap"):
        sys.exit("This needs bubblewrap, to run the code that the model writes.")
    with TemporaryDirectory() as folder:
        write_program(Path(folder), name, source, assertions)
        sandbox = ["bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/"]
        sandbox += ["--dev", "/dev", "--bind", folder, folder, "--chdir", folder]
        command = [*sandbox, "env", "-i", f"TMPDIR={folder}", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"]
        ran = subprocess.run(
            [*command, *PYTEST, *flags], capture_output=True, text=True, timeout=120
        )
    return ran.stdout


def failing(name, source, assertions):
    output = run_tests(name, source, assertions, "-rp", "--tb=no")
    passed = set(map(int, re.findall(r"^PASSED \S+::test_(\d+)$", output, re.MULTILINE)))
    return [each for number, each in enumerate(assertions) if number not in passed]
