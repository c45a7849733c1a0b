import asyncio
import subprocess

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from swarm_tui import UsageError
from swarm_tui import events as ev
from swarm_tui.swarm.options import SwarmOptions
from swarm_tui.work import commands
from tests.scripted import HANG, Fail, call
from tests.support import at, cli, git, idle, last_json, make_repository, until, write_files
from tests.work.workers import (
    CHECK,
    GATE,
    WRITERS,
    bash,
    broken_project,
    files_on,
    give_up,
    mend,
    on_branch,
    result,
    verdicts,
    write,
)


async def test_a_false_claim_is_not_done_and_its_author_is_given_the_output(
    server, swarm, workspace
):
    broken_project(workspace, "a")
    server.plays(worker_1=[[write("note"), result()], mend])
    outcome = await swarm(
        "go", claim="a", members=1, check="cat {key}; " + CHECK, branch="out", **WRITERS
    )
    assert verdicts(outcome) == ["check-failed", "landed"]
    assert "Its output:\nbroken" in server.requests[1].last
    assert (outcome.ok, outcome.done, outcome.branch) == (True, {"a": "worker-1"}, "out")
    assert files_on(workspace) == {"a", "note", "shared"}
    assert outcome.attempts[1].commit == git(workspace, "rev-parse", "out").strip()
    assert [post.finishes for post in outcome.posts] == [(), ("a",)]
    assert [attempt.usage.input_tokens for attempt in outcome.attempts] == [100, 100]
    assert "try 2 · 220 tokens" in outcome.output


async def test_the_last_try_is_fresh_knows_what_failed_and_runs_on_the_better_model(
    server, swarm, workspace
):
    broken_project(workspace, "a")
    wrong = [
        bash("echo my-dead-end"),
        write("a", "wrong\n"),
        write("junk"),
        result(text="First idea."),
    ]
    server.plays(worker_1=[wrong, result(text="Second idea."), [call("ls"), write("a"), result()]])
    outcome = await swarm(
        "go", claim="a", members=1, check=CHECK, escalate="better", branch="out", **WRITERS
    )
    assert [seen.body["model"] for seen in server.requests] == ["scripted", "scripted", "better"]
    assert [attempt.model for attempt in outcome.attempts] == ["scripted", "scripted", "better"]
    assert "my-dead-end" in server.requests[1].text
    fresh = server.requests[2]
    assert not fresh.results
    assert all(
        part in fresh.text for part in ("Goal: go", "First idea.", "Second idea.", "exited with 1")
    )
    assert files_on(workspace) == {"a", "shared"}


def test_a_key_out_of_tries_fails_and_the_others_go_on(server, workspace):
    broken_project(workspace, "a", "b")
    server.script = lambda seen: [write("half"), give_up()] if seen.key == "a" else mend(seen)
    flags = ["--agent", "worker", "--deal", "--mode", "unsafe", "--claim", "a,b", "--check", CHECK]
    done = cli(
        workspace, "swarm", *at(server), *flags, "--tries", "2", "--branch", "out", "--json", "go"
    )
    outcome = last_json(done)
    assert (done.returncode, outcome["stopped_by"], outcome["open"]) == (3, "tries", [])
    assert (list(outcome["done"]), outcome["failed"]) == (["b"], {"a": "It gave up: No idea."})
    tries = [attempt for attempt in outcome["attempts"] if attempt["key"] == "a"]
    assert [attempt["verdict"] for attempt in tries] == ["gave-up", "gave-up"]
    assert tries[0]["member"] != tries[1]["member"]
    assert files_on(workspace) == {"a", "b", "shared"}


async def test_more_tries_than_rounds_are_all_used(server, swarm, workspace):
    broken_project(workspace, "a")
    server.script = lambda seen: give_up() if seen.key else "done"
    outcome = await swarm("go", claim="a", tries=7, rounds=1, **WRITERS)
    assert (outcome.stopped_by, len(outcome.attempts)) == ("tries", 7)


@pytest.mark.parametrize("stalling", ["It is all fixed now.", call("read", path="nowhere")])
async def test_a_member_that_never_reports_uses_a_try_and_the_key_moves_on(
    server, swarm, workspace, stalling
):
    broken_project(workspace, "a")
    server.plays(worker_1=lambda seen: stalling, worker_2=mend)
    outcome = await swarm("go", claim="a", members=2, check=CHECK, rounds=1, **WRITERS)
    assert (verdicts(outcome), outcome.done) == (["gave-up", "landed"], {"a": "worker-2"})


