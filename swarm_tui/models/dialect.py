"""What differs between model APIs: the body of a request, and how to read the stream."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from secrets import token_hex
from typing import Any, ClassVar, Literal

from swarm_tui import wire_json
from swarm_tui.messages import AssistantMessage
from swarm_tui.models.protocol import ModelError, Reply, Request, ToolSpec, Watcher
from swarm_tui.models.schemas import in_words, plain_object

Body = dict[str, Any]
Vendor = Literal["openai", "anthropic"]
MAX_REPLY_CHARS = 2_000_000
"""Not every request has an output limit, so a reply that never ends needs a bound of its own."""
CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
"""Anthropic's models cache a prompt only up to a part that has this."""
BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
"""From GPT-5.6 on, prompts that differ at their ends share a cache only up to a part with this."""
_TAKES_BREAKPOINTS = re.compile(r"gpt-(5\.([6-9]|\d\d)|[6-9])")
_USD_PER_TICK = 1e-10


@dataclass
class Counts:
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost_usd: float | None = None
    """Set when the server states its own price."""


def stated_cost(usage: Mapping[str, Any]) -> float | None:
    """Returns all that a request cost, if the server's usage says so."""
    match usage:
        case {"cost": int(fee) | float(fee)} if usage.get("is_byok") or not fee:
            # With the user's own key, OpenRouter charges a fee at most, and the provider the rest.
            upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost")
            return None if upstream is None and usage.get("is_byok") else fee + (upstream or 0)
        case {"cost": int(cost) | float(cost)} | {"cost": {"total_cost": int(cost) | float(cost)}}:
            return cost
        case {"cost_in_usd_ticks": int(ticks)}:
            return ticks * _USD_PER_TICK
    return None


class StreamReader(ABC):
    """Builds one reply from the data lines of its stream."""

    def __init__(self, model: str, watcher: Watcher) -> None:
        self.model = model
        self.watcher = watcher
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.counts = Counts()
        self.output_chars = 0
        self.is_whole = False
        self.is_truncated = False
        self.is_from_ollama = False
        self.has_begun = False
        """The server has taken the request on, so it will be billed even if nothing more comes."""
        self.failure: ModelError | None = None
        """It is raised when the stream is over, because the usage may still follow."""

    def feed(self, data: bytes) -> None:
        self.has_begun = True
        self.read(data)

    @abstractmethod
    def read(self, data: bytes) -> None: ...

    @abstractmethod
    def message(self) -> AssistantMessage: ...

    def add_text(self, delta: str) -> None:
        self.count_output(delta)
        self.text.append(delta)
        self.watcher.text(delta)

    def add_reasoning(self, delta: str) -> None:
        self.count_output(delta)
        self.reasoning.append(delta)
        self.watcher.reasoning(delta)

    def count_output(self, delta: str) -> None:
        self.output_chars += len(delta)
        if self.output_chars > MAX_REPLY_CHARS:
            raise ModelError(f"The reply ran past {MAX_REPLY_CHARS:,} characters.", "rejected")

    def reply(self) -> Reply:
        if self.failure:
            raise self.failure
        if not self.is_whole:
            raise ModelError("The reply was cut off before its end.", "transient")
        return Reply(self.message(), self.is_truncated)


