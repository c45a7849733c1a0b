"""What the agent loop asks of a model, and what it gets back."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from swarm_tui import wire_json
from swarm_tui.errors import SwarmError
from swarm_tui.messages import AssistantMessage, Message, ToolCall, Usage


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True)
class Move:
    """A tool call that is legal now, with the gaps that a guided model has to fill."""

    tool: str
    settled: Mapping[str, object] = field(default_factory=dict)
    choose: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Arguments picked from a list. An empty list asks for a few free words."""
    write: Mapping[str, str] = field(default_factory=dict)
    """Arguments written as prose, each with the instruction for writing it."""
    shape: Mapping[str, Any] = field(default_factory=dict)
    """Arguments that are not text, such as a number or a list, each with its JSON schema."""


@dataclass(frozen=True)
class Draft:
    """A request for code, whose reply decides the move."""

    prompt: str
    max_tokens: int
    move_for: Callable[[str], Move]


@dataclass(frozen=True)
class Guide:
    """An agent's situation, cut down for a model that cannot follow a whole conversation."""

    situation: str
    moves: Sequence[Move]
    """With none and no draft, the turn is over."""
    material: str = ""
    """What the prose is to be about, such as a file that was just read."""
    draft: Draft | None = None


@dataclass(frozen=True)
class Request:
    agent: str
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    shared_messages: int = 0
    """How many leading messages other agents send too, which makes them worth caching."""
    max_tokens: int | None = None
    temperature: float | None = None
    json_schema: Mapping[str, Any] | None = None
    stop: str | None = None
    """The reply may end before this text. Only Chat Completions servers are told of it."""
    guide: Callable[[], Guide] | None = None
    key: str | None = None
    """The one key that the agent holds, so that a gateway can tell what each key costs."""


@dataclass(frozen=True)
class Reply:
    message: AssistantMessage
    truncated: bool = False
    """The output limit ended it, so neither its text nor its last tool call is whole."""


@dataclass(frozen=True)
class Cost:
    """An amount of the budget. Cache reads are not among its tokens."""

    usd: float = 0
    tokens: int = 0


@dataclass(frozen=True)
class Forecast:
    likely: Cost
    """What must be left of the budget for the request to be sent."""
    high: Callable[[int], Cost]
    """The most that it costs with a reply of so many tokens. This is what gets reserved."""
    reply_limits: Sequence[int]
    """The lengths that the reply may be limited to, in rising order. The first is seldom passed."""
    least_reply: int
    """With a lower limit than this, the request is not worth sending."""


Admission = AbstractAsyncContextManager[int]
"""It gives the tokens that are reserved for the reply, which the request must be limited to."""


class Watcher(Protocol):
    """Follows one model call, through all the HTTP requests that it takes."""

    def admit(self, forecast: Callable[[], Forecast]) -> Admission:
        """Each request is made inside this, which reserves its cost. Entering may wait or raise."""

    def sending(self) -> None: ...

    def text(self, delta: str) -> None: ...

    def reasoning(self, delta: str) -> None: ...

    def spent(self, usage: Usage) -> None:
        """Called for each request that cost something, also one that was cut or cancelled."""

    def waiting(self, reason: str, seconds: float) -> None:
        """A wait begins. Whatever has been streamed so far is void."""


class Model(Protocol):
    @property
    def context_window(self) -> int | None: ...

    async def complete(self, request: Request, watcher: Watcher) -> Reply:
        """One whole reply, or `ModelError`. Cancelling closes the connection."""


Fault = Literal["transient", "rate-limit", "overflow", "rejected", "refused", "fatal"]


class ModelError(SwarmError):
    """A request that gave no reply.

    `rejected` is about the form of one request, and `refused` about what it asks for. `fatal` is
    about all requests: a bad key, no quota, no server.
    """

    def __init__(
        self,
        message: str,
        fault: Fault,
        retry_after: float | None = None,
        complaint: str = "",
        advice: str = "",
    ) -> None:
        super().__init__(f"{message} {advice}".rstrip())
        self.fault = fault
        self.retry_after = retry_after
        self.complaint = complaint
        """All that the server said, with its codes, in lower case."""
        self.cause = message
        """The message without the advice that follows it."""


def parse_arguments(call: ToolCall) -> dict[str, Any]:
    """Raises `ValueError` unless they are a JSON object."""
    parsed = wire_json.decode(call.arguments.strip() or "{}", wire_json.ANY)
    if not isinstance(parsed, dict):
        raise ValueError("expected a JSON object")
    return parsed


def arguments_or_nothing(call: ToolCall) -> dict[str, Any]:
    try:
        return parse_arguments(call)
    except ValueError:
        return {}


def sendable_arguments(call: ToolCall) -> str:
    """Servers reject a whole conversation for one malformed call in its past."""
    return wire_json.encode(arguments_or_nothing(call)).decode()
