"""Everything that happens in a session. State is a fold over these, and the journal stores them."""

import re
from collections.abc import Callable
from functools import cache
from time import time
from typing import ClassVar, Literal, Protocol

from msgspec import Struct, field

from swarm_tui.messages import AssistantMessage, Image, ToolCall, ToolResult, Usage
from swarm_tui.records import (
    AgentType,
    Ending,
    Evidence,
    Finding,
    Mail,
    PlannedKey,
    Post,
    Replayed,
    Schedule,
    Snapshot,
    Step,
    StoppedBy,
    SwarmPlan,
    TaskStatus,
    Todo,
    Verdict,
    WorkItem,
)

Level = Literal["info", "warning", "error"]


def _snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


class Event(Struct, frozen=True, kw_only=True, tag=_snake_case, tag_field="type"):
    at: float = field(default_factory=time)
    stored: ClassVar[bool] = True
    """False for what matters only while it happens."""


class Log(Protocol):
    emitted: int
    """How many events there have been."""

    def describe_fault(self, error: BaseException) -> str:
        """Keep the traceback of a fault of ours, and return a message that says where."""

    def emit(self, event: Event) -> None:
        """State changes at once. Events with no `await` between them are stored in one write."""

    async def flushed(self) -> None:
        """Wait until all that was emitted is stored. On a full disk, that is a pause."""


class AgentEvent(Event, frozen=True):
    agent: str


class SwarmEvent(Event, frozen=True): ...


class TeamEvent(Event, frozen=True): ...


class WorkEvent(Event, frozen=True): ...


# The session


class ModelChosen(Event, frozen=True):
    """The model was set, for the orchestrator and for these unfinished members."""

    model: str
    members: tuple[str, ...] = ()


class ChainPlanned(Event, frozen=True):
    """These agent types are to follow a member's step, each with this task."""

    member: str
    agent_types: tuple[str, ...]
    text: str


class RunStarted(Event, frozen=True):
    """The user started new work, with a fresh budget."""

    kind: Literal["chat", "swarm", "step"]


class BudgetSet(Event, frozen=True):
    """The budget was set for every run, or raised for this one."""

    usd: float
    tokens: int
    is_for_this_run: bool = False


class Halted(Event, frozen=True):
    """Everything was stopped."""

    by: Literal["user", "budget", "error"]
    error: str | None = None


class Continued(Event, frozen=True):
    """Stopped work was taken up again."""

    with_chat: bool = False


class StepAdded(Event, frozen=True):
    """A swarm or a `/step` has finished."""

    step: Step
    task: str | None = None


class Noticed(Event, frozen=True):
    """A message for the user."""

    text: str
    level: Level = "info"


class Progressed(Event, frozen=True):
    """A download or other preparation moved on. An empty label ends it."""

    stored = False
    label: str
    fraction: float | None


class QuestionAsked(Event, frozen=True):
    """An approval or the budget needs the user."""

    stored = False
    id: int
    agent: str | None
    kind: str
    title: str
    detail: str = ""


class QuestionClosed(Event, frozen=True):
    """A question was answered or withdrawn."""

    stored = False
    id: int
    agent: str | None


class AgentTypeUsed(Event, frozen=True):
    """The definition that later members of this type run on."""

    definition: AgentType


# One agent


class AgentCreated(AgentEvent, frozen=True):
    """The orchestrator or a member now exists."""

    agent_type: str
    model: str
    team: str = ""
    label: str = ""


class Told(AgentEvent, frozen=True):
    """Text was queued for the agent's next model call."""

    text: str
    source: Literal["user", "task", "board", "mail", "engine", "quote", "command"]
    images: tuple[Image, ...] = ()


class Delivered(AgentEvent, frozen=True):
    """The queued texts entered the conversation."""


class ProgramSessionOpened(AgentEvent, frozen=True):
    """An agent program holds the conversation under this id, until the context is cut."""

    session: str


class TurnStarted(AgentEvent, frozen=True):
    """The agent began to work."""


class CallStarted(AgentEvent, frozen=True):
    """A request is about to be sent."""


class Streamed(AgentEvent, frozen=True):
    """More of a reply, batched."""

    stored = False
    text: str
    is_reasoning: bool = False


class Waited(AgentEvent, frozen=True):
    """A retry or a cool-down began. Text streamed for this call is void."""

    reason: str
    seconds: float


class Paused(AgentEvent, frozen=True):
    """The agent waits for the user to raise the budget."""


class Spent(AgentEvent, frozen=True):
    """One request's tokens and cost."""

    usage: Usage


class Replied(AgentEvent, frozen=True):
    """A whole reply."""

    message: AssistantMessage


class ReplyAbandoned(AgentEvent, frozen=True):
    """What had arrived when a reply was stopped. The model is never sent it."""

    text: str


class ToolStarted(AgentEvent, frozen=True):
    """A tool call began."""

    stored = False
    call: ToolCall


class ToolProgressed(AgentEvent, frozen=True):
    """More output from a running command."""

    stored = False
    call_id: str
    text: str


