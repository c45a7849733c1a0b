import asyncio
from dataclasses import replace

import pytest

from swarm_tui import events as ev
from swarm_tui.swarm.options import SwarmOptions
from swarm_tui.work import items, landing, placement
from swarm_tui.workspace.copies import CopyFolder
from swarm_tui.workspace.runner import LocalRunner
from tests.support import COLLECT, git, idle, spawn, until
from tests.work.workers import (
    CHECK,
    GATE,
    RESOLVE,
    WRITERS,
    bash,
    broken_project,
    edit_shared,
    files_on,
    mend,
    on_branch,
    result,
    verdicts,
    write,
)


def at_once(server, count, first_move):
    """All begin on the same trunk. A member resolves a conflict, and mends what the gate refused."""
    meet = server.together(count, first_move)

    def script(seen):
        if not seen.number:
            return meet(seen)
        return [RESOLVE if "conflict" in seen.last else bash("rm -f left right"), result()]

    server.script = script


async def test_a_conflict_goes_back_with_markers_and_costs_no_try(server, swarm, workspace):
    keys = broken_project(workspace, "a", "b")
    meet = server.together(
        2, lambda seen: [write(seen.key), edit_shared(f"by {seen.key}"), result()]
    )
    server.plays(others=[meet, [bash("cat shared; git log --oneline"), RESOLVE], result()])
    outcome = await swarm(
        "go", claim=keys, members=2, check=CHECK, tries=1, branch="out", **WRITERS
    )
    assert (outcome.ok, verdicts(outcome).count("conflict")) == (True, 1)
    assert "<<<<<<< trunk\nby " in server.requests[-1].results[-2]
    assert "Mended it" in server.requests[-1].results[-2]
    assert {"by a", "by b"} < set(on_branch(workspace, "shared").splitlines())
    assert len(git(workspace, "log", "--oneline", "out").splitlines()) == 3


async def test_markers_never_land_and_conflicts_have_a_bound(server, swarm, workspace, monkeypatch):
    monkeypatch.setattr(items, "FREE_CONFLICTS", 2)
    keys = broken_project(workspace, "a", "b")
    meet = server.together(2, lambda seen: [edit_shared(f"by {seen.key}"), result()])
    server.script = lambda seen: result() if seen.number else meet(seen)
    outcome = await swarm("go", claim=keys, members=2, tries=1, branch="out", **WRITERS)
    assert (outcome.stopped_by, verdicts(outcome).count("conflict")) == ("tries", 3)
    assert "<<<<" not in on_branch(workspace, "shared")


async def test_of_two_changes_that_break_only_together_the_second_comes_back(
    server, swarm, workspace
):
    keys = broken_project(workspace, "a", "b")
    at_once(
        server,
        2,
        lambda seen: [write(seen.key), write({"a": "left", "b": "right"}[seen.key]), result()],
    )
    outcome = await swarm(
        "go", claim=keys, members=2, check=CHECK, gate=GATE, branch="out", **WRITERS
    )
    assert (outcome.ok, sorted(verdicts(outcome))) == (True, ["gate-failed", "landed", "landed"])
    assert not {"left", "right"} <= files_on(workspace)


async def all_waiting_together(server, open_session, workspace, first_move, **terms):
    """Holds the trunk until eight submissions wait, and returns the session and the gates run."""
    keys = broken_project(workspace, *"abcdefgh")
    session, gates = await open_session(mode="unsafe"), []
    session.subscribe(lambda e: gates.append(e) if getattr(e, "kind", "") == "gate" else None)
    meet = server.together(8, first_move)

    async def first_reply(seen):
        reply = await meet(seen)
        return await server.after("go", reply)(seen)

    server.script = lambda seen: "done" if seen.number else first_reply(seen)
    await session.start_swarm(
        SwarmOptions("go", 8, "worker", claim=keys, deal=True, concurrency=8, tries=1, **terms)
    )
    await server.until(lambda: server.open.total() == 8)
    async with session._engine.work.trunk.lock:
        server.release("go")
        await until(session, lambda: len(session.state.work.queue) == 8)
    return session, gates


