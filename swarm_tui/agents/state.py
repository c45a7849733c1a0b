"""What is known of each agent, folded from events."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from swarm_tui import events as ev
from swarm_tui import wire_json
from swarm_tui.messages import (
    AssistantMessage,
    Message,
    ToolCall,
    ToolResult,
    Usage,
    UserMessage,
    message_chars,
)
from swarm_tui.models.protocol import arguments_or_nothing
from swarm_tui.records import ORCHESTRATOR, USER, AgentType, Ending, Todo
from swarm_tui.shelf import Shelf, ShelvedList
from swarm_tui.text import clip_middle, one_line

Status = Literal[
    "pending",
    "running",
    "retrying",
    "asking",
    "paused",
    "checking",
    "waiting",
    "done",
    "failed",
    "stopped",
    "handed-off",
]
BUSY: tuple[Status, ...] = ("running", "retrying", "asking", "paused", "checking")
_STATUS_AFTER: dict[Ending, Status] = {
    "done": "done",
    "failed": "failed",
    "capped": "failed",
    "budget": "stopped",
    "stopped": "stopped",
}
_MAIN_ARGUMENTS = ("command", "pattern", "path", "key", "answer", "agent_type", "to", "task_id")
LIVE_OUTPUT_CHARS = 2000


def call_title(call: ToolCall) -> str:
    """`read src/a.py`."""
    arguments = arguments_or_nothing(call)
    names = (*_MAIN_ARGUMENTS, "url", "commit", "base", "query", "action", "kind", "team")
    subject = next((arguments[name] for name in names if arguments.get(name)), "")
    return one_line(f"{call.name} {subject}", 160)


def _clipped(message: Message, limit: int) -> Message:
    if isinstance(message, AssistantMessage):
        share = max(100, limit // max(1, len(message.tool_calls)))
        calls = tuple(_clipped_call(call, share) for call in message.tool_calls)
        return AssistantMessage(clip_middle(message.text, limit), tool_calls=calls)
    if message_chars(message) <= limit:
        return message
    note = "\n[Its images were left out to make room.]" if message.images else ""
    return replace(message, text=clip_middle(message.text, limit) + note, images=())


def _clipped_call(call: ToolCall, limit: int) -> ToolCall:
    given = arguments_or_nothing(call).items()
    short = {name: clip_middle(v, limit // 2) if isinstance(v, str) else v for name, v in given}
    return replace(call, arguments=wire_json.encode(short).decode())


@dataclass(slots=True)
class AgentState:
    id: str
    number: int
    definition: AgentType
    model: str
    team: str
    label: str

    _messages: ShelvedList[Message] = field(default_factory=ShelvedList)
    current_request: list[int] = field(default_factory=list)
    """Where in `messages` its latest task stands, with all that the user has added to that."""
    has_answered_request: bool = False
    queued: list[ev.Told] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    context_tokens: int = 0
    """The size of the last request and its reply, or 0 if the context has been cut since."""
    ending: Ending | None = None
    """How the last turn ended. None before the first, and during a turn."""
    problem: str = ""
    has_fatal_problem: bool = False
    todos: tuple[Todo, ...] = ()

    history: ShelvedList[ev.Event] = field(default_factory=ShelvedList)
    """What a transcript shows. Unlike `messages`, it is never cut."""
    status: Status = "pending"
    marks: list[tuple[float, Status]] = field(default_factory=list)
    worked_seconds: float = 0
    active_at: float = 0
    wait: ev.Waited | None = None
    last_text: str = ""
    is_retired: bool = False
    live: list[ev.Streamed] = field(default_factory=list, compare=False)
    """The reply so far. Each call gets a new list."""
    running_calls: dict[str, tuple[str, str]] = field(default_factory=dict, compare=False)
    """Title and latest output, by call id."""
    seen_files: dict[str, str] = field(default_factory=dict, compare=False)
    """The file tools' own notes. They are not stored, so after a resume a file is read again."""

    @property
    def messages(self) -> list[Message]:
        """Its conversation, as its model is sent it."""
        return self._messages.as_list()

    def shelve(self, shelf: Shelf) -> bool:
        """Put away its transcript, and at rest its conversation too. Say whether that was all."""
        self.history.shelve(shelf)
        if self.status not in BUSY:
            self._messages.shelve(shelf)
        return not (self.history.in_memory or self._messages.in_memory)

    def set_status(self, status: Status, at: float) -> None:
        if status != self.status:
            self.worked_seconds = self.elapsed(at)
            self.status = status
            self.marks.append((at, status))

    def retire(self) -> None:
        self._messages, self.history = ShelvedList(), ShelvedList()
        self.current_request, self.marks, self.last_text, self.is_retired = [], [], "", True
        self.seen_files.clear()

    def elapsed(self, now: float) -> float:
        return self.worked_seconds + (now - self.marks[-1][0] if self.status in BUSY else 0)

    @property
    def activity(self) -> str:
        if self.status == "asking":
            return "waiting for approval"
        if self.status == "paused":
            return "paused at the budget"
        if self.status == "retrying" and self.wait:
            return f"retrying: {self.wait.reason}"
        if self.running_calls and self.status in ("running", "checking"):
            return next(reversed(self.running_calls.values()))[0]
        if self.status == "checking":
            return "waiting in the landing queue"
        if self.status != "running":
            return self.status
        return "writing" if self.live and not self.live[-1].is_reasoning else "thinking"

    @property
    def is_steered(self) -> bool:
        """The user has typed something that its model has not been sent."""
        return any(told.source == "user" for told in self.queued)

    def show_output(self, call_id: str, text: str) -> None:
        if call_id in self.running_calls:
            title, output = self.running_calls[call_id]
            self.running_calls[call_id] = (title, (output + text)[-LIVE_OUTPUT_CHARS:])

    @property
    def unanswered_calls(self) -> list[ToolCall]:
        answered = set()
        for message in reversed(self.messages):
            if isinstance(message, ToolResult):
                answered.add(message.call_id)
            elif isinstance(message, AssistantMessage):
                return [call for call in message.tool_calls if call.id not in answered]
            else:
                break
        return []

    def apply(self, event: ev.AgentEvent) -> None:
        self.active_at = event.at if event.stored else self.active_at
        match event:
            case ev.Streamed():
                self.live.append(event)
            case ev.CallStarted() | ev.TurnStarted():
                self.live, self.ending, self.problem = [], None, ""
                self.set_status("running", event.at)
            case ev.Spent(usage=usage):
                self.usage += usage
                self.context_tokens = usage.total_tokens
            case ev.Paused():
                self.set_status("paused", event.at)
            case ev.Delivered():
                self._deliver()
            case ev.TodosSet():
                self.todos = event.todos
                self.history.append(event)
            case ev.ToolStarted(call=call):
                self.running_calls[call.id] = (call_title(call), "")
            case ev.ToolProgressed():
                self.show_output(event.call_id, event.text)
            case _ if event.stored:
                self._apply_shown(event)

    def _apply_shown(self, event: ev.AgentEvent) -> None:
        self.history.append(event)
        match event:
            case ev.Told():
                self.queued.append(event)
                if event.source == "command":
                    self.running_calls.pop(USER, None)
            case ev.Replied(message=message):
                self.messages.append(message)
                self.last_text = message.text or self.last_text
                self.live = []
            case ev.ToolFinished(result=result):
                self.messages.append(result)
                self.running_calls.pop(result.call_id, None)
            case ev.ReplyAbandoned():
                self.live = []
            case ev.Waited():
                self.live, self.wait = [], event
                self.set_status("retrying", event.at)
            case ev.ContextCut():
                self._cut(event)
            case ev.TurnEnded():
                self.live, self.ending, self.problem = [], event.ending, event.problem
                self.has_fatal_problem = event.is_fatal
                self.has_answered_request |= event.ending == "done"
                # A stop or a handoff may have settled the status before the turn could end.
                if self.status in BUSY:
                    self.set_status(_STATUS_AFTER[event.ending], event.at)

    def _deliver(self) -> None:
        for told in self.queued:
            if told.source in ("user", "task"):
                if self.has_answered_request:
                    self.current_request, self.has_answered_request = [], False
                self.current_request.append(len(self.messages))
            self.messages.append(UserMessage(told.text, told.images))
        self.queued = []

    def _cut(self, cut: ev.ContextCut) -> None:
        kept = [self.messages[position] for position in cut.keep]
        if limit := cut.clip:
            spared = () if cut.clips_prompts else UserMessage
            kept = [m if isinstance(m, spared) else _clipped(m, limit) for m in kept]
        old_positions: list[int | None] = [*cut.keep]
        if cut.summary:
            kept.insert(cut.head, UserMessage(cut.summary))
            old_positions.insert(cut.head, None)
        asked = set(self.current_request)
        self.current_request = [new for new, old in enumerate(old_positions) if old in asked]
        self._messages, self.context_tokens, self.live = ShelvedList(kept), 0, []
        if cut.summary or cut.clip:
            self.seen_files.clear()