class ToolFinished(AgentEvent, frozen=True):
    """A tool call's result."""

    name: str
    result: ToolResult
    diff: str = ""


class TodosSet(AgentEvent, frozen=True):
    """The agent's whole to-do list, which replaces its earlier one."""

    todos: tuple[Todo, ...]


class ContextCut(AgentEvent, frozen=True):
    """Only the messages at `keep` stay, cut to `clip` characters, with `summary` after the first `head`."""

    keep: tuple[int, ...]
    summary: str = ""
    head: int = 0
    clip: int | None = None
    clips_prompts: bool = False


class TurnEnded(AgentEvent, frozen=True):
    """The agent has stopped working."""

    ending: Ending
    problem: str = ""
    is_fatal: bool = False
    """The problem is the model's, such as a bad API key, and is the same for all who use it."""


# A board swarm


class SwarmStarted(SwarmEvent, frozen=True):
    """A swarm began. The swarm events that follow are about it."""

    plan: SwarmPlan


class SwarmReady(SwarmEvent, frozen=True):
    """The trunk has the user's files, the gate passes on it, and the check can start."""


class TestsRead(SwarmEvent, frozen=True):
    """The tests have run, and these failing ones are new keys. Those of one cause look alike."""

    commit: str
    keys: tuple[PlannedKey, ...]
    causes: dict[str, str]
    files: dict[str, str]
    total: int


class RaceLost(SwarmEvent, frozen=True):
    """None of a key's rival attempts landed. One that only conflicted goes back to its author."""

    key: str
    goes_back: str | None = None


class RoundStarted(SwarmEvent, frozen=True):
    """A round began."""

    round: int


class HandedOut(SwarmEvent, frozen=True):
    """A member was given its turn."""

    member: str


class PostsSeen(SwarmEvent, frozen=True):
    """A member has been shown the board up to this many posts."""

    member: str
    count: int


class PostsHeard(SwarmEvent, frozen=True):
    """A running member has been given the tells and asks among this many posts."""

    member: str
    count: int


class Posted(SwarmEvent, frozen=True):
    """The board took a post."""

    post: Post


class KeyTaken(SwarmEvent, frozen=True):
    """A member holds a key."""

    member: str
    key: str


class KeyRefused(SwarmEvent, frozen=True):
    """A member asked for a key in vain."""

    member: str
    key: str | None
    reason: str


class KeyReleased(SwarmEvent, frozen=True):
    """A member gave a key back."""

    member: str
    key: str


class FindingPosted(SwarmEvent, frozen=True):
    """A finding was reported, repeated or verified. It replaces any earlier one with its id."""

    finding: Finding


class VerdictsHeard(SwarmEvent, frozen=True):
    """A member has been told what became of its submissions."""

    member: str


class RetryBriefed(SwarmEvent, frozen=True):
    """A key's holder has been told of the earlier tries at it."""

    member: str
    key: str


class KeysRechecked(SwarmEvent, frozen=True):
    """The checks of the done keys ran on the trunk as it ends. Those that failed are open again."""

    commit: str
    broken: dict[str, Evidence]


class TurnPlayed(SwarmEvent, frozen=True):
    """A member's turn in this round is over."""

    member: str
    ending: Ending
    text: str


class MemberLeft(SwarmEvent, frozen=True):
    """A member is out. Its keys are free and its vote is gone."""

    member: str
    why: Literal["stopped", "dropped out"]
    error: str | None = None
    """The fault of its model that put it out, if one did."""


class MemberRejoined(SwarmEvent, frozen=True):
    """A member that was out is back."""

    member: str


class RoundEnded(SwarmEvent, frozen=True):
    """The votes were counted."""

    round: int


class SwarmEnded(SwarmEvent, frozen=True):
    """The swarm stopped."""

    stopped_by: StoppedBy
    error: str | None = None


class SwarmReopened(SwarmEvent, frozen=True):
    """A swarm that was cut short goes on."""


# Orchestrated teams


class TaskCreated(TeamEvent, frozen=True):
    """A task joined its team's queue."""

    task: str
    member: str
    team: str
    text: str
    description: str
    origin: str
    """`spawn`, `continue`, `step`, `aside` (the user's own follow-up), or the id of a schedule."""
    follows: str | None = None
    """The attempt whose work it takes over."""


class TaskMoved(TeamEvent, frozen=True):
    """A task changed state."""

    task: str
    status: TaskStatus
    result: str = ""


class TaskRelaunched(TeamEvent, frozen=True):
    """A task goes on after a failure that may pass."""

    task: str


class ResultsCollected(TeamEvent, frozen=True):
    """The orchestrator has been given these tasks' results."""

    tasks: tuple[str, ...]


class SwarmOrdered(TeamEvent, frozen=True):
    """It was the orchestrator that started this swarm, so it is owed the report."""

    swarm: str


class SwarmReported(TeamEvent, frozen=True):
    """The orchestrator has been given its swarm's report, which is this step."""

    step: int


class MailSent(TeamEvent, frozen=True):
    """An inbox took a message."""

    team: str
    mail: Mail


class MailRead(TeamEvent, frozen=True):
    """An inbox was read, by its owner or by the orchestrator."""

    member: str
    by_owner: bool


