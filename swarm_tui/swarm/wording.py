"""When two answers may be one answer in other words. A match is only ever a reason to ask."""

import re
from difflib import SequenceMatcher

SHORTEST_STEM = 5
LONGEST_ENDING = 3
TYPO_LIKENESS = 0.88
_LEAD_IN = re.compile(
    r"^(?:(?:we should|let's|go with|use|using|choose|pick|prefer|adopt|option|the|an?) )+"
)
_NUMBER_OR_SIGN = re.compile(r"(?:(?<!\w)[-.])?\d+(?:[.,]\d+)*|[^\w\s.,'-]")


def is_close(one: str, other: str) -> bool:
    """Whether they differ only by a lead-in, by spacing, or slightly in one long word."""
    one, other = _core(one), _core(other)
    if _NUMBER_OR_SIGN.findall(one) != _NUMBER_OR_SIGN.findall(other):
        return False
    ours, theirs = re.findall(r"[^\W_]+", one), re.findall(r"[^\W_]+", other)
    if "".join(ours) == "".join(theirs):
        return True
    if len(ours) != len(theirs):
        return False
    differing = [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]
    return len(differing) == 1 and _is_same_word(*differing[0])


def _core(answer: str) -> str:
    plain = answer.casefold().replace("’", "'").replace("n't", " not")
    return _LEAD_IN.sub("", plain)


def _is_same_word(one: str, other: str) -> bool:
    shorter, longer = sorted((one, other), key=len)
    # Opposites tend to differ at the start, as "sync" and "async" do.
    if len(shorter) < SHORTEST_STEM or shorter[:3] != longer[:3]:
        return False
    if longer.startswith(shorter):
        ending = longer.removeprefix(shorter)
        return len(ending) <= LONGEST_ENDING and ending not in ("nt", "not")
    return SequenceMatcher(None, shorter, longer).ratio() >= TYPO_LIKENESS
