"""All that the engine and a cluster's worker say to each other, apart from git's objects."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name

from swarm_tui.workspace.shells import Command, Ran

VERSION_NAME = "swarm_tui:__version__"
"""The standard library can look this up on any machine, whatever is installed there."""
VERSION: str = resolve_name(VERSION_NAME)

# What a worker reports while it has an order.
ARRIVED = "arrived"
"""It holds every commit of the line from the one that it names, or with no name, none."""
SETTING_UP = "setting up"
STARTED = "started"
OUTPUT = "output"

Report = Callable[[str, str], None]
"""It is given one of the kinds above, and a text."""
OnPlace = Callable[[str | None, str | None], None]
"""It is given a worker's name as a command starts there, and the setup if that is what starts.

It is given no name when the command was lost, and waits to start again.
"""


@dataclass(frozen=True)
class Setup:
    command: str
    commit: str
    """The commit whose files it runs on."""
    key: str
    """Setups with the same key have the same command and lock files."""
    changed: tuple[str, ...]
    """The lock files that members have changed."""


@dataclass(frozen=True)
class Order:
    """One command to run on one commit."""

    project: str
    """A hash that tells this project from others on the same cluster."""
    subfolder: str
    """The workspace, from the project's top."""
    line: tuple[str, ...]
    """The commit and its ancestors, as far back as the snapshot."""
    setup: Setup
    command: Command
    bounds: dict[str, int]
    """The bounds that the user has set on a sandbox."""


@dataclass(frozen=True)
class Finished:
    ran: Ran
    top: str
    """Where the command saw the project."""


@dataclass(frozen=True)
class SetupFailed:
    ran: Ran
    problem: str


@dataclass(frozen=True)
class Unfit:
    """The worker could not run the command, through no fault of the commit."""

    address: str
    problem: str


Answer = Finished | SetupFailed | Unfit
