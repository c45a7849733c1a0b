import asyncio

import pytest

from swarm_tui import events as ev
from swarm_tui.models.forecast import Forecaster
from swarm_tui.swarm.options import SwarmOptions
from tests.scripted import HANG, Fail, Raw, Say, call, delta, diligent
from tests.support import COLLECT, idle, numbered_files, spawn, until

LONG_GOAL = "word " * 64_000
CROWD = {"members": 256, "concurrency": 256, "rounds": 1}
ROOM_FOR_ONE = {"tokens": 15_000}
"""Less than is reserved for any request, so a reservation that is kept blocks all others."""


def costly(usage):
    def script(seen):
        reply = diligent(seen)
        return (
            Say(reply, usage=usage) if isinstance(reply, str) else Say(calls=[reply], usage=usage)
        )

    return script


def slowly(reply):
    """A reply that comes only after the program has had the turns to send all that it would."""
    program = asyncio.get_running_loop()

    async def pass_turns():
        for _ in range(1000):
            await asyncio.sleep(0)

    async def wait(seen):
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(pass_turns(), program))
        return reply(seen) if callable(reply) else reply

    return wait


def share_spent(outcome, budget):
    if "usd" in budget:
        return outcome.usage.cost_usd / budget["usd"]
    return outcome.usage.budget_tokens / budget["tokens"]


PRICED_OR_NOT = pytest.mark.parametrize(
    ("model", "budget"), [("gpt-4o", {"usd": 5}), ("scripted", {"tokens": 1_000_000})]
)


@PRICED_OR_NOT
@pytest.mark.parametrize("members", [32, 256])
async def test_a_crowd_with_a_long_goal_ends_at_the_budget(server, swarm, model, budget, members):
    server.script = slowly(Say("done", usage=(80_500, 100)))
    crowd = CROWD | {"members": members}
    outcome = await swarm(LONG_GOAL, model=model, settings={"budget": budget}, **crowd)
    assert (outcome.stopped_by, outcome.exit_status) == ("budget", 3)
    assert 0.9 <= share_spent(outcome, budget) <= 1.1


@PRICED_OR_NOT
@pytest.mark.parametrize("replies", [[30_000], [10, 15_000]], ids=["at once", "after short ones"])
async def test_a_crowd_with_long_replies_ends_at_the_budget(server, swarm, model, budget, replies):
    *short, long = replies
    first = [Say(calls=[call("ls")], usage=(500, tokens)) for tokens in short]
    server.plays(others=[*first, slowly(Say("done", usage=(500, long)))])
    outcome = await swarm("go", model=model, settings={"budget": budget}, **CROWD)
    assert outcome.stopped_by == "budget"
    assert 0.9 <= share_spent(outcome, budget) <= 1.1


def output_limit(seen):
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
    return next((seen.body[name] for name in names if name in seen.body), None)


def reply_of(tokens):
    """A reply of this length, which ends at the request's output limit as a real one does."""

    def reply(seen):
        limit = output_limit(seen) or tokens
        if limit < tokens:
            return Say("half", usage=(500, limit), finish="length")
        return Say("whole", usage=(500, tokens))

    return reply


@PRICED_OR_NOT
@pytest.mark.parametrize(
    "replies", [[10, 30_000], [64_000], [10, 120_000]], ids=["30k later", "64k", "120k later"]
)
async def test_replies_longer_than_any_before_do_not_overspend(
    server, swarm, model, budget, replies
):
    *short, long = replies
    first = [Say(calls=[call("ls")], usage=(500, tokens)) for tokens in short]
    server.plays(others=[*first, *[slowly(reply_of(long))] * 5])
    outcome = await swarm("go", model=model, settings={"budget": budget}, **CROWD)
    assert outcome.stopped_by == "budget"
    assert 0.9 <= share_spent(outcome, budget) <= 1.1


