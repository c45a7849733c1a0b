"""What can be done at the board. Each act is checked against the rules, then emitted."""

from dataclasses import dataclass

from msgspec.structs import replace

from swarm_tui import events as ev
from swarm_tui.errors import Refusal, did_you_mean
from swarm_tui.records import USER, Post, PostKind
from swarm_tui.swarm.board import can_read
from swarm_tui.swarm.claims import KeyRefusal
from swarm_tui.swarm.state import SwarmState
from swarm_tui.swarm.votes import vote_line
from swarm_tui.text import some_of

_EVERYBODY = ("", "all", "everyone", "everybody", "board")


@dataclass(frozen=True)
class Acts:
    state: SwarmState
    log: ev.Log

    def draft(
        self,
        sender: str,
        kind: PostKind,
        text: str,
        *,
        to: str | None,
        re: str | None,
        key: str | None,
    ) -> Post:
        state, vote = self.state, None
        to, re = self._addressee(to), self._answered(sender, re)
        if kind == "result" and state.plan.has_vote:
            self._require_no_result_yet(sender)
            if (line := vote_line(text)) is not None:
                vote = state.votes.read_from(sender, line, is_sealed=state.is_sealed)
        return Post(state.board.next_id, sender, kind, text, key or None, to, re, vote, state.round)

    def add(self, post: Post) -> Post:
        post = replace(post, id=self.state.board.next_id)
        self.state.board.check(post)
        self.log.emit(ev.Posted(post))
        return post

    def vote(self, member: str, answer: str, reason: str) -> Post:
        state = self.state
        if any(post.vote is not None for post in state.turn_posts.get(member, ())):
            self._require_no_result_yet(member)
        vote = state.votes.read_from(member, answer, is_sealed=state.is_sealed)
        text = f"VOTE: {vote}\n{reason}".strip()
        return self.add(
            Post(state.board.next_id, member, "result", text, vote=vote, round=state.round)
        )

    def take(self, member: str, given: str | None) -> str:
        try:
            key = self.state.claims.grantable(member, given or self.state.offer_to(member))
        except KeyRefusal as refusal:
            self.log.emit(ev.KeyRefused(member, given, refusal.reason))
            raise
        if not self.state.claims.holds(member, key):
            self.log.emit(ev.KeyTaken(member, key))
        return key

    def deal(self, member: str) -> None:
        state = self.state
        if state.plan.deal and not state.claims.held_by(member) and state.offer_to(member):
            self.take(member, None)

    def mark_seen(self, member: str) -> None:
        """Sealed posts are still to be handed over, so nothing counts as seen until they are."""
        count = len(self.state.board.posts)
        if not self.state.is_sealed and self.state.seen[member] != count:
            self.log.emit(ev.PostsSeen(member, count))

    def _require_no_result_yet(self, member: str) -> None:
        for post in self.state.turn_posts.get(member, ()):
            if post.kind == "result":
                raise Refusal(
                    f"You posted your one result for this turn as {post.id}, so end your turn. "
                    "What the others say reaches you next round."
                )

    def _addressee(self, to: str | None) -> str | None:
        name = (to or "").strip().removeprefix("@").lower()
        if name in _EVERYBODY:
            return None
        roster = self.state.plan.on_board
        if name not in (*roster, USER):
            hint = did_you_mean(name, roster)
            raise Refusal(f"There is no member {to}.{hint} The members: {some_of(roster, 30)}.")
        return name

    def _answered(self, sender: str, re: str | None) -> str | None:
        if not re:
            return None
        post = self.state.board.get(re.strip("[] ").lower())
        if post and (sender == USER or can_read(sender, post, is_sealed=self.state.is_sealed)):
            return post.id
        raise Refusal(f"There is no post {re} to answer. `re` takes a post's id, such as p1.")