async def test_the_check_does_not_see_what_is_only_in_the_members_copy(server, swarm, workspace):
    make_repository(workspace, {".gitignore": "*.out\n"})
    server.plays(others=[[bash("touch made.out"), result()]])
    outcome = await swarm("go", claim="a", tries=1, check="test -e made.out", **WRITERS)
    assert verdicts(outcome) == ["check-failed"]


async def test_one_check_leaves_nothing_for_the_next(server, swarm, workspace):
    make_repository(workspace, {".gitignore": "*.out\n", "kept": ""})
    server.script = mend
    check = "test ! -e a.out -a ! -e new -a -e kept && touch a.out new && rm kept"
    assert (await swarm("go", claim="a,b,c", tries=1, check=check, **WRITERS)).ok


async def test_the_check_tool_runs_both_and_submits_nothing(server, swarm, workspace):
    broken_project(workspace, "a")
    moves = [
        call("check"),
        write("a"),
        write("left"),
        write("right"),
        call("check"),
        bash("rm left"),
        call("check"),
    ]
    server.plays(worker_1=[moves, result()])
    outcome = await swarm("go", claim="a", members=1, tries=1, check=CHECK, gate=GATE, **WRITERS)
    before, *_, together, _, mended = server.requests[1].results
    assert "`grep -qx fixed a` exited with 1" in before
    assert ("passed" in together, "exited with 1" in together) == (True, True)
    assert mended.count("passed") == 2
    assert verdicts(outcome) == ["landed"]


async def test_a_later_landing_that_breaks_a_done_key_opens_it_again(server, swarm, workspace):
    broken_project(workspace, "a", "b")
    server.plays(worker_1=[mend, [write("a", "broken again\n"), write("b"), result()], mend])
    outcome = await swarm("go", claim="a,b", members=1, check=CHECK, branch="out", **WRITERS)
    assert "broke the check again" in server.requests[2].text
    assert (outcome.ok, on_branch(workspace, "a")) == (True, "fixed\n")


async def test_a_broken_key_with_no_try_left_is_reported_as_failed(server, swarm, workspace):
    broken_project(workspace, "a", "b")
    server.plays(worker_1=[mend, [write("a", "broken again\n"), write("b"), result()]])
    outcome = await swarm("go", claim="a,b", members=1, check=CHECK, tries=1, **WRITERS)
    assert (list(outcome.done), outcome.exit_status) == (["b"], 3)
    assert "later work broke it" in outcome.failed["a"]


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"check": "pytets {key}"}, "pytets: command not found"),
        ({"check": "./scripts/missing.sh {key}"}, "No such file"),
        ({"check": "python3 -m pytets {key}"}, "No module named pytets"),
        ({"check": "grep 'open {key}"}, "unexpected EOF"),
        ({"gate": "echo 2 tests failed; false"}, "2 tests failed"),
    ],
)
async def test_what_cannot_work_ends_the_run_before_anything_is_spent(
    server, swarm, workspace, terms, cause
):
    broken_project(workspace, "a")
    outcome = await swarm("go", claim="a", branch="out", **terms, **WRITERS)
    assert (outcome.stopped_by, outcome.exit_status, server.requests) == ("error", 1, [])
    assert cause in outcome.error
    assert git(workspace, "branch", "--list", "out") == ""


async def test_a_check_may_be_the_program_that_a_member_is_to_write(server, swarm, workspace):
    server.plays(others=[[bash("echo true > run.sh; chmod +x run.sh"), result()]])
    assert (await swarm("go", claim="run.sh", check="./{key}", **WRITERS)).ok


@pytest.mark.parametrize(
    ("command", "said"), [("sleep 600", "killed after 0.5s"), ("yes", "killed after printing")]
)
async def test_a_check_that_hangs_or_floods_is_cut_off(
    server, swarm, workspace, monkeypatch, command, said
):
    monkeypatch.setattr("swarm_tui.workspace.capture.UNSLOWED_CHARS", 10**9)
    broken_project(workspace, "a")
    server.script = mend
    options = WRITERS | {
        "settings": {
            "mode": "unsafe",
            "limits": {"check_seconds": 0.5 if "sleep" in command else 60},
        }
    }
    outcome = await swarm(
        "go", claim="a", members=1, tries=2, check=f"{CHECK} && {command}", **options
    )
    assert said in outcome.failed["a"]
    assert len(server.requests[1].last) < 10_000


NASTY = "a b'c\"d$(touch ran)`touch ran`;&|*\\ é%"


