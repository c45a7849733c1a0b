"""The one agent loop: call the model, run its tools, and go on until it has finished."""

import asyncio
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from swarm_tui import events as ev
from swarm_tui.agents.budget import BudgetSpent
from swarm_tui.agents.compaction import compact, conversation_chars, is_nearly_full
from swarm_tui.agents.progress import WARNING_CALLS, Progress
from swarm_tui.agents.role import Role
from swarm_tui.agents.runtime import Runtime
from swarm_tui.agents.streaming import CallWatcher
from swarm_tui.agents.tool_calls import ToolRunner, answer_interrupted_calls
from swarm_tui.errors import SwarmError
from swarm_tui.messages import AssistantMessage
from swarm_tui.models.protocol import Fault, Model, ModelError, Reply, Request
from swarm_tui.records import Ending
from swarm_tui.text import CHARS_PER_TOKEN, counted
from swarm_tui.tools.protocol import Tool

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
class Outcome:
    ending: Ending
    text: str
    """The answer, or what went wrong."""
    fault: Fault | None = None


class Turn:
    def __init__(self, runtime: Runtime, agent: str, role: Role) -> None:
        self._runtime = runtime
        self._log = runtime.log
        self._agent = runtime.agents[agent]
        self._role = role
        self._watcher = CallWatcher(agent, runtime.log, runtime.deltas, runtime.budget.admit)
        self._progress = Progress(runtime.settings.limits)
        self._milestones = role.milestones()
        self._used: Counter[str] = Counter()
        self._cut_parts: list[str] = []
        self._answers: list[str] = []
        self._asked_again = False

    async def run(self) -> Outcome:
        """Cancelling stops the turn at once, and leaves a conversation that can go on."""
        self._log.emit(ev.TurnStarted(self._agent.id))
        answer_interrupted_calls(self._log, self._agent)
        try:
            outcome = await self._work()
        except asyncio.CancelledError:
            self._end("stopped", "")
            raise
        except BudgetSpent as error:
            outcome = Outcome("budget", str(error))
        except ModelError as error:
            outcome = Outcome("failed", str(error), error.fault)
        except SwarmError as error:
            outcome = Outcome("failed", str(error), "fatal")
        except Exception as error:  # A fault of ours must not leave a member running for ever.
            outcome = Outcome("failed", f"Internal error: {error!r}")
        self._end(outcome.ending, "" if outcome.ending == "done" else outcome.text)
        return outcome

    def _end(self, ending: Ending, problem: str) -> None:
        self._watcher.flush()
        if partial := "".join(part.text for part in self._agent.live if not part.is_reasoning):
            self._log.emit(ev.ReplyAbandoned(self._agent.id, partial))
        answer_interrupted_calls(self._log, self._agent)
        self._log.emit(ev.TurnEnded(self._agent.id, ending, problem))

    async def _work(self) -> Outcome:
        agent, runtime = self._agent, self._runtime
        root = await runtime.root_of(agent)
        own_tools = await runtime.tools_of(agent.definition)
        while True:
            tools = {tool.spec.name: tool for tool in (*own_tools, *await self._role.tools())}
            reply = await self._next_reply(await runtime.models.get(agent.model), tools)
            if reply.message.tool_calls:
                # A command must not run before the reply that asks for it is stored.
                await self._log.flushed()
                if not root.path.is_dir():  # Its worktree has been applied in the meantime.
                    root = await runtime.root_of(agent)
                runner = ToolRunner(runtime, agent.id, root, tools)
                self._used.update(call.name for call in reply.message.tool_calls)
                self._progress.ran_tools(await runner.run_all(reply))
                if self._role.after_tools():
                    return Outcome("done", reply.message.text)
            elif outcome := self._conclude(reply):
                return outcome
            if reason := self._reason_to_stop():
                return Outcome("capped", reason)

    async def _next_reply(self, model: Model, tools: Mapping[str, Tool]) -> Reply:
        agent = self._agent
        self._role.before_call()
        if agent.queued:
            if any(told.source == "user" for told in agent.queued):
                self._progress.reached_milestone()
            self._log.emit(ev.Delivered(agent.id))
        elif isinstance(last := agent.messages[-1], AssistantMessage):
            return Reply(last)  # It had answered just before it was interrupted.
        if (window := model.context_window) and is_nearly_full(agent, self._role, window):
            await self._compact(model, window * (CHARS_PER_TOKEN - 1), is_forced=False)
        reply = await self._complete(model, tools)
        self._watcher.flush()
        self._progress.called_model()
        self._log.emit(ev.Replied(agent.id, reply.message))
        return reply

    async def _complete(self, model: Model, tools: Mapping[str, Tool]) -> Reply:
        role, overflows = self._role, 0
        parts = (self._agent.definition.prompt, role.system_note, self._runtime.instructions)
        while True:
            request = Request(
                self._agent.id,
                "\n\n".join(filter(None, parts)) or "You are an agent in a code repository.",
                self._agent.messages,
                [tool.spec for name, tool in tools.items() if role.offers(name)],
                role.shared_messages,
                guide=role.guide,
            )
            try:
                return await model.complete(request, self._watcher)
            except ModelError as error:
                if error.fault != "overflow" or (overflows := overflows + 1) > MAX_OVERFLOWS:
                    raise
            await self.compact_now(model, is_forced=True)

    async def compact_now(self, model: Model, *, is_forced: bool = False) -> None:
        await self._compact(
            model, conversation_chars(self._agent.messages) * 3 // 4, is_forced=is_forced
        )

    async def _compact(self, model: Model, room_chars: int, *, is_forced: bool) -> None:
        cut = await compact(
            self._agent, self._role, model, self._watcher, room_chars, is_forced=is_forced
        )
        self._watcher.flush()
        if cut.summary or cut.clip:
            self._log.emit(cut)
        if cut.clips_prompts:
            text = f"What {cut.agent} was given does not fit its model's window, so its middle was left out."
            self._log.emit(ev.Noticed(text, "warning"))

    def _conclude(self, reply: Reply) -> Outcome | None:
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
        self._role.before_ending()
        return None if self._agent.queued else Outcome("done", "\n\n".join(self._answers))

    def _no_answer(self, text: str) -> str:
        fault = "printed a tool call as text" if text.strip() else "gave an empty answer"
        done = ", ".join(f"{name} ({counted(n, 'call')})" for name, n in self._used.items())
        return f"The model {fault}, twice. It used {done or 'no tools'}. It may need --guided."

    def _reason_to_stop(self) -> str:
        if self._milestones != (reached := self._role.milestones()):
            self._milestones = reached
            self._progress.reached_milestone()
        if self._progress.calls_left == WARNING_CALLS:
            self._tell(_WRAP_UP)
        return self._progress.reason_to_stop()

    def _tell(self, text: str) -> None:
        self._log.emit(ev.Told(self._agent.id, text, "engine"))
