import re

import pytest

from swarm_tui import events as ev
from tests.scripted import HANG, Fail, Say, call
from tests.support import COLLECT, at, cli, idle, spawn, until, write_files
from tests.teams.patterns import PATTERNS, SEARCH


@pytest.mark.parametrize("pattern", PATTERNS)
def test_pattern_on_the_command_line(server, workspace, pattern):
    check = pattern(server, workspace)
    done = cli(workspace, "run", *at(server), "--allow", "edit", "go")
    assert done.returncode == 0, done.stderr
    assert "All finished." in done.stdout
    check()


@pytest.mark.parametrize(("size", "config"), [(8, "{}"), (3, '{"swarm": {"maxTeamSize": 3}}')])
async def test_twenty_spawns_queue_in_order_and_all_results_are_whole(
    server, run, workspace, size, config
):
    write_files(workspace, {".swarm-tui/config.json": config})
    first_wave = server.together(size, lambda seen: seen.agent + "x" * 3000)

    def member(seen):
        return (
            first_wave(seen) if int(seen.agent.split("-")[1]) <= size else seen.agent + "x" * 3000
        )

    server.plays(orchestrator=[[spawn(team="t")] * 20, COLLECT], others=member)
    events = []
    await run("go", on_event=events.append)
    moves = [event for event in events if isinstance(event, ev.TaskMoved)]
    assert [m.task for m in moves if m.status == "running"] == [
        f"task-{n:03}" for n in range(1, 21)
    ]
    running = [
        sum(1 if m.status == "running" else -1 for m in moves[:n]) for n in range(len(moves))
    ]
    assert max(running) == size
    assert all(
        f"explorer-{n}" + "x" * 3000 in server.of("orchestrator")[2].last for n in range(1, 21)
    )


async def test_a_team_name_cannot_leave_the_store(server, run, workspace):
    mail = call("swarm_send", to="explorer-1", team="../../x", subject="s", body="b")
    server.plays(orchestrator=[[spawn(team="../../x"), mail], COLLECT])
    outcome = await run("go")
    (inbox,) = workspace.parent.rglob("explorer-1.json")
    assert (
        inbox
        == workspace / f".swarm-tui/sessions/{outcome.session}/teams/x/inboxes/explorer-1.json"
    )


async def test_team_tools_are_deferred_until_searched_for_or_needed(server, run):
    server.plays(orchestrator=[spawn(), COLLECT, SEARCH])
    await run("go")
    first, after_spawn, _, after_search = server.of("orchestrator")
    assert "tool_search" in first.tools
    assert "swarm_" not in str(first.body["tools"])
    offered = {name for name in after_spawn.tools if name.startswith("swarm_")}
    assert offered == {"swarm_send", "swarm_status", "swarm_inbox", "swarm_collect"}
    schema = after_search.body["tools"][after_search.tools.index("swarm_spawn")]["function"]
    assert len(schema["parameters"]["properties"]["agent_type"]["enum"]) == 6


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [
        (
            call("swarm_send", to="exlporer-1", subject="s", body="b"),
            "The roster: orchestrator, explorer-1",
        ),
        (spawn("wroker"), "Did you mean worker"),
        (call("swarm_spawn", agent_type="worker"), "missing required field `task`"),
        (call("swarm_status", task_id="task-9"), "task-001"),
        (call("swarm_collect", team="nope"), "Teams: default"),
        (call("swarm_collect", timeout="soon"), "such as 45s"),
        (call("swarm_handoff", task_id="task-001", to_agent_type="nope"), "Unknown agent type"),
        (
            call("swarm_schedule", action="add", agent_type="worker", task="t", daily_at="25:00"),
            "09:00",
        ),
        (call("swarm_schedule", action="cancel", job_id="job-1"), "no schedule"),
        (call("swarm_apply", task_id="task-001"), "no unapplied changes"),
    ],
)
async def test_a_wrong_call_goes_back_to_the_model(server, run, wrong, advice):
    server.plays(orchestrator=[[spawn(), COLLECT], wrong])
    assert (await run("go")).ok
    assert advice in server.of("orchestrator")[2].last


