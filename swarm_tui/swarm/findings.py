"""The rules of findings: which are repeats of each other, and which come first."""

import re
from collections.abc import Iterable
from typing import get_args

from msgspec.structs import replace

from swarm_tui.errors import Refusal
from swarm_tui.records import Finding, Severity

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
"""The worst first."""
MAX_FINDINGS = 2000
MAX_FINDING_CHARS = 1500
MAX_LINE = 10_000_000
NEARBY_LINES = 3
SHARED_ON_ONE_LINE = 0.25
SHARED_NEARBY = 0.6
_SMALL_WORDS = frozenset("the and not for this that with are can its has from when but".split())  # noqa: SIM905


def check_finding(new: Finding, known: int) -> None:
    """Refuse a finding that is malformed, or one more than a swarm may have."""
    if not new.text:
        raise Refusal("The finding has no text. Say what goes wrong, and when.")
    if len(new.text) > MAX_FINDING_CHARS:
        raise Refusal(
            f"The finding has {len(new.text):,} characters and the limit is "
            f"{MAX_FINDING_CHARS:,}. Shorten it."
        )
    if new.line is not None and not 1 <= new.line <= MAX_LINE:
        raise Refusal(f"There is no line {new.line}. Count from 1, or leave `line` out.")
    if known >= MAX_FINDINGS:
        raise Refusal(f"The swarm has its limit of {MAX_FINDINGS:,} findings. Finish your work.")


def merged(new: Finding, known: Iterable[Finding]) -> Finding:
    """The finding as it is to be stored: itself, or the one that it repeats with its member added."""
    for old in known:
        if _is_repeat(new, old):
            worst = min(old.severity, new.severity, key=SEVERITIES.index)
            return replace(
                old, severity=worst, members=tuple(dict.fromkeys(old.members + new.members))
            )
    return new


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """The worst first, and those that were refuted last."""
    return sorted(
        findings,
        key=lambda f: (f.status == "refuted", SEVERITIES.index(f.severity), f.path, f.line or 0),
    )


def still_standing(findings: Iterable[Finding]) -> list[Finding]:
    """Those that were not refuted, the worst first."""
    return ranked(finding for finding in findings if finding.status != "refuted")


def place_of(finding: Finding) -> str:
    return f"{finding.path}:{finding.line}" if finding.line else finding.path


def _is_repeat(new: Finding, old: Finding) -> bool:
    """One line can hold two faults, so the words must overlap too. A member means its own as two."""
    distance = abs((new.line or 0) - (old.line or 0))
    if new.path != old.path or distance > NEARBY_LINES:
        return False
    ours, theirs = _words(new.text), _words(old.text)
    if set(new.members) <= set(old.members):
        return distance == 0 and ours == theirs
    shared = len(ours & theirs) / max(1, min(len(ours), len(theirs)))
    is_on_one_line = distance == 0 and new.line is not None
    return ours == theirs or shared >= (SHARED_ON_ONE_LINE if is_on_one_line else SHARED_NEARBY)


def _words(text: str) -> set[str]:
    return (set(re.findall(r"\w{3,}", text.casefold())) - _SMALL_WORDS) or {text.casefold()}
