"""One swarm, folded from events."""

from collections import Counter
from dataclasses import dataclass, field

from swarm_tui import events as ev
from swarm_tui.agents.state import Agents, Status
from swarm_tui.messages import Usage
from swarm_tui.records import Post, StoppedBy, SwarmPlan
from swarm_tui.swarm.board import Board, can_read
from swarm_tui.swarm.claims import Claims
from swarm_tui.swarm.votes import Votes

CUT_SHORT: tuple[StoppedBy, ...] = ("user", "budget", "error", "members")
_ON_THE_BOARD = (
    ev.Posted | ev.KeyTaken | ev.KeyRefused | ev.KeyReleased | ev.MemberLeft | ev.MemberRejoined
)


@dataclass
class SwarmState:
    plan: SwarmPlan
    started_at: float
    board: Board = field(default_factory=Board)
    claims: Claims = field(init=False)
    votes: Votes = field(init=False)
    round: int = 0
    is_round_open: bool = False
    turns: int = 0
    in_turn: set[str] = field(default_factory=set)
    played: set[str] = field(default_factory=set)
    """Members whose turn in this round is over."""
    greeted: set[str] = field(default_factory=set)
    turn_posts: dict[str, list[Post]] = field(default_factory=dict)
    seen: Counter[str] = field(default_factory=Counter)
    finished: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    """Failed turns in a row."""
    out: dict[str, str] = field(default_factory=dict)
    last_turn: dict[str, ev.TurnPlayed] = field(default_factory=dict)
    answers: dict[str, list[str]] = field(default_factory=dict)
    """What each member said in words, outside the board."""
    ended: ev.SwarmEnded | None = None
    usage: Usage = field(default_factory=Usage)
    history: list[ev.Event] = field(default_factory=list)
    """What the board pane shows."""
    _seconds: float = 0

    def __post_init__(self) -> None:
        self.claims = Claims(self.plan.keys if self.plan.has_claims else (), self.plan.hold)
        self.votes = Votes(self.plan.choices)

    def seconds(self, now: float) -> float:
        return self._seconds + (0 if self.ended else now - self.started_at)

    @property
    def can_go_on(self) -> bool:
        return self.ended is None or self.ended.stopped_by in CUT_SHORT

    @property
    def is_sealed(self) -> bool:
        return self.plan.has_vote and self.round <= 1

    @property
    def answer(self) -> str | None:
        return self.votes.winner(len(self.plan.on_board), self.plan.until)

    def unseen_by(self, member: str) -> list[Post]:
        fresh = self.board.posts[self.seen[member] :]
        sealed = self.is_sealed
        return [p for p in fresh if p.sender != member and can_read(member, p, is_sealed=sealed)]

    def apply(self, event: ev.SwarmEvent, agents: Agents) -> None:
        if isinstance(event, _ON_THE_BOARD | ev.RoundStarted | ev.RoundEnded):
            self.history.append(event)
        match event:
            case ev.Posted(post=post):
                self._add(post)
            case ev.KeyTaken():
                self.claims.take(event.member, event.key)
            case ev.KeyReleased():
                self.claims.release(event.key)
            case ev.PostsSeen():
                self.seen[event.member] = event.count
            case ev.HandedOut(member=member):
                self.turns += 1
                self.in_turn.add(member)
                self.greeted.add(member)
                self.played.discard(member)
                self.turn_posts[member] = []
            case ev.TurnPlayed(member=member):
                self.in_turn.discard(member)
                self.played.add(member)
                self.last_turn[member] = event
                self.failures[member] = 0 if event.ending == "done" else self.failures[member] + 1
                if event.ending == "done":
                    agents[member].set_status("waiting", event.at)
                    said = self.answers.setdefault(member, [])
                    if event.text.strip() and event.text not in said:
                        said.append(event.text)
            case ev.MemberLeft():
                self._remove(event.member, event.why)
                status: Status = "stopped" if event.why == "stopped" else "failed"
                agents[event.member].set_status(status, event.at)
            case ev.MemberRejoined(member=member):
                del self.out[member]
                self.failures[member] = 0
                self.played.discard(member)
                agents[member].set_status("pending", event.at)
            case ev.RoundStarted():
                self.round, self.is_round_open, self.played = event.round, True, set()
            case ev.RoundEnded():
                self.is_round_open = False
                self.votes.by_round.append(dict(self.votes.latest))
            case ev.SwarmEnded():
                self._end(event, agents)
            case ev.SwarmReopened():
                self.ended, self.started_at = None, event.at

    def _add(self, post: Post) -> None:
        self.board.add(post)
        self.turn_posts.setdefault(post.sender, []).append(post)
        self.finished[post.sender] += len(post.finishes)
        for key in post.finishes:
            self.claims.finish(post.sender, key)
        if post.vote is not None:
            self.votes.cast(post.sender, post.vote)

    def _remove(self, member: str, why: str) -> None:
        self.out[member] = why
        self.in_turn.discard(member)
        self.votes.latest.pop(member, None)
        for key in self.claims.held_by(member):
            self.claims.release(key)

    def _end(self, event: ev.SwarmEnded, agents: Agents) -> None:
        self._seconds, self.ended = self.seconds(event.at), event
        for member in self.plan.members:
            if member not in self.out and agents[member].status != "failed":
                was_cut = event.stopped_by in CUT_SHORT
                agents[member].set_status("stopped" if was_cut else "done", event.at)
