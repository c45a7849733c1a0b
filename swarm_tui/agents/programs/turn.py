"""One turn of a member that is an agent program.

A process lasts for one session of the program's, and no longer than the turn. The next key gets a
new process and a new session. After a stop, a crash or a pause, a new process takes up the old one.
"""

import asyncio
from contextlib import AsyncExitStack, suppress
from time import monotonic
from typing import Any

from swarm_tui import events as ev
from swarm_tui.agents.programs.follower import Follower
from swarm_tui.agents.programs.link import Link
from swarm_tui.agents.programs.prompt import first_words, works_unasked
from swarm_tui.agents.programs.served import ServedTools
from swarm_tui.agents.programs.spending import model_in
from swarm_tui.agents.programs.tool_server import Offer
from swarm_tui.agents.programs.transcript import (
    joined,
    session_of,
    since_last_reply,
    whole_conversation,
)
from swarm_tui.agents.runtime import Runtime
from swarm_tui.agents.seam import Handover, Outcome, Port, TurnSpec
from swarm_tui.errors import UsageError
from swarm_tui.messages import AssistantMessage, UserMessage, message_chars
from swarm_tui.models.protocol import Forecast, ModelError
from swarm_tui.settings.programs import program_of
from swarm_tui.workspace.root import Root

_LOOK_EVERY_SECONDS = 0.2
_LEAVING_SECONDS = 30
"""How long a program may take to end its turn when it has been told to."""
_CANCEL_SECONDS = 2
_ASK_AGAIN = "That reply held no answer. Call a tool, or answer in words."
Prompts = list[asyncio.Task[dict[str, Any]]]


