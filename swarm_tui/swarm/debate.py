"""The course of a debate: which votes changed after what, and each side's best argument."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from swarm_tui.records import USER, Post
from swarm_tui.swarm.board import can_read, is_talk
from swarm_tui.swarm.votes import Ballot, Votes, reason_in
from swarm_tui.swarm.wording import is_close


@dataclass(frozen=True)
class Change:
    before: Ballot
    after: Ballot
    shown: list[Post]
    """What reached the member between its two votes."""
    is_rewording: bool


@dataclass(frozen=True)
class Argument:
    ballot: Ballot
    moved: int
    """How many members came over to its side just after they were shown it."""
    answered: int

    @property
    def weight(self) -> tuple[int, int, int]:
        return self.moved, self.answered, len(reason_in(self.ballot.post.text))


def changes_in(votes: Votes, posts: Sequence[Post]) -> list[Change]:
    changes = []
    previous: dict[str, Ballot] = {}
    for ballot in votes.ballots:
        before = previous.get(ballot.post.sender, ballot)
        previous[ballot.post.sender] = ballot
        if before.answer == ballot.answer:
            continue
        shown = [
            post
            for position, post in enumerate(posts[: ballot.position])
            if _had_reached(ballot, post, position) and not _had_reached(before, post, position)
        ]
        is_rewording = not votes.choices and is_close(before.answer, ballot.answer)
        changes.append(Change(before, ballot, shown, is_rewording))
    return changes


def _had_reached(ballot: Ballot, post: Post, position: int) -> bool:
    """Whether the voter had been shown this post by the time of its vote."""
    voter = ballot.post.sender
    if post.sender == voter or not can_read(voter, post, is_sealed=False):
        return False
    if post.sender == USER:
        return position < ballot.position  # The user's posts are passed on at once.
    return position < ballot.seen or (is_talk(post) and position < ballot.heard)


def best_arguments(
    votes: Votes, posts: Sequence[Post], changes: Sequence[Change]
) -> dict[str, Argument]:
    """For each answer, the vote that most came over after, else the most answered, else the fullest."""
    moved = Counter(
        (change.after.answer, post.id)
        for change in changes
        if not change.is_rewording
        for post in change.shown
    )
    replies = Counter(post.re for post in posts)
    own_replies = Counter((post.re, post.sender) for post in posts)
    best: dict[str, Argument] = {}
    for ballot in votes.ballots:
        post = ballot.post
        if not reason_in(post.text):
            continue
        answered = replies[post.id] - own_replies[post.id, post.sender]
        argument = Argument(ballot, moved[ballot.answer, post.id], answered)
        if ballot.answer not in best or argument.weight > best[ballot.answer].weight:
            best[ballot.answer] = argument
    return best
