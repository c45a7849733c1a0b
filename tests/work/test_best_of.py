import pytest

from swarm_tui import UsageError
from swarm_tui.swarm.options import SwarmOptions
from tests.scripted import HANG, Fail, call
from tests.support import idle, until
from tests.work.workers import (
    CHECK,
    RESOLVE,
    WRITERS,
    bash,
    broken_project,
    edit_shared,
    files_on,
    give_up,
    mend,
    on_branch,
    result,
    verdicts,
    write,
)

RACE = {"best_of": 3, "check": "grep -qx fixed a", "branch": "out", **WRITERS}
LONG = [write("a"), write("long", "secret-long\n" * 30), result(text="secret-long")]
SHORT = [write("a"), write("short", "secret-short\n"), result(text="secret-short")]
WRONG = [write("a", "secret-wrong\n"), result(text="secret-wrong")]


def by_member(outcome):
    return {attempt.member: attempt.verdict for attempt in outcome.attempts}


async def test_the_smallest_that_passes_is_kept_and_none_sees_another(server, swarm, workspace):
    broken_project(workspace, "a")
    look = [call("board_read"), bash("git log --all -p; cat a long short")]
    server.plays(
        worker_1=[[call("board_post", kind="tell", text="secret-tell"), *LONG]],
        worker_2=[WRONG],
        worker_3=[bash("true")] * 3 + [look, SHORT],
    )
    outcome = await swarm("mend a", **RACE)
    assert by_member(outcome) == {
        "worker-1": "outdone",
        "worker-2": "check-failed",
        "worker-3": "landed",
    }
    assert (outcome.done, files_on(workspace)) == ({"goal": "worker-3"}, {"a", "short", "shared"})
    assert not any("secret" in seen.text for seen in server.of("worker-3"))
    assert "it is the smallest" in outcome.output
    assert not outcome.unapplied.keys() - {"worker-3"}


async def test_first_keeps_the_first_to_pass_and_stops_the_rest(server, swarm, workspace):
    broken_project(workspace, "a")
    server.plays(worker_1=[LONG], others=[HANG])
    outcome = await swarm("mend a", pick="first", **RACE)
    assert by_member(outcome) == {
        "worker-1": "landed",
        "worker-2": "outdone",
        "worker-3": "outdone",
    }


async def test_the_judge_chooses_among_those_that_pass(server, swarm, workspace):
    broken_project(workspace, "a")

    def judge(seen):
        is_long_first = seen.text.index("secret-long") < seen.text.index("secret-short")
        assert "worker-" not in seen.text
        return call("board_vote", answer="A" if is_long_first else "B", reason="Thorough.")

    server.plays(worker_1=[SHORT], worker_2=[WRONG], worker_3=[LONG], others=judge)
    outcome = await swarm("mend a", pick="judge", **RACE)
    assert by_member(outcome) == {
        "worker-1": "outdone",
        "worker-2": "check-failed",
        "worker-3": "landed",
    }
    assert "Thorough" in outcome.output


async def test_readers_answers_are_judged_too(server, swarm):
    vote = call("board_vote", answer="A", reason="Clear.")
    server.script = lambda seen: result(text="An answer.") if seen.key else vote
    outcome = await swarm("explain", members=2, best_of=2)
    assert (outcome.ok, sorted(verdicts(outcome))) == (True, ["landed", "outdone"])


async def test_every_key_gets_its_own_race_and_one_that_all_lose_fails(server, swarm, workspace):
    keys = broken_project(workspace, "a", "b", "c")
    server.script = lambda seen: give_up() if seen.key == "b" else mend(seen)
    outcome = await swarm(
        "go", **RACE | {"claim": keys, "check": CHECK, "best_of": 2, "members": 4}
    )
    assert sorted(verdicts(outcome, "a")) == sorted(verdicts(outcome, "c")) == ["landed", "outdone"]
    assert (verdicts(outcome, "b"), list(outcome.failed)) == (["gave-up"] * 3, ["b"])


async def test_a_race_does_not_wait_for_a_member_that_dropped_out(server, swarm, workspace):
    broken_project(workspace, "a")
    server.plays(worker_1=[LONG], worker_2=[SHORT], others=lambda seen: Fail(400))
    outcome = await swarm("mend a", **RACE)
    assert outcome.done == {"goal": "worker-2"}


async def test_a_winner_that_conflicts_goes_back_to_its_author(server, open_session, workspace):
    keys = broken_project(workspace, "a", "b")

    async def script(seen):
        if "there is a conflict" in seen.text:
            return [RESOLVE, result()]
        if seen.agent in ("worker-2", "worker-4"):
            return await server.after("both entered", give_up())(seen)
        return [write(seen.key), edit_shared(seen.key), result()]

    server.script = script
    session = await open_session(mode="unsafe")
    options = {"agent": "worker", "claim": keys, "check": CHECK, "branch": "out"}
    await session.start_swarm(SwarmOptions("go", members=4, best_of=2, **options))
    await until(session, lambda: len(session.state.swarm.contenders) == 2)
    server.release("both entered")
    await idle(session)
    assert len(session.state.swarm.claims.done) == 2
    assert {"a", "b"} <= set(on_branch(workspace, "shared").splitlines())


async def test_entries_outlast_a_stop_and_the_user_can_pick_another(
    server, open_session, workspace
):
    broken_project(workspace, "a")
    server.plays(worker_1=[LONG], worker_2=[HANG, SHORT])
    session = await open_session(mode="unsafe")
    options = SwarmOptions("go", members=2, best_of=2, agent="worker", check=RACE["check"])
    await session.start_swarm(options)
    await until(session, lambda: session.state.swarm.contenders)
    await server.until(lambda: server.of("worker-2"))
    session.stop_all()
    await idle(session)
    await session.close()
    session = await open_session(session.id, mode="unsafe")
    session.resume()
    await idle(session)
    work = session.state.work
    assert [attempt.member for attempt in work.trunk.values()] == ["worker-2"]
    assert len(server.of("worker-1")) == 1
    session.changes.pick(work.latest["worker-1"].id)
    await idle(session)
    assert [attempt.member for attempt in work.trunk.values()] == ["worker-1"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"pick": "first"}, "Add --best-of"),
        ({"best_of": 2, "pick": "best"}, "smallest, first or judge"),
        ({"best_of": 0}, "from 1 to"),
        ({"best_of": 2, "until": "agree"}, "do not go together"),
        ({"tests": "pytest", "claim": "a"}, "do not go together"),
        ({"tests": "pytest"}, "members that write"),
    ],
)
async def test_flags_that_make_no_sense_are_refused(swarm, flags, words):
    with pytest.raises(UsageError, match=words):
        await swarm("go", **flags)
