"""An agent program is a member like any other."""

import subprocess
import sys

import pytest

import swarm_tui
from swarm_tui import events as ev
from swarm_tui.agents.programs import served
from swarm_tui.cli import doctor
from swarm_tui.records import Todo
from swarm_tui.settings import Settings
from swarm_tui.settings.programs import about_programs
from swarm_tui.swarm.options import SwarmOptions
from tests.agents.programs.members import CHECKED, MEND_A, allowing
from tests.scripted import Say, call
from tests.support import COLLECT, idle, spawn, write_files
from tests.work.workers import (
    CHECK,
    bash,
    broken_project,
    files_on,
    mend,
    on_branch,
    result,
    verdicts,
    write,
)


async def test_it_shares_a_swarm_with_our_member_and_the_check_decides(
    swarm, server, workspace, small
):
    keys = broken_project(workspace, "a", "b")
    wrong = [write("a", "nearly\n"), result()]
    server.plays(small_1=[wrong, mend], worker_1=mend)
    flags = CHECKED | {"agent": "small,worker", "members": 2, "claim": keys}
    outcome = await swarm("mend", **flags, settings=allowing(small=small()))
    assert verdicts(outcome, "a") == ["check-failed", "landed"]
    assert {attempt.model for attempt in outcome.attempts} == {"program:small", "scripted"}
    assert [on_branch(workspace, key) for key in keys] == ["fixed\n"] * 2
    assert (workspace / "a").read_text() == "broken\n"


async def test_each_key_gets_a_new_session_and_no_model_of_ours_is_needed(server, workspace, small):
    broken_project(workspace, "a", "b")
    server.script = lambda seen: [bash(f"cat a b; echo fixed > {seen.key}"), result()]
    events = []
    outcome = await swarm_tui.run_swarm(
        "mend",
        **CHECKED | {"claim": "a,b"},
        workspace=workspace,
        settings=allowing(small=small()),
        on_event=events.append,
    )
    assert outcome.ok and verdicts(outcome) == ["landed"] * 2
    assert len({seen.body["session"] for seen in server.requests}) == 2
    printed = [e.result.text for e in events if isinstance(e, ev.ToolFinished) and e.name == "bash"]
    assert printed == ["broken\nbroken\n", "fixed\nbroken\n"]
    assert [attempt.usage.cost_usd for attempt in outcome.attempts] == [0.25, 0.25]
    usage = outcome.usage
    assert (usage.input_tokens, usage.output_tokens, usage.estimated) == (200, 20, False)
    assert not any("No model is set" in getattr(event, "text", "") for event in events)


async def test_four_named_programs_all_get_a_member_and_race(swarm, server, workspace, small):
    broken_project(workspace, "goal")
    server.plays(
        p_1=[[write("goal", "nearly\n"), result()]],
        q_1=[[write("goal"), write("q", "x\n"), result()]],
        others=[[write("goal"), write("long", "x\n" * 9), result()]],
    )
    settings = allowing(**dict.fromkeys("pqrs", small()))
    events = []
    flags = {"agent": "p,q,r,s", "best_of": 3, "check": CHECK, "branch": "out"}
    outcome = await swarm("mend", **flags, settings=settings, on_event=events.append)
    assert sorted(verdicts(outcome)) == ["check-failed", "landed", "outdone"]
    assert files_on(workspace) == {"goal", "shared", "q"}
    [started] = [event for event in events if isinstance(event, ev.SwarmStarted)]
    assert started.plan.members == ("p-1", "q-1", "r-1", "s-1")


async def test_a_number_of_members_that_is_given_holds_for_programs_too(open_session, small):
    session = await open_session(programs={name: small() for name in "abcd"})
    await session.start_swarm(SwarmOptions("look", members=3, agent="a,b,c,d"))
    assert session.state.swarm.plan.members == ("a-1", "b-1", "c-1")
    assert "d gets no member" in str(list(session.state.orchestrator.history))


async def test_what_it_is_told_and_what_it_says(open_session, server, workspace, small):
    broken_project(workspace, "a")
    steps = [{"text": "Mend", "status": "in_progress"}, {"text": "Report", "status": "pending"}]
    first = Say("I will mend it.", [call("todo", todos=steps), write("a")], "It is broken.")
    server.plays(small_1=[first, result()])
    session = await open_session(**allowing(small=small()))
    await session.start_swarm(MEND_A)
    await idle(session)
    history = session.state.agents["small-1"].history
    reply = next(event.message for event in history if isinstance(event, ev.Replied))
    assert (reply.text, reply.reasoning) == ("I will mend it.", "It is broken.")
    edit, post = [event for event in history if isinstance(event, ev.ToolFinished)]
    assert (edit.name, post.name) == ("edit", "board_post") and "+fixed" in edit.diff
    plan = next(event.todos for event in history if isinstance(event, ev.TodosSet))
    assert plan == (Todo("Mend", "in_progress"), Todo("Report", "pending"))

    # What it is told must be true of a program.
    seen = server.requests[0]
    assert "a sandbox that has the network" in seen.text and str(workspace) in seen.text
    assert "outside=true" not in seen.text and "sandbox with no network" not in seen.text
    assert {"board_post", "check"} <= set(seen.tools)
    assert {"read", "bash", "edit", "web_fetch"}.isdisjoint(seen.tools)


