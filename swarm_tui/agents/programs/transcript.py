"""Keeping a member's conversation from what its program says, and telling a program of one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from swarm_tui import events as ev
from swarm_tui.agents.seam import Port
from swarm_tui.agents.state import AgentState
from swarm_tui.messages import AssistantMessage, Message, ToolCall, ToolResult, UserMessage
from swarm_tui.text import clip_middle

MAX_RETOLD_CHARS = 200_000
_MAX_RETOLD_PART_CHARS = 6000
_INTERRUPTED = (
    "You were interrupted, and any command that was running has been ended. Check the state of "
    "your files, and go on."
)


class Transcript:
    """A program's calls overlap, while in a conversation each result must follow its call."""

    def __init__(self, agent: AgentState, port: Port) -> None:
        self._agent = agent
        self._log = port.events
        self._meter = port.meter
        self._held_back: list[tuple[ToolCall, ToolResult, str]] | None = None

    def reply(self, *calls: ToolCall) -> AssistantMessage:
        """Store all that has been streamed since the last reply."""
        self._meter.flush()
        parts = self._agent.live
        text = "".join(part.text for part in parts if not part.is_reasoning)
        reasoning = "".join(part.text for part in parts if part.is_reasoning)
        message = AssistantMessage(text.strip(), reasoning, calls)
        self._log.emit(ev.Replied(self._agent.id, message))
        return message

    def finished(self, call: ToolCall, result: ToolResult, diff: str = "") -> None:
        if self._held_back is not None:
            self._held_back.append((call, result, diff))
            return
        self.reply(call)
        self._log.emit(ev.ToolFinished(self._agent.id, call.name, result, diff))

    @contextmanager
    def awaiting_result(self, call: ToolCall) -> Iterator[AssistantMessage]:
        """For a call of one of our tools, which stores its own result."""
        held_back = self._held_back = []
        try:
            yield self.reply(call)
        finally:
            self._held_back = None
        for finished in held_back:
            self.finished(*finished)

    def deliver(self) -> list[UserMessage]:
        """Move what is queued into the conversation, and return it."""
        news = [UserMessage(told.text, told.images) for told in self._agent.queued]
        if news:
            self._log.emit(ev.Delivered(self._agent.id))
        return news


def session_of(agent: AgentState) -> str | None:
    """Return the program's session that holds this conversation. After a cut, none does."""
    for event in reversed(agent.history):
        if isinstance(event, ev.ProgramSessionOpened):
            return event.session
        if isinstance(event, ev.ContextCut):
            break
    return None


def joined(messages: Sequence[UserMessage]) -> UserMessage:
    unique = list(dict.fromkeys(messages))
    images = tuple(image for message in unique for image in message.images)
    return UserMessage("\n\n".join(message.text for message in unique), images)


def whole_conversation(system: str, messages: Sequence[Message]) -> list[UserMessage]:
    """What a new session is told. Of a long conversation, the earliest calls are left out."""
    retold: list[UserMessage] = []
    room = MAX_RETOLD_CHARS
    for message in reversed(messages):
        part = _retold(message)
        room -= len(part.text)
        if room > 0 or isinstance(message, UserMessage):
            retold.append(part)
    ending = [] if isinstance(messages[-1], UserMessage) else [UserMessage("Go on from there.")]
    return [UserMessage(system), *reversed(retold), *ending]


def since_last_reply(messages: Sequence[Message]) -> list[UserMessage]:
    """What a session that is taken up again may have missed."""
    replies = [n for n, message in enumerate(messages) if isinstance(message, AssistantMessage)]
    missed = messages[replies[-1] + 1 :] if replies else messages
    had_answered = bool(replies and missed) and isinstance(missed[0], UserMessage)
    return [*map(_retold, missed), *([] if had_answered else [UserMessage(_INTERRUPTED)])]


def _retold(message: Message) -> UserMessage:
    if isinstance(message, UserMessage):
        return message
    if isinstance(message, ToolResult):
        text = f"Your call returned: {message.text}"
    else:
        lines = [f"You said: {message.text}"] if message.text else []
        lines += [f"You called {call.name} with {call.arguments}" for call in message.tool_calls]
        text = "\n".join(lines)
    return UserMessage(clip_middle(text, _MAX_RETOLD_PART_CHARS))