class Dialect(ABC):
    vendor: ClassVar[Vendor]
    """Whose API it is, which decides how the API key is sent."""
    path: ClassVar[str]
    reader: ClassVar[type[StreamReader]]
    optional: ClassVar[dict[str, str]]
    """Fields that not every model takes, each with the pattern by which a rejection names it."""
    quirks: ClassVar[dict[str, tuple[str, str]]] = {}
    """What only some servers need, with patterns for their models' names and their complaints."""
    stale_reasoning: ClassVar[str]
    """The pattern of a complaint that reasoning which was sent back is no longer valid."""
    longest_reply: ClassVar[int] = 128_000
    """The most tokens to expect in the reply to a request that sets no limit."""

    def __init__(self, model: str, seller: str | None = None) -> None:
        self.model = model
        self.seller = seller
        self._declined: set[str] = set()
        self._quirks = {
            quirk
            for quirk, (names, _) in self.quirks.items()
            if names and re.search(names, model, re.IGNORECASE)
        }
        self._stale: set[int] = set()
        self._tools_in_words: set[str] = set()

    @abstractmethod
    def full_body(self, request: Request) -> Body: ...

    def body(self, request: Request) -> Body:
        fields = self.full_body(request).items()
        return {k: v for k, v in fields if v is not None and k not in self._declined}

    def adapt(self, request: Request, sent: Body, complaint: str) -> bool:
        """Learns from a request that failed, and says whether the next one will differ."""
        # Another agent's request may have taught the same while this one was under way.
        if self.body(request) == sent:
            self._learn(request, complaint)
        return self.body(request) != sent

    def _learn(self, request: Request, complaint: str) -> None:
        """Takes the most exact lesson that the complaint has."""
        named = {quirk for quirk, (_, words) in self.quirks.items() if re.search(words, complaint)}
        if tool := _tool_at_fault(request, complaint):
            self._tools_in_words.add(tool)
        elif named - self._quirks:
            self._quirks |= named
        elif re.search(self.stale_reasoning, complaint):
            replies = (m for m in request.messages if isinstance(m, AssistantMessage))
            self._stale.update(_fingerprint(reply.native) for reply in replies if reply.native)
        else:
            self._declined |= {
                f for f, words in self.optional.items() if re.search(words, complaint)
            }

    def own_native(self, message: AssistantMessage) -> dict[str, Any]:
        """Returns a message's native parts, unless another model wrote them or they are stale."""
        native = message.native or {}
        if native.get("model") != self.model:
            return {}
        return {} if self._stale and _fingerprint(native) in self._stale else native

    def sendable_tools(self, request: Request) -> Iterator[ToolSpec]:
        for tool in request.tools:
            if tool.name in self._tools_in_words:
                description = f"{tool.description}\n\n{in_words(tool.parameters)}"
                yield ToolSpec(tool.name, description, plain_object({}))
            else:
                yield ToolSpec(tool.name, tool.description, plain_object(tool.parameters))

    def call_id(self, given: str) -> str:
        """Returns the id as this server takes it. After a change of model, it is another's."""
        if "short ids" in self._quirks and not re.fullmatch(r"[a-zA-Z0-9]{9}", given):
            return _digest(given)[:9]
        return given

    def takes_breakpoints(self) -> bool:
        is_declined = "prompt_cache_breakpoint" in self._declined
        return not is_declined and bool(_TAKES_BREAKPOINTS.search(self.model))


def cache_marked(request: Request) -> set[int]:
    """Returns the numbers of the messages that get a cache mark, counted from 1.

    They end the shared part, the previous request and this one. Anthropic looks only 20 blocks back
    from a mark, and one reply with many calls adds more than that.
    """
    messages = request.messages
    replies = (
        at for at in reversed(range(len(messages))) if isinstance(messages[at], AssistantMessage)
    )
    return {request.shared_messages, next(replies, 0), len(messages)}


def cache_key(request: Request) -> str:
    """Returns a name for the request's opening, by which a provider routes it to the same cache."""
    opening = request.messages[: max(1, request.shared_messages)]
    return _digest([request.system, *(message.text for message in opening)])[:32]


def new_call_id() -> str:
    return f"call_{token_hex(6)}"


def _digest(value: object) -> str:
    return sha256(wire_json.encode(value)).hexdigest()


def _fingerprint(native: object) -> int:
    return hash(wire_json.encode(native))


def _tool_at_fault(request: Request, complaint: str) -> str | None:
    """Returns the name of the tool whose schema the complaint is about."""
    names = [tool.name for tool in request.tools]
    pattern = (
        r"(?:tools|declarations)[.\[](\d+)\]?\.(?:custom\.|function\.)?(?:input_schema|parameters)"
    )
    if (numbered := re.search(pattern, complaint)) and int(numbered[1]) < len(names):
        return names[int(numbered[1])]
    return next(
        (name for name in names if f"schema for function '{name.lower()}'" in complaint), None
    )
