"""OpenAI's Responses API, used statelessly so that nothing is stored there."""

from collections.abc import Iterator
from typing import Any

import msgspec

from swarm_tui import wire_json
from swarm_tui.messages import AssistantMessage, ToolCall, ToolResult, UserMessage
from swarm_tui.models.dialect import (
    BREAKPOINT,
    Body,
    Counts,
    Dialect,
    StreamReader,
    cache_key,
    new_call_id,
    stated_cost,
)
from swarm_tui.models.faults import refusal, stream_error
from swarm_tui.models.images import data_url
from swarm_tui.models.protocol import Request, Watcher, sendable_arguments


class _Event(msgspec.Struct, gc=False):
    type: str = "error"
    delta: Any = ""
    """It is text in the events that are read, but not in all."""
    item: dict[str, Any] | None = None
    response: dict[str, Any] | None = None


_EVENT = msgspec.json.Decoder(_Event)


class ResponsesReader(StreamReader):
    def __init__(self, model: str, watcher: Watcher) -> None:
        super().__init__(model, watcher)
        self._items: list[dict[str, Any]] = []
        self._refusal: list[str] = []

    def read(self, data: bytes) -> None:
        if data == b"[DONE]":
            return
        event = wire_json.decode(data, _EVENT)
        match event.type.removeprefix("response."):
            case "output_text.delta":
                self.add_text(event.delta)
            case "refusal.delta":
                self._refusal.append(event.delta)
                self.count_output(event.delta)
            case "output_item.added" if self.text and (event.item or {}).get("type") == "message":
                self.add_text("\n\n")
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
                self.failure = stream_error(wire_json.decode(data, wire_json.ANY))

    def _end(self, ending: str, response: dict[str, Any]) -> None:
        usage = response.get("usage") or {}
        details = usage.get("input_tokens_details") or {}
        self.counts = Counts(
            usage.get("input_tokens") or 0,
            usage.get("output_tokens") or 0,
            details.get("cached_tokens") or 0,
            details.get("cache_write_tokens") or 0,
            stated_cost(usage),
        )
        if ending == "failed":
            self.failure = self.failure or stream_error(response.get("error") or "It failed.")
            return
        self._items = self._items or response.get("output") or []
        self.is_whole = True
        self.is_truncated = "incomplete" in (ending, response.get("status"))
        messages = [item for item in self._items if item["type"] == "message"]
        # The finished items are what goes back to the model, so they count for more than the deltas.
        whole_text = "\n\n".join(filter(None, map(_text_of, messages)))
        if whole_text and self.text:
            self.text = [whole_text]
        elif whole_text:
            self.add_text(whole_text)
        if reason := "".join(self._refusal) or "".join(_text_of(m, "refusal") for m in messages):
            self.failure = refusal(reason)
        elif (response.get("incomplete_details") or {}).get("reason") == "content_filter":
            self.failure = refusal("the provider's content filter stopped the reply")

    def message(self) -> AssistantMessage:
        calls = tuple(
            ToolCall(item.get("call_id") or new_call_id(), item["name"], item.get("arguments", ""))
            for item in self._items
            if item["type"] == "function_call"
        )
        output = list(filter(None, map(_to_send_back, self._items)))
        is_plain = not any(item["type"] == "reasoning" or item.get("phase") for item in output)
        native = None if is_plain else {"model": self.model, "output": output}
        return AssistantMessage("".join(self.text), "".join(self.reasoning), calls, native)


def _text_of(message: Body, field: str = "text") -> str:
    return "".join(part.get(field) or "" for part in message.get("content") or ())


def _to_send_back(item: Body) -> Body | None:
    """Returns what the next request needs of an output item, beside the reply's tool calls."""
    match item["type"]:
        # Reasoning that has only an id refers to what the server has not stored.
        case "reasoning" if item.get("encrypted_content") or item.get("content"):
            return {"summary": []} | {k: v for k, v in item.items() if v and k != "status"}
        case "message" | "function_call":
            text = {"text": _text_of(item)} if item["type"] == "message" else {}
            return {name: item[name] for name in ("type", "id", "phase") if item.get(name)} | text
    return None