async def test_members_cannot_spawn_or_read_another_inbox(server, run):
    server.plays(
        orchestrator=[spawn(), COLLECT],
        others=[[spawn(), call("swarm_inbox", member="orchestrator")]],
    )
    await run("go")
    no_spawn, no_peek = server.of("explorer-1")[-1].results
    assert "You have no tool 'swarm_spawn'" in no_spawn
    assert "only your own inbox" in no_peek


async def test_spawns_have_a_cap(server, run):
    server.plays(orchestrator=[[spawn()] * 3, COLLECT])
    await run("go", settings={"limits": {"spawns": 2}})
    assert "limits.spawns" in server.of("orchestrator")[1].last
    assert not server.of("explorer-3")


async def test_a_result_that_nobody_collected_reaches_the_orchestrator(server, open_session):
    server.plays(orchestrator=[spawn(), "Started."], others=[server.after("go", "the finding")])
    session = await open_session()
    session.say("go")
    await until(session, lambda: session.state.orchestrator.ending == "done")
    server.release("go")
    await idle(session)
    assert "the finding" in server.of("orchestrator")[-1].last


async def test_mail_that_arrives_during_the_last_call_is_still_read(server, open_session):
    server.plays(orchestrator=[spawn(), COLLECT], others=[server.after("go", "finished"), "noted"])
    session = await open_session()
    session.say("go")
    await server.until(lambda: "explorer-1" in server.open)
    session._engine.teams.mailroom.send(
        "orchestrator", "explorer-1", "default", "late", "one more thing", "message"
    )
    session._engine.teams.mailroom.read("explorer-1", "orchestrator")
    server.release("go")
    await idle(session)
    assert "one more thing" in server.of("explorer-1")[1].last
    assert session.state.teams.tasks["task-001"].result == "finished\n\nnoted"


async def test_a_timed_out_collect_and_status_say_what_a_quiet_member_is_doing(server, run):
    calls = [
        call("swarm_collect", timeout=0),
        call("swarm_status"),
        call("swarm_stop", task_id="task-001"),
    ]
    meet = server.together(2, lambda seen: calls if seen.agent == "orchestrator" else HANG)
    server.plays(orchestrator=[spawn(), meet], others=[meet])
    assert (await run("go")).ok
    _, collected, status, stopped = server.of("orchestrator")[-1].results
    assert "Still running" in collected
    assert re.search(r"explorer-1.*running, now: (thinking|writing), last active \d+s ago", status)
    assert stopped == "task-001 is stopped."


async def test_huge_results_are_bounded_and_the_rest_is_there_on_request(server, run):
    rest = call("swarm_status", task_id="task-001", offset=80_000)
    server.plays(orchestrator=[spawn(), COLLECT, rest], others=["a" * 80_000 + "b" * 70_000])
    await run("go")
    _, collected, remainder = server.of("orchestrator")[-1].results
    assert "a" * 80_000 in collected
    assert "offset=80000" in collected
    assert len(collected) < 81_000
    assert remainder.endswith("b" * 70_000)


async def test_every_way_out_frees_the_slot(server, open_session):
    server.plays(orchestrator=[[spawn()] * 4, COLLECT], explorer_1=[Fail(400)], explorer_2=[HANG])
    session = await open_session(swarm={"max_team_size": 1})
    session.say("go")
    await server.until(lambda: "explorer-2" in server.open)
    session.stop("explorer-2")
    await idle(session)
    assert [task.status for task in session.state.teams.tasks.values()] == [
        "failed",
        "stopped",
        "done",
        "done",
    ]


