import subprocess

import pytest

from swarm_tui import events as ev
from swarm_tui.session import ordered_swarms
from tests.scripted import HANG, Say, call, diligent
from tests.support import (
    COLLECT,
    PROGRAM,
    at,
    cli,
    idle,
    last_json,
    numbered_files,
    spawn,
    until,
)
from tests.work.workers import CHECK, broken_project, give_up, mend, on_branch, result, write

UNSAFE = {"mode": "unsafe"}


def swarm_run(**arguments):
    usual = {"goal": "Mend them.", "agent": "worker", "check": CHECK, "members": 1, "keys": ["a"]}
    return call("swarm_run", **usual | arguments)


def last_told(server):
    return server.of("orchestrator")[-1].last


async def test_one_sentence_and_one_approval_end_on_a_checked_branch(
    server, open_session, workspace
):
    broken_project(workspace, *"abcde")
    own_check = f"cat a b c d | grep -c fixed | grep -x 4 && {CHECK}"
    keys = [
        {"key": "e", "after": ["c", "d"], "check": own_check},
        {"key": "d", "after": "b", "brief": None},
        {"key": "c", "after": ["a", "b"], "brief": "Mind the c."},
        {"key": "b", "after": ["a"]},
        "a",
    ]
    plan = swarm_run(keys=keys, members=3, gate="test -e shared", branch="out")
    server.plays(orchestrator=[call("tool_search", query="swarm_run"), plan], others=mend)
    session, events = await open_session(), []
    session.subscribe(events.append)
    session.say("Mend the five files, in order, on a branch.")
    await until(session, lambda: session.questions)
    (question,) = session.questions
    assert (question.kind, session.state.swarm) == ("plan", None)
    shown = [
        CHECK,
        own_check,
        "test -e shared",
        "3 workers on scripted",
        "c (after a, b): Mind the",
    ]
    assert [part for part in shown if part not in question.detail] == []
    session.answer(question.id, "once")
    await idle(session)
    assert [event for event in events if isinstance(event, ev.QuestionAsked)] == [question]
    landed = "".join(attempt.key for attempt in session.state.work.trunk.values())
    assert landed in ("abcde", "abdce")
    assert {on_branch(workspace, key) for key in "abcde"} == {"fixed\n"}
    assert (workspace / "a").read_text() == "broken\n"
    assert all(part in last_told(server) for part in ("5 of 5 keys done", "branch out", "step 1"))
    first, second, _ = server.of("orchestrator")
    assert ("swarm_run" in first.tools, "swarm_run" in second.tools) == (False, True)


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [
        ({"keys": [{"key": "a", "after": "b"}, {"key": "b", "after": "a"}]}, "cycle"),
        ({"keys": [{"key": "a", "after": "nowhere"}]}, "nowhere"),
        ({"keys": "[{"}, "keys must be a list"),
        ({"members": 0}, "from 1 to"),
        ({"claim": "@../keys"}, "outside"),
        ({"branch": "no good"}, "branch"),
    ],
)
async def test_a_wrong_plan_is_refused_before_any_question(
    server, open_session, workspace, wrong, advice
):
    broken_project(workspace, "a")
    server.plays(orchestrator=[swarm_run(**wrong)])
    session = await open_session()
    session.say("go")
    await idle(session)
    assert advice in last_told(server)
    assert session.state.swarm is None


async def test_no_answer_covers_the_next_plan_even_in_auto(server, open_session, workspace):
    broken_project(workspace, "a")
    server.plays(orchestrator=[swarm_run(), swarm_run(check="true")], others=mend)
    session = await open_session(mode="auto")
    session.say("go")
    for answer in ("run", "no"):
        await until(session, lambda: session.questions)
        session.answer(session.questions[0].id, answer, "Too lax.")
    await idle(session)
    assert (session.state.swarms, "Too lax." in last_told(server)) == (1, True)


async def test_with_nobody_there_a_plan_needs_allow(server, run, workspace, monkeypatch):
    broken_project(workspace, "a")
    server.plays(orchestrator=lambda seen: "done" if seen.results else swarm_run(), others=mend)
    assert not (await run("go", settings={"allow": "bash,write"})).attempts
    assert "--allow swarm_run" in last_told(server)
    assert not (await run("go", settings={"mode": "spec-draft", "allow": "swarm_run"})).attempts
    assert list((await run("go", settings={"allow": "swarm_run"})).done) == ["a"]
    monkeypatch.setattr(ordered_swarms, "sandbox_problem", lambda: "there is no bwrap")
    assert not (await run("go", settings={"allow": "swarm_run"})).attempts
    assert "--mode unsafe" in last_told(server)


async def test_the_result_is_the_swarms_and_the_report_stays_short(server, run, workspace):
    keys = numbered_files(workspace, 30)
    plan = call("swarm_run", goal="Read.", claim="*.py", tries=1)
    server.plays(orchestrator=[plan, "Sorry."], others=lambda _: give_up(text="Too hard. " * 99))
    outcome = await run("go", settings=UNSAFE)
    assert (outcome.exit_status, set(outcome.failed), outcome.output) == (3, set(keys), "Sorry.")
    assert "20 more failed" in last_told(server)
    assert len(last_told(server)) < 9000


async def test_the_user_is_answered_meanwhile_and_the_report_comes_as_news(
    server, open_session, workspace
):
    numbered_files(workspace, 1)
    replies = [call("swarm_run", goal="Read.", keys="f0.py", members=1), call("swarm_status")]
    held = server.after("go", call("read", path="f0.py"))
    server.plays(orchestrator=[*replies, "Soon.", "Over."], member_1=[held, diligent])
    session = await open_session(**UNSAFE)
    session.say("go")
    await server.until(lambda: server.open["member-1"])
    session.say("How far is it?")
    await until(session, lambda: session.state.orchestrator.ending == "done")
    assert "member-1 on f0.py" in last_told(server)
    server.release("go")
    await idle(session)
    assert "About f0.py" in last_told(server)
    assert session.answers == ["Soon.", "Over."]


