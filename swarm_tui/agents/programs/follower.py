"""Following a program as it works: its updates become events, and its requests become approvals."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from acp import schema
from pydantic import BaseModel

from swarm_tui import events as ev
from swarm_tui.agents.programs.calls import Call, Update
from swarm_tui.agents.programs.spending import Spending
from swarm_tui.agents.programs.transcript import Transcript
from swarm_tui.agents.progress import Progress
from swarm_tui.agents.runtime import Runtime
from swarm_tui.agents.seam import Port
from swarm_tui.agents.state import AgentState
from swarm_tui.agents.tool_calls import INTERRUPTED
from swarm_tui.errors import Refusal
from swarm_tui.messages import ToolResult
from swarm_tui.records import Todo
from swarm_tui.settings.programs import Program
from swarm_tui.text import one_line
from swarm_tui.tools.protocol import ToolOutput
from swarm_tui.tools.todo import MAX_TODO_CHARS, MAX_TODOS
from swarm_tui.workspace.copies import note_written
from swarm_tui.workspace.root import Root

_TOOLS_THAT_ALLOW = {"bash": {"bash"}, "edit": {"write", "edit"}, "fetch": {"web_fetch"}}


class Follower:
    def __init__(self, runtime: Runtime, agent: AgentState, port: Port, program: Program) -> None:
        limits = runtime.settings.limits
        # We cannot tell which of its commands change files, so idleness is not judged.
        patient = limits.model_copy(update={"calls_without_progress": limits.calls_per_turn})
        self.progress = Progress(patient)
        self.transcript = Transcript(agent, port)
        self.spending = Spending(program, port.meter.spent, runtime.budget.has_room)
        self.changed = asyncio.Event()
        """Set when a call has begun or ended."""
        self.questions = 0
        self.refusal = ""
        """The latest refusal, until the model has spoken again."""
        self.has_refused = False
        """A call was refused during this prompt, and the reason has to reach the model."""
        self.is_dismissed = False
        """The program has been told to end its turn, and nothing more that it does counts."""
        self.has_overstayed = False
        self._runtime = runtime
        self._agent = agent
        self._port = port
        self._program = program
        self._calls: dict[str, Call] = {}
        self._is_in_step = False

    def begin(self, root: Root, folder: Path, served: Collection[str]) -> None:
        """Start to follow a new process."""
        self._root, self._folder, self._served = root, folder, served
        self._calls = {}
        self.is_dismissed = self.has_overstayed = False

    @property
    def is_in_call(self) -> bool:
        return any(not call.is_over for call in self._calls.values())

    @property
    def is_steered(self) -> bool:
        return self._agent.is_steered

    def updated(self, update: BaseModel) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._spoke(text)
                if not self.is_dismissed:
                    self._port.meter.text(text)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                self._spoke(text)
                if not self.is_dismissed:
                    self._port.meter.reasoning(text)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._follow_call(update)
            case schema.AgentPlanUpdate(entries=entries):
                self._show_plan([Todo(entry.content, entry.status) for entry in entries])
            case schema.UsageUpdate():
                self.spending.updated(update)

    async def permits(self, call: schema.ToolCallUpdate) -> bool:
        known = self._follow_call(call)
        if self.is_dismissed:
            return False
        self.questions += 1
        try:
            needed = _TOOLS_THAT_ALLOW.get(known.name)
            if needed and needed.isdisjoint(self._agent.definition.tools):
                raise Refusal(f"Your agent type has no {known.name} tool. Do without it.")
            await self._runtime.approvals.permit(
                self._agent.id, known.as_action(self._program, self._root)
            )
        except Refusal as refusal:
            # The protocol's answer has no room for a reason.
            self.refusal, self.has_refused = str(refusal), True
            self._runtime.tell(self._agent.id, self.refusal)
            known.status, known.text = "failed", self.refusal
            self._finish(known)
            return False
        finally:
            self.questions -= 1
            self.changed.set()
        return True

    def end_prompt(self, *, was_cut_short: bool) -> None:
        """Close the calls that were left open, and count the last model call."""
        for call in self._calls.values():
            if not call.is_over:
                call.status, call.text = "failed", INTERRUPTED
                self._finish(call)
        self._calls = {}
        if self._is_in_step or was_cut_short:
            self._is_in_step = False
            self.spending.count_step()

    def _show_plan(self, plan: Sequence[Todo]) -> None:
        todos = tuple(Todo(one_line(t.text, MAX_TODO_CHARS), t.status) for t in plan[:MAX_TODOS])
        if todos != self._agent.todos:
            self._port.events.emit(ev.TodosSet(self._agent.id, todos))

    def _spoke(self, text: str) -> None:
        self._is_in_step, self.refusal = True, ""
        self.spending.wrote(text)

    def _follow_call(self, update: Update) -> Call:
        is_new = update.tool_call_id not in self._calls
        call = self._calls.setdefault(update.tool_call_id, Call(self._folder))
        if call.is_over:
            return call
        if is_new:
            self._spoke("")
        call.take(update)
        if is_new and self.is_dismissed and not call.is_one_of(self._served):
            self.has_overstayed = True
        if call.is_over:
            self._finish(call)
        elif self._is_shown(call):
            self._port.events.emit(ev.ToolStarted(self._agent.id, call.as_ours()))
            if call.text and call.status == "in_progress":
                self._port.events.emit(ev.ToolProgressed(self._agent.id, call.id, call.output))
        self.changed.set()
        return call

    def _is_shown(self, call: Call) -> bool:
        is_on_screen = call.id in self._agent.running_calls
        return is_on_screen or not (self.is_dismissed or call.is_one_of(self._served))

    def _finish(self, call: Call) -> None:
        ours, diff, has_failed = call.as_ours(), call.diff, call.status == "failed"
        self.spending.wrote(ours.arguments + diff)
        if self._is_in_step:
            self._is_in_step = False
            self.spending.count_step()
            self.progress.called_model()
        self.spending.read(call.output)
        if not self._is_shown(call):
            return
        has_edited = call.name == "edit" and not has_failed
        result = ToolResult(call.id, call.output, has_failed)
        self.transcript.finished(ours, result, diff if has_edited else "")
        output = ToolOutput(call.output, is_error=has_failed, made_progress=has_edited)
        self.progress.ran_tools([(ours, output)])
        if call.todos:
            self._show_plan(call.todos)
        for path in call.paths if has_edited else ():
            with suppress(Refusal, OSError):
                note_written(self._root, self._root.resolve(path))
