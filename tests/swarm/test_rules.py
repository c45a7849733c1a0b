from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from swarm_tui import events as ev
from swarm_tui.errors import Refusal
from swarm_tui.records import AgentType, Post, SwarmPlan, Terms, WorkItem
from swarm_tui.session.journal import EVENT
from swarm_tui.session.state import SessionState
from swarm_tui.swarm.acts import Acts
from swarm_tui.swarm.board import Board
from swarm_tui.swarm.claims import Claims, named_whole
from swarm_tui.swarm.votes import Votes, vote_line
from swarm_tui.wire_json import encode

MEMBERS = ("member-1", "member-2", "member-3")
KEYS = ("a.py", "data.py", "src/a.py", "my notes.txt")
VERDICTS = ("landed", "check-failed", "gate-failed", "conflict", "gave-up", "stopped")
members = st.sampled_from(MEMBERS)
keys = st.sampled_from([*KEYS, None, "unknown"])


class BoardMachine(RuleBasedStateMachine):
    def __init__(self, **plan):
        super().__init__()
        self.session, self.lines = SessionState(), []
        self.emit(ev.AgentTypeUsed(AgentType("member", "")))
        for name in ("orchestrator", *MEMBERS):
            self.emit(ev.AgentCreated(name, "member", "m"))
        self.emit(ev.SwarmStarted(SwarmPlan(goal="g", members=MEMBERS, on_board=MEMBERS, **plan)))
        self.emit(ev.RoundStarted(1))
        self.state = self.session.swarm
        self.acts = Acts(self.state, self)

    def emit(self, event):
        self.session.apply(event)
        self.lines.append(encode(event))

    def teardown(self):
        replayed = SessionState()
        for line in self.lines:
            replayed.apply(EVENT.decode(line))
        assert replayed == self.session


class ClaimRules(BoardMachine):
    def __init__(self):
        super().__init__(keys=KEYS, hold=2)
        self.done, self.tries, self.conflicts = {}, Counter(), Counter()

    @rule(member=members, key=keys)
    def take(self, member, key):
        before = dict(self.state.claims.holders)
        with suppress(Refusal):
            granted = self.acts.take(member, key)
            assert before.get(granted, member) == member
            assert granted not in self.done

    @rule(member=members, key=keys, verdict=st.sampled_from(VERDICTS))
    def report(self, member, key, verdict):
        claims, before = self.state.claims, dict(self.state.claims.holders)
        try:
            key = self.acts.take(member, claims.reported(member, key))
        except Refusal:
            return
        assert before.get(key, member) == member
        assert key not in self.done
        assert self.tries[key] < 2
        item, attempt = (
            WorkItem(key, "", self.state.name, key, Terms(tries=2)),
            f"a{len(self.lines)}",
        )
        if key not in self.session.work.items:
            self.emit(ev.ItemAdded(item))
        self.emit(ev.AttemptStarted(attempt, key, member, "m"))
        self.acts.add(Post("", member, "result", "text", key, attempt=attempt))
        self.emit(ev.AttemptSubmitted(attempt, "text"))
        assert claims.state_of(key) == "checking"
        self.emit(ev.AttemptEnded(attempt, member, key, verdict))
        self.conflicts[key] += verdict == "conflict"
        is_free = verdict in ("landed", "stopped") or (
            verdict == "conflict" and self.conflicts[key] <= 8
        )
        self.tries[key] += not is_free
        if verdict == "landed":
            self.done[key] = member

    @rule(member=members)
    def leave_and_return(self, member):
        self.emit(ev.MemberLeft(member, "stopped"))
        assert member not in self.state.claims.holders.values()
        self.emit(ev.MemberRejoined(member))

    @invariant()
    def each_key_is_in_one_state(self):
        claims = self.state.claims
        assert sorted([*claims.free, *claims.holders, *claims.done, *claims.failed]) == sorted(KEYS)
        assert set(claims.failed) == {key for key in KEYS if self.tries[key] == 2}
        assert claims.done == self.done
        assert max(Counter(claims.holders.values()).values(), default=0) <= 2


