"""What a member keeps of a long debate."""

import re
from itertools import pairwise

from swarm_tui.swarm.options import SwarmOptions
from tests.scripted import call
from tests.support import idle


async def test_a_long_debate_keeps_its_opening_its_end_and_all_that_still_stands(
    server, open_session
):
    def debater(seen):
        now = int(re.findall(r"Round (\d+) of", seen.text)[-1])
        if (seen.agent == "member-2" and now > 4) or "Posted in round" in seen.last:
            return "I have nothing to add."
        if seen.agent == "member-1" and now == 14:
            return call("board_read", round=6)
        vote = call("board_vote", answer=seen.agent, reason=f"Case {now} of {seen.agent}.")
        return server.after("user", vote)(seen) if now == 4 else vote

    server.script = debater
    session = await open_session()
    await session.start_swarm(SwarmOptions("Which?", 2, claim="Go,C", until="agree", rounds=14))
    await server.until(lambda: len(server.requests) == 8)
    session.post("It must run on a phone.")
    session.steer("member-1", "Think of the tests.")
    server.release("user")
    await idle(session)

    *earlier, last = server.of("member-1")
    standing = (
        "position is Go",
        "Case 1 of member-2",
        "Case 4 of member-2",
        "a phone",
        "the tests.",
    )
    assert [text for text in standing if text not in last.text] == []
    assert "Round 6 of" not in last.text
    assert "Round 12 of" in last.text
    assert "Case 6 of member-1." in last.last
    misses = [b.messages[: len(a.messages)] != a.messages for a, b in pairwise([*earlier, last])]
    assert sum(misses) == 1
