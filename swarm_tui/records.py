"""The plain values that events carry."""

from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from swarm_tui.messages import Image, Usage

ORCHESTRATOR = "orchestrator"
USER = "user"

PostKind = Literal["tell", "ask", "result", "failed", "claim"]
Ending = Literal["done", "failed", "capped", "budget", "stopped"]
TaskStatus = Literal["pending", "running", "done", "failed", "handed-off", "stopped"]
StoppedBy = Literal[
    "coverage",
    "tries",
    "agreement",
    "majority",
    "finished",
    "rounds",
    "budget",
    "members",
    "user",
    "error",
]
Verdict = Literal[
    "landed", "check-failed", "gate-failed", "conflict", "gave-up", "outdone", "stopped"
]
Severity = Literal["high", "medium", "low"]
Pick = Literal["smallest", "first", "judge"]
DEFAULT_TRIES = 3


class AgentType(Struct, frozen=True):
    """A kind of member: its instructions and the tools that it may use."""

    name: str
    prompt: str
    description: str = ""
    tools: tuple[str, ...] = ("read", "grep", "find", "ls")
    model: str | None = None
    lifetime: Literal["workflow", "task"] = "workflow"


class Todo(Struct, frozen=True):
    text: str
    status: Literal["pending", "in_progress", "completed"] = "pending"


class Post(Struct, frozen=True):
    id: str
    sender: str = field(name="from")
    kind: PostKind
    text: str
    key: str | None = None
    to: str | None = None
    re: str | None = None
    vote: str | None = None
    round: int = 0
    finishes: tuple[str, ...] = ()
    """The key that this result has made done. A submission gets it when it lands."""
    attempt: str | None = None


class Terms(Struct, frozen=True):
    """What a piece of work has to meet, and how often it may be tried."""

    check: str | None = None
    gate: str | None = None
    tries: int = DEFAULT_TRIES
    escalate: str | None = None
    tests: str | None = None
    """A command whose failing tests are the keys."""
    protect: tuple[str, ...] = ()
    """Globs, from the project's top, for the files that may not change."""

    @property
    def is_checked(self) -> bool:
        return bool(self.check or self.gate or self.tests)


class PlannedKey(Struct, frozen=True, forbid_unknown_fields=True):
    """A key with more to it than its name."""

    key: str
    brief: str = ""
    check: str | None = None
    """It takes the place of the swarm's check."""
    after: tuple[str, ...] = ()
    """The keys that must be done first."""


class WorkItem(Struct, frozen=True):
    """A key, a task, a step, or a writer's turn in a swarm without keys."""

    id: str
    title: str
    swarm: str | None = None
    key: str | None = None
    terms: Terms = Terms()


class Snapshot(Struct, frozen=True, kw_only=True):
    """The user's project as it stood. The trunk starts from one."""

    commit: str
    """Their HEAD, or a commit of their uncommitted work on top of it."""
    tree: str
    head: str | None
    branch: str | None
    generated: str | None
    """A tree of the small ignored files that every copy gets, such as a compiled extension."""
    dependencies: tuple[str, ...]
    """Ignored paths that are lent and not copied, such as a virtual environment."""


class Replayed(Struct, frozen=True):
    """Where an attempt's commit is, after the trunk was made again."""

    attempt: str
    commit: str
    paths: tuple[str, ...]


class Evidence(Struct, frozen=True):
    """One run of a check or a gate."""

    kind: Literal["check", "gate"]
    command: str
    commit: str
    problem: str
    """How it failed, such as `exited with 1`. It is empty if it passed."""
    seconds: float
    output: str
    mended: tuple[str, ...] = ()
    """The tests that failed before this commit, and pass on it."""

    @property
    def passed(self) -> bool:
        return not self.problem


class Finding(Struct, frozen=True, kw_only=True):
    id: str
    severity: Severity
    path: str
    """From the workspace."""
    line: int | None
    text: str
    key: str | None = None
    members: tuple[str, ...] = ()
    """All who reported it."""
    status: Literal["unverified", "confirmed", "refuted"] = "unverified"
    verifier: str | None = None
    reason: str = ""
    """What the verifier said."""


class AttemptReport(Struct, frozen=True, kw_only=True):
    id: str
    key: str | None
    member: str
    model: str
    commit: str | None
    usage: Usage
    verdict: Verdict
    reason: str


class SwarmPlan(Struct, frozen=True, kw_only=True):
    goal: str
    members: tuple[str, ...]
    on_board: tuple[str, ...]
    """The members that have the board. With none, the swarm is a fan-out."""
    keys: tuple[str, ...] = ()
    hold: int = 0
    deal: bool = False
    until: Literal["agree", "majority", "custom"] | None = None
    choices: tuple[str, ...] = ()
    rounds: int = 3
    concurrency: int = 4
    terms: Terms = Terms()
    details: dict[str, PlannedKey] = {}
    best_of: int = 1
    pick: Pick = "smallest"
    findings: bool = False
    verify: bool = False
    is_fix: bool = False
    images: tuple[Image, ...] = ()
    """Those that the user attached to the goal."""

    def terms_of(self, key: str) -> Terms:
        own = self.details.get(key)
        return replace(self.terms, check=own.check) if own and own.check else self.terms

    @property
    def is_checked(self) -> bool:
        return self.terms.is_checked or any(own.check for own in self.details.values())

    @property
    def has_vote(self) -> bool:
        return self.until in ("agree", "majority")

    @property
    def has_claims(self) -> bool:
        return bool((self.keys or self.terms.tests) and self.on_board) and not self.has_vote

    @property
    def camps(self) -> dict[str, str]:
        if not (self.keys and self.has_vote):
            return {}
        return {member: self.keys[n % len(self.keys)] for n, member in enumerate(self.on_board)}


class Mail(Struct):
    sender: str = field(name="from")
    to: str
    subject: str
    body: str
    type: str
    read: bool
    time: str


class Schedule(Struct, frozen=True):
    id: str
    agent_type: str
    task: str
    team: str
    every: float | None
    daily_at: str | None
    max_runs: int | None


class Step(Struct, frozen=True):
    number: int
    title: str
    text: str
    ok: bool = True
    swarm: str | None = None
    """The swarm whose report it is. One that was continued has several, and the last counts."""
    findings: tuple[Finding, ...] = ()


class Result(Struct, frozen=True, kw_only=True, tag="result", tag_field="type"):
    """How a run ended. It is the last line of `--json`."""

    session: str
    stopped_by: StoppedBy
    ok: bool
    output: str
    rounds: int = 0
    turns: int = 0
    answer: str | None = None
    votes: dict[str, str] = {}
    done: dict[str, str] = {}
    failed: dict[str, str] = {}
    """Why each key that is out of tries failed."""
    open: list[str] = []
    attempts: list[AttemptReport] = []
    branch: str | None = None
    findings: list[Finding] = []
    flaky: list[str] = []
    """Tests that both failed and passed on one commit."""
    posts: list[Post] = []
    usage: Usage = Usage()
    exit_status: int = 0
    error: str | None = None
    unapplied: dict[str, str] = {}
    """For each member whose changes are not applied, a folder with the files that it changed."""
