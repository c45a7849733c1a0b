"""OpenAI's Responses API, used statelessly so that nothing is stored there."""

from collections.abc import Iterator
from typing import Any

import msgspec

from swarm_tui import wire_json
from swarm_tui.messages import AssistantMessage, Message, ToolCall, ToolResult
from swarm_tui.models.dialect import Body, Counts, Dialect, StreamReader, new_call_id
from swarm_tui.models.faults import stream_error
from swarm_tui.models.protocol import Request, Watcher, sendable_arguments


class _Event(msgspec.Struct, gc=False):
    type: str = "error"
    delta: str = ""
    item: dict[str, Any] | None = None
    response: dict[str, Any] | None = None


_EVENT = msgspec.json.Decoder(_Event)


class ResponsesReader(StreamReader):
    def __init__(self, model: str, watcher: Watcher) -> None:
        super().__init__(model, watcher)
        self._items: list[dict[str, Any]] = []

    def read(self, data: bytes) -> None:
        if data == b"[DONE]":
            return
        event = wire_json.decode(data, _EVENT)
        match event.type.removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                self.add_text(event.delta)
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self.add_reasoning(event.delta)
            case "reasoning_summary_part.added" if self.reasoning:
                self.add_reasoning("\n\n")
            case "function_call_arguments.delta":
                self.count_output(event.delta)
            case "output_item.done" if event.item:
                self._items.append(event.item)
            case "completed" | "incomplete" | "failed" as ending:
                self._end(ending, event.response or {})
            case "error":
                raise stream_error(wire_json.decode(data, wire_json.ANY))

    def _end(self, ending: str, response: dict[str, Any]) -> None:
        usage = response.get("usage") or {}
        details = usage.get("input_tokens_details") or {}
        self.counts = Counts(
            usage.get("input_tokens") or 0,
            usage.get("output_tokens") or 0,
            details.get("cached_tokens") or 0,
            details.get("cache_write_tokens") or 0,
        )
        if ending == "failed":
            raise stream_error(response.get("error") or "The response failed.")
        self._items = self._items or response.get("output") or []
        self.is_whole = True
        self.is_truncated = "incomplete" in (ending, response.get("status"))

    def message(self) -> AssistantMessage:
        calls = tuple(
            ToolCall(item.get("call_id") or new_call_id(), item["name"], item.get("arguments", ""))
            for item in self._items
            if item["type"] == "function_call"
        )
        sealed = [item for item in self._items if item.get("encrypted_content")]
        phase = next((item["phase"] for item in reversed(self._items) if item.get("phase")), None)
        native = {"model": self.model, "items": sealed, "phase": phase} if sealed or phase else None
        return AssistantMessage("".join(self.text), "".join(self.reasoning), calls, native)


class Responses(Dialect):
    sdk = "openai"
    path = "/responses"
    reader = ResponsesReader
    optional = {  # noqa: RUF012
        "reasoning": ("reasoning.summary", "reasoning summaries", "'reasoning'"),
        "include": ("encrypted content is not supported", "'include'"),
        "temperature": ("temperature",),
    }

    def full_body(self, request: Request) -> Body:
        # Unless told otherwise, this API makes every optional argument required.
        tools = [{"type": "function", **vars(spec), "strict": False} for spec in request.tools]
        schema = {"type": "json_schema", "name": "choice", "schema": request.json_schema}
        return {
            "model": self.model,
            "tools": tools or None,
            "instructions": request.system,
            "input": [item for message in request.messages for item in self._items(message)],
            "stream": True,
            "store": False,
            "reasoning": {"summary": "auto"},
            "include": ["reasoning.encrypted_content"],
            "max_output_tokens": request.max_tokens,
            "temperature": request.temperature,
            "text": request.json_schema and {"format": {**schema, "strict": False}},
        }

    def _items(self, message: Message) -> Iterator[Body]:
        if isinstance(message, ToolResult):
            yield {
                "type": "function_call_output",
                "call_id": message.call_id,
                "output": message.text,
            }
        elif isinstance(message, AssistantMessage):
            native = self.own_native(message)
            yield from native.get("items", ())
            if message.text:
                phase = {"phase": native["phase"]} if native.get("phase") else {}
                yield {"type": "message", "role": "assistant", "content": message.text, **phase}
            for call in message.tool_calls:
                yield {
                    "type": "function_call",
                    "call_id": call.id,
                    "name": call.name,
                    "arguments": sendable_arguments(call),
                }
        else:
            yield {"type": "message", "role": "user", "content": message.text}
