"""One swarm, folded from events."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from swarm_tui import events as ev
from swarm_tui.agents.state import Agents, Status
from swarm_tui.messages import Usage
from swarm_tui.records import Finding, Post, StoppedBy, SwarmPlan
from swarm_tui.swarm.board import Board, can_read, is_talk
from swarm_tui.swarm.claims import Claims
from swarm_tui.swarm.dealing import next_test
from swarm_tui.swarm.votes import Votes, shortfall
from swarm_tui.work.items import Attempt

CUT_SHORT: tuple[StoppedBy, ...] = ("user", "budget", "error", "members")
_ON_THE_BOARD = (
    ev.Posted | ev.KeyTaken | ev.KeyRefused | ev.KeyReleased | ev.MemberLeft | ev.MemberRejoined
)


@dataclass
class SwarmState:
    plan: SwarmPlan
    name: str
    """Its team, such as `swarm-1`."""
    started_at: float
    board: Board = field(default_factory=Board)
    claims: Claims = field(init=False)
    votes: Votes = field(init=False)
    findings: dict[str, Finding] = field(default_factory=dict)
    round: int = 0
    is_round_open: bool = False
    turns: int = 0
    in_turn: set[str] = field(default_factory=set)
    played: set[str] = field(default_factory=set)
    """Members whose turn in this round is over."""
    ran_dry: set[str] = field(default_factory=set)
    """Those of them that had no key left to take. They get another turn if one comes free."""
    briefed: set[str] = field(default_factory=set)
    """Members that have been told the goal."""
    turn_posts: dict[str, list[Post]] = field(default_factory=dict)
    seen: Counter[str] = field(default_factory=Counter)
    heard: Counter[str] = field(default_factory=Counter)
    unheard_verdicts: dict[str, list[Attempt]] = field(default_factory=dict)
    carried: dict[tuple[str, str], Attempt] = field(default_factory=dict)
    """For a holder and the key that it has kept, the attempt whose changes the next one goes on with."""
    sent_back: dict[tuple[str, str], Attempt] = field(default_factory=dict)
    """Winners of a race that conflicted, until their authors take their keys again."""
    unbriefed_retries: set[tuple[str, str]] = field(default_factory=set)
    contenders: dict[str, list[Attempt]] = field(default_factory=dict)
    """Each key's attempts that have passed and wait for the pick, in the order that they passed."""
    interrupted: dict[str, str] = field(default_factory=dict)
    """Members whose turn was cut off, each with the key that needs it no longer."""
    tests: ev.TestsRead | None = None
    submissions: dict[str, str] = field(default_factory=dict)
    """The id of each attempt's result."""
    results: dict[str, str] = field(default_factory=dict)
    """The id of the result that made each key done."""
    keys_left_behind: Counter[str] = field(default_factory=Counter)
    """How many keys each member is through with, done or not."""
    good_turns: Counter[str] = field(default_factory=Counter)
    finished: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    """Failed turns in a row."""
    out: dict[str, str] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    """The fault of its model, for each member that one has put out."""
    is_ready: bool = False
    rechecked: str | None = None
    """The last commit on which all the done keys' checks were run."""
    last_turn: dict[str, ev.TurnPlayed] = field(default_factory=dict)
    answers: dict[str, list[str]] = field(default_factory=dict)
    """What each member said in words, outside the board."""
    ended: ev.SwarmEnded | None = None
    ended_short_of_voters: bool = False
    usage: Usage = field(default_factory=Usage)
    history: list[ev.Event] = field(default_factory=list)
    """What the board pane shows."""
    _seconds: float = 0

    def __post_init__(self) -> None:
        plan = self.plan
        after = {key: own.after for key, own in plan.details.items()}
        self.claims = Claims(plan.keys if plan.has_claims else (), plan.hold, after, plan.best_of)
        self.votes = Votes(self.plan.choices)

    @property
    def is_settled(self) -> bool:
        return self.claims.is_settled or (self.tests is not None and not self.claims.keys)

    def seconds(self, now: float) -> float:
        return self._seconds + (0 if self.ended else now - self.started_at)

    @property
    def can_go_on(self) -> bool:
        return self.ended is None or self.ended.stopped_by in CUT_SHORT

    @property
    def is_sealed(self) -> bool:
        return (self.plan.has_vote and self.round <= 1) or self.plan.best_of > 1

    @property
    def answer(self) -> str | None:
        return self.votes.winner(len(self.plan.on_board), self.plan.until)

    def unseen_by(self, member: str) -> list[Post]:
        posts, heard = self.board.posts, self.heard[member]
        positions = range(self.seen[member], len(posts))
        return self._for(
            member, (posts[n] for n in positions if n >= heard or not is_talk(posts[n]))
        )

    def talk_for(self, member: str, start: int) -> list[Post]:
        """The tells and asks from this place on the board onwards."""
        talk = self.board.talk
        return self._for(member, (self.board.posts[n] for n in talk[bisect_left(talk, start) :]))

    def readable_by(self, member: str) -> list[Post]:
        """All the posts that it may read, with its own."""
        sealed = self.is_sealed
        return [post for post in self.board.posts if can_read(member, post, is_sealed=sealed)]

    def _for(self, member: str, posts: Iterable[Post]) -> list[Post]:
        sealed = self.is_sealed
        return [p for p in posts if p.sender != member and can_read(member, p, is_sealed=sealed)]

    def offer_to(self, member: str) -> str | None:
        """Its next key. One that it has failed at is left for any other member that might do better."""
        offers = (key for key in self.claims.free if self._suits(member, key))
        return (
            next(offers, None) if self.tests is None else next_test(self.claims, self.tests, offers)
        )

    def _suits(self, member: str, key: str) -> bool:
        if self.plan.best_of > 1:
            return member not in self.claims.entrants.get(key, ())
        tried = self.claims.tried_by.get(key, ())
        others = (other for other in self.plan.on_board if other not in tried)
        return member not in tried or not any(map(self._takes_keys, others))

    def has_keys_to_work_on(self, member: str) -> bool:
        return bool(self.claims.held_by(member)) or self.offer_to(member) is not None

    def _takes_keys(self, member: str) -> bool:
        return member not in self.out and (member not in self.played or member in self.ran_dry)

    def item_id(self, key: str) -> str:
        return f"{self.name}/key/{key}"

    def apply(self, event: ev.SwarmEvent, agents: Agents) -> None:
        if isinstance(event, _ON_THE_BOARD | ev.RoundStarted | ev.RoundEnded | ev.KeysRechecked):
            self.history.append(event)
        match event:
            case ev.Posted(post=post):
                self._add(post)
            case ev.KeyTaken():
                self.claims.take(event.member, event.key)
                self.carried.pop((event.member, event.key), None)
                if conflicted := self.sent_back.pop((event.member, event.key), None):
                    self.carried[event.member, event.key] = conflicted
                if event.key in self.claims.tried_by:
                    self.unbriefed_retries.add((event.member, event.key))
            case ev.TestsRead():
                self._add_tests(event)
            case ev.KeyReleased():
                self.claims.release(event.member, event.key)
                self.played.add(event.member)
            case ev.FindingPosted(finding=finding):
                self.findings[finding.id] = finding
            case ev.VerdictsHeard():
                self.unheard_verdicts.pop(event.member, None)
            case ev.RetryBriefed():
                self.unbriefed_retries.discard((event.member, event.key))
            case ev.SwarmReady():
                self.is_ready = True
            case ev.KeysRechecked():
                self.rechecked = event.commit
            case ev.PostsHeard():
                self.heard[event.member] = event.count
            case ev.PostsSeen():
                self.seen[event.member] = event.count
            case ev.HandedOut(member=member):
                self.turns += 1
                self.in_turn.add(member)
                self.briefed.add(member)
                self.interrupted.pop(member, None)
                self.played.discard(member)
                self.ran_dry.discard(member)
                self.turn_posts[member] = []
            case ev.TurnPlayed():
                self._end_turn(event, agents)
            case ev.MemberLeft():
                self._remove(event.member, event.why)
                if event.error:
                    self.errors[event.member] = event.error
                status: Status = "stopped" if event.why == "stopped" else "failed"
                agents[event.member].set_status(status, event.at)
            case ev.MemberRejoined(member=member):
                del self.out[member]
                self.errors.pop(member, None)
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
                self.ended, self.started_at, self.is_ready = None, event.at, False

    def _add_tests(self, read: ev.TestsRead) -> None:
        details = self.plan.details | {own.key: own for own in read.keys}
        self.plan = replace(self.plan, keys=(*details,), details=details)
        self.claims.add([own.key for own in read.keys])
        known = self.tests or read
        self.tests = replace(
            read, causes=known.causes | read.causes, files=known.files | read.files
        )

    def _add(self, post: Post) -> None:
        self.board.add(post)
        self.turn_posts.setdefault(post.sender, []).append(post)
        if post.kind == "result" and post.key:
            self.submissions[post.attempt or post.key] = post.id
        for key in post.finishes:
            self.keys_left_behind[post.sender] += 1
            self.finish(post.sender, key, post.id)
        if post.vote is not None:
            position = len(self.board.posts) - 1
            self.votes.count(post, position, self.seen[post.sender], self.heard[post.sender])

    def finish(self, member: str, key: str, result: str) -> None:
        self.results[key] = result
        self.finished[member] += 1
        self.claims.finish(member, key)

    def _end_turn(self, event: ev.TurnPlayed, agents: Agents) -> None:
        member, is_done = event.member, event.ending == "done"
        has_released_a_key = member in self.played
        if is_done and not has_released_a_key and not self.has_keys_to_work_on(member):
            self.ran_dry.add(member)
        self.in_turn.discard(member)
        self.played.add(member)
        self.last_turn[member] = event
        self.failures[member] = 0 if is_done else self.failures[member] + 1
        agents[member].set_status("waiting" if is_done else "failed", event.at)
        if is_done:
            self.good_turns[member] += 1
            said = self.answers.setdefault(member, [])
            if event.text.strip() and event.text not in said:
                said.append(event.text)

    def _remove(self, member: str, why: str) -> None:
        self.out[member] = why
        self.in_turn.discard(member)
        self.votes.latest.pop(member, None)
        for key in self.claims.held_by(member):
            self.claims.release(member, key)

    def _end(self, event: ev.SwarmEnded, agents: Agents) -> None:
        self._seconds, self.ended = self.seconds(event.at), event
        self.ended_short_of_voters = shortfall(self.plan, self.out) is not None
        for member in self.plan.members:
            if member not in self.out and agents[member].status != "failed":
                was_cut = event.stopped_by in CUT_SHORT
                agents[member].set_status("stopped" if was_cut else "done", event.at)
