"""Anthropic's Messages API."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec

from swarm_tui import wire_json
from swarm_tui.messages import AssistantMessage, Image, Message, ToolCall, ToolResult
from swarm_tui.models.dialect import CACHE_MARK, Body, Counts, Dialect, StreamReader, cache_marked
from swarm_tui.models.faults import refusal, stream_error
from swarm_tui.models.protocol import Request, Watcher, sendable_arguments

DEFAULT_MAX_TOKENS = 32_000
_THINKING = ("thinking", "redacted_thinking")
_CUT_SHORT = ("max_tokens", "model_context_window_exceeded")


class _Delta(msgspec.Struct, gc=False):
    text: str = ""
    thinking: str = ""
    signature: str = ""
    partial_json: str = ""
    stop_reason: str | None = None
    stop_details: dict[str, Any] | None = None


class _Event(msgspec.Struct, gc=False):
    type: str = "error"
    index: int = 0
    delta: _Delta | None = None
    content_block: dict[str, Any] | None = None
    message: Any = None
    usage: dict[str, Any] | None = None


_EVENT = msgspec.json.Decoder(_Event)


class MessagesReader(StreamReader):
    def __init__(self, model: str, watcher: Watcher) -> None:
        super().__init__(model, watcher)
        self._blocks: dict[int, dict[str, Any]] = defaultdict(lambda: {"type": "text"})
        self._pieces: dict[int, list[str]] = defaultdict(list)
        self._usage: dict[str, int] = {}

    def read(self, data: bytes) -> None:
        event = wire_json.decode(data, _EVENT)
        match event.type:
            case "content_block_delta" if event.delta:
                self._extend(event.index, event.delta)
            case "content_block_start" if event.content_block:
                self._open(event.index, event.content_block)
            case "message_start" if self._blocks:
                raise stream_error("A second reply began in the middle of the first.")
            case "message_start":
                self._begin(event.message)
            case "message_delta" if event.delta:
                self._count(event.usage or {})
                self._end(event.delta.stop_reason, event.delta.stop_details or {})
            case "error":
                self.failure = stream_error(wire_json.decode(data, wire_json.ANY))
                raise self.failure

    def _begin(self, message: dict[str, Any]) -> None:
        """Reads the first event, which holds the whole reply if there was nothing to wait for."""
        blocks, usage = message.get("content") or [], message.get("usage") or {}
        for index, block in enumerate(blocks):
            self._open(index, block)
        if blocks and message.get("stop_reason"):
            self._count(usage)
            self._end(message["stop_reason"], message.get("stop_details") or {})
        else:
            # Its output count is a placeholder, which would hide the size of a cut reply.
            self._count(usage | {"output_tokens": 0})

    def _end(self, reason: str | None, details: dict[str, Any]) -> None:
        self.is_whole = reason is not None
        self.is_truncated = reason in _CUT_SHORT
        if reason == "refusal":
            self.failure = refusal(details.get("explanation") or details.get("category") or "")

    def _open(self, index: int, block: dict[str, Any]) -> None:
        self._blocks[index] = block
        opening = _Delta(text=block.get("text") or "", thinking=block.get("thinking") or "")
        self._extend(index, opening)

    def _extend(self, index: int, delta: _Delta) -> None:
        block = self._blocks[index]
        if delta.text:
            self.add_text(delta.text)
        elif delta.thinking:
            self.add_reasoning(delta.thinking)
        elif delta.signature:
            block["signature"] = block.get("signature", "") + delta.signature
        self.count_output(delta.partial_json)
        self._pieces[index].append(delta.text or delta.thinking or delta.partial_json)

    def _count(self, usage: dict[str, Any]) -> None:
        self._usage |= {name: count for name, count in usage.items() if isinstance(count, int)}
        read = self._usage.get("cache_read_input_tokens", 0)
        written = self._usage.get("cache_creation_input_tokens", 0)
        fresh = self._usage.get("input_tokens", 0)
        output = self._usage.get("output_tokens", 0)
        self.counts = Counts(fresh + read + written, output, read, written)

    def message(self) -> AssistantMessage:
        calls = []
        for index, block in self._blocks.items():
            content = "".join(self._pieces[index])
            if block["type"] == "tool_use":
                given = content or wire_json.encode(block.get("input") or {}).decode()
                calls.append(ToolCall(block["id"], block["name"], given))
                block["input"] = None
            elif block["type"] in ("text", "thinking"):
                block[block["type"]] = content
        # Signed blocks have to go back in their places, so the order of all is kept.
        blocks = list(self._blocks.values())
        signed = any(_seal(block) for block in blocks)
        native = {"model": self.model, "blocks": blocks} if signed else None
        return AssistantMessage("".join(self.text), "".join(self.reasoning), tuple(calls), native)


class AnthropicMessages(Dialect):
    vendor = "anthropic"
    path = "/v1/messages"
    reader = MessagesReader
    longest_reply = DEFAULT_MAX_TOKENS
    optional = {  # noqa: RUF012
        "thinking": "thinking|adaptive",
        "eager_input_streaming": "eager_input_streaming",
    }
    # Thinking is bound to all that came before it, which compaction or a new tool changes.
    stale_reasoning = "signature|cannot be modified|in `redacted_thinking` block"

    def full_body(self, request: Request) -> Body:
        # Without this, a long argument is held back until it is whole, which looks like a stall.
        eager = {} if "eager_input_streaming" in self._declined else {"eager_input_streaming": True}
        tools = [
            {"name": spec.name, "description": spec.description, "input_schema": spec.parameters}
            | eager
            for spec in self.sendable_tools(request)
        ]
        schema = {"format": {"type": "json_schema", "schema": request.json_schema}}
        return {
            "model": self.model,
            "tools": tools or None,
            "system": [{"type": "text", "text": request.system, **CACHE_MARK}],
            "messages": self._turns(request),
            "max_tokens": request.max_tokens or DEFAULT_MAX_TOKENS,
            "thinking": {"type": "adaptive", "display": "summarized"} if tools else None,
            "output_config": request.json_schema and schema,
            "stream": True,
        }

    def _turns(self, request: Request) -> list[Body]:
        turns: list[Body] = []
        marked = cache_marked(request)
        ids = _CallIds()
        for position, message in enumerate(request.messages, 1):
            if not (blocks := self._blocks(message, ids)):
                continue
            if position in marked:
                blocks[-1] = blocks[-1] | CACHE_MARK
            role = "assistant" if isinstance(message, AssistantMessage) else "user"
            if turns and turns[-1]["role"] == role:
                turns[-1]["content"] += blocks
            else:
                turns.append({"role": role, "content": blocks})
        return turns

    def _blocks(self, message: Message, ids: "_CallIds") -> list[Body]:
        if isinstance(message, AssistantMessage):
            blocks = list(self._assistant_blocks(message, ids))
            # A reply that was cut while the model thought cannot be sent as it is.
            while blocks and blocks[-1]["type"] in _THINKING:
                blocks.pop()
            return blocks
        text = [{"type": "text", "text": message.text}] if message.text.strip() else []
        content = [*text, *map(_image, message.images)]
        if not isinstance(message, ToolResult):
            return content
        result = {
            "type": "tool_result",
            "tool_use_id": ids.latest(message.call_id),
            "content": content if message.images else message.text,
            "is_error": message.is_error,
        }
        return [result]

    def _assistant_blocks(self, message: AssistantMessage, ids: "_CallIds") -> Iterator[Body]:
        plain = [{"type": "text", "text": message.text}]
        plain += [{"type": "tool_use"}] * len(message.tool_calls)
        calls = iter(message.tool_calls)
        for block in self.own_native(message).get("blocks") or plain:
            if block["type"] == "tool_use" and (call := next(calls, None)):
                arguments = msgspec.Raw(sendable_arguments(call))
                call_id = ids.new(call.id)
                yield {"type": "tool_use", "id": call_id, "name": call.name, "input": arguments}
            elif block["type"] == "text" and block["text"].strip():
                yield {"type": "text", "text": block["text"]}
            elif _seal(block):
                yield block


class _CallIds:
    """After a change of model, ids come from servers that repeat them or use a wider alphabet."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def new(self, given: str) -> str:
        self._uses[given] += 1
        return self.latest(given)

    def latest(self, given: str) -> str:
        plain = re.sub(r"[^\w-]", "_", given, flags=re.ASCII)
        return plain if self._uses[given] < 2 else f"{plain}--{self._uses[given]}"


def _image(image: Image) -> Body:
    source = {"type": "base64", "media_type": image.media_type, "data": image.data}
    return {"type": "image", "source": source}


def _seal(block: dict[str, Any]) -> str:
    return (block.get("signature") or block.get("data", "")) if block["type"] in _THINKING else ""
