"""The report on a vote: the verdict, and how the swarm came to it."""

from collections import Counter
from collections.abc import Iterator

from swarm_tui.markdown import literal, quoted
from swarm_tui.records import USER, Post
from swarm_tui.swarm.debate import Argument, Change, best_arguments, changes_in
from swarm_tui.swarm.state import SwarmState
from swarm_tui.swarm.votes import reason_in, shortfall, tally, votes_needed
from swarm_tui.text import counted, some_of

MOST_SIDES = 20
MOST_CHANGES = 20
QUOTED_FOR_A_CHANGE = 2


def vote_report(state: SwarmState) -> Iterator[str]:
    changes = changes_in(state.votes, state.board.posts)
    yield _verdict(state)
    yield "\n".join(_tallies(state, changes))
    already_quoted: set[str] = set()
    yield from _sides(state, changes, already_quoted)
    for change in changes[:MOST_CHANGES]:
        yield from _change(change, state, already_quoted)


def _verdict(state: SwarmState) -> str:
    roster = state.plan.on_board
    stopped_by = state.ended.stopped_by if state.ended else None
    answer = literal(state.answer or "")
    if stopped_by == "agreement" and state.round == 1:
        return f"**Agreed:** {answer}, unanimous from the start."
    if stopped_by == "agreement":
        return f"**Agreed:** {answer}, converged in round {state.round}."
    if stopped_by == "majority":
        backers = sum(vote == state.answer for vote in state.votes.latest.values())
        return f"**Majority:** {answer}, with {backers} of {len(roster)} in round {state.round}."
    verdict = f"**No verdict:** not agreed after {counted(state.round, 'round')}."
    if shortfall(state.plan, state.out):
        needed = counted(votes_needed(len(roster), state.plan.until), "vote")
        away = [member for member in roster if member in state.out]
        verdict += f" It takes {needed}, which cannot be had without {some_of(away)}."
        if state.can_go_on and state.round < state.plan.rounds:
            verdict += " `/continue` brings members back."
    return verdict


def _tallies(state: SwarmState, changes: list[Change]) -> Iterator[str]:
    votes = state.votes
    opening = votes.by_round[0] if votes.by_round else votes.latest
    moves = [f"{change.after.post.sender} {_move(change)}" for change in changes]
    yield f"- Opening tally: {literal(tally(opening))}"
    yield f"- Changed: {some_of(moves, MOST_CHANGES) or 'nobody'}"
    yield f"- Final tally: {literal(tally(votes.latest))}"
    silent = [member for member in state.plan.on_board if member not in votes.latest]
    if silent:
        yield f"- No vote: {some_of(silent)}"


def _move(change: Change) -> str:
    old, new = literal(change.before.answer), literal(change.after.answer)
    return f"from {old} to {new} in round {change.after.post.round}"


def _sides(state: SwarmState, changes: list[Change], already_quoted: set[str]) -> Iterator[str]:
    best = best_arguments(state.votes, state.board.posts, changes)
    backing = Counter(state.votes.latest.values())
    answers = sorted(best, key=lambda answer: -backing[answer])
    for answer in answers[:MOST_SIDES]:
        side = literal(answer) if backing[answer] else f"{literal(answer)} (abandoned)"
        post = best[answer].ballot.post
        heading = " · ".join([f"**Best argument for {side}**", *_merits(best[answer])])
        yield _with_text(heading, post, already_quoted)
    if len(answers) > MOST_SIDES:
        yield f"The board has the arguments for {counted(len(answers) - MOST_SIDES, 'more answer')}."


def _merits(argument: Argument) -> Iterator[str]:
    yield _source(argument.ballot.post)
    if argument.moved:
        yield f"{counted(argument.moved, 'vote')} followed it"
    if argument.answered:
        yield counted(argument.answered, "answer")


def _change(change: Change, state: SwarmState, already_quoted: set[str]) -> Iterator[str]:
    post = change.after.post
    verb = "reworded its vote" if change.is_rewording else "changed"
    heading = f"**{post.sender} {verb}** {_move(change)} · {post.id}"
    if not change.is_rewording:
        shown = some_of([f"{seen.id} by {seen.sender}" for seen in change.shown])
        heading += f" · just shown {shown or 'nothing new'}"
    if reason_in(post.text):
        yield _with_text(heading, post, already_quoted)
    else:
        yield f"{heading} · no reason given"
    if change.is_rewording:
        return
    for cause in _likely_causes(change, state)[:QUOTED_FOR_A_CHANGE]:
        if cause.id not in already_quoted:
            yield _with_text(f"Shown to {post.sender} · {_source(cause)}", cause, already_quoted)


def _likely_causes(change: Change, state: SwarmState) -> list[Post]:
    """Of what was shown, words meant for the member come first, then the case for its new side."""
    vote = change.after.post
    new_side = {b.post.id for b in state.votes.ballots if b.answer == change.after.answer}

    def weight(post: Post) -> tuple[bool, bool, int]:
        is_direct = (
            post.sender == USER or post.id == vote.re or state.board.answers(post, vote.sender)
        )
        return is_direct, post.id in new_side, len(post.text)

    with_words = [post for post in change.shown if reason_in(post.text)]
    return sorted(with_words, key=weight, reverse=True)


def _source(post: Post) -> str:
    return f"{post.id} by {post.sender} in round {post.round}"


def _with_text(heading: str, post: Post, already_quoted: set[str]) -> str:
    if post.id in already_quoted:
        return f"{heading} · quoted above"
    already_quoted.add(post.id)
    return f"{heading}\n{quoted(post.text)}"
