from swarm_tui.swarm.options import SwarmOptions
from tests.scripted import Say, call, diligent
from tests.support import COLLECT, idle, numbered_files, spawn, until


def costly(usage):
    def script(seen):
        reply = diligent(seen)
        return (
            Say(reply, usage=usage) if isinstance(reply, str) else Say(calls=[reply], usage=usage)
        )

    return script


async def test_spend_passes_a_budget_by_no_more_than_the_requests_in_flight(
    server, swarm, resume, workspace
):
    numbered_files(workspace, 30)
    server.script = costly((900, 100))
    outcome = await swarm("go", claim="*.py", settings={"budget": {"tokens": 10_000}})
    assert (outcome.stopped_by, outcome.exit_status) == ("budget", 3)
    assert 10 <= len(server.requests) <= 12
    assert outcome.usage.total_tokens == 1000 * len(server.requests)

    sent = len(server.requests)
    assert (await resume()).stopped_by == "budget"
    assert len(server.requests) == sent
    finished = await resume(settings={"budget": {"tokens": 1_000_000}})
    assert (finished.stopped_by, len(finished.posts)) == ("coverage", 30)


async def test_five_dollars_is_the_default_for_a_priced_model(server, swarm, workspace):
    numbered_files(workspace, 30)
    server.script = costly((0, 100_000))
    outcome = await swarm("go", claim="*.py", members=1, model="gpt-4o")
    assert outcome.stopped_by == "budget"
    assert 5 <= outcome.usage.cost_usd < 6.1


async def test_cache_reads_are_not_counted_and_an_unknown_price_is_not_zero(
    server, swarm, workspace
):
    numbered_files(workspace, 3)
    server.script = costly((10_000, 10, 9_990))
    outcome = await swarm("go", claim="*.py", settings={"budget": {"tokens": 1000}})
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
    session = await open_session(budget={"tokens": 1000})
    approvals = session.runtime.approvals
    await session.start_swarm(SwarmOptions("go", claim="*.py"))
    for answer in ("once", "no"):
        await until(session, lambda: approvals.questions)
        (question,) = approvals.questions
        approvals.answer(question.id, answer)
    await idle(session)
    assert session.state.swarm.ended.stopped_by == "budget"
    assert 2000 <= session.state.spending.run.total_tokens < 3000


async def test_a_dollar_budget_on_an_unpriced_model_is_pointed_out(server, run):
    server.plays(orchestrator=[call("ls")])
    events = []
    await run("go", settings={"budget": {"usd": 0.01}}, on_event=events.append)
    assert sum("no known price" in getattr(event, "text", "") for event in events) == 1
