"""Making room in a conversation that is near its model's window."""

import re
from collections.abc import Sequence
from itertools import count, takewhile

from swarm_tui import events as ev
from swarm_tui.agents.role import Role
from swarm_tui.agents.state import AgentState
from swarm_tui.errors import SwarmError
from swarm_tui.messages import AssistantMessage, Message, ToolResult, UserMessage, message_chars
from swarm_tui.models.protocol import Model, ModelError, Request, Watcher
from swarm_tui.text import CHARS_PER_TOKEN, clip_middle, counted, one_line
from swarm_tui.tools.todo import restate_todos

FULL = 0.8
WORTH_FREEING = 0.15
MAX_TAIL_CHARS = 40_000
SMALLEST_CLIP = 400
_SYSTEM = (
    "You write the notes from which an agent will carry on after its conversation is deleted. "
    "Keep the user's requests and constraints, decisions, findings with their file names, what "
    "has been changed, and what remains to do. Say which requests are finished. Leave out "
    "everything else."
)
_DECLINING = re.compile(
    r"\W*(sorry\b|I\W?a?m (sorry|unable|not able)|I (can\W?t|cannot|won\W?t|apologi[sz]e))",
    re.IGNORECASE,
)
LONGEST_DECLINING = 400
"""Longer notes that begin like an apology have more to say than that."""


class NoSummary(SwarmError):
    """The model wrote no notes that could take the conversation's place."""


def conversation_chars(messages: Sequence[Message]) -> int:
    return sum(map(message_chars, messages))


def is_nearly_full(agent: AgentState, role: Role, window: int) -> bool:
    # With a large fixed part, compacting the little that can go would be paid for at every step.
    fixed = [agent.messages[at] for at in _fixed_positions(agent, role)]
    can_go = conversation_chars(agent.messages) - conversation_chars(fixed)
    if can_go < window * CHARS_PER_TOKEN * WORTH_FREEING:
        return False
    uncounted = agent.messages
    if agent.context_tokens:
        uncounted = agent.messages[_last_reply(agent.messages) + 1 :]
    tokens = agent.context_tokens + conversation_chars(uncounted) // CHARS_PER_TOKEN
    return tokens > window * FULL


def _fixed_positions(agent: AgentState, role: Role) -> list[int]:
    """What stays word for word: the role's opening, and the request that is being worked on."""
    leading = agent.messages[: role.pinned_messages]
    opening = takewhile(lambda at: isinstance(leading[at], UserMessage), range(len(leading)))
    return sorted({*opening, *agent.current_request})


def _last_reply(messages: Sequence[Message]) -> int:
    positions = reversed(range(len(messages)))
    return next((at for at in positions if isinstance(messages[at], AssistantMessage)), -1)


async def compact(
    agent: AgentState,
    role: Role,
    model: Model,
    watcher: Watcher,
    room_chars: int,
    *,
    is_forced: bool,
) -> ev.ContextCut:
    """A cut to about half of `room_chars`: the fixed messages, notes on the rest, and the latest part.

    What the agent was told is clipped only when the server has refused it and nothing else can go.
    Raises `NoSummary` sooner than cut anything that no notes would stand for.
    """
    messages = agent.messages
    fixed = _fixed_positions(agent, role)
    first_free = next(at for at in count() if at not in fixed)
    tail = _tail_start(messages, first_free, min(room_chars // 4, MAX_TAIL_CHARS))
    before_notes = [at for at in fixed if at < tail]
    keep = (*before_notes, *range(tail, len(messages)))
    head = len(before_notes)
    summary = ""
    if tail > head:
        notes = await _summarise(agent.id, messages[:tail], model, watcher, room_chars)
        notes = clip_middle(notes, max(SMALLEST_CLIP, room_chars // 4))
        restated = filter(None, [role.restate(), restate_todos(agent.todos)])
        summary = "\n\n".join([f"Notes on the conversation so far:\n{notes}", *restated]).strip()
    kept = [messages[at] for at in keep]
    told = conversation_chars([message for message in kept if isinstance(message, UserMessage)])
    clips_prompts = is_forced and told > room_chars * 1.2
    sizes = [message_chars(m) for m in kept if clips_prompts or not isinstance(m, UserMessage)]
    room = room_chars if clips_prompts else room_chars // 2 - told
    return ev.ContextCut(agent.id, keep, summary, head, _clip_to_fit(sizes, room), clips_prompts)


def _tail_start(messages: Sequence[Message], head: int, room: int) -> int:
    """Never between a call and its result, and never after what the model has yet to answer."""
    last_reply = _last_reply(messages)
    awaits_results = any(isinstance(message, ToolResult) for message in messages[last_reply + 1 :])
    start = max(head, last_reply if awaits_results else last_reply + 1)
    for at in reversed(range(head + 1, start)):
        if conversation_chars(messages[at:]) > room:
            break
        if not isinstance(messages[at], ToolResult) and at > (head + len(messages)) // 2:
            start = at
    return start


def _clip_to_fit(sizes: list[int], room: int) -> int | None:
    """The longest that a message may be, if all are to fit."""
    for position, size in enumerate(ordered := sorted(sizes)):
        if size > (share := room // (len(ordered) - position)) and size > SMALLEST_CLIP:
            return max(share, SMALLEST_CLIP)
        room -= size
    return None


async def _summarise(
    agent: str, messages: Sequence[Message], model: Model, watcher: Watcher, room_chars: int
) -> str:
    entries = [_as_text(message) for message in messages]
    for room in (room_chars * 2 // 3, room_chars // 3, room_chars // 8):
        longest = _clip_to_fit([len(entry) for entry in entries], room) or room
        record = clip_middle("\n\n".join(clip_middle(e, longest) for e in entries), max(room, 200))
        asked = UserMessage(f"{record}\n\nSummarize the conversation above as those notes.")
        try:
            reply = await model.complete(Request(agent, _SYSTEM, [asked]), watcher)
        except ModelError as error:
            if error.fault in ("transient", "rate-limit", "fatal"):
                raise
            cause = str(error)
            continue
        notes = reply.message.text.strip()
        if notes and not (len(notes) < LONGEST_DECLINING and _DECLINING.match(notes)):
            return notes
        cause = f"It answered: {one_line(notes)}" if notes else "Its answer was empty."
    raise NoSummary(
        f"The model wrote no summary of {agent}'s conversation, which is kept whole. {cause}"
    )


def _as_text(message: Message) -> str:
    if isinstance(message, AssistantMessage):
        calls = "".join(f"\nCalled {call.name} {call.arguments}" for call in message.tool_calls)
        return f"Agent: {message.text}{calls}"
    speaker = "Result" if isinstance(message, ToolResult) else "User"
    images = f"\n[It came with {counted(len(message.images), 'image')}.]" if message.images else ""
    return f"{speaker}: {message.text}{images}"
