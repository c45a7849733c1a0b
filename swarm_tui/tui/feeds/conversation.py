"""An agent's conversation: the chat, a pane or a child session."""

from collections.abc import Sequence

from textual.strip import Strip

from swarm_tui import events as ev
from swarm_tui.agents.state import AgentState, call_title
from swarm_tui.conventions.expansion import STANDS_FOR
from swarm_tui.markdown import quoted
from swarm_tui.messages import ToolCall
from swarm_tui.models.protocol import arguments_or_nothing
from swarm_tui.records import Todo
from swarm_tui.session.user_command import RAN
from swarm_tui.text import one_line
from swarm_tui.tools.images import with_placeholders
from swarm_tui.tools.todo import TODO
from swarm_tui.tui.actions import Do, OpenMember
from swarm_tui.tui.drawing.blocks import BLANK, Block, Fold, Plain, Prose, plain, prose
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.markdown import Fence, split
from swarm_tui.tui.drawing.rows import Span, row, width_of
from swarm_tui.tui.drawing.status import figures, name_and_status
from swarm_tui.tui.feeds.feed import Feed

_SPOKEN = {"board_post": "text", "board_vote": "reason"}
"""Arguments that are the member's own words, and so are never folded away."""
_HANDED = {"task": "task", "board": "handed", "engine": "told", "quote": "quoted"}
_TODO_LOOKS = {
    "pending": ("text", "  ☐ ", ""),
    "in_progress": ("accent", "  ▸ ", "bold"),
    "completed": ("muted", "  ✓ ", ""),
}


def _todo_list(todos: Sequence[Todo]) -> list[Block]:
    heading = Plain("To do" if todos else "The to-do list is empty.", "muted")
    return [heading, *(Plain(one_line(todo.text), *_TODO_LOOKS[todo.status]) for todo in todos)]


def _reasoning(text: str) -> Block:
    return Plain(text, "muted", "", "italic")


class _LiveReply:
    """A reply that is still arriving. Only its last piece is ever drawn again."""

    def __init__(self, parts: list[ev.Streamed]) -> None:
        self.parts = parts
        self._read = 0
        self._settled: list[Block] = []
        self._open = ""
        self._fence: Fence | None = None
        self._is_reasoning = False
        self.blocks: list[Block] = []

    def sync(self) -> None:
        if self._read == len(self.parts):
            return
        for part in self.parts[self._read :]:
            if part.is_reasoning != self._is_reasoning:
                self._settle(is_final=True)
                self._is_reasoning = part.is_reasoning
            self._open += part.text
        self._read = len(self.parts)
        self._settle(is_final=False)
        self.blocks = [BLANK, *self._settled, self._block(self._open, self._fence, is_open=True)]

    def _settle(self, *, is_final: bool) -> None:
        *whole, (self._open, self._fence) = split(self._open, self._fence)
        self._settled += [self._block(text, fence) for text, fence in whole]
        if is_final and self._open:
            self._settled.append(self._block(self._open.rstrip("\n"), self._fence))
            self._open, self._fence = "", None

    def _block(self, text: str, fence: Fence | None, *, is_open: bool = False) -> Block:
        return _reasoning(text) if self._is_reasoning else Prose(text, fence, is_open)