@pytest.mark.parametrize(("failures", "status"), [(2, "done"), (3, "failed")])
async def test_a_transient_failure_relaunches_twice_from_where_it_was(
    server, run, failures, status
):
    server.plays(orchestrator=[spawn(), COLLECT], others=[call("ls"), *[Fail(503)] * failures])
    await run("go", settings={"requests": {"retries": 0}})
    assert f"explorer-1: {status}" in server.of("orchestrator")[-1].last
    assert len(server.of("explorer-1")) == 4
    assert len(server.of("explorer-1")[-1].results) == 1


async def test_a_handoff_stops_the_member_and_delivers_the_note_first(server, run):
    handoff = call(
        "swarm_handoff", task_id="task-001", to_agent_type="code-review", note="the note"
    )
    meet = server.together(2, lambda seen: handoff if seen.agent == "orchestrator" else HANG)
    server.plays(orchestrator=[spawn(), meet, COLLECT], explorer_1=[meet])
    events = []
    await run("go", on_event=events.append)
    story = [getattr(e, "status", type(e).__name__) for e in events if isinstance(e, ev.TeamEvent)]
    assert story[:5] == ["TaskCreated", "running", "MailSent", "handed-off", "TaskCreated"]
    assert "the note" in server.of("code-review-1")[0].text


async def test_continuing_is_a_new_task_on_the_same_conversation(server, open_session):
    server.plays(orchestrator=[spawn(), "Started."], others=[call("ls"), HANG, "the end"])
    session = await open_session()
    session.say("go")
    await server.until(lambda: len(server.of("explorer-1")) == 2)
    session.stop_all()
    await idle(session)
    session.go_on(["explorer-1"])
    await idle(session)
    tasks = [(task.member, task.status) for task in session.state.teams.tasks.values()]
    assert tasks == [("explorer-1", "stopped"), ("explorer-1", "done")]
    assert len(server.of("explorer-1")[-1].results) == 1


async def test_typing_calls_the_orchestrator_away_from_a_collect(server, open_session):
    server.plays(orchestrator=[spawn(), COLLECT], others=[HANG])
    session = await open_session()
    session.say("go")
    await until(session, lambda: session.state.orchestrator.activity == "swarm_collect")
    session.say("how is it going?")
    await server.until(lambda: len(server.of("orchestrator")) == 3)
    assert server.of("orchestrator")[2].last == "how is it going?"


async def test_the_orchestrator_keeps_its_roster_through_compaction(server, run, workspace):
    def orchestrator(seen):
        if "Summarize" in seen.last:
            return "notes that forget the team"
        return [
            spawn(description="map auth"),
            COLLECT,
            Say(calls=[call("ls")], usage=(9000, 10)),
            "",
            "ok",
        ][seen.number]

    server.plays(orchestrator=orchestrator)
    write_files(workspace, dict.fromkeys((f"{n:050}" for n in range(200)), ""))
    await run("go", settings={"requests": {"context_window": 10_000}})
    last = server.of("orchestrator")[-1].text
    assert "notes that forget the team" in last
    assert re.search(r"task-001 explorer-1 .*done.*map auth", last)


async def test_a_question_by_mail_calls_the_orchestrator_away_from_a_collect(server, run):
    question = call(
        "swarm_send", to="orchestrator", subject="Which port?", body="", type="question"
    )
    server.plays(
        orchestrator=[spawn(), COLLECT, call("swarm_stop", task_id="task-001")],
        others=[question, HANG],
    )
    assert (await run("go")).ok
    assert "Which port?" in server.of("orchestrator")[2].text


async def test_after_an_empty_account_a_resume_continues_the_members_and_says_so(
    server, run, resume
):
    server.script = lambda seen: (
        Fail(402) if seen.number or seen.agent != "orchestrator" else [spawn()] * 3
    )
    assert (await run("go")).exit_status == 1
    assert len(server.of("orchestrator")) == 2
    server.script = lambda seen: f"answer on {seen.body['model']}"
    assert (await resume(settings={"model": "other"})).ok
    told = server.of("orchestrator")[-1].text
    assert "explorer-1 as task-004" in told
    assert told.count("done\nanswer on other") == 3
