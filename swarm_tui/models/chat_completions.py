"""Requests in Chat Completions, with what each OpenAI-compatible server needs in them."""

import re

from swarm_tui.messages import AssistantMessage, Image, ToolResult
from swarm_tui.models.chat_stream import ChatReader
from swarm_tui.models.dialect import BREAKPOINT, CACHE_MARK, Body, Dialect, cache_key, cache_marked
from swarm_tui.models.images import data_url
from swarm_tui.models.protocol import Request, sendable_arguments

_MAY_BE_CLAUDE = re.compile(r"claude|anthropic/|^openrouter/|^@preset/", re.IGNORECASE)
_ROUTE_BY_CACHE_KEY = ("openai", "openrouter", "mistral")
_MISTRAL = r"^(mi[sx]|magis|devs|codes|minis|pix)tral[^:]*$"
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
"""Google's stand-in for the signature of a call that Gemini did not make."""
_GO_BETWEEN = "I have the results."


class ChatCompletions(Dialect):
    vendor = "openai"
    path = "/chat/completions"
    reader = ChatReader
    optional = {  # noqa: RUF012
        "stream_options": "stream_options|include_usage",
        "cache_control": "cache_control",
        "prompt_cache_key": "prompt_cache_key",
        "prompt_cache_breakpoint": "prompt_cache_breakpoint",
        "max_tokens": "use '?max_completion_tokens",
        "temperature": "temperature",
        "stop": r"\bstop\b",
    }
    quirks = {  # noqa: RUF012
        "signed calls": (r"^(models/)?gemini-(?![12]\.)", "missing a thought.signature"),
        "reasoning on every reply": (
            r"deepseek-(v[4-9]|reasoner|chat$)",
            r"reasoning_content.*(must be passed|is missing)|missing .?reasoning_content",
        ),
        "no reasoning back": (
            "",
            r"'reasoning\w*' is unsupported|extra_forbidden[\s\S]*loc reasoning",
        ),
        "short ids": (_MISTRAL, r"with a length of 9|id': string too long"),
        "no user after tool": (_MISTRAL, "role 'user' after role 'tool'"),
        "no system role": ("", r"role' does not support 'system'|system role not supported"),
    }
    stale_reasoning = "signature|cannot be modified|invalid_encrypted_content"

    def full_body(self, request: Request) -> Body:
        tools = [{"type": "function", "function": spec} for spec in self.sendable_tools(request)]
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
            "stop": request.stop and [request.stop],
            "response_format": request.json_schema
            and {"type": "json_schema", "json_schema": schema},
            "prompt_cache_key": cache_key(request) if self.seller in _ROUTE_BY_CACHE_KEY else None,
        }

    def _marks(self, request: Request) -> dict[int, Body]:
        """Returns the cache marks by the number of their message. The system prompt's is 0."""
        if _MAY_BE_CLAUDE.search(self.model) and "cache_control" not in self._declined:
            return dict.fromkeys({0, *cache_marked(request)}, CACHE_MARK)
        if request.shared_messages and self.takes_breakpoints():
            return {request.shared_messages: BREAKPOINT}
        return {}

    def _messages(self, request: Request) -> list[Body]:
        marks = self._marks(request)
        system_role = "user" if "no system role" in self._quirks else "system"
        sent: list[Body] = [{"role": system_role, "content": [_text(request.system, marks.get(0))]}]
        # A tool message cannot hold an image, and nothing may stand between two results.
        held: list[Body] = []
        for position, message in enumerate(request.messages, 1):
            mark = marks.get(position)
            if isinstance(message, ToolResult):
                call_id = self.call_id(message.call_id)
                # Claude takes no empty part.
                text = _text(message.text or ("(nothing)" if marks else ""), mark)
                sent.append({"role": "tool", "tool_call_id": call_id, "content": [text]})
                if message.images:
                    label = _text(f"The tool call {call_id} also returned this:")
                    held += [label, *map(_image, message.images)]
                continue
            self._add_user_parts(sent, held)
            held = []
            if not isinstance(message, AssistantMessage):
                parts = [_text(message.text), *map(_image, message.images)]
                parts[-1] |= mark or {}
                self._add_user_parts(sent, parts)
            elif message.text or message.tool_calls:  # Several servers reject an empty reply.
                sent.append(self._assistant(message))
        self._add_user_parts(sent, held)
        if not marks:
            _join_texts(sent)
        return sent

    def _add_user_parts(self, sent: list[Body], parts: list[Body]) -> None:
        if not (parts := [part for part in parts if part.get("text") != ""]):
            return
        if sent[-1]["role"] == "tool" and "no user after tool" in self._quirks:
            sent.append({"role": "assistant", "content": _GO_BETWEEN})
        # Many chat templates reject two user messages in a row.
        if sent[-1]["role"] != "user":
            sent.append({"role": "user", "content": []})
        sent[-1]["content"] += parts

    def _assistant(self, message: AssistantMessage) -> Body:
        native = self.own_native(message)
        sent: Body = {"role": "assistant", "content": message.text or None}
        if message.tool_calls:
            sent["tool_calls"] = self._calls(message, is_own=bool(native))
        if "no reasoning back" in self._quirks:
            return sent
        field = native.get("field") if message.tool_calls else None
        if native.get("details"):
            sent["reasoning_details"] = native["details"]
        elif field == "content":
            thinking = {"type": "thinking", "thinking": [_text(message.reasoning)]}
            sent["content"] = [thinking, _text(message.text)] if message.text else [thinking]
        elif "reasoning on every reply" in self._quirks:
            sent[native.get("field") or "reasoning_content"] = message.reasoning if native else ""
        elif field:
            sent[field] = message.reasoning
        return sent

    def _calls(self, message: AssistantMessage, *, is_own: bool) -> list[Body]:
        calls: list[Body] = []
        for call in message.tool_calls:
            function = {"name": call.name, "arguments": sendable_arguments(call)}
            extra = {"extra_content": call.extra} if call.extra and is_own else {}
            calls.append(
                {"id": self.call_id(call.id), "type": "function", "function": function, **extra}
            )
        if "signed calls" in self._quirks:
            # Gemini signs the first call of each reply, and checks only that one.
            calls[0].setdefault("extra_content", _UNSIGNED)
        return calls


def _text(text: str, mark: Body | None = None) -> Body:
    return {"type": "text", "text": text, **(mark or {})}


def _image(image: Image) -> Body:
    return {"type": "image_url", "image_url": {"url": data_url(image)}}


def _join_texts(messages: list[Body]) -> None:
    """Makes a string of each content that is all text, because not every server takes parts."""
    for message in messages:
        parts = message["content"]
        if isinstance(parts, list) and all(part["type"] == "text" for part in parts):
            message["content"] = "\n\n".join(part["text"] for part in parts)
