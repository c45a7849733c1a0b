"""Our own way to run a turn: call the model, run its tools, and go on until it has finished."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from swarm_tui import events as ev
from swarm_tui.agents.compaction import NoSummary, compact, conversation_chars, is_nearly_full
from swarm_tui.agents.progress import WARNING_CALLS, Progress
from swarm_tui.agents.seam import Handover, Outcome, Port, TurnSpec
from swarm_tui.errors import SwarmError
from swarm_tui.messages import AssistantMessage
from swarm_tui.models.pool import ModelPool
from swarm_tui.models.protocol import Model, ModelError, Reply, Request, ToolSpec
from swarm_tui.settings.programs import is_program
from swarm_tui.settings.schema import Limits
from swarm_tui.text import CHARS_PER_TOKEN, counted

MAX_CONTINUATIONS = 2
MAX_OVERFLOWS = 3
_PRINTED_CALL = re.compile(
    r'\s*(```\w*|<tool_call>)?\s*\[?\s*\{[^{}]*?"(name|tool)"\s*:\s*"\w+"\s*,\s*"(arguments|parameters)"'
)
_ASK_AGAIN = (
    "That reply held no answer. Call a tool through the tool interface, or answer in words."
)
_GO_ON = "The output limit cut your reply. Go on from exactly where it ended."
_WRAP_UP = f"You have {WARNING_CALLS} model calls left in this turn. Report what you have now."


@dataclass(frozen=True)
class ModelLoop:
    models: ModelPool
    limits: Limits

    async def run(self, spec: TurnSpec, port: Port) -> Outcome:
        return await _Turn(self, spec, port).work()

    async def compact(self, spec: TurnSpec, port: Port) -> None:
        turn = _Turn(self, spec, port)
        await turn.compact_now(await turn.model())


class _Turn:
    def __init__(self, loop: ModelLoop, spec: TurnSpec, port: Port) -> None:
        self._models = loop.models
        self._agent = spec.agent
        self._system = spec.system
        self._log = port.events
        self._tools = port.tools
        self._role = port.role
        self._watcher = port.meter
        self._progress = Progress(loop.limits)
        self._milestones = port.role.milestones()
        self._used: Counter[str] = Counter()
        self._cut_parts: list[str] = []
        self._answers: list[str] = []
        self._asked_again = False
        self._got_no_summary = False

    async def work(self) -> Outcome:
        while True:
            reply = await self._next_reply()
            if reply.message.tool_calls:
                self._used.update(call.name for call in reply.message.tool_calls)
                self._progress.ran_tools(await self._tools.run_all(reply))
                if self._role.after_tools():
                    return Outcome("done", reply.message.text)
            elif outcome := await self._conclude(reply):
                return outcome
            if reason := self._reason_to_stop():
                return Outcome("capped", reason)

    async def model(self) -> Model:
        if is_program(self._role.model() or self._agent.model):
            raise Handover
        try:
            return await self._models.get(self._role.model() or self._agent.model)
        except SwarmError as error:
            raise ModelError(str(error), "fatal") from None

    async def _next_reply(self) -> Reply:
        agent = self._agent
        tools = await self._tools.offered()
        await self._role.before_call()
        model = await self.model()
        if agent.queued:
            if agent.is_steered:
                self._progress.reached_milestone()
            self._log.emit(ev.Delivered(agent.id))
        elif isinstance(last := agent.messages[-1], AssistantMessage):
            return Reply(last)  # It had answered just before it was interrupted.
        await self._make_room(model)
        reply = await self._complete(model, tools)
        self._watcher.flush()
        self._progress.called_model()
        self._log.emit(ev.Replied(agent.id, reply.message))
        return reply

    async def _make_room(self, model: Model) -> None:
        """Compacts a conversation that is nearly full. With no summary, it goes on whole."""
        window = model.context_window
        # Each request for a summary is paid for, and a model that gave none will hardly give one now.
        if self._got_no_summary or not (window and is_nearly_full(self._agent, self._role, window)):
            return
        try:
            await self._compact(model, window * (CHARS_PER_TOKEN - 1), is_forced=False)
        except NoSummary as error:
            self._got_no_summary = True
            self._log.emit(ev.Noticed(str(error), "warning"))

    async def _complete(self, model: Model, tools: Sequence[ToolSpec]) -> Reply:
        role, overflows = self._role, 0
        while True:
            request = Request(
                self._agent.id,
                self._system,
                self._agent.messages,
                tools,
                role.shared_messages,
                guide=role.guide,
                key=role.key(),
            )
            try:
                return await model.complete(request, self._watcher)
            except ModelError as error:
                overflows += 1
                if error.fault != "overflow" or overflows > MAX_OVERFLOWS:
                    raise
                before = list(self._agent.messages)
                self._pass_on_notices()
                await self.compact_now(model, is_forced=True)
                if self._agent.messages == before:
                    raise  # The same request would only be turned away again.
            finally:
                self._pass_on_notices()

    def _pass_on_notices(self) -> None:
        for notice in self._models.take_notices():
            self._log.emit(ev.Noticed(notice, "warning"))

    async def compact_now(self, model: Model, *, is_forced: bool = False) -> None:
        await self._compact(
            model, conversation_chars(self._agent.messages) * 3 // 4, is_forced=is_forced
        )

    async def _compact(self, model: Model, room_chars: int, *, is_forced: bool) -> None:
        try:
            cut = await compact(
                self._agent, self._role, model, self._watcher, room_chars, is_forced=is_forced
            )
        finally:
            self._watcher.flush()
        if cut.summary or cut.clip:
            self._log.emit(cut)
        if cut.clips_prompts:
            text = f"What {cut.agent} was given does not fit its model's window, so its middle was left out."
            self._log.emit(ev.Noticed(text, "warning"))

    async def _conclude(self, reply: Reply) -> Outcome | None:
        """The model called no tool. None means that the turn goes on all the same."""
        text = reply.message.text
        if reply.truncated:
            self._cut_parts.append(text)
            if len(self._cut_parts) > MAX_CONTINUATIONS:
                return Outcome("failed", "Its reply was cut short again and again.")
            self._tell(_GO_ON)
            return None
        text, self._cut_parts = "".join(self._cut_parts) + text, []
        if _PRINTED_CALL.match(text) or (not text.strip() and self._role.needs_answer()):
            if self._asked_again:
                return Outcome("failed", self._no_answer(text))
            self._asked_again = True
            self._tell(_ASK_AGAIN)
            return None
        # What arrives now gets an answer of its own, which must not replace this one.
        if text.strip():
            self._answers.append(text)
        await self._role.before_ending()
        return None if self._agent.queued else Outcome("done", "\n\n".join(self._answers))

    def _no_answer(self, text: str) -> str:
        fault = "printed a tool call as text" if text.strip() else "gave an empty answer"
        done = ", ".join(f"{name} ({counted(n, 'call')})" for name, n in self._used.items())
        return f"The model {fault}, twice. It used {done or 'no tools'}. It may need --guided."

    def _reason_to_stop(self) -> str:
        if self._milestones != (reached := self._role.milestones()):
            self._milestones, self._asked_again = reached, False
            self._progress.reached_milestone()
        if self._progress.calls_left == WARNING_CALLS:
            self._tell(_WRAP_UP)
        return self._progress.reason_to_stop()

    def _tell(self, text: str) -> None:
        self._log.emit(ev.Told(self._agent.id, text, "engine"))
