"""The report on a vote: the verdict, and how the swarm came to it."""

from collections.abc import Iterator

from swarm_tui.markdown import literal, quoted
from swarm_tui.swarm.state import SwarmState
from swarm_tui.swarm.votes import tally
from swarm_tui.text import counted, some_of


def vote_report(state: SwarmState) -> Iterator[str]:
    votes, roster = state.votes, state.plan.on_board
    opening = votes.by_round[0] if votes.by_round else votes.latest
    stopped_by = state.ended.stopped_by if state.ended else None
    answer = literal(state.answer or "")
    if stopped_by == "agreement" and state.round == 1:
        yield f"**Agreed:** {answer}, unanimous from the start."
    elif stopped_by == "agreement":
        yield f"**Agreed:** {answer}, converged in round {state.round}."
    elif stopped_by == "majority":
        backers = sum(vote == state.answer for vote in votes.latest.values())
        yield f"**Majority:** {answer}, with {backers} of {len(roster)} in round {state.round}."
    else:
        yield f"**No verdict:** not agreed after {counted(state.round, 'round')}."
    changes = [
        f"{m} from {literal(a)} to {literal(b)} in round {n}" for n, m, a, b in votes.changes()
    ]
    lines = [
        f"- Opening tally: {literal(tally(opening))}",
        f"- Changed: {some_of(changes, 20) or 'nobody'}",
        f"- Final tally: {literal(tally(votes.latest))}",
    ]
    if silent := [member for member in roster if member not in votes.latest]:
        lines.append(f"- No vote: {some_of(silent)}")
    yield "\n".join(lines)
    last_words = {post.sender: post for post in state.board.posts if post.vote is not None}
    for member in roster:
        if member in votes.latest:
            yield f"{member}\n{quoted(last_words[member].text)}"