async def test_a_reply_that_outgrows_its_reservation_is_asked_for_again_whole(server, run):
    server.script = reply_of(40_000)
    outcome = await run("go", settings={"budget": {"tokens": 120_000}})
    assert [output_limit(seen) for seen in server.requests] == [32_000, 64_000]
    assert server.requests[0].messages == server.requests[1].messages
    assert (outcome.ok, outcome.output.strip()) == (True, "whole")


async def test_far_from_the_budget_a_long_reply_is_not_limited(server, run):
    server.script = reply_of(100_000)
    assert (await run("go", model="gpt-4o")).ok
    assert [output_limit(seen) for seen in server.requests] == [None]


async def test_one_reply_cannot_overspend_a_small_budget(server, run):
    server.script = reply_of(64_000)
    outcome = await run("go", model="gpt-4o", settings={"budget": {"usd": 0.1}})
    assert outcome.stopped_by == "budget"
    assert 0.09 <= outcome.usage.cost_usd <= 0.11


@pytest.mark.parametrize(
    "complaint",
    [
        "max_tokens is too large: 32000. This model supports at most 16384 completion tokens.",
        "This model's maximum context length is 8192 tokens. You requested 32000 in the completion.",
        "'max_tokens' or 'max_completion_tokens' is too large.",
    ],
)
async def test_a_limit_beyond_what_the_model_can_write_is_left_out(server, run, complaint):
    server.plays(orchestrator=[Fail(400, complaint)])
    assert (await run("go", settings={"budget": {"tokens": 100_000}})).ok
    assert [output_limit(seen) for seen in server.requests] == [32_000, None]


