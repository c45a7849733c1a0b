"""A conversation, in a form that belongs to no provider."""

from typing import Any

from msgspec import Struct

from swarm_tui.text import CHARS_PER_TOKEN, dollars, short_number

IMAGE_TOKENS = 1600
"""About what providers charge for an image of the largest size that we send."""


class ToolCall(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, which may be malformed."""
    extra: dict[str, Any] | None = None
    """What the provider wants sent back with this call."""


class Image(Struct, frozen=True):
    media_type: str
    data: str
    """In base64."""


class UserMessage(Struct, frozen=True, omit_defaults=True, tag="user", tag_field="role"):
    text: str
    images: tuple[Image, ...] = ()


class AssistantMessage(Struct, frozen=True, omit_defaults=True, tag="assistant", tag_field="role"):
    text: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    native: dict[str, Any] | None = None
    """Signed or encrypted reasoning, which only the model that wrote it may be sent."""


class ToolResult(Struct, frozen=True, omit_defaults=True, tag="tool", tag_field="role"):
    call_id: str
    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()


Message = UserMessage | AssistantMessage | ToolResult


class Usage(Struct, frozen=True):
    input_tokens: int = 0
    """All input, with the cached part."""
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float | None = None
    """None when no price is known."""
    estimated: bool = False
    """Some of it was worked out from the length of the text, because the server did not say."""
    unpriced_tokens: int = 0
    """Tokens that `cost_usd` leaves out, because their model has no known price."""

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            sum(costs) if costs else None,
            self.estimated or other.estimated,
            self.unpriced_tokens + other.unpriced_tokens,
        )

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def budget_tokens(self) -> int:
        return self.total_tokens - self.cached_tokens

    @property
    def estimate_mark(self) -> str:
        return "~" if self.estimated else ""

    @property
    def tokens_text(self) -> str:
        return self.estimate_mark + short_number(self.total_tokens)

    @property
    def cost_text(self) -> str:
        if self.cost_usd is None:
            return "cost unknown"
        return self.estimate_mark + dollars(self.cost_usd) + ("+" if self.unpriced_tokens else "")

    @property
    def brief_text(self) -> str:
        """The cost, or the tokens where no price is known."""
        return f"{self.tokens_text} tokens" if self.cost_usd is None else self.cost_text


def message_chars(message: Message) -> int:
    if isinstance(message, AssistantMessage):
        return len(message.text) + sum(len(c.name) + len(c.arguments) for c in message.tool_calls)
    return len(message.text) + len(message.images) * IMAGE_TOKENS * CHARS_PER_TOKEN
