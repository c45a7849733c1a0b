"""What the user asks of a swarm. `/swarm`, the command line and the Python API all fill this in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from swarm_tui.records import DEFAULT_TRIES, PlannedKey, Post

DEFAULT_MEMBERS = 3
MAX_MEMBERS = 512
MAX_ROUNDS = 100
MAX_TRIES = 100
MAX_BEST_OF = 32
StopRule = Callable[[Sequence[Post]], bool]


@dataclass(frozen=True)
class SwarmOptions:
    """Each list also takes one string, with commas between the items."""

    goal: str
    members: int | None = None
    """None is `DEFAULT_MEMBERS`, or one for each agent type if more are named and any is a program."""
    agent: Sequence[str] = ("member",)
    model: Sequence[str] = ()
    claim: Sequence[str] = ()
    hold: int | None = None
    deal: bool = False
    until: str | StopRule | None = None
    """`agree`, `majority`, or a function that is given all posts after each new one."""
    choices: Sequence[str] = ()
    rounds: int = 3
    concurrency: int = 4
    control: bool = False
    check: str | None = None
    gate: str | None = None
    tries: int = DEFAULT_TRIES
    escalate: str | None = None
    branch: str | None = None
    tests: str | None = None
    protect: Sequence[str] = ()
    best_of: int = 1
    pick: str | None = None
    findings: bool = False
    verify: bool = False
    source: str | None = None
    """`STEP[:severity]`, whose findings are to be the keys."""
    keys: Sequence[PlannedKey] = ()
    """A plan's, after any that `claim` gives."""
    is_fix: bool = False
    """The goal is only a note, and the rest has the defaults for mending tests."""
    cluster: str | None = None
    setup: str | None = None
    """These two hold for the rest of the session, like the settings of the same names."""


def items_of(values: Sequence[str]) -> list[str]:
    """`a, b,` is two items. A comma inside a glob's braces separates nothing."""
    if not isinstance(values, str):
        return [str(value) for value in values]
    parts: list[str] = []
    for piece in values.split(","):
        if parts and parts[-1].count("{") > parts[-1].count("}"):
            parts[-1] += f",{piece}"
        else:
            parts.append(piece)
    return list(filter(None, map(str.strip, parts)))
