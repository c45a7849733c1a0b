"""Lets a model that cannot call tools take part: it picks among legal moves, and writes apart.

A choice is made under a JSON schema, which a small model cannot get wrong. Prose is asked for in
a plain request of its own, because what small models write inside JSON is poor.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from swarm_tui import wire_json
from swarm_tui.messages import (
    AssistantMessage,
    Image,
    Message,
    ToolCall,
    ToolResult,
    Usage,
    UserMessage,
)
from swarm_tui.models.dialect import new_call_id
from swarm_tui.models.images import images_of
from swarm_tui.models.protocol import (
    Admission,
    Draft,
    Forecast,
    Guide,
    Model,
    ModelError,
    Move,
    Reply,
    Request,
    Watcher,
)
from swarm_tui.models.schemas import in_words, plain_object
from swarm_tui.text import clip_middle, one_line

SYSTEM = "You are a careful assistant. You answer briefly and only from what you are shown."
MATERIAL_CHARS = 2400
PROSE_TOKENS = 90
ANSWER_TOKENS = 300
CHOICE_TOKENS = 200
SHAPED_TOKENS = 1500
CODE_TEMPERATURE = 0.7
"""High enough for a second try to differ from the first."""
END_OF_CODE = "\n```\n\n"
"""Past a code block a small model explains itself at length, and nobody reads that."""
MOST_IMAGES = 4
CALLS_BEFORE_ANSWERING = 8
ANSWER = "answer"
_PROSE_ARGUMENTS = ("content", "task", "body", "note", "text", "old", "new")
_LINE_NUMBER = re.compile(r"^\d+\t", re.MULTILINE)
"""What `read` puts before each line. A small model has little room, and no use for it."""
_FILE_NAME = re.compile(r"[\w./-]*\w\.[a-zA-Z]\w{0,7}\b")


@dataclass(frozen=True)
class _Silenced:
    """Keeps the JSON of a choice off the screen."""

    watcher: Watcher

    def admit(self, forecast: Callable[[], Forecast]) -> Admission:
        return self.watcher.admit(forecast)

    def sending(self) -> None:
        self.watcher.sending()

    def text(self, delta: str) -> None: ...

    def reasoning(self, delta: str) -> None: ...

    def spent(self, usage: Usage) -> None:
        self.watcher.spent(usage)

    def waiting(self, reason: str, seconds: float) -> None:
        self.watcher.waiting(reason, seconds)


@dataclass(frozen=True)
class GuidedModel:
    model: Model
    is_tiny: bool = False
    """Too small to choose among tools: in a chat it would run commands at random."""

    @property
    def context_window(self) -> None:
        """Each request is cut to size here, so the conversation never needs compacting."""

    async def complete(self, request: Request, watcher: Watcher) -> Reply:
        ask = _Questions(self.model, request.agent, request.key, watcher, _in_view(request))
        if request.guide is None:
            return await _improvise(request, ask, is_tiny=self.is_tiny)
        guide = request.guide()
        if guide.draft:
            text = await ask.write_code(guide.draft)
            return await _make_move(guide, guide.draft.move_for(text), ask, text)
        if not guide.moves:
            return Reply(AssistantMessage())
        return await _make_move(guide, await ask.pick_move(guide), ask)


@dataclass(frozen=True)
class _Questions:
    model: Model
    agent: str
    key: str | None
    watcher: Watcher
    images: tuple[Image, ...]

    def _request(self, earlier: Sequence[Message], question: str, max_tokens: int) -> Request:
        messages = [*earlier, UserMessage(question, self.images)]
        return Request(
            self.agent, SYSTEM, messages, max_tokens=max_tokens, temperature=0.3, key=self.key
        )

    async def choose(
        self, question: str, options: Mapping[str, Sequence[str]], shapes: Mapping[str, Any]
    ) -> dict[str, Any]:
        settled = {name: among[0] for name, among in options.items() if len(among) == 1}
        fields = {
            name: {"type": "string"} | ({"enum": list(among)} if among else {"maxLength": 60})
            for name, among in options.items()
            if name not in settled
        } | dict(shapes)
        if not fields:
            return settled
        schema: dict[str, Any] = {"type": "object", "properties": fields, "required": list(fields)}
        asked = f"{question}\nReply in JSON, with {' and '.join(fields)}."
        if shapes:
            # A server holds the reply to the schema, but does not show the model its descriptions.
            asked += f" {in_words(shapes)}"
        request = replace(
            self._request([], asked, SHAPED_TOKENS if shapes else CHOICE_TOKENS),
            json_schema=schema | {"additionalProperties": False},
        )
        reply = await self.model.complete(request, _Silenced(self.watcher))
        try:
            chosen = wire_json.decode(reply.message.text, wire_json.ANY)
            return settled | {
                name: chosen[name] if name in shapes else str(chosen[name]) for name in fields
            }
        except (ValueError, KeyError, TypeError):
            problem = "The server did not keep to the JSON schema that --guided relies on."
            raise ModelError(problem, "rejected") from None

    async def pick_move(self, guide: Guide) -> Move:
        moves = {move.tool: move for move in guide.moves}
        chosen = await self.choose(
            f"{guide.situation}\nWhich tool is next?", {"tool": list(moves)}, {}
        )
        return moves.get(chosen["tool"], guide.moves[0])

    async def write_code(self, draft: Draft) -> str:
        request = replace(
            self._request([], draft.prompt, draft.max_tokens),
            temperature=CODE_TEMPERATURE,
            stop=END_OF_CODE,
        )
        reply = await self.model.complete(request, self.watcher)
        # Half a function may still parse, and would then be written to the file.
        return "" if reply.truncated else reply.message.text

    async def write(self, earlier: Sequence[Message], question: str, max_tokens: int) -> str:
        request = self._request(earlier, question, max_tokens)
        reply = await self.model.complete(request, self.watcher)
        text = reply.message.text.strip()
        whole_sentences = re.match(r".*[.!?](?=\s|$)", text, re.DOTALL)
        return whole_sentences[0] if reply.truncated and whole_sentences else text


def _in_view(request: Request) -> tuple[Image, ...]:
    """Returns the images that belong to what the model is about to be asked."""
    if request.guide:
        # A guide shows the goal and the file that was just read, and nothing between them.
        fresh = takewhile(lambda m: not isinstance(m, AssistantMessage), request.messages[::-1])
        shown = [*request.messages[: request.shared_messages], *list(fresh)[::-1]]
    else:
        shown = list(request.messages[_asked_at(request.messages) :])
    images = dict.fromkeys(image for message in shown for image in images_of(message))
    return tuple(images)[-MOST_IMAGES:]


def _asked_at(messages: Sequence[Message]) -> int:
    """Returns where the latest run of user messages begins."""
    asked_at = max(
        (at for at, message in enumerate(messages) if isinstance(message, UserMessage)), default=0
    )
    while asked_at and isinstance(messages[asked_at - 1], UserMessage):
        asked_at -= 1
    return asked_at


async def _make_move(guide: Guide, move: Move, ask: _Questions, said: str = "") -> Reply:
    arguments = {**move.settled, **await ask.choose(guide.situation, move.choose, move.shape)}
    for name, instruction in move.write.items():
        for argument, value in arguments.items():
            instruction = instruction.replace(f"<{argument}>", str(value))
        prompt = f"{guide.material or guide.situation}\n\n{instruction}"
        arguments[name] = await ask.write([], prompt, PROSE_TOKENS)
    call = ToolCall(new_call_id(), move.tool, wire_json.encode(arguments).decode())
    return Reply(AssistantMessage(said, tool_calls=(call,)))


async def _improvise(request: Request, ask: _Questions, *, is_tiny: bool) -> Reply:
    """With nobody to list the legal moves, they are an answer and the agent's tools."""
    asked_at = _asked_at(request.messages)
    asked = takewhile(lambda message: isinstance(message, UserMessage), request.messages[asked_at:])
    question = clip_middle("\n\n".join(message.text for message in asked), MATERIAL_CHARS)
    since = request.messages[asked_at:]
    used = [c.name for m in since if isinstance(m, AssistantMessage) for c in m.tool_calls]
    found = [_LINE_NUMBER.sub("", m.text) for m in since if isinstance(m, ToolResult)]
    material = "\n".join(text[: MATERIAL_CHARS // len(found)] for text in found)
    situation = (
        f"{material}\n\nRequest: {question}\nTools used: {', '.join(used) or 'none'}".strip()
    )
    if is_tiny:
        named = list(dict.fromkeys(_FILE_NAME.findall(question)))[:CALLS_BEFORE_ANSWERING]
        if (unread := named[len(used) :]) and any(spec.name == "read" for spec in request.tools):
            return await _make_move(Guide(situation, ()), Move("read", {"path": unread[0]}), ask)
    elif request.tools and len(used) < CALLS_BEFORE_ANSWERING:
        menu = "\n".join(f"{spec.name}: {one_line(spec.description, 80)}" for spec in request.tools)
        moves = [Move(ANSWER), *(_move_for(spec.name, spec.parameters) for spec in request.tools)]
        guide = Guide(f"Tools:\n{ANSWER}: Reply to the user now.\n{menu}\n\n{situation}", moves)
        if (move := await ask.pick_move(guide)).tool != ANSWER:
            return await _make_move(Guide(f"{situation}\nYou call {move.tool}.", ()), move, ask)
    earlier = [
        type(message)(clip_middle(message.text, MATERIAL_CHARS // 4))
        for message in request.messages[:asked_at]
        if isinstance(message, UserMessage | AssistantMessage) and message.text
    ]
    last = f"{material}\n\n{question}".strip()
    return Reply(AssistantMessage(await ask.write(earlier[-4:], last, ANSWER_TOKENS)))


def _move_for(tool: str, parameters: Mapping[str, Any]) -> Move:
    schema = plain_object(parameters)
    fields = {name: schema["properties"].get(name, {}) for name in schema.get("required", ())}
    shaped = {name: kind for name, kind in fields.items() if kind.get("type", "string") != "string"}
    texts = [name for name in fields if name not in shaped]
    prose = [name for name in texts if name in _PROSE_ARGUMENTS]
    return Move(
        tool,
        choose={name: fields[name].get("enum", ()) for name in texts if name not in prose},
        write={name: f"Write its `{name}` argument, and nothing else." for name in prose},
        shape=shaped,
    )
