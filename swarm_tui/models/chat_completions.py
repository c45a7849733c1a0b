"""Chat Completions, as OpenAI-compatible servers really speak it."""

from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from swarm_tui import wire_json
from swarm_tui.messages import AssistantMessage, ToolCall, ToolResult
from swarm_tui.models.dialect import Body, Counts, Dialect, StreamReader, new_call_id
from swarm_tui.models.faults import stream_error
from swarm_tui.models.protocol import Request, Watcher, sendable_arguments


class _Function(Struct, gc=False):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _CallDelta(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: dict[str, Any] | None = None


class _Delta(Struct, gc=False):
    content: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[dict[str, Any]] | None = None
    tool_calls: list[_CallDelta] | None = None


class _Choice(Struct, gc=False):
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: dict[str, Any] | None = None
    error: Any = None


_CHUNK = msgspec.json.Decoder(_Chunk)


@dataclass
class _OpenCall:
    id: str | None
    index: int | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: dict[str, Any] | None = None


class ChatReader(StreamReader):
    def __init__(self, model: str, watcher: Watcher) -> None:
        super().__init__(model, watcher)
        self._calls: list[_OpenCall] = []
        self._details: list[dict[str, Any]] = []
        self._reasoning_field = ""

    def read(self, data: bytes) -> None:
        if data == b"[DONE]":
            self.is_whole = True
            return
        chunk = wire_json.decode(data, _CHUNK)
        if chunk.error:
            raise stream_error(chunk.error)
        if chunk.usage:
            self._count(chunk.usage)
        if not chunk.choices:
            return
        choice = chunk.choices[0]
        if delta := choice.delta:
            if delta.reasoning_content or delta.reasoning or delta.reasoning_details:
                self._reason(delta)
            if text := delta.content or delta.refusal:
                self.add_text(text)
            for call in delta.tool_calls or ():
                self._extend_call(call)
        if choice.finish_reason == "error":
            raise stream_error("The server gave up in the middle of its reply.")
        if choice.finish_reason:
            self.is_whole = True
            self.is_truncated = choice.finish_reason in ("length", "content_filter")

    def _count(self, usage: dict[str, Any]) -> None:
        details = usage.get("prompt_tokens_details") or {}
        prompt = usage.get("prompt_tokens") or 0
        self.counts = Counts(
            input=prompt,
            # Gemini counts thinking in the total alone.
            output=max(
                usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - prompt
            ),
            cache_read=details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0,
            cache_write=details.get("cache_write_tokens") or 0,
            cost_usd=cost if isinstance(cost := usage.get("cost"), int | float) else None,
        )

    def _reason(self, delta: _Delta) -> None:
        details = delta.reasoning_details or []
        spelled = "".join(part.get("text") or part.get("summary") or "" for part in details)
        if text := delta.reasoning_content or delta.reasoning or spelled:
            self.add_reasoning(text)
        self._reasoning_field = "reasoning_content" if delta.reasoning_content else "reasoning"
        for part in details:
            self._extend_details(part)

    def _extend_details(self, part: dict[str, Any]) -> None:
        """A signature covers the whole of a text that arrives in pieces, so the pieces are joined."""
        last = self._details[-1] if self._details else {}
        prose = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(part.get("type", ""))
        if prose and (last.get("type"), last.get("index")) == (part["type"], part.get("index")):
            joined = (last.get(prose) or "") + (part.get(prose) or "")
            last.update({key: value for key, value in part.items() if value}, **{prose: joined})
        else:
            self._details.append(part)

    def _extend_call(self, delta: _CallDelta) -> None:
        function = delta.function or _Function()
        call = self._call_continued_by(delta, function)
        if call is None:
            call = _OpenCall(delta.id, delta.index)
            self._calls.append(call)
        call.name = call.name or function.name or ""
        call.extra = call.extra or delta.extra_content
        if (piece := function.arguments) is not None:
            text = piece if isinstance(piece, str) else wire_json.encode(piece).decode()
            call.arguments.append(text)
            self.count_output(text)

    def _call_continued_by(self, delta: _CallDelta, function: _Function) -> _OpenCall | None:
        """Gemini gives no index and Ollama repeats one, so an id counts for more."""
        if function.name and delta.index is None and not delta.id:
            return None
        for call in reversed(self._calls):
            if delta.index in (None, call.index) and (not delta.id or delta.id == call.id):
                return call
        return None

    def message(self) -> AssistantMessage:
        calls: dict[str, ToolCall] = {}
        for call in self._calls:
            call_id = call.id if call.id and call.id not in calls else new_call_id()
            calls[call_id] = ToolCall(call_id, call.name, "".join(call.arguments), call.extra)
        native = {"model": self.model, "field": self._reasoning_field, "details": self._details}
        return AssistantMessage(
            "".join(self.text),
            "".join(self.reasoning),
            tuple(calls.values()),
            native if self._reasoning_field else None,
        )


class ChatCompletions(Dialect):
    sdk = "openai"
    path = "/chat/completions"
    reader = ChatReader
    optional = {  # noqa: RUF012
        "stream_options": ("stream_options", "include_usage"),
        "cache_control": ("cache_control",),
        "max_tokens": ("use 'max_completion_tokens'", "use max_completion_tokens"),
    }

    def full_body(self, request: Request) -> Body:
        tools = [{"type": "function", "function": spec} for spec in request.tools]
        schema = {"name": "choice", "schema": request.json_schema}
        limit_field = "max_completion_tokens" if "max_tokens" in self._declined else "max_tokens"
        return {
            "model": self.model,
            "tools": tools or None,
            "messages": self._messages(request),
            "stream": True,
            "stream_options": {"include_usage": True},
            limit_field: request.max_tokens,
            "temperature": request.temperature,
            "response_format": request.json_schema
            and {"type": "json_schema", "json_schema": schema},
            # Routers pass this on; Anthropic's models cache nothing without it.
            "cache_control": {"type": "ephemeral"} if self.model.startswith("anthropic/") else None,
        }

    def _messages(self, request: Request) -> list[Body]:
        sent: list[Body] = [{"role": "system", "content": request.system}]
        for message in request.messages:
            if isinstance(message, AssistantMessage):
                sent.append(self._assistant(message))
            elif isinstance(message, ToolResult):
                sent.append(
                    {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
                )
            elif sent[-1]["role"] == "user":
                # Many chat templates reject two user messages in a row.
                sent[-1]["content"] += f"\n\n{message.text}"
            else:
                sent.append({"role": "user", "content": message.text})
        return sent

    def _assistant(self, message: AssistantMessage) -> Body:
        sent: Body = {"role": "assistant", "content": message.text}
        if message.tool_calls:
            sent["content"] = message.text or None
            sent["tool_calls"] = [_call(call) for call in message.tool_calls]
        native = self.own_native(message)
        if native.get("details"):
            sent["reasoning_details"] = native["details"]
        elif native.get("field") and message.tool_calls:
            sent[native["field"]] = message.reasoning
        return sent


def _call(call: ToolCall) -> Body:
    function = {"name": call.name, "arguments": sendable_arguments(call)}
    extra = {"extra_content": call.extra} if call.extra else {}
    return {"id": call.id, "type": "function", "function": function, **extra}
