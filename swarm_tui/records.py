"""The plain values that events carry."""

from typing import Literal

from msgspec import Struct, field

from swarm_tui.messages import Usage

ORCHESTRATOR = "orchestrator"
USER = "user"

PostKind = Literal["tell", "ask", "result", "claim"]
Ending = Literal["done", "failed", "capped", "budget", "stopped"]
TaskStatus = Literal["pending", "running", "done", "failed", "handed-off", "stopped"]
StoppedBy = Literal[
    "coverage", "agreement", "majority", "finished", "rounds", "budget", "members", "user", "error"
]


class AgentType(Struct, frozen=True):
    """A kind of member: its instructions and the tools that it may use."""

    name: str
    prompt: str
    description: str = ""
    tools: tuple[str, ...] = ("read", "grep", "find", "ls")
    model: str | None = None
    lifetime: Literal["workflow", "task"] = "workflow"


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

    @property
    def has_vote(self) -> bool:
        return self.until in ("agree", "majority")

    @property
    def has_claims(self) -> bool:
        return bool(self.keys and self.on_board) and not self.has_vote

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
    open: list[str] = []
    posts: list[Post] = []
    usage: Usage = Usage()
    exit_status: int = 0
    error: str | None = None
    unapplied: dict[str, str] = {}
    """The folder of each member whose changes have not reached the workspace."""
