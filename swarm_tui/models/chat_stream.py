"""Reading a Chat Completions stream, as OpenAI-compatible servers really send it."""

from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from swarm_tui import wire_json
from swarm_tui.messages import AssistantMessage, ToolCall
from swarm_tui.models.dialect import Counts, StreamReader, new_call_id, stated_cost
from swarm_tui.models.faults import refusal, stream_error
from swarm_tui.models.protocol import Reply, Watcher

# Finish reasons, by their beginnings. Gemini adds a colon and its own reason.
_CUT_SHORT = ("length", "model_length", "model_context_window_exceeded")
_REFUSED = ("content_filter", "refusal", "sensitive")
_GAVE_UP = ("error", "network_error", "insufficient_system_resource", "function_call_filter")


class _Function(Struct, gc=False):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _CallDelta(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: dict[str, Any] | None = None


class _Delta(Struct, gc=False):
    content: str | list[dict[str, Any]] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[dict[str, Any]] | None = None
    tool_calls: list[_CallDelta] | None = None


class _Choice(Struct, gc=False):
    delta: _Delta | None = None
    finish_reason: str | None = None
    native_finish_reason: str | None = None
    usage: dict[str, Any] | None = None
    error: Any = None


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: dict[str, Any] | None = None
    x_groq: dict[str, Any] | None = None
    system_fingerprint: str | None = None
    error: Any = None


_CHUNK = msgspec.json.Decoder(_Chunk)
_NO_CHOICE = _Choice()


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
        self._refusal: list[str] = []

    def read(self, data: bytes) -> None:
        if data == b"[DONE]":
            self.is_whole = not self.failure or self.is_whole
            return
        chunk = wire_json.decode(data, _CHUNK)
        choice = chunk.choices[0] if chunk.choices else _NO_CHOICE
        if usage := chunk.usage or choice.usage or (chunk.x_groq or {}).get("usage"):
            self._count(usage)
        self.is_from_ollama |= chunk.system_fingerprint == "fp_ollama"
        if error := chunk.error or choice.error:
            self.failure = stream_error(error)
        if choice.delta:
            self._extend(choice.delta)
        if choice.finish_reason and not self.failure:
            self._finish(choice.finish_reason, choice.native_finish_reason)

    def _extend(self, delta: _Delta) -> None:
        if delta.reasoning_content or delta.reasoning or delta.reasoning_details:
            self._reason(delta)
        if isinstance(delta.content, list):
            self._add_parts(delta.content)
        elif delta.content:
            self.add_text(delta.content)
        if delta.refusal:
            self._refusal.append(delta.refusal)
            self.count_output(delta.refusal)
        for call in delta.tool_calls or ():
            self._extend_call(call)

    def _add_parts(self, parts: list[dict[str, Any]]) -> None:
        """Mistral's reasoning models send a list of parts where others send text."""
        for part in parts:
            if part.get("type") == "thinking":
                self._reasoning_field = "content"
                self.add_reasoning("".join(piece.get("text", "") for piece in part["thinking"]))
            elif part.get("text"):
                self.add_text(part["text"])

    def _finish(self, reason: str, native_reason: str | None) -> None:
        if reason.startswith(_GAVE_UP):
            self.failure = stream_error(f"It ended with {native_reason or reason}.")
            return
        self.is_whole = True
        self.is_truncated = reason.startswith(_CUT_SHORT)
        if reason.startswith(_REFUSED) or native_reason == "refusal":
            cause = f"the provider stopped the reply ({native_reason or reason})"
            self.failure = refusal("".join(self._refusal) or cause)

    def reply(self) -> Reply:
        if self._refusal and not self.failure:
            raise refusal("".join(self._refusal))
        return super().reply()

    def _count(self, usage: dict[str, Any]) -> None:
        details = usage.get("prompt_tokens_details") or {}
        elsewhere = ("prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens")
        cached = details.get("cached_tokens") or next(filter(None, map(usage.get, elsewhere)), 0)
        prompt = usage.get("prompt_tokens") or 0
        self.counts = Counts(
            input=prompt,
            # Gemini counts thinking in the total alone.
            output=max(
                usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - prompt
            ),
            cache_read=cached,
            cache_write=details.get("cache_write_tokens") or 0,
            cost_usd=stated_cost(usage),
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
            native if self._reasoning_field or any(call.extra for call in self._calls) else None,
        )
