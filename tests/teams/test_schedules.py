import asyncio
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from swarm_tui.errors import Refusal
from swarm_tui.session.unattended import Unattended
from swarm_tui.teams.clock import parse_duration
from tests.scripted import HANG, call
from tests.support import FakeClock, idle, until

NEW_YORK = ZoneInfo("America/New_York")


async def scheduled(server, open_session, clock, others=(), **when):
    job = call("swarm_schedule", action="add", agent_type="explorer", task="check", **when)
    server.plays(orchestrator=[job], others=others)
    session = await open_session(clock=clock)
    session.say("go")
    await idle(session)
    return session


async def come_due(session, clock):
    job = session.state.teams.jobs["job-1"]
    due = job.due
    clock.set(due)
    await until(session, lambda: job.due != due)
    return due


@pytest.mark.parametrize(
    ("first_day", "time", "expected"),
    [
        ((2027, 3, 13), "02:30", ["13 02:30", "14 03:00", "15 02:30"]),
        ((2027, 11, 6), "01:30", ["06 01:30", "07 01:30", "08 01:30"]),
    ],
)
async def test_a_daily_job_runs_once_a_day_across_clock_changes(
    server, open_session, first_day, time, expected
):
    clock = FakeClock(datetime(*first_day, tzinfo=NEW_YORK).timestamp(), NEW_YORK)
    session = await scheduled(server, open_session, clock, daily_at=time, max_runs=3)
    fired = []
    for _ in range(3):
        fired.append(f"{datetime.fromtimestamp(await come_due(session, clock), NEW_YORK):%d %H:%M}")
        await idle(session)
    assert fired == expected
    assert (len(session.state.teams.tasks), session.state.teams.jobs) == (3, {})


async def test_a_run_still_going_skips_the_next(server, open_session):
    clock = FakeClock(0)
    session = await scheduled(server, open_session, clock, [HANG], every="30m", first_delay="1m")
    assert [await come_due(session, clock), await come_due(session, clock)] == [60, 1860]
    assert len(session.state.teams.tasks) == 1


async def test_a_schedule_survives_a_resume_and_makes_up_one_missed_run(server, open_session):
    first = await scheduled(server, open_session, FakeClock(0), every="1h")
    await first.close()
    session = await open_session(resume=first.id, clock=FakeClock(10 * 3600 + 5))
    session.take_up()
    await until(session, lambda: session.state.teams.tasks)
    assert (session.state.teams.jobs["job-1"].due, len(session.state.teams.tasks)) == (11 * 3600, 1)


async def test_old_runs_leave_memory(server, open_session):
    clock = FakeClock(0)
    session = await scheduled(server, open_session, clock, every="1m")
    for _ in range(15):
        await come_due(session, clock)
        await idle(session)
    assert sum(bool(agent.messages) for agent in session.state.agents.members) == 10


async def test_an_endless_schedule_does_not_keep_a_script_waiting(server, run):
    server.plays(
        orchestrator=[
            call("swarm_schedule", action="add", agent_type="explorer", task="t", every="30m")
        ]
    )
    assert "1 schedule will run while this is open" in (await run("go")).output


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("300s", 300), ("1h30m", 5400), ("2 Minutes", 120), (90, 90), ("500ms", 0.5)],
)
def test_durations(text, seconds):
    assert parse_duration(text, "every") == seconds


@pytest.mark.parametrize("text", ["", "-5s", "5x", "5 dogs", "m", "1e999", "9999d"])
def test_what_is_no_duration(text):
    with pytest.raises(Refusal):
        parse_duration(text, "every")


async def test_with_no_ui_an_endless_job_runs_once_at_most(server, workspace):
    clock = FakeClock(0)

    def slow(seen):
        loop.call_soon_threadsafe(clock.set, clock.now() + 100)
        return "done"

    loop = asyncio.get_running_loop()
    job = call("swarm_schedule", action="add", agent_type="explorer", task="t", every="2s")
    server.script = lambda seen: (
        job if (seen.agent, seen.number) == ("orchestrator", 0) else slow(seen)
    )
    assert (await Unattended(workspace, server.settings, clock=clock).prompt("go")).ok
    assert {seen.agent for seen in server.requests} == {"orchestrator", "explorer-1"}