async def test_a_stopped_swarm_is_continued_and_waited_for(server, open_session, workspace):
    broken_project(workspace, "a")
    server.plays(orchestrator=[swarm_run()], worker_1=[HANG, mend])
    session = await open_session(**UNSAFE)
    session.say("go")
    await server.until(lambda: server.open["worker-1"])
    session.stop_all()
    await idle(session)
    assert len(server.of("orchestrator")) == 1
    session.go_on()
    await idle(session)
    assert (len(server.of("orchestrator")), "1 of 1 key done" in last_told(server)) == (2, True)


async def test_the_orchestrator_stops_its_swarm_when_asked(server, open_session, workspace):
    broken_project(workspace, "a")
    server.plays(orchestrator=[swarm_run(), call("swarm_stop", task_id="swarm-1")], others=[HANG])
    session = await open_session(**UNSAFE)
    session.say("go")
    await server.until(lambda: server.open["worker-1"])
    session.say("Stop it.")
    await idle(session)
    assert "cut short" in last_told(server)


async def test_a_swarm_shares_the_budget_and_goes_on_with_more(server, run, resume, workspace):
    broken_project(workspace, "a")
    costly = Say(calls=[call("ls")], usage=(100, 50_000))
    server.plays(orchestrator=[swarm_run()], worker_1=[costly, mend])
    stopped = await run("go", settings=UNSAFE | {"budget": {"tokens": 50_000}})
    assert (stopped.stopped_by, stopped.exit_status, stopped.open) == ("budget", 3, ["a"])
    outcome = await resume(stopped.session, settings={"budget": {"tokens": 500_000}})
    assert (outcome.ok, list(outcome.done)) == (True, ["a"])
    assert (len(server.of("orchestrator")), "1 of 1 key done" in last_told(server)) == (2, True)


def test_after_a_kill_the_same_swarm_goes_on_and_is_reported(server, workspace):
    broken_project(workspace, "a")
    server.plays(orchestrator=[swarm_run(branch="out")], worker_1=[HANG, mend])
    command = [*PROGRAM, "run", *at(server), "--allow", "swarm_run", "go"]
    with subprocess.Popen(command, cwd=workspace, stderr=subprocess.DEVNULL) as process:
        try:
            server.wait_until(lambda: server.open["worker-1"])
        finally:
            process.kill()
    (journal,) = workspace.glob(".swarm-tui/sessions/*/journal.jsonl")
    outcome = last_json(cli(workspace, "resume", journal.parent.name, "--json"))
    assert (outcome["ok"], outcome["done"], outcome["branch"]) == (True, {"a": "worker-1"}, "out")
    assert (len(server.of("orchestrator")), "1 of 1 key done" in last_told(server)) == (2, True)


async def test_feedback_on_a_key_keeps_its_check_and_the_swarm_is_applied(server, run, workspace):
    broken_project(workspace, "a")
    feedback = call("swarm_continue", task_id="a", text="Add a note.")
    server.plays(
        orchestrator=[swarm_run(), feedback, COLLECT, call("swarm_apply", task_id="swarm-1")],
        worker_1=[mend, [write("note"), write("a", "wrong\n")], "Added.", write("a"), "Mended."],
    )
    outcome = await run("go", settings=UNSAFE)
    assert [a.verdict for a in outcome.attempts] == ["landed", "check-failed", "landed"]
    assert "Add a note." in server.of("worker-1")[1].last
    assert [(workspace / name).read_text() for name in ("a", "note")] == ["fixed\n"] * 2


async def test_findings_become_the_keys_of_the_next_swarm(server, run, workspace):
    broken_project(workspace, "a")
    review = call("swarm_run", goal="Review.", keys=["a"], findings=True, members=1)
    repair = swarm_run(keys=[], check="grep -qx fixed a", **{"from": 1})
    found = call("board_finding", severity="high", path="a", line=1, text="It is broken.")
    server.plays(
        orchestrator=[review, repair],
        member_1=[[call("read", path="a"), found, result("a")]],
        worker_1=[[write("a"), result()]],
    )
    outcome = await run("go", settings=UNSAFE)
    assert "high, unverified, a:1: It is broken." in server.of("orchestrator")[1].last
    assert (outcome.ok, list(outcome.done)) == (True, ["a:1"])


async def test_a_fix_needs_no_goal_and_shows_its_command(server, open_session, workspace):
    broken_project(workspace, "a")
    fix = call("swarm_run", fix=True, tests="grep -qx fixed a", members=1)
    server.plays(orchestrator=[fix], worker_1=[[write("a"), result()]])
    session = await open_session()
    session.say("Fix the failing tests.")
    await until(session, lambda: session.questions)
    assert "tests: grep -qx fixed a" in session.questions[0].detail
    session.answer(session.questions[0].id, "once")
    await idle(session)
    assert "1 of 1 key done" in last_told(server)


async def test_feedback_on_a_task_reaches_its_own_conversation(server, run):
    feedback = call("swarm_continue", task_id="task-001", text="Look again.")
    server.plays(orchestrator=[spawn(), COLLECT, feedback, COLLECT], others=["First.", "Second."])
    await run("go")
    assert "First." in server.of("explorer-1")[1].text
    assert "Second." in last_told(server)