@pytest.mark.parametrize("spelling", ["{key}", '"{key}"', "'{key}'", '"$(echo {key})"'])
async def test_a_key_is_text_however_the_check_quotes_it(server, swarm, workspace, spelling):
    broken_project(workspace, NASTY)
    server.script = mend
    check = f"grep -qx fixed {spelling} && test ! -e ran"
    outcome = await swarm("go", claim=[NASTY], check=check, tries=1, **WRITERS)
    assert list(outcome.done) == [NASTY]
    assert server.requests[0].headers["x-swarm-key"].isascii()


@given(
    st.text(" '\"\\$`(){}*;a\n!é", min_size=1, max_size=8),
    st.sampled_from(["{key}", '"{key}"', "'{key}'", "''{key}\"\""]),
)
def test_the_command_that_runs_and_the_one_that_is_shown_both_pass_the_key_whole(key, spelling):
    command = f"printf %s {spelling}"
    for text in (commands.runnable(command), commands.shown(command, key)):
        assert (
            subprocess.check_output(["/bin/bash", "-c", text], env={"SWARM_KEY": key}).decode()
            == key
        )


async def test_a_stop_ends_a_running_check_and_continuing_keeps_the_work(
    server, open_session, workspace
):
    broken_project(workspace, "a")
    server.plays(worker_1=[[write("a"), write("slow"), result()], [bash("rm slow"), result()]])
    session = await open_session(mode="unsafe")
    check = f"if test -e slow; then echo begun; sleep 600; fi; {CHECK}"
    await session.start_swarm(SwarmOptions("go", 1, "worker", claim="a", deal=True, check=check))
    checks = session.state.work.checks
    await until(session, lambda: any("begun" in running.output for running in checks.values()))
    sleeping = [
        child for child in psutil.Process().children(recursive=True) if child.name() == "sleep"
    ]
    session.stop_all()
    await idle(session)
    _, alive = await asyncio.to_thread(psutil.wait_procs, sleeping, 3)
    assert sleeping
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    session.go_on()
    await idle(session)
    attempts = session.state.work.attempts.values()
    assert [(attempt.verdict, attempt.item.tries_used) for attempt in attempts] == [
        ("stopped", 0),
        ("landed", 0),
    ]


async def test_with_no_claim_the_goal_is_the_one_key(server, swarm, workspace):
    broken_project(workspace, "a")
    server.plays(others=[[write("a"), result()]])
    outcome = await swarm(
        "go", agent="worker", check="grep -qx fixed a", settings={"mode": "unsafe"}
    )
    assert (outcome.done, len(server.requests)) == ({"goal": "worker-1"}, 1)


async def test_with_no_check_the_report_says_so(server, swarm):
    server.script = mend
    assert "reported done, and not checked" in (await swarm("go", claim="a", **WRITERS)).output


async def test_a_workspaces_own_check_needs_trust(server, swarm, workspace):
    write_files(workspace, {".swarm-tui/config.json": '{"check": "false"}'})
    server.script = mend
    events = []
    assert (await swarm("go", claim="a", on_event=events.append, **WRITERS)).ok
    assert not any(isinstance(event, ev.CheckStarted) for event in events)
    cli(workspace, "trust", "--yes")
    assert (await swarm("go", claim="a", tries=1, **WRITERS)).stopped_by == "tries"


async def test_a_check_in_a_journal_from_elsewhere_is_not_run(
    server, swarm, resume, workspace, monkeypatch, tmp_path
):
    server.script = lambda seen: Fail(401)
    await swarm("go", claim="a", check="true", **WRITERS)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another machine"))
    server.script = lambda seen: HANG
    assert "not given on this machine" in (await resume()).error


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"check": " "}, "needs a command"),
        ({"check": CHECK, "claim": ()}, "needs --claim"),
        ({"gate": CHECK}, "Use --check"),
        ({"gate": "true", "agent": "member"}, "members that write"),
        ({"branch": "out", "agent": "member"}, "members that write"),
        ({"tries": 0}, "--tries"),
        ({"branch": "two words"}, "cannot name a branch"),
        ({"branch": "taken"}, "never overwritten"),
        ({"branch": "taken/below"}, "never overwritten"),
    ],
)
async def test_wrong_terms_are_refused_before_anything_is_stored(swarm, workspace, options, named):
    broken_project(workspace, "a")
    git(workspace, "branch", "taken")
    with pytest.raises(UsageError, match=named):
        await swarm("go", **{"claim": "a", "agent": "worker"} | options)
    assert not (workspace / ".swarm-tui").exists()