class Conversation(Feed):
    def __init__(self, agent: AgentState, *, is_child_session: bool = False) -> None:
        super().__init__()
        self.agent = agent
        self._is_child_session = is_child_session
        self._read = 0
        self.settled = 0
        """How many blocks stay. The rest are made anew at each sync."""
        self._calls: dict[str, ToolCall] = {}
        self._live = _LiveReply(agent.live)
        if agent.is_retired:
            self.add(
                plain("This old scheduled run is kept in the journal. /export shows it.", "muted")
            )

    def sync(self) -> None:
        agent, is_first_sync = self.agent, self._read == 0
        del self.blocks[self.settled :]
        for event in agent.history[self._read :]:
            if blocks := self.blocks_for(event):
                follows_fold = bool(self.blocks) and isinstance(self.blocks[-1], Fold)
                if self.blocks and not (follows_fold and isinstance(blocks[0], Fold)):
                    self.blocks.append(BLANK)
                if isinstance(event, ev.StepAdded) and not is_first_sync:
                    self.reveal = len(self.blocks)
                self.blocks += blocks
        self._read, self.settled = len(agent.history), len(self.blocks)
        if self._live.parts is not agent.live:
            self._live = _LiveReply(agent.live)
        self._live.sync()
        self.blocks += self._live.blocks
        self.blocks += [
            Fold(title, output, "running") for title, output in agent.running_calls.values()
        ]

    def add(self, blocks: Sequence[Block], *, reveal: bool = True) -> None:
        self.sync()
        del self.blocks[self.settled :]
        if self.blocks:
            self.blocks.append(BLANK)
        super().add(blocks, reveal=reveal)
        self.settled = len(self.blocks)

    def awaits_tool(self, name: str) -> bool:
        """Whether a call of that tool has no result yet, at the event that is being read."""
        return any(call.name == name for call in self._calls.values())

    def blocks_for(self, event: ev.Event) -> list[Block]:
        match event:
            case ev.Replied(message=message):
                self._calls = {call.id: call for call in message.tool_calls}
                thought = [_reasoning(text) for text, _ in split(message.reasoning.strip()) if text]
                return thought + (prose(message.text) if message.text.strip() else [])
            case ev.ToolFinished():
                return self._finished_call(event)
            case ev.Told():
                return self._told(event)
            case ev.TodosSet():
                return _todo_list(event.todos)
            case ev.ReplyAbandoned():
                return prose(event.text)
            case ev.Waited():
                return plain(f"Retrying in {event.seconds:.1f}s. {event.reason}", "warning", "↻ ")
            case ev.ContextCut(summary=summary) if summary:
                return [Fold("compacted", summary, "note", is_open=self.are_folds_open)]
            case ev.TurnEnded(ending="stopped"):
                return plain("Stopped.", "warning", "■ ")
            case ev.TurnEnded() if event.problem:
                return plain(event.problem, "bad", "✗ ")
        return []

    def _told(self, told: ev.Told) -> list[Block]:
        text = with_placeholders(told.text, told.images)
        if told.source == "user" and text.startswith("/") and STANDS_FOR in text:
            typed, _, request = text.partition(STANDS_FOR)
            fold = Fold("stands for", request, "note", is_open=self.are_folds_open)
            return [*plain(typed, "text", "❯ ", "bold", "surface"), fold]
        if told.source == "user" or (told.source == "task" and self._is_child_session):
            return plain(text, "text", "❯ ", "bold" if told.source == "user" else "", "surface")
        if told.source == "command":
            command, _, output = told.text.removeprefix(RAN).partition("\n")
            return [*plain(command, "text", "! ", "bold", "surface"), *plain(output, "muted", "  ")]
        if told.source == "mail":
            return plain(told.text, "accent", "✉ ")
        return [Fold(_HANDED[told.source], text, "note", is_open=self.are_folds_open)]

    def _finished_call(self, event: ev.ToolFinished) -> list[Block]:
        call, result = self._calls.pop(event.result.call_id, None), event.result
        if event.name == TODO and not result.is_error:
            return []  # The list itself has just been shown.
        state = "failed" if result.is_error else "done"
        title = call_title(call) if call else event.name
        fold = Fold(title, result.text, state, event.diff, self.are_folds_open, call)
        if call and call.name in _SPOKEN and not result.is_error:
            said = str(arguments_or_nothing(call).get(_SPOKEN[call.name]) or "")
            return [fold, *prose(quoted(said))] if said else [fold]
        return [fold]

    def header(self, width: int, look: Look, *, is_focused: bool) -> list[Strip]:
        agent = self.agent
        on, click = look.raised if is_focused else look.surface, OpenMember(agent.id)
        fill = look.style(look.muted, on, click=click)
        left = [("▸" if is_focused else " ", fill), *name_and_status(agent, look, on, click)]
        links: list[Span] = []
        if self._is_child_session:
            is_over = agent.status in ("stopped", "failed", "done", "handed-off")
            verb = ("continue", Do.CONTINUE_MEMBER) if is_over else ("stop", Do.STOP_MEMBER)
            verbs = ([verb] if agent.status not in ("done", "handed-off") else []) + [
                ("close", Do.BACK)
            ]
            links = [
                (f" {label} ", look.style(look.accent, on, click=action)) for label, action in verbs
            ]
        right = [(figures(agent, width - width_of(left + links)), fill), *links]
        if self._is_child_session:
            left.append((f"  {agent.team} · {agent.model}", fill))
        return [row(left, width, fill, right)]
