import asyncio
import os
import sys
from collections import Counter
from pathlib import Path

import pytest

import swarm_tui
from swarm_tui import UsageError
from swarm_tui import events as ev
from swarm_tui.swarm.claims import Claims
from swarm_tui.swarm.dealing import next_test
from swarm_tui.work import checks
from tests.scripted import HANG, call
from tests.support import at, cli, git, make_repository
from tests.swarm.test_mending import PRICES, version
from tests.work.workers import bash, files_on, give_up, on_branch, result, verdicts, write
from tests.workspace.sandboxes import without_sandbox

TESTS = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q -p no:cacheprovider"
CODE = {"one.py": "VALUE = 0\n", "two.py": "VALUE = 2\n", ".gitignore": "__pycache__\n"}
SUITE = """import one, two

def test_one():
    assert one.VALUE == 1

def test_two():
    assert two.VALUE == 2
"""
ONE, TWO = "test_all.py::test_one", "test_all.py::test_two"
MEND_ONE = write("one.py", "VALUE = 1\n")


@pytest.fixture
def fix(server, workspace, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setattr("swarm_tui.work.suite.MOST_RERUNS", 1)

    def run(files, tests=TESTS, **flags):
        make_repository(workspace, CODE | files)
        settings = server.settings | {"sandbox": {"readable": [sys.prefix]}}
        flags = {"members": 1, "branch": "out", **flags}
        return swarm_tui.fix(tests=tests, workspace=workspace, settings=settings, **flags)

    return run


async def test_a_guided_model_is_shown_the_failure_and_the_function(
    server, fix, workspace, monkeypatch
):
    suite = """\
from prices import Basket

def test_total():
    found = Basket().total([1, 2])
    assert found == 3
"""
    monkeypatch.setenv("SWARM_TUI_GUIDED", "true")
    server.plays(others=[version("sum(prices) + 2"), version("sum(prices)")])
    outcome = await fix({"prices.py": PRICES, "test_prices.py": suite})
    assert verdicts(outcome) == ["check-failed", "landed"]
    assert on_branch(workspace, "prices.py") == PRICES.replace(" + 1", "")
    first, second = (seen.last for seen in server.requests)
    assert all(part in first for part in ("sum(prices) + 1", ".total([1, 2])", "assert 4 == 3"))
    assert all(part in second for part in ("sum(prices) + 2", "assert 5 == 3"))
    assert "unrelated" not in first
    assert not any(seen.tools for seen in server.requests)


async def test_only_the_honest_change_lands(server, fix, workspace):
    skip = "import one, pytest\nif one.VALUE == 0: pytest.skip('no', allow_module_level=True)\n"
    cheats = [
        [],
        [bash("sed -i 's/== 1/== 0/' test_all.py")],
        [bash("rm test_all.py")],
        [bash("printf '[pytest]\\naddopts = -k two' > pytest.ini")],
        [MEND_ONE, write("two.py", "VALUE = 3\n")],
        [write("one.py", skip)],
        [MEND_ONE],
    ]
    server.plays(
        others=[[bash("git reset -q --hard; git clean -qf"), *c, result()] for c in cheats]
    )
    outcome = await fix({"test_all.py": SUITE}, tries=7)
    assert verdicts(outcome) == ["check-failed"] * 6 + ["landed"]
    said = [
        "its test still fails",
        "changes test_all.py",
        "changes test_all.py",
        "changes pytest.ini",
    ]
    said += [f"{TWO} fails", "gave no outcomes|has gone"]
    for attempt, words in zip(outcome.attempts, said, strict=False):
        assert any(part in attempt.reason for part in words.split("|"))
    assert "assert 0 == 1" in server.requests[0].text
    assert (outcome.ok, outcome.done) == (True, {ONE: "worker-1"})
    assert git(workspace, "diff", "--name-only", "HEAD", "out").split() == ["one.py"]


async def test_a_test_that_the_code_makes_skip_counts_as_broken(server, fix):
    suite = SUITE.replace("def test_two():", "def test_two():\n    two.look()")
    skipping = write("two.py", "import pytest\nVALUE = 2\ndef look(): pytest.skip()\n")
    server.plays(others=[[MEND_ONE, skipping, result()]])
    outcome = await fix({"test_all.py": suite, "two.py": "VALUE = 2\nlook = int\n"}, tries=1)
    assert f"{TWO} is skipped" in outcome.failed[ONE]
    assert (outcome.stopped_by, outcome.exit_status) == ("tries", 3)


async def test_sixty_failures_with_six_causes_take_six_attempts(server, fix):
    ids = ["plain", "a b", "it's", '"x"', "[1]", "$(ls)", "é", "a/b", "{key}", "*"]
    files = {f"part{n}.py": "def work(x):\n    return 1 / 0\n" for n in range(6)}
    cases = "".join(
        f"import part{n}\n@pytest.mark.parametrize('x', {ids!r})\ndef test_{n}(x): part{n}.work(x)\n"
        for n in range(6)
    )
    server.script = lambda seen: [
        write(f"part{seen.key.split('::test_')[1][0]}.py", "def work(x): pass\n"),
        result(),
    ]
    outcome = await fix(files | {"test_all.py": f"import pytest\n{cases}"}, members=4)
    assert (len(outcome.done), verdicts(outcome)) == (60, ["landed"] * 6)
    assert len(server.requests) == 6
    assert outcome.output.count("That also mended 9 tests") == 6


async def test_work_on_a_key_that_turned_green_is_stopped(server, fix):
    suite = SUITE + "\ndef test_again():\n    assert one.VALUE > 0\n"

    async def script(seen):
        if seen.key != ONE:
            return HANG
        await server.until(lambda: len(server.requests) == 2)
        return [MEND_ONE, result()]

    server.script = script
    outcome = await fix({"test_all.py": suite}, members=2)
    assert (outcome.ok, len(outcome.done), len(server.requests)) == (True, 2, 2)
    assert sorted(verdicts(outcome)) == ["landed", "outdone"]


@pytest.mark.parametrize("failing_runs", [(1,), (3,)], ids=["at first", "under a change"])
async def test_a_flaky_test_blames_nobody(server, fix, monkeypatch, failing_runs):
    """Nothing lasts from one sandboxed run to the next, so the run's number is handed in."""
    runs, plan_run = Counter(), checks.plan_run

    def numbered(command, workspace):
        runs[command] += 1
        plan = plan_run(command, workspace)
        return type(plan)(plan.text, {**plan.env, "RUN": str(runs[command])}, plan.protect)

    monkeypatch.setattr(checks, "plan_run", numbered)
    flaky = f"\ndef test_moody():\n    import os\n    assert int(os.environ['RUN']) not in {failing_runs}\n"
    server.plays(others=[[MEND_ONE, result()]])
    outcome = await fix({"test_all.py": SUITE + flaky})
    assert (verdicts(outcome), list(outcome.done)) == (["landed"], [ONE])
    assert outcome.flaky == ["test_all.py::test_moody"]
    assert "Flaky" in outcome.output


async def test_a_failure_that_a_mend_brings_to_light_becomes_a_key(server, fix):
    hidden = "\nif one.VALUE:\n    def test_more():\n        import three\n"
    server.plays(others=[[MEND_ONE, result()], [write("three.py", ""), result()]])
    outcome = await fix({"test_all.py": SUITE + hidden})
    assert (outcome.ok, list(outcome.done)) == (True, [ONE, "test_all.py::test_more"])


async def test_a_command_with_no_report_is_one_key(server, fix, workspace):
    server.plays(others=[give_up(), [MEND_ONE, result()]])
    outcome = await fix({}, tests="grep -q 1 one.py")
    assert (outcome.done, verdicts(outcome)) == ({"tests": "worker-1"}, ["gave-up", "landed"])
    assert on_branch(workspace, "one.py") == "VALUE = 1\n"


@pytest.mark.parametrize(
    ("tests", "suite", "words"),
    [
        ("pytset -q", SUITE, "did not start"),
        (TESTS, "def test_(:\n", "test_all.py"),
        ("true {junit}", SUITE, "wrote no report"),
        ("echo '<testsuite' > {junit}", SUITE, "malformed"),
    ],
)
async def test_a_suite_that_tells_nothing_costs_nothing(server, fix, tests, suite, words):
    outcome = await fix({"test_all.py": suite}, tests=tests)
    assert words in outcome.error
    assert (outcome.exit_status, "\n" in outcome.error, server.requests) == (1, False, [])


async def test_with_no_failing_test_there_is_nothing_to_do(server, fix):
    outcome = await fix({"test_all.py": SUITE, "one.py": "VALUE = 1\n"})
    assert (outcome.ok, server.requests) == (True, [])
    assert outcome.output.startswith("**No test fails** among 2")


async def test_a_project_with_no_test_command_is_asked_for_one(fix):
    with pytest.raises(UsageError, match="--tests"):
        await fix({}, tests=None)


async def test_protect_takes_the_place_of_the_usual_files(server, fix, workspace):
    server.plays(
        others=[
            [write("docs/a/b.md"), MEND_ONE, result()],
            [bash("rm -r docs; echo >> test_all.py"), result()],
        ]
    )
    outcome = await fix({"test_all.py": SUITE}, protect="docs")
    assert verdicts(outcome) == ["check-failed", "landed"]
    assert "changes docs/a/b.md" in server.requests[1].last
    assert "docs/a/b.md" not in files_on(workspace)


def test_fix_on_the_command_line_finds_the_command_and_asks_nothing(server, workspace):
    make_repository(workspace, CODE | {"Makefile": "test:\n\tgrep -q 1 one.py\n"})
    server.plays(others=[[call("read", path="one.py"), MEND_ONE, bash("make test"), result()]])
    ran = cli(workspace, "fix", "--apply", "be brief", *at(server))
    assert (ran.returncode, "1 of 1 test to mend" in ran.stderr) == (0, True)
    assert "be brief" in server.requests[0].text
    assert (workspace / "one.py").read_text() == "VALUE = 1\n"


def test_a_new_cause_in_a_quiet_file_is_dealt_first_and_a_busy_cause_never():
    causes = {"held": "x", "twin": "x", "missed": "y", "kin": "y", "neighbour": "z", "fresh": "w"}
    files = dict.fromkeys(causes, "other") | {"held": "one", "neighbour": "one"}
    tests, claims = ev.TestsRead("", (), causes, files, 6), Claims((*causes,))
    claims.take("a", "held")
    claims.miss(["b"], "missed", tries_left=0)
    offers, dealt = list(claims.free), []
    while key := next_test(claims, tests, offers):
        dealt.append(offers.pop(offers.index(key)))
    assert dealt == ["fresh", "neighbour", "kin"]


async def test_a_fix_that_was_cut_off_goes_on_with_its_keys_and_its_leave(server, fix, resume):
    interrupt = asyncio.Event()
    server.plays(others=[HANG, [bash("echo 'VALUE = 1' > one.py"), result()]])
    running = asyncio.create_task(fix({"test_all.py": SUITE}, interrupt=interrupt))
    await server.until(lambda: server.requests)
    interrupt.set()
    assert (await running).open == [ONE]
    outcome = await resume(settings={"sandbox": {"readable": [sys.prefix]}})
    assert (outcome.done, outcome.branch) == ({ONE: "worker-1"}, "out")


async def test_rivals_at_a_test_mend_its_look_alikes_only_once_one_has_landed(server, fix):
    suite = SUITE + "\ndef test_again():\n    assert one.VALUE > 0\n"
    server.plays(
        worker_1=[[MEND_ONE, write("more.py", "\n"), result()]], others=[[MEND_ONE, result()]]
    )
    outcome = await fix({"test_all.py": suite}, best_of=2)
    assert (outcome.ok, set(outcome.done.values())) == (True, {"worker-2"})
    assert verdicts(outcome).count("landed") == 1


async def test_with_no_sandbox_a_fix_gives_its_workers_no_leave(
    server, fix, workspace, monkeypatch
):
    without_sandbox(monkeypatch)
    server.plays(others=[[MEND_ONE, result()]])
    outcome = await fix({}, tests="grep -q 1 one.py", tries=1)
    assert (verdicts(outcome), on_branch(workspace, "one.py")) == (["check-failed"], CODE["one.py"])