async def test_the_limit_is_sent_under_the_name_that_the_server_asks_for(server, run):
    complaint = (
        "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    )
    server.plays(orchestrator=[Fail(400, complaint)])
    assert (await run("go", settings={"budget": {"tokens": 100_000}})).ok
    assert server.requests[1].body["max_completion_tokens"] == 32_000


async def test_a_price_that_only_replies_state_holds_too(server, swarm):
    usage = {"prompt_tokens": 500, "completion_tokens": 8000, "cost": 0.12}
    reply = Raw.of(delta("stop", content="done"), {"choices": [], "usage": usage}, "[DONE]")
    server.script = slowly(reply)
    outcome = await swarm("go", model="openrouter:nobody/lists-this", **CROWD)
    assert 4.5 <= outcome.usage.cost_usd <= 5.5


@pytest.mark.parametrize(
    ("members", "model", "settings"),
    [
        (8, "anthropic:claude-sonnet-4-5", {}),
        (256, "gpt-4o", {"budget": {"usd": 100, "tokens": 10**7}}),
        (256, "gpt-4o", {"requests": {"max_output_tokens": 1000}}),
    ],
)
async def test_far_from_the_budget_nobody_waits(server, swarm, members, model, settings):
    server.script = server.together(members, "done")
    async with asyncio.timeout(30):
        await swarm("go", model=model, settings=settings, **CROWD | {"members": members})
    assert server.most_open == members


async def test_what_the_cache_serves_is_not_reserved(server, swarm):
    cached = (80_500, 10, 80_000)
    first = Say(calls=[call("ls")], usage=cached)
    server.plays(others=[first, server.together(16, Say("done", usage=cached))])
    async with asyncio.timeout(30):
        outcome = await swarm(
            LONG_GOAL, settings={"budget": {"tokens": 400_000}}, **CROWD | {"members": 16}
        )
    assert outcome.stopped_by != "budget"


async def test_a_cache_entry_that_has_expired_is_not_counted_on(server, run, monkeypatch):
    monkeypatch.setattr("swarm_tui.models.forecast.CACHE_SECONDS", 0)
    server.plays(orchestrator=[Say(calls=[call("ls")], usage=(80_500, 10, 80_000))])
    outcome = await run("go", settings={"budget": {"tokens": 50_000}})
    assert (outcome.stopped_by, len(server.requests)) == ("budget", 1)


@pytest.mark.parametrize("failure", [Fail(500), Fail(400), Say("half", then="reset")])
async def test_a_retry_or_a_failure_gives_its_reservation_back(server, swarm, failure):
    server.plays(member_1=[failure])
    async with asyncio.timeout(30):
        outcome = await swarm("go", rounds=1, settings={"budget": ROOM_FOR_ONE})
    assert outcome.stopped_by != "budget"
    assert all(server.of(f"member-{number}") for number in (2, 3))


async def start_behind_one_that_hangs(server, open_session, members):
    """Returns a session whose first request hangs, and the member that made it."""
    server.script = lambda seen: HANG if seen is server.requests[0] else "done"
    session = await open_session(budget=ROOM_FOR_ONE)
    await session.start_swarm(SwarmOptions("go", members=members, concurrency=members, rounds=1))
    await until(session, lambda: any(agent.live for agent in session.state.agents.members))
    return session, server.requests[0].agent


async def test_waiting_is_idle_and_a_stop_gives_the_reservation_back(
    server, open_session, monkeypatch
):
    forecasts, forecast = [], Forecaster.forecast

    def counted(*arguments):
        forecasts.append(arguments)
        return forecast(*arguments)

    monkeypatch.setattr(Forecaster, "forecast", counted)
    session, first = await start_behind_one_that_hangs(server, open_session, 8)
    for _ in range(100):
        await asyncio.sleep(0)
    # One for the request in flight, and one for the first in line.
    assert len(forecasts) == 2
    assert (len(server.requests), session.questions) == (1, [])
    session.stop(first)
    await idle(session)
    assert len({seen.agent for seen in server.requests}) == 8


async def test_a_higher_budget_lets_those_that_wait_go_at_once(server, open_session):
    session, _ = await start_behind_one_that_hangs(server, open_session, 3)
    session.set_budget(tokens=1_000_000)
    await server.until(lambda: len({seen.agent for seen in server.requests}) == 3)


async def test_a_pause_offers_enough_for_a_request_larger_than_the_budget(server, open_session):
    session = await open_session(budget={"tokens": 3000})
    approvals = session
    session.say(LONG_GOAL)
    await until(session, lambda: approvals.questions)
    (question,) = approvals.questions
    assert "0 of 3k tokens" in question.detail
    assert "The next request needs about 8" in question.detail
    assert (server.requests, session.state.orchestrator.status) == ([], "paused")

    session.set_budget()
    assert approvals.questions == [question]
    approvals.answer(question.id, "once")
    await idle(session)
    assert len(server.requests) == 1


async def test_a_new_budget_that_is_still_too_low_is_not_taken_for_a_yes(server, open_session):
    session = await open_session(budget={"tokens": 3000})
    approvals = session
    session.say(LONG_GOAL)
    await until(session, lambda: approvals.questions)
    session.set_budget(tokens=2000)
    await until(session, lambda: approvals.questions)
    assert "0 of 2k tokens" in approvals.questions[0].detail
    assert not server.requests


async def test_a_stop_short_of_the_budget_says_so_and_a_resume_sends_nothing(server, run, resume):
    server.plays(orchestrator=[Say(calls=[call("ls")], usage=(100, 60_000))])
    events, settings = [], {"budget": {"tokens": 100_000}}
    await run("go", settings=settings, on_event=events.append)
    (ended,) = [event for event in events if isinstance(event, ev.TurnEnded)]
    assert "too little left for the next request" in ended.problem
    assert (await resume()).exit_status == (await resume(settings=settings)).exit_status == 3
    assert len(server.requests) == 1


async def test_each_run_starts_with_the_whole_usual_budget(server, open_session):
    server.script = lambda seen: Say("done", usage=(100, 6000))
    session = await open_session(budget={"tokens": 10_000})
    for _ in range(3):
        session.say("go")
        await until(session, lambda: session.questions or answered(session))
        assert not session.questions
        await idle(session)
        assert session.state.spending.run.total_tokens == 6100


def answered(session):
    orchestrator = session.state.orchestrator
    return orchestrator.ending == "done" and not orchestrator.queued


async def test_a_raise_at_a_pause_lasts_for_that_run_only(server, open_session):
    session = await open_session(budget={"tokens": 100})
    approvals = session
    session.say("go")
    await until(session, lambda: approvals.questions)
    approvals.answer(approvals.questions[0].id, "once")
    await idle(session)
    session.say("again")
    assert session.state.spending.token_limit == 100


async def test_a_swarm_stops_at_the_budget_and_a_higher_one_finishes_it(
    server, swarm, resume, workspace
):
    numbered_files(workspace, 30)
    server.script = costly((900, 100))
    outcome = await swarm("go", claim="*.py", settings={"budget": {"tokens": 10_000}})
    assert (outcome.stopped_by, outcome.exit_status) == ("budget", 3)
    assert 9 <= len(server.requests) <= 10
    assert outcome.usage.total_tokens == 1000 * len(server.requests)

    sent = len(server.requests)
    assert (await resume()).stopped_by == "budget"
    assert len(server.requests) == sent
    finished = await resume(settings={"budget": {"tokens": 1_000_000}})
    assert (finished.stopped_by, len(finished.posts)) == ("coverage", 30)


async def test_five_dollars_is_the_default_for_a_priced_model(server, swarm, workspace):
    numbered_files(workspace, 30)
    server.script = costly((0, 20_000))
    outcome = await swarm("go", claim="*.py", members=1, model="gpt-4o")
    assert outcome.stopped_by == "budget"
    assert 4.7 <= outcome.usage.cost_usd <= 5


async def test_cache_reads_are_not_counted_and_an_unknown_price_is_not_zero(
    server, swarm, workspace
):
    numbered_files(workspace, 3)
    server.script = costly((10_000, 10, 9_990))
    outcome = await swarm("go", claim="*.py", settings={"budget": {"tokens": 5000}})
    assert (outcome.stopped_by, outcome.usage.cost_usd) == ("coverage", None)


async def test_the_budget_holds_on_an_estimate_when_the_server_sends_no_usage(
    server, swarm, workspace
):
    numbered_files(workspace, 30)
    server.script = costly(None)
    outcome = await swarm("go", claim="*.py", settings={"budget": {"tokens": 3000}})
    assert (outcome.stopped_by, outcome.usage.estimated) == ("budget", True)
    assert "~" in outcome.output


async def test_a_team_run_stops_at_the_budget_and_can_be_finished(server, run, resume):
    server.plays(orchestrator=[[spawn()] * 3, COLLECT], others=[call("ls")] * 3)
    outcome = await run("go", settings={"budget": {"tokens": 400}})
    assert (outcome.stopped_by, outcome.exit_status) == ("budget", 3)
    assert (await resume(settings={"budget": {"tokens": 100_000}})).ok
    assert all(len(server.of(f"explorer-{n}")) == 4 for n in (1, 2, 3))


async def test_the_app_asks_once_for_everybody_and_goes_on_or_stops(
    server, open_session, workspace
):
    numbered_files(workspace, 30)
    server.script = diligent
    session = await open_session(budget={"tokens": 3000})
    approvals = session
    await session.start_swarm(SwarmOptions("go", claim="*.py"))
    for answer in ("once", "no"):
        await until(session, lambda: approvals.questions)
        (question,) = approvals.questions
        approvals.answer(question.id, answer)
    await idle(session)
    assert session.state.swarm.ended.stopped_by == "budget"
    assert 5800 <= session.state.spending.run.total_tokens <= 6000


async def test_a_dollar_budget_on_an_unpriced_model_is_pointed_out(server, run):
    server.plays(orchestrator=[call("ls")])
    events = []
    await run("go", settings={"budget": {"usd": 0.01}}, on_event=events.append)
    assert sum("no known price" in getattr(event, "text", "") for event in events) == 1
