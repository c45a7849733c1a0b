"""What a key press, a footer hint or a click can ask for. `Controls.perform` carries it out.

An action is plain data that is never parsed or evaluated, so it may hold text from outside.
It must be hashable and picklable, because a click's action is kept in a cached Rich style.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

# The first frame needs this module, and must not wait for the engine to load.
if TYPE_CHECKING:
    from swarm_tui.commands.context import Panel
    from swarm_tui.workspace.approvals import Answer


class Do(Enum):
    """These are the actions that take no argument."""

    APPLY_FILE = auto()
    BACK = auto()
    BEGIN_COMMENT = auto()
    BEGIN_FIND = auto()
    BEGIN_POST = auto()
    CANCEL = auto()
    CONTINUE_MEMBER = auto()
    OPEN_PALETTE = auto()
    QUIT = auto()
    REDRAW = auto()
    SCROLL_TO_END = auto()
    SCROLL_TO_START = auto()
    STOP_MEMBER = auto()
    SWITCH_SIDE = auto()
    TOGGLE_FOLDS = auto()


@dataclass(frozen=True)
class Submit:
    """Send a line that the user typed, and keep it in the history."""

    line: str


@dataclass(frozen=True)
class Run:
    """Run a line without touching the prompt or the history."""

    line: str


@dataclass(frozen=True)
class Prefill:
    """Put a line into the prompt, for the user to edit or send."""

    line: str


@dataclass(frozen=True)
class Comment(Prefill):
    """Begin a comment on a line of a diff."""

    is_changed: bool


@dataclass(frozen=True)
class AcceptSuggestion:
    index: int


@dataclass(frozen=True)
class AnswerQuestion:
    answer: "Answer"


@dataclass(frozen=True)
class OpenMember:
    member: str


@dataclass(frozen=True)
class Walk:
    """Move the selection by this many members, or a review by a file."""

    step: int


@dataclass(frozen=True)
class TurnPage:
    """Move the selection by this many pages of cards or panes, or a review by a commit."""

    step: int


@dataclass(frozen=True)
class Scroll:
    pages: int


@dataclass(frozen=True)
class Toggle:
    panel: "Panel"


Action = (
    Do
    | Submit
    | Run
    | Prefill
    | AcceptSuggestion
    | AnswerQuestion
    | OpenMember
    | Walk
    | TurnPage
    | Scroll
    | Toggle
)
