"""What differs between model APIs: the body of a request, and how to read the stream."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from secrets import token_hex
from typing import Any, ClassVar, Literal

from swarm_tui.messages import AssistantMessage
from swarm_tui.models.protocol import ModelError, Reply, Request, Watcher

Body = dict[str, Any]
MAX_REPLY_CHARS = 2_000_000
"""Not every request has an output limit, so a reply that never ends needs a bound of its own."""


@dataclass
class Counts:
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost_usd: float | None = None
    """Set when the server states its own price."""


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
        if not self.is_whole:
            raise ModelError("The reply was cut off before its end.", "transient")
        return Reply(self.message(), self.is_truncated)


class Dialect(ABC):
    sdk: ClassVar[Literal["openai", "anthropic"]]
    path: ClassVar[str]
    reader: ClassVar[type[StreamReader]]
    optional: ClassVar[dict[str, tuple[str, ...]]]
    """Fields that not every model takes, with the words by which a rejection names them."""
    longest_reply: ClassVar[int] = 128_000
    """The most tokens to expect in the reply to a request that sets no limit."""

    def __init__(self, model: str) -> None:
        self.model = model
        self._declined: set[str] = set()

    @abstractmethod
    def full_body(self, request: Request) -> Body: ...

    def body(self, request: Request) -> Body:
        fields = self.full_body(request).items()
        return {k: v for k, v in fields if v is not None and k not in self._declined}

    def adapt(self, sent: Body, complaint: str) -> bool:
        """Learn from a rejected request. True if the next one will differ."""
        named = {
            field
            for field, words in self.optional.items()
            if field in sent and any(word in complaint for word in words)
        }
        self._declined |= named
        return bool(named)

    def own_native(self, message: AssistantMessage) -> dict[str, Any]:
        """A message's native parts, unless another model wrote them."""
        native = message.native or {}
        return native if native.get("model") == self.model else {}


def new_call_id() -> str:
    return f"call_{token_hex(6)}"
