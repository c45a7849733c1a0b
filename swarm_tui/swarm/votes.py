"""Asking for votes, reading them and counting them, in one place so that the three agree."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from swarm_tui.errors import Refusal

PLACEHOLDER = "<answer>"
MAX_ANSWER_CHARS = 200
_VOTE_LINE = re.compile(r"^[ \t>*_`#+-]*vote[ \t*_`]*:(.*)$", re.IGNORECASE | re.MULTILINE)
_WRAPPING = " \t*_`~\"'“”‘’«»"
_CLOSING = ".,;:!?…。"


def instruction(choices: Sequence[str]) -> str:
    among = f"one of: {', '.join(choices)}" if choices else "a word or a short phrase"
    return (
        f"Vote once a turn with board_vote, or with a line `VOTE: {PLACEHOLDER}` in a result, then "
        f"end your turn. The answer is {among}. Your latest vote counts. Change it only for a "
        "better argument."
    )


def vote_line(text: str) -> str | None:
    found = _VOTE_LINE.findall(text)
    return found[-1] if found else None


def tidy(answer: str) -> str:
    spaced = " ".join(unicodedata.normalize("NFC", answer).split())
    return spaced.lstrip(_WRAPPING).rstrip(_WRAPPING + _CLOSING)


def tally(votes: Mapping[str, str]) -> str:
    counts = Counter(votes.values()).most_common()
    return ", ".join(f"{answer} ×{count}" for answer, count in counts) or "no votes"


@dataclass
class Votes:
    choices: tuple[str, ...] = ()
    latest: dict[str, str] = field(default_factory=dict)
    by_round: list[dict[str, str]] = field(default_factory=list)
    """The latest votes as each round ended."""
    _spellings: dict[str, str] = field(default_factory=dict)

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

    def cast(self, member: str, answer: str) -> None:
        self.latest[member] = self._spellings.setdefault(tidy(answer).casefold(), answer)

    def winner(self, roster_size: int, rule: str | None) -> str | None:
        needed = roster_size if rule == "agree" else roster_size // 2 + 1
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
