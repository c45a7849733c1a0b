"""Anthropic's Messages API."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec

from swarm_tui import wire_json
from swarm_tui.messages import AssistantMessage, Message, ToolCall, ToolResult
from swarm_tui.models.dialect import Body, Counts, Dialect, StreamReader
from swarm_tui.models.faults import stream_error
from swarm_tui.models.protocol import Request, Watcher, sendable_arguments

DEFAULT_MAX_TOKENS = 32_000
_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
_THINKING = ("thinking", "redacted_thinking")
_CUT_SHORT = ("max_tokens", "model_context_window_exceeded", "refusal")


class _Delta(msgspec.Struct, gc=False):
    text: str = ""
    thinking: str = ""
    signature: str = ""
    partial_json: str = ""
    stop_reason: str | None = None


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
                self._blocks[event.index] = event.content_block
            case "message_start":
                # Its output count is a placeholder, which would hide the size of a cut reply.
                self._count({**(event.message.get("usage") or {}), "output_tokens": 0})
            case "message_delta" if event.delta:
                self._count(event.usage or {})
                self.is_whole = event.delta.stop_reason is not None
                self.is_truncated = event.delta.stop_reason in _CUT_SHORT
            case "error":
                raise stream_error(wire_json.decode(data, wire_json.ANY))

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
    sdk = "anthropic"
    path = "/v1/messages"
    reader = MessagesReader
    longest_reply = DEFAULT_MAX_TOKENS
    optional = {"thinking": ("thinking", "adaptive")}  # noqa: RUF012

    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._stale_seals: set[str] = set()

    def adapt(self, sent: Body, complaint: str) -> bool:
        # Thinking is bound to all that came before it, which compaction or a new tool changes.
        if "signature" in complaint or "cannot be modified" in complaint:
            seals = {_seal(block) for turn in sent["messages"] for block in turn["content"]} - {""}
            self._stale_seals |= seals
            return bool(seals)
        return super().adapt(sent, complaint)

    def full_body(self, request: Request) -> Body:
        tools = [
            {"name": spec.name, "description": spec.description, "input_schema": spec.parameters}
            for spec in request.tools
        ]
        schema = {"format": {"type": "json_schema", "schema": request.json_schema}}
        return {
            "model": self.model,
            "tools": tools or None,
            "system": [{"type": "text", "text": request.system, **_CACHE_MARK}],
            "messages": self._turns(request),
            "max_tokens": request.max_tokens or DEFAULT_MAX_TOKENS,
            "thinking": {"type": "adaptive", "display": "summarized"} if tools else None,
            "output_config": request.json_schema and schema,
            "stream": True,
        }

    def _turns(self, request: Request) -> list[Body]:
        turns: list[Body] = []
        marked = (request.shared_messages, len(request.messages))
        for position, message in enumerate(request.messages, 1):
            if not (blocks := list(self._blocks(message))):
                continue
            if position in marked:
                blocks[-1] = blocks[-1] | _CACHE_MARK
            role = "assistant" if isinstance(message, AssistantMessage) else "user"
            if turns and turns[-1]["role"] == role:
                turns[-1]["content"] += blocks
            else:
                turns.append({"role": role, "content": blocks})
        return turns

    def _blocks(self, message: Message) -> Iterator[Body]:
        if isinstance(message, ToolResult):
            yield {
                "type": "tool_result",
                "tool_use_id": _call_id(message.call_id),
                "content": message.text,
                "is_error": message.is_error,
            }
        elif isinstance(message, AssistantMessage):
            yield from self._assistant_blocks(message)
        else:
            yield {"type": "text", "text": message.text}

    def _assistant_blocks(self, message: AssistantMessage) -> Iterator[Body]:
        plain = [{"type": "text", "text": message.text}]
        plain += [{"type": "tool_use"}] * len(message.tool_calls)
        calls = iter(message.tool_calls)
        for block in self.own_native(message).get("blocks") or plain:
            if block["type"] == "tool_use" and (call := next(calls, None)):
                arguments = msgspec.Raw(sendable_arguments(call))
                call_id = _call_id(call.id)
                yield {"type": "tool_use", "id": call_id, "name": call.name, "input": arguments}
            elif block["type"] == "text" and block["text"].strip():
                yield {"type": "text", "text": block["text"]}
            elif (seal := _seal(block)) and seal not in self._stale_seals:
                yield block


def _seal(block: dict[str, Any]) -> str:
    return (block.get("signature") or block.get("data", "")) if block["type"] in _THINKING else ""


def _call_id(given: str) -> str:
    """After a change of model, ids come from providers with a wider alphabet."""
    return re.sub(r"[^\w-]", "_", given, flags=re.ASCII)