class ProgramTurn:
    def __init__(self, runtime: Runtime, spec: TurnSpec, port: Port, model: str) -> None:
        self._runtime = runtime
        self._agent = spec.agent
        self._port = port
        self._role = port.role
        self._model = model
        try:
            self._program = program_of(model, runtime.settings)
        except UsageError as error:
            raise ModelError(str(error), "fatal") from None
        self._spec = spec
        self._follower = Follower(runtime, spec.agent, port, self._program)
        self._transcript = self._follower.transcript
        self._spending = self._follower.spending
        self._served = ServedTools(spec.agent.id, port, self._follower, self._can_stay)
        self._process = AsyncExitStack()
        self._link: Link | None = None
        self._root: Root | None = None
        self._unheard: list[UserMessage] = []
        """What is in the conversation, and has not reached the program."""
        self._takes_news = True
        """The running prompt has not yet turned any steering away."""
        self._answers: list[str] = []

    async def work(self) -> Outcome:
        try:
            return await self._work()
        finally:
            self._follower.is_dismissed = True
            # Both at once, so that neither the program nor a check outlasts a stop.
            stopping = asyncio.create_task(self._served.cancel())
            await self._process.aclose()
            await stopping

    async def _work(self) -> Outcome:
        agent, has_asked_again = self._agent, False
        while True:
            if not await self._can_stay():
                await self._end_process()
            if self._current_model != self._model:
                raise Handover
            if self._is_owed_a_prompt:
                await self._prompt()
            if self._served.is_turn_over:
                return Outcome("done", agent.last_text)
            if reason := self._follower.progress.reason_to_stop():
                return Outcome("capped", reason)
            if self._is_owed_a_prompt:
                continue
            if answer := agent.messages[-1].text:
                self._answers.append(answer)
            elif self._role.needs_answer() and not self._answers:
                if has_asked_again:
                    return Outcome("failed", f"{self._program.title} gave an empty answer, twice.")
                has_asked_again = True
                self._runtime.tell(agent.id, _ASK_AGAIN)
                continue
            await self._role.before_ending()
            if not agent.queued:
                await self._end_process()
                return Outcome("done", "\n\n".join(self._answers))

    @property
    def _current_model(self) -> str:
        return self._role.model() or self._agent.model

    @property
    def _mode(self) -> str | None:
        program = self._program
        is_free = works_unasked(self._runtime, self._agent, program)
        return program.free_mode if is_free and program.free_mode else program.asking_mode

    @property
    def _is_owed_a_prompt(self) -> bool:
        if self._agent.queued or self._unheard:
            return True
        last = self._agent.messages[-1]
        return not isinstance(last, AssistantMessage) or bool(last.tool_calls)

    async def _can_stay(self) -> bool:
        """Take in what has arrived, and say whether the running process still suits the member."""
        await self._role.before_call()
        if self._link is None or self._link.session != session_of(self._agent):
            return False
        is_same = self._current_model == self._model and self._link.mode == self._mode
        return is_same and self._root == await self._role.root()

    async def _start_process(self) -> Link:
        runtime, agent = self._runtime, self._agent
        self._root = await self._role.root()
        root = self._root or Root(runtime.workspace, runtime.workspace)
        await self._served.begin()
        started = runtime.programs.started(agent.id, self._program, root)
        guest, options = await self._process.enter_async_context(started)
        offer = Offer(self._served.specs, self._served.call)
        address = self._process.enter_context(runtime.programs.tool_server.offering(offer))
        self._follower.begin(root, guest.folder, [spec.name for spec in offer.tools])
        link = Link(self._program, guest, self._follower, self._mode)
        self._process.push_async_callback(link.close)
        earlier = session_of(agent)
        await link.open(earlier, address, options, runtime.settings.limits.program_silence_seconds)
        self._transcript.deliver()
        if link.session == earlier:
            self._unheard += since_last_reply(agent.messages)
            size = sum(map(message_chars, agent.messages))
            self._spending.begin_session(link.model, earlier_chars=size)
        else:
            self._port.events.emit(ev.ProgramSessionOpened(agent.id, link.session))
            opening = first_words(runtime, self._spec, self._program)
            self._unheard = whole_conversation(opening, agent.messages)
            self._spending.begin_session(link.model, earlier_chars=None)
        return link

    async def _end_process(self) -> None:
        if self._link and session_of(self._agent):
            await self._link.let_finish()
        self._link = None
        await self._process.aclose()

    async def _prompt(self) -> None:
        """Send one prompt, and return when the program has ended its turn or been interrupted."""
        follower, cost = self._follower, self._spending.next_step
        async with self._port.meter.admit(lambda: Forecast(cost, lambda _: cost, [1], 1)):
            pass
        link = self._link = self._link or await self._start_process()
        await self._spending.learn_prices()
        message = joined([*self._unheard, *self._transcript.deliver()])
        self._unheard = []
        follower.refusal, follower.has_refused = "", False
        self._spending.read(message.text)
        self._port.meter.sending()
        prompts = [asyncio.create_task(link.prompt(message))]
        response: dict[str, Any] = {}
        try:
            has_ended = await self._watch(link, prompts)
            if has_ended:
                response = await prompts[0]
            else:
                response = await self._interrupt(link, prompts[0])
            self._spending.named_model = model_in(response) or self._spending.named_model
            await self._spending.learn_prices()
        except ModelError:
            # What it handed in before it failed still gets its verdict.
            await self._served.finish()
            if not follower.is_dismissed:
                raise
        finally:
            for prompt in prompts:
                prompt.cancel()
                prompt.add_done_callback(lambda done: done.cancelled() or done.exception())
            follower.end_prompt(was_cut_short=not response)
            self._spending.settle(response)
        if follower.is_dismissed or self._served.is_busy:
            follower.is_dismissed = True
            await self._end_process()
            await self._served.finish()
        elif follower.refusal:
            # Some programs end their turn at a refusal, without asking their model.
            self._unheard.append(UserMessage(follower.refusal))
        else:
            self._transcript.reply()

    async def _watch(self, link: Link, prompts: Prompts) -> bool:
        """Pass on news while the program works. False means that it has to be interrupted."""
        follower, served = self._follower, self._served
        limits = self._runtime.settings.limits
        leave_by = None
        self._takes_news = True
        prompts[0].add_done_callback(lambda _: follower.changed.set())
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_EVERY_SECONDS):
                    await follower.changed.wait()
            follower.changed.clear()
            if all(prompt.done() for prompt in prompts):
                return True
            if follower.is_dismissed:
                leave_by = leave_by or monotonic() + _LEAVING_SECONDS
                if follower.has_overstayed or monotonic() > leave_by:
                    return False
            elif follower.questions or served.is_busy:
                link.forgive_silence()
            elif link.silent_seconds > limits.program_silence_seconds:
                raise link.hung(limits.program_silence_seconds)
            elif not await self._may_go_on(link, prompts):
                return False

    async def _may_go_on(self, link: Link, prompts: Prompts) -> bool:
        """Hold a working program to the limits, and tell it what has arrived."""
        follower = self._follower
        await self._spending.learn_prices()
        if not self._spending.can_go_on() or follower.progress.reason_to_stop():
            return False
        if not self._takes_news:
            return True
        async with self._served.lock:
            if not follower.is_dismissed and not await self._can_stay():
                return False
        if self._agent.is_steered:
            follower.progress.reached_milestone()
        if link.can_steer or self._program.second_prompt_joins:
            self._takes_news = await self._pass_on_news(link, prompts)
            return True
        # This one hears nothing during a turn, and only the user's words are worth a new one.
        must_hear = self._agent.is_steered or (follower.has_refused and bool(self._agent.queued))
        return follower.is_in_call or not must_hear

    async def _pass_on_news(self, link: Link, prompts: Prompts) -> bool:
        """Say whether the running turn can still take more."""
        if self._served.is_busy or self._follower.is_dismissed or not self._agent.queued:
            return True
        news = self._transcript.deliver()
        if not link.can_steer:
            prompts.append(asyncio.create_task(link.prompt(joined(news))))
            return True
        with suppress(TimeoutError):
            async with asyncio.timeout(_LEAVING_SECONDS):
                if await link.steer(joined(news)):
                    return True
        self._unheard += news
        return False

    async def _interrupt(self, link: Link, prompt: asyncio.Task[dict[str, Any]]) -> dict[str, Any]:
        """A cancelled turn reports too little of its usage, so its response is not used."""
        self._follower.is_dismissed = True
        await link.cancel()
        await asyncio.wait([prompt], timeout=_CANCEL_SECONDS)
        return {}
