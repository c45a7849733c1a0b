"""Errors whose message is written for the person or model who will read it."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal, NamedTuple


class SwarmError(Exception):
    """Something failed. The message says what happened and what to do next."""

    exit_status = 1


class UsageError(SwarmError):
    """A wrong call or setting."""

    exit_status = 2


class Refusal(SwarmError):
    """A tool call that was not carried out. It goes back to the model, and the turn goes on."""


class Diagnosis(NamedTuple):
    """One line of `swarm-tui doctor`."""

    grade: Literal["ok", "note", "FAIL"]
    subject: str
    text: str


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that names the closest known word, with a leading space, or nothing."""
    by_lower = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[matches[0]]}?" if matches else ""
