import pytest

from swarm_tui.workspace import runner
from swarm_tui.workspace.shells import Command
from tests.workspace.sandboxes import without_sandbox


def reporting(text):
    return Command(text, 60, is_one_off=True, wants_report=True)


@pytest.mark.parametrize("is_sandboxed", [True, False])
async def test_a_report_comes_back_from_a_subfolder_once(suites, monkeypatch, is_sandboxed):
    if not is_sandboxed:
        without_sandbox(monkeypatch)
    command = reporting('git status --short; cd /; echo hello > "$SWARM_REPORT"')
    ran = await suites.run(command, {"a b/c/file": ""}, "a b/c")
    assert (ran.report, ran.output) == (b"hello\n", "")
    assert (await suites.run(reporting("true"), {}, "a b/c")).report is None


@pytest.mark.parametrize(
    "text",
    [
        'ln -s ../README "$SWARM_REPORT"',
        'mkfifo "$SWARM_REPORT"',
        'mkdir "$SWARM_REPORT"',
        'echo a > "$SWARM_REPORT"; mv .git moved; ln -s moved .git',
        'echo far too long > "$SWARM_REPORT"',
    ],
)
async def test_only_a_regular_file_of_a_sane_size_is_read(suites, monkeypatch, text):
    monkeypatch.setattr(runner, "MAX_REPORT_BYTES", 5)
    ran = await suites.run(reporting(text), {})
    assert (ran.status, ran.report) == (0, None)
