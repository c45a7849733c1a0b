"""Asking for votes, reading them and counting them, in one place so that the three agree."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from swarm_tui.errors import Refusal
from swarm_tui.records import Post, StoppedBy, SwarmPlan
from swarm_tui.swarm.wording import is_close

PLACEHOLDER = "<answer>"
MAX_ANSWER_CHARS = 200
_VOTE_LINE = re.compile(r"^[ \t>*_`#+-]*vote[ \t*_`]*:(.*)$", re.IGNORECASE | re.MULTILINE)
_WRAPPING = " \t*_`~\"'“”‘’«»"
_CLOSING = ".,;:!?…。"


def instruction(choices: Sequence[str]) -> str:
    among = f"one of: {', '.join(choices)}" if choices else "a word or a short phrase"
    return (
        f"Vote with board_vote, or with a line `VOTE: {PLACEHOLDER}` in a result. The answer is "
        f"{among}. A vote ends your turn, so make any other post first. Vote in every round: your "
        "latest vote counts. Change it only for a better argument."
    )


def vote_line(text: str) -> str | None:
    found = _VOTE_LINE.findall(text)
    return found[-1] if found else None


def reason_in(text: str) -> str:
    """What a post says apart from its vote."""
    return _VOTE_LINE.sub("", text).strip()


def tidy(answer: str) -> str:
    spaced = " ".join(unicodedata.normalize("NFC", answer).split())
    return spaced.lstrip(_WRAPPING).rstrip(_WRAPPING + _CLOSING)


def tally(votes: Mapping[str, str]) -> str:
    counts = Counter(votes.values()).most_common()
    return ", ".join(f"{answer} ×{count}" for answer, count in counts) or "no votes"


def _question(own: str, earlier: str) -> str:
    return (
        f'Does "{own}" mean the same as the earlier answer "{earlier}"? If so, vote "{earlier}". '
        f'If not, vote "{own}" again, and it counts as an answer of its own.'
    )


def votes_needed(roster_size: int, rule: str | None) -> int:
    return roster_size if rule == "agree" else roster_size // 2 + 1


def shortfall(plan: SwarmPlan, out: Mapping[str, str]) -> StoppedBy | None:
    """How a vote ends when too few members are left for a verdict. Both endings can be continued."""
    if not plan.has_vote:
        return None
    roster_size = len(plan.on_board)
    to_spare = roster_size - votes_needed(roster_size, plan.until)
    absences = [out[member] for member in plan.on_board if member in out]
    if len(absences) <= to_spare:
        return None
    return "members" if absences.count("dropped out") > to_spare else "user"


@dataclass(frozen=True)
class Ballot:
    """One vote, with how far along the board its member had read."""

    post: Post
    answer: str
    """It is spelled as it was counted."""
    position: int
    """The post's place on the board."""
    seen: int
    heard: int


@dataclass
class Votes:
    choices: tuple[str, ...] = ()
    latest: dict[str, str] = field(default_factory=dict)
    by_round: list[dict[str, str]] = field(default_factory=list)
    """The latest votes as each round ended."""
    ballots: list[Ballot] = field(default_factory=list)
    _spellings: dict[str, str] = field(default_factory=dict)
    _asked: set[tuple[str, str]] = field(default_factory=set, compare=False)
    """Members and their wordings. It is not stored, so after a resume one may be asked again."""

    def __post_init__(self) -> None:
        self._spellings = {tidy(choice).casefold(): choice for choice in self.choices}

    def read(self, given: str) -> str:
        """The answer as it will be counted."""
        answer = tidy(vote_line(given) or given)
        if not answer or answer.casefold() == PLACEHOLDER:
            raise Refusal(f"That is no answer. Put your own in place of {PLACEHOLDER}.")
        if known := self._spellings.get(answer.casefold()):
            return known
        if self.choices:
            raise Refusal(
                f"{answer!r} is not a choice. Vote for one of: {', '.join(self.choices)}."
            )
        if len(answer) > MAX_ANSWER_CHARS:
            raise Refusal("That answer is too long to count. Vote in a few words.")
        return answer

    def read_from(self, member: str, given: str, *, is_sealed: bool) -> str:
        """The answer to post. A new wording that is close to a present answer is refused once."""
        answer = self.read(given)
        if self.choices:
            return answer
        if is_sealed:
            # Even another member's spelling would tell that somebody has voted this way.
            return tidy(vote_line(given) or given)
        wording = (member, answer.casefold())
        if answer in self.latest.values() or wording in self._asked:
            return answer
        earlier = self._first_close_to(answer)
        if earlier is None:
            return answer
        self._asked.add(wording)
        raise Refusal(f"Your vote is not counted yet. {_question(answer, earlier)}")

    def question_for(self, member: str) -> str:
        """What could not be asked about a vote in the sealed round, or an empty string."""
        own = self.latest.get(member)
        if self.choices or own is None:
            return ""
        last = next(ballot for ballot in reversed(self.ballots) if ballot.post.sender == member)
        earlier = self._first_close_to(own)
        # Only the later wording is asked, or the two members would swap.
        if last.post.round > 1 or earlier is None or earlier == own:
            return ""
        return _question(own, earlier)

    def _first_close_to(self, answer: str) -> str | None:
        held = set(self.latest.values())
        oldest_first = (spelling for spelling in self._spellings.values() if spelling in held)
        return next((other for other in oldest_first if is_close(answer, other)), None)

    def count(self, post: Post, position: int, seen: int, heard: int) -> None:
        """Count the vote in this post, and keep it for the report."""
        assert post.vote is not None
        self.cast(post.sender, post.vote)
        self.ballots.append(Ballot(post, self.latest[post.sender], position, seen, heard))

    def cast(self, member: str, answer: str) -> None:
        self.latest[member] = self._spellings.setdefault(tidy(answer).casefold(), answer)

    def winner(self, roster_size: int, rule: str | None) -> str | None:
        needed = votes_needed(roster_size, rule)
        leading = Counter(self.latest.values()).most_common(1)
        return leading[0][0] if leading and leading[0][1] >= needed else None

    def changes(self) -> list[tuple[int, str, str, str]]:
        """Round, member, old answer and new answer."""
        pairs = pairwise([*self.by_round, self.latest])
        return [
            (number, member, before[member], answer)
            for number, (before, after) in enumerate(pairs, 2)
            for member, answer in after.items()
            if before.get(member, answer) != answer
        ]