async def test_those_that_wait_together_share_one_gate(server, open_session, workspace):
    session, gates = await all_waiting_together(
        server, open_session, workspace, mend, check=CHECK, gate="true"
    )
    await idle(session)
    assert session.state.swarm.ended.stopped_by == "coverage"
    assert [len(gate.members) for gate in gates] == [0, 8]


@pytest.mark.parametrize(("bad", "at_once"), [("a", 1), ("e", 2), ("h", 1), ("bg", 1), ("cd", 3)])
async def test_a_failing_batch_is_split_and_only_the_culprits_are_blamed(
    server, open_session, workspace, monkeypatch, bad, at_once
):
    monkeypatch.setattr(placement.Placement, "runs_to_spare", lambda self: at_once)

    def move(seen):
        return [*([write(f"bad-{seen.key}")] if seen.key in bad else []), *mend(seen)]

    session, gates = await all_waiting_together(
        server, open_session, workspace, move, gate="! ls bad-*"
    )
    await idle(session)
    assert set(session.state.swarm.claims.failed) == set(bad)
    assert len(gates) <= 2 + (3 + at_once) * len(bad)
    for attempt in session.state.work.trunk.values():
        assert attempt.key not in bad and attempt.evidence[-1].passed


@pytest.mark.parametrize(("work_seconds", "sharing"), [(500, 2), (2000, 1)])
async def test_a_member_is_waited_for_only_while_attempts_are_quicker_than_the_gate(
    server, open_session, workspace, monkeypatch, work_seconds, sharing
):
    monkeypatch.setattr(landing, "LINGER_SHARE", 0)
    keys = broken_project(workspace, "a", "b")
    session, gates = await open_session(mode="unsafe"), []
    session.subscribe(lambda e: gates.append(e) if getattr(e, "kind", "") == "gate" else None)
    server.plays(
        worker_1=[server.after("first", [write("a"), result()])],
        worker_2=[server.after("second", [write("b"), result()])],
    )
    await session.start_swarm(SwarmOptions("go", 2, "worker", claim=keys, deal=True, gate="true"))
    await server.until(lambda: server.open.total() == 2)
    session._engine.work.checks.gate_seconds = 1000
    session.state.work.work_times.append(work_seconds)
    server.release("first")
    await until(session, lambda: session.state.work.queue if sharing == 2 else len(gates) == 2)
    server.release("second")
    await idle(session)
    assert len(gates[1].members) == sharing


async def test_with_no_gate_a_submission_does_not_wait_for_the_checks_above_it(
    server, open_session, workspace
):
    alone = 'test "$(grep -l fixed ? | wc -l)" -lt 2 || sleep 600'
    session, _ = await all_waiting_together(server, open_session, workspace, mend, check=alone)
    await until(session, lambda: session.state.swarm.claims.done)
    assert len(session.state.work.queue) == 7


@pytest.mark.parametrize(
    ("cores_used", "has_own_network", "spare"),
    [(1.02, True, 2), (1.8, True, 1), (None, True, 1), (1.02, False, 1)],
)
async def test_spare_runs_are_only_those_that_cannot_disturb_each_other(
    open_session, workspace, monkeypatch, cores_used, has_own_network, spare
):
    async def measured(*arguments, run=LocalRunner.run):
        return replace(await run(*arguments), cores=cores_used)

    monkeypatch.setattr(LocalRunner, "run", measured)
    monkeypatch.setattr(placement, "has_mounts", lambda: has_own_network)
    broken_project(workspace)
    session = await open_session(mode="unsafe", sandbox={"cores": 2})
    await session.start_swarm(SwarmOptions("go", 1, "worker", rounds=1, gate="true"))
    await idle(session)
    assert session._engine.work.checks.placement.runs_to_spare() == spare


async def test_a_first_copy_is_made_while_the_model_thinks(server, swarm, workspace, monkeypatch):
    def fill(*arguments, fill=CopyFolder.fill):
        server.release("the copy is begun")
        return fill(*arguments)

    monkeypatch.setattr(CopyFolder, "fill", fill)
    keys = broken_project(workspace, "a")
    server.plays(others=[server.after("the copy is begun", [write("a"), result()])])
    async with asyncio.timeout(30):
        await swarm("go", claim=keys, members=1, branch="out", **WRITERS)
    assert on_branch(workspace, "a") == "fixed\n"