@dataclass
class Agents:
    by_id: dict[str, AgentState] = field(default_factory=dict)
    definitions: dict[str, AgentType] = field(default_factory=dict)
    _created: Counter[str] = field(default_factory=Counter)

    def __getitem__(self, agent: str) -> AgentState:
        return self.by_id[agent]

    @property
    def members(self) -> list[AgentState]:
        return [agent for agent in self.by_id.values() if agent.id != ORCHESTRATOR]

    def next_id(self, agent_type: str) -> str:
        return f"{agent_type}-{self._created[agent_type] + 1}"

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.AgentCreated():
                self._created[event.agent_type] += event.agent != ORCHESTRATOR
                self.by_id[event.agent] = AgentState(
                    event.agent,
                    len(self.by_id),
                    self.definitions[event.agent_type],
                    event.model,
                    event.team,
                    event.label,
                    active_at=event.at,
                )
            case ev.AgentEvent():
                self.by_id[event.agent].apply(event)
            case ev.AgentTypeUsed(definition=definition):
                self.definitions[definition.name] = definition
            case ev.QuestionAsked(agent=str(agent)):
                self.by_id[agent].set_status("asking", event.at)
            case ev.QuestionClosed(agent=str(agent)) if self.by_id[agent].status == "asking":
                self.by_id[agent].set_status("running", event.at)