class Responses(Dialect):
    vendor = "openai"
    path = "/responses"
    reader = ResponsesReader
    optional = {  # noqa: RUF012
        "reasoning": r"reasoning\.summary|reasoning summaries|parameter: 'reasoning'|param reasoning",
        "include": "encrypted content is not supported|'include'",
        "temperature": "temperature",
        "prompt_cache_key": "prompt_cache_key",
        "prompt_cache_breakpoint": "prompt_cache_breakpoint",
    }
    quirks = {"short ids": ("", r"call_id': string too long")}  # noqa: RUF012
    # Reasoning is sealed for one account and region, and a gateway may change between them.
    stale_reasoning = (
        "invalid_encrypted_content|could not (be )?decrypt|without its required"
        r"|item with id|input\[\d+\]\.id\b"
    )

    def full_body(self, request: Request) -> Body:
        # Unless told otherwise, this API makes every optional argument required.
        tools = [
            {"type": "function", **vars(spec), "strict": False}
            for spec in self.sendable_tools(request)
        ]
        schema = {"type": "json_schema", "name": "choice", "schema": request.json_schema}
        return {
            "model": self.model,
            "tools": tools or None,
            "instructions": request.system,
            "input": list(self._input(request)),
            "stream": True,
            "store": False,
            "reasoning": {"summary": "auto"},
            "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": cache_key(request),
            "max_output_tokens": request.max_tokens,
            "temperature": request.temperature,
            "text": request.json_schema and {"format": {**schema, "strict": False}},
        }

    def _input(self, request: Request) -> Iterator[Body]:
        for position, message in enumerate(request.messages, 1):
            if isinstance(message, AssistantMessage):
                yield from self._reply_items(message)
            elif isinstance(message, ToolResult):
                call_id = self.call_id(message.call_id)
                yield {
                    "type": "function_call_output",
                    "call_id": call_id,
                    "output": _content(message),
                }
            else:
                is_marked = position == request.shared_messages and self.takes_breakpoints()
                content = _content(message, BREAKPOINT if is_marked else None)
                yield {"type": "message", "role": "user", "content": content}

    def _reply_items(self, message: AssistantMessage) -> Iterator[Body]:
        """Reasoning is only valid before the item that followed it, and both need their ids."""
        native = self.own_native(message)
        output = list(native.get("output") or [{"type": "function_call"}] * len(message.tool_calls))
        if message.text and not any(item.get("text") for item in output):
            said = {"type": "message", "text": message.text, "phase": native.get("phase")}
            output.insert(sum(item["type"] == "reasoning" for item in output), said)
        while output and output[-1]["type"] == "reasoning":
            output.pop()
        has_reasoning = any(item["type"] == "reasoning" for item in output)
        calls = iter(message.tool_calls)
        for item in output:
            own_id = {"id": item["id"]} if has_reasoning and "id" in item else {}
            if item["type"] == "reasoning":
                yield item
            elif item["type"] == "message":
                yield _said(item, own_id)
            elif call := next(calls, None):
                yield own_id | {
                    "type": "function_call",
                    "call_id": self.call_id(call.id),
                    "name": call.name,
                    "arguments": sendable_arguments(call),
                }


def _said(item: Body, own_id: Body) -> Body:
    message = {"type": "message", "role": "assistant", "content": item["text"]}
    if item.get("phase"):
        message["phase"] = item["phase"]
    if own_id:
        part = {"type": "output_text", "text": item["text"], "annotations": []}
        message |= own_id | {"status": "completed", "content": [part]}
    return message


def _content(message: UserMessage | ToolResult, mark: Body | None = None) -> str | list[Body]:
    if not (message.images or mark):
        return message.text
    parts: list[Body] = [{"type": "input_text", "text": message.text}]
    for image in message.images:
        parts.append({"type": "input_image", "image_url": data_url(image), "detail": "auto"})
    parts[-1] |= mark or {}
    return parts