class VoteRules(BoardMachine):
    def __init__(self):
        super().__init__(until="agree")
        self.expected, self.has_voted = {}, set()

    @rule(
        member=members,
        answer=st.sampled_from(["C", "C++", "C#"]),
        dress=st.sampled_from(["{}", "**{}**.", '"{}"']),
    )
    def vote(self, member, answer, dress):
        try:
            self.acts.vote(member, dress.format(answer), "because")
        except Refusal:
            assert member in self.has_voted
        else:
            assert member not in self.has_voted
            self.expected[member] = answer
            self.has_voted.add(member)

    @rule(member=members, to=st.sampled_from([None, *MEMBERS]))
    def tell(self, member, to):
        with suppress(Refusal):
            self.acts.add(self.acts.draft(member, "tell", "VOTE: Cobol", to=to, re=None, key=None))

    @rule()
    def next_round(self):
        self.emit(ev.RoundEnded(self.state.round))
        self.emit(ev.RoundStarted(self.state.round + 1))
        for member in MEMBERS:
            self.emit(ev.HandedOut(member))
        self.has_voted.clear()

    @invariant()
    def agreement_is_the_whole_roster(self):
        assert self.state.votes.latest == self.expected
        is_unanimous = len(self.expected) == 3 and len(set(self.expected.values())) == 1
        assert (self.state.answer is not None) == is_unanimous

    @invariant()
    def nobody_reads_what_is_not_theirs(self):
        for member in MEMBERS:
            unseen = self.state.unseen_by(member)
            assert all(post.to in (None, member) for post in unseen)
            assert self.state.round > 1 or not unseen


TestClaimRules = ClaimRules.TestCase
TestVoteRules = VoteRules.TestCase


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("about data.py", ["data.py"]),
        ("see src/a.py.", ["src/a.py"]),
        ("`a.py`, and ./src/a.py", ["a.py", "src/a.py"]),
        ("a.pyc and a.py.bak and x.a.py and ../a.py", []),
        ("my notes.txt: fine", ["my notes.txt"]),
    ],
)
def test_keys_match_whole(text, named):
    assert named_whole(text, KEYS) == named


def test_a_result_with_no_key_finishes_the_only_one_held_or_asks():
    claims = Claims(KEYS)
    claims.take("m", "a.py")
    assert claims.reported("m", None) == "a.py"
    claims.take("m", "src/a.py")
    with pytest.raises(Refusal, match="which key"):
        claims.reported("m", None)


def test_a_key_is_found_however_its_accent_is_composed():
    assert Claims(("cafe\u0301.py",)).listed("Caf\u00e9.py") == "cafe\u0301.py"


@pytest.mark.parametrize(
    "text", ["VOTE: Go", "**Vote:** go.", "why\n> vote: `GO`!", "VOTE: C\nVOTE: “Go”"]
)
def test_a_vote_is_read_through_its_dressing(text):
    assert Votes(("Go", "C")).read(vote_line(text)) == "Go"


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 80)), min_size=300, max_size=300))
def test_the_caps_hold_and_a_repeat_names_the_earlier_post(attempts):
    board, first = Board(), {}
    for sender, text in attempts:
        post = Post(board.next_id, str(sender), "tell", f"text {text}")
        try:
            board.check(post)
        except Refusal as refusal:
            assert first.get((sender, text), "posts") in str(refusal)
        else:
            assert first.setdefault((sender, text), post.id) == post.id
            board.add(post)
    assert len(board.posts) <= 200
    assert max(Counter(post.sender for post in board.posts).values()) <= 50


def test_a_full_board_still_takes_results_that_finish_keys_and_votes():
    board = Board()
    for number in range(200):
        board.add(Post(board.next_id, f"m{number}", "tell", "x"))
    with pytest.raises(Refusal, match="full"):
        board.check(Post("p", "m", "tell", "y"))
    board.check(Post("p", "m", "result", "y", finishes=("a",)))
    board.check(Post("p", "m", "result", "y", vote="a"))
    with pytest.raises(Refusal, match="2,000"):
        board.check(Post("p", "m", "result", "y" * 2001, finishes=("a",)))
