import pytest

from swarm_tui.swarm.judging import best_of
from swarm_tui.swarm.options import SwarmOptions
from tests.scripted import Fail, call
from tests.support import idle
from tests.work.workers import broken_project, result, write


@pytest.fixture
async def judged(server, open_session, workspace):
    """Has three workers sign one file each, and then has their attempts judged."""
    broken_project(workspace, "a", "b", "c")
    server.script = lambda seen: [write(seen.key, f"by {seen.agent} on scripted\n"), result()]
    session = await open_session(mode="unsafe")
    await session.start_swarm(SwarmOptions("sign it", agent="worker", claim="a,b,c", deal=True))
    await idle(session)
    rivals = sorted(session.state.work.attempts.values(), key=lambda attempt: attempt.key)

    async def judge(**replies):
        server.plays(**replies)
        winner, reason = await best_of(session._engine.work, session.state.swarm, "a", rivals)
        return winner.key, reason

    return judge


async def test_the_winner_of_a_pair_meets_the_next_and_no_judge_sees_a_name(server, judged):
    first = call("board_vote", answer="b", reason="It is neater.")
    winner, reason = await judged(judge_1=[first], judge_2=["It still is.\nVOTE: A"])
    assert winner == "b"
    assert "judge-2 chose A: It still is." in reason
    (asked,) = server.of("judge-2")
    assert asked.text.index("+++ b/b") < asked.text.index("Attempt B") < asked.text.index("+++ b/c")
    assert "+by [name] on [name]" in asked.text
    assert "worker-" not in asked.text


async def test_a_judge_that_does_not_answer_leaves_the_first_of_its_pair(judged):
    winner, reason = await judged(judge_1=[Fail(401)], judge_2=["Both.", "Both."])
    assert winner == "a"
    assert "the first was kept, because judge-1 failed" in reason
    assert "judge-2 gave no answer" in reason