async def test_a_check_that_passes_only_on_work_that_does_not_land_is_no_pass(
    server, open_session, workspace
):
    def move(seen):
        return (
            [bash("echo fixed | tee a b c d e f g h; touch bad"), result()]
            if seen.key == "a"
            else result()
        )

    session, _ = await all_waiting_together(
        server, open_session, workspace, move, check=CHECK, gate="test ! -e bad"
    )
    await idle(session)
    assert not session.state.swarm.claims.done


async def test_a_check_that_fails_only_on_work_that_does_not_land_is_no_failure(
    server, open_session, workspace
):
    def move(seen):
        return [*([write("bad")] if seen.key == "a" else []), *mend(seen)]

    check = f"{CHECK} && test {{key}} = a -o ! -e bad"
    session, _ = await all_waiting_together(
        server, open_session, workspace, move, check=check, gate="test ! -e bad"
    )
    await idle(session)
    assert set(session.state.swarm.claims.failed) == {"a"}


async def test_a_submission_whose_member_is_stopped_does_not_land_with_its_batch(
    server, open_session, workspace
):
    session, gates = await all_waiting_together(
        server, open_session, workspace, mend, gate="grep -q broken a || sleep 600"
    )
    await until(session, lambda: len(gates) == 2)
    session.stop("worker-1")
    await idle(session)
    assert set(session.state.swarm.claims.done) == set("bcdefgh")
    assert "a" not in {
        path for attempt in session.state.work.trunk.values() for path in attempt.paths
    }


async def test_each_attempt_starts_from_the_trunk_and_has_the_users_history(
    server, swarm, workspace
):
    keys = broken_project(workspace, "a", "b")
    server.plays(
        others=[mend, bash("cat a; git log --format=%s; git blame -s b; git status -s"), mend]
    )
    await swarm("go", claim=keys, members=1, **WRITERS)
    start = git(workspace, "rev-parse", "HEAD")[:7]
    assert server.requests[2].last == f"fixed\na: Mended it\nstart\n^{start} 1) broken\n"


async def test_a_tasks_conflict_goes_back_to_it_before_it_is_done(server, run, workspace):
    broken_project(workspace)
    meet = server.together(2, lambda seen: edit_shared(seen.agent))
    server.plays(
        orchestrator=[[spawn("worker")] * 2, COLLECT], others=[meet, "edited", RESOLVE, "merged"]
    )
    outcome = await run("go", apply=True, settings={"mode": "unsafe"})
    assert sorted(verdicts(outcome)) == ["conflict", "landed", "landed"]
    assert "edited\n\nmerged" in server.of("orchestrator")[-1].last
    assert {"worker-1", "worker-2"} < set((workspace / "shared").read_text().splitlines())


async def test_writers_without_keys_land_through_the_gate(server, swarm, workspace):
    broken_project(workspace)
    meet = server.together(2, lambda seen: write("left" if seen.agent == "worker-1" else "right"))
    server.plays(others=[meet, "done", bash("git clean -fq"), "taken out"])
    outcome = await swarm(
        "go",
        agent="worker",
        members=2,
        rounds=1,
        gate=GATE,
        branch="out",
        settings={"mode": "unsafe"},
    )
    assert outcome.ok
    assert len(files_on(workspace) & {"left", "right"}) == 1


async def test_copies_are_as_many_as_run_at_once(server, swarm, workspace):
    keys = broken_project(workspace, *(f"k{number}" for number in range(12)))
    server.script = lambda seen: (
        "Did one." if seen.results else [write(seen.agent), result(text=seen.agent)]
    )
    events = []
    await swarm(
        "go",
        agent="worker",
        members=12,
        concurrency=2,
        rounds=1,
        on_event=events.append,
        settings={"mode": "unsafe"},
    )
    assert len({event.copy for event in events if isinstance(event, ev.AttemptPlaced)}) == 2
    assert len(
        [event for event in events if isinstance(event, ev.AttemptEnded) and event.paths]
    ) == len(keys)