@pytest.mark.parametrize("steers", [True, False], ids=["in its turn", "by a new prompt"])
async def test_steering_reaches_it_while_it_works(open_session, server, workspace, small, steers):
    broken_project(workspace, "a")
    server.script = lambda seen: (
        mend(seen) if "PINEAPPLE" in seen.text else bash(f"echo {seen.number}")
    )
    session = await open_session(**allowing(small=small(steers=steers)), budget={"usd": 1000})
    await session.start_swarm(MEND_A)
    await server.until(lambda: len(server.requests) > 1)
    session.steer("small-1", "PINEAPPLE")
    await idle(session)
    assert on_branch(workspace, "a") == "fixed\n"
    assert len({seen.body["session"] for seen in server.requests}) == 1


async def test_a_verdict_that_outlasts_its_patience_still_reaches_it(
    open_session, server, workspace, small, monkeypatch
):
    monkeypatch.setattr(served, "PATIENCE_SECONDS", 0)
    broken_project(workspace, "a")
    server.plays(small_1=[result(), mend])
    session = await open_session(**allowing(small=small()))
    await session.start_swarm(MEND_A)
    await idle(session)
    assert "still running" in server.requests[1].text and "Not done:" in server.requests[1].last
    assert on_branch(workspace, "a") == "fixed\n"


async def test_its_login_shell_keeps_the_path(swarm, server, workspace, small, monkeypatch):
    broken_project(workspace, "a")
    monkeypatch.setenv("PATH", "/opt/it's $here", prepend=":")
    server.plays(small_1=[bash("bash -lc 'printenv PATH'"), mend])
    await swarm("mend", **CHECKED, settings=allowing(small=small()))
    assert "/opt/it's $here:" in server.requests[1].results[0]


async def test_the_last_try_can_go_to_a_program(swarm, server, workspace, small):
    broken_project(workspace, "a")
    server.script = lambda seen: mend(seen) if "session" in seen.body else result()
    flags = CHECKED | {"agent": "worker", "tries": 2, "escalate": "program:small"}
    outcome = await swarm("mend", **flags, settings=allowing(small=small()))
    tried = [(attempt.model, attempt.verdict) for attempt in outcome.attempts]
    assert tried == [("scripted", "check-failed"), ("program:small", "landed")]


async def test_an_agent_file_names_a_program_for_a_teams_task(
    run, server, workspace, small, user_config
):
    broken_project(workspace, "a")
    write_files(
        user_config, {"agents/mender.md": "---\nprogram: small\nextends: worker\n---\nMOTTO"}
    )
    replies = iter([write("a"), "I mended it."])
    server.plays(orchestrator=[[spawn("mender"), COLLECT]], others=lambda seen: next(replies))
    await run("go", branch="out", settings=allowing(small=small()))
    assert on_branch(workspace, "a") == "fixed\n"
    assert "I mended it." in server.of("orchestrator")[-1].text
    assert "MOTTO" in next(seen.text for seen in server.requests if "session" in seen.body)


async def test_with_no_model_of_ours_a_program_judges_the_race(server, workspace, small):
    broken_project(workspace, "goal")

    def script(seen):
        if seen.key:
            return [write("goal", f"by {seen.agent}\n"), result()]
        return call("board_vote", answer="A", reason="It is shorter.")

    server.script = script
    flags = {"agent": "small", "members": 2, "best_of": 2, "branch": "out"}
    settings = allowing(small=small())
    outcome = await swarm_tui.run_swarm("mend", **flags, workspace=workspace, settings=settings)
    assert sorted(verdicts(outcome)) == ["landed", "outdone"]
    assert any("board_vote" in seen.tools and not seen.key for seen in server.requests)


async def test_a_program_can_be_given_as_the_members_model(server, workspace, small):
    server.script = lambda seen: call("board_post", kind="result", text="It is empty.")
    flags = {"model": "program:small", "members": 1, "rounds": 1}
    settings = {"programs": {"small": small()}}
    outcome = await swarm_tui.run_swarm("look", **flags, workspace=workspace, settings=settings)
    assert outcome.ok and "It is empty." in outcome.output


def test_doctor_and_the_pickers_line_say_which_are_installed(workspace, install):
    install("codex-acp")
    settings = Settings(programs={"absent": {"command": "no-such-program"}})
    line = about_programs(settings)
    assert "Codex" in line and "absent" not in line
    found = {name: (mark, text) for mark, name, text in doctor._agent_programs(settings)}
    assert found["codex"][0] == "ok" and "tools/bin/codex-acp" in found["codex"][1]
    assert found["absent"][0] == "note" and "programs.absent.command" in found["absent"][1]


def test_the_protocols_libraries_are_not_loaded_without_a_program(server, workspace):
    script = (
        "import asyncio, sys, swarm_tui, swarm_tui.cli.main, swarm_tui.tui.app\n"
        f"asyncio.run(swarm_tui.run_swarm('look', members=1, settings={server.settings}))\n"
        "print([name for name in ('acp', 'uvicorn') if name in sys.modules])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=workspace, text=True)
    assert server.requests and printed == "[]\n"