class ScheduleAdded(TeamEvent, frozen=True):
    """A recurring job was set up."""

    schedule: Schedule
    due: float


class ScheduleFired(TeamEvent, frozen=True):
    """A job came due, and ran unless its last run was still going."""

    id: str
    ran: bool
    due: float


class ScheduleEnded(TeamEvent, frozen=True):
    """A job was cancelled or has had its runs."""

    id: str


class ToolsLoaded(TeamEvent, frozen=True):
    """`tool_search` made these tools part of the orchestrator's requests."""

    names: tuple[str, ...]


# Work, attempts and the trunk


class ItemAdded(WorkEvent, frozen=True):
    """A key, a task or a step is about to get its first attempt."""

    item: WorkItem


class AttemptStarted(WorkEvent, frozen=True):
    """A member began a try at an item, perhaps with the work of the attempt that it follows."""

    attempt: str
    item: str
    member: str
    model: str
    follows: str | None = None


class AttemptPlaced(WorkEvent, frozen=True):
    """A copy holds the attempt's files: the trunk, with the work that it takes over."""

    attempt: str
    copy: str
    base: str
    commit: str
    paths: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    takes_over: tuple[str, ...] = ()


class AttemptSaved(WorkEvent, frozen=True):
    """The attempt's changes so far are a commit."""

    attempt: str
    base: str
    commit: str
    paths: tuple[str, ...]
    keeps_copy: bool = False


class AttemptSubmitted(WorkEvent, frozen=True):
    """The attempt joined the landing queue."""

    attempt: str
    summary: str


class AttemptEntered(WorkEvent, frozen=True):
    """One of several attempts at a key has passed, and waits for the pick."""

    attempt: str
    summary: str
    evidence: tuple[Evidence, ...] = ()
    lines_changed: int = 0


class AttemptChosen(WorkEvent, frozen=True):
    """The pick fell on this attempt, which joined the landing queue."""

    attempt: str
    reason: str


class TestsFlaked(WorkEvent, frozen=True):
    """These tests both failed and passed on one commit."""

    tests: tuple[str, ...]


class AttemptEnded(WorkEvent, frozen=True):
    """The attempt has its verdict. One that landed gives its commit on the trunk."""

    attempt: str
    member: str
    key: str | None
    verdict: Verdict
    reason: str = ""
    evidence: tuple[Evidence, ...] = ()
    conflicts: tuple[str, ...] = ()
    commit: str | None = None
    paths: tuple[str, ...] = ()


class AttemptPicked(WorkEvent, frozen=True):
    """The user put this attempt on the trunk, in place of the one that had landed for its key."""

    attempt: str
    commit: str
    paths: tuple[str, ...]
    evidence: tuple[Evidence, ...]


class CheckStarted(WorkEvent, frozen=True):
    """A check, a gate or a cluster's setup began to run, for these members."""

    stored = False
    id: int
    kind: Literal["check", "gate", "setup"]
    command: str
    members: tuple[str, ...]
    place: str | None = None
    """The cluster's worker that runs it."""

    @property
    def title(self) -> str:
        where = f" on {self.place}:" if self.place else ""
        return f"{self.kind}{where} {self.command}"


class CheckProgressed(WorkEvent, frozen=True):
    """More output from a check or a gate."""

    stored = False
    id: int
    text: str


class CheckEnded(WorkEvent, frozen=True):
    """A check or a gate is over. With no evidence, it was stopped, or its tests are still to be read."""

    stored = False
    id: int
    evidence: Evidence | None


class TrunkMade(WorkEvent, frozen=True):
    """The trunk is now this snapshot with these commits. Any others are applied or set aside."""

    snapshot: Snapshot
    commits: tuple[Replayed, ...] = ()
    set_aside: dict[str, tuple[str, ...]] = {}
    """The attempts that were taken off it, each with any files in which it conflicts."""


class Applied(WorkEvent, frozen=True):
    """These attempts' files went into the user's. The two trees are what an undo needs."""

    paths: dict[str, tuple[str, ...]]
    before: str
    after: str


class Undone(WorkEvent, frozen=True):
    """The last apply was taken back."""


class Discarded(WorkEvent, frozen=True):
    """These attempts' changes are not wanted."""

    attempts: tuple[str, ...]


class BranchWanted(WorkEvent, frozen=True):
    """The trunk is to be written to this branch, however the run ends."""

    name: str


class BranchWritten(WorkEvent, frozen=True):
    """The trunk was written to a branch, or with an error, could not be."""

    name: str
    trunk: str
    commit: str | None
    other_ids: dict[str, str] = {}
    """For the commits that have another id in the user's repository."""
    error: str | None = None


def saying_once(log: Log, level: Level = "info") -> Callable[[str], None]:
    """Return a function that tells the user a text, unless it has told that text before."""
    return cache(lambda text: log.emit(Noticed(text, level)))


def all_event_types(base: type[Event] = Event) -> list[type[Event]]:
    return [leaf for kind in base.__subclasses__() for leaf in all_event_types(kind) or [kind]]
