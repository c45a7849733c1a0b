"""The swarms that one caller has started. Each is a session, and they all share one budget.

They run one after another, so that each can be given exactly what the others have left.
"""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack

from swarm_tui import events as ev
from swarm_tui.errors import Refusal, SwarmError, did_you_mean
from swarm_tui.messages import Usage
from swarm_tui.records import Result
from swarm_tui.serving.leave import Leave
from swarm_tui.session.session import Session
from swarm_tui.session.unattended import Unattended
from swarm_tui.swarm.options import SwarmOptions
from swarm_tui.swarm.planning import Draft
from swarm_tui.text import dollars, one_line, short_number, some_of

MAX_UNFINISHED = 8


class Run:
    """One swarm that the caller asked for."""

    session: Session
    draft: Draft
    task: "asyncio.Task[None]"

    def __init__(self) -> None:
        self.accepted = asyncio.Event()
        """It is set once the request has passed every check, or else has ended."""
        self.interrupt = asyncio.Event()
        self.has_begun = False
        self.result: Result | None = None
        self.problem = ""
        """Why there is no result, once it has ended without one."""
        self.notices: dict[str, None] = {}

    def on_event(self, event: ev.Event) -> None:
        if isinstance(event, ev.Noticed):
            self.notices[one_line(event.text, 500)] = None

    def stop(self) -> None:
        """Have it end soon. One that has begun is left for `swarm-tui resume` to finish."""
        if not (self.has_begun or self.interrupt.is_set()):
            self.task.cancel()
        self.interrupt.set()

    async def wait(self, seconds: float | None = None) -> None:
        """Wait until it has ended. A caller who gives up on this does not stop it."""
        await asyncio.wait([self.task], timeout=seconds)


class Runs:
    def __init__(self, leave: Leave) -> None:
        self.leave = leave
        self.by_id: dict[str, Run] = {}
        self._unfinished: set[Run] = set()
        self._one_at_a_time = asyncio.Lock()
        self._is_closed = False

    async def start(self, options: SwarmOptions) -> Run:
        """Return as soon as the swarm is known to be sound. Raises `SwarmError` if it is not."""
        await asyncio.to_thread(self.leave.check_request, options)
        self._check_room(options)
        run = Run()
        run.task = asyncio.create_task(self._carry_out(run, options))
        run.task.add_done_callback(lambda _: self._note_end(run))
        self._unfinished.add(run)
        try:
            await run.accepted.wait()
        except asyncio.CancelledError:
            run.stop()  # The caller would never learn its id.
            raise
        if run.problem:
            raise Refusal(run.problem)
        return run

    def get(self, name: str) -> Run:
        if run := self.by_id.get(name.strip()):
            return run
        known = f"You have started {some_of(self.by_id)}." if self.by_id else "Call start first."
        hint = did_you_mean(name, self.by_id)
        raise Refusal(f"No swarm of yours has the id {one_line(name, 80)!r}.{hint} {known}")

    async def close(self) -> None:
        """Stop every run, and wait until its processes have ended and its work is saved."""
        self._is_closed = True
        runs = list(self._unfinished)
        for run in runs:
            run.stop()
        for run in runs:
            await run.wait()

    @property
    def budget_text(self) -> str:
        usd, tokens = self._left()
        budget = self.leave.settings.budget
        unpriced = " A model has no known price, so only its tokens count."
        return (
            f"{dollars(max(0, usd))} of {dollars(budget.usd)} and "
            f"{short_number(max(0, tokens))} of {short_number(budget.tokens)} tokens are left "
            f"for all your swarms together.{unpriced if self._spent().unpriced_tokens else ''}"
        )

    def _spent(self) -> Usage:
        return sum((run.session.state.spending.session for run in self.by_id.values()), Usage())

    def _left(self) -> tuple[float, int]:
        spent, budget = self._spent(), self.leave.settings.budget
        return budget.usd - (spent.cost_usd or 0), budget.tokens - spent.budget_tokens

    def _check_budget(self) -> None:
        if min(self._left()) <= 0:
            raise Refusal(
                f"The budget is spent: {self.budget_text} Tell the user, who alone can give more."
            )

    def _check_room(self, options: SwarmOptions) -> None:
        self._check_budget()
        if self._is_closed:
            raise Refusal("The server is shutting down.")
        if len(self._unfinished) >= MAX_UNFINISHED:
            raise Refusal(f"{MAX_UNFINISHED} swarms are running or queued. Wait for one to end.")
        if options.source and self._unfinished:
            raise Refusal("from takes the last swarm's findings, so wait until that has ended.")

    def _wanted_branches(self) -> Iterator[str | None]:
        return (run.draft.options.branch for run in self.by_id.values() if not run.task.done())

    async def _carry_out(self, run: Run, options: SwarmOptions) -> None:
        leave = self.leave
        unattended = Unattended(
            leave.workspace, leave.flags, on_event=run.on_event, interrupt=run.interrupt
        )
        # The next run's turn comes only when this one's session is closed, and its spend is final.
        async with AsyncExitStack() as turn:

            async def admit(session: Session, draft: Draft) -> None:
                await leave.check_draft(draft)
                branch = draft.options.branch
                if branch and branch in self._wanted_branches():
                    raise Refusal(f"Another swarm is to write {branch}. Choose another name.")
                run.session, run.draft = session, draft
                self.by_id[session.id] = run
                run.accepted.set()
                await turn.enter_async_context(self._one_at_a_time)
                self._check_budget()
                session.set_budget(*self._left())
                run.has_begun = True

            try:
                run.result = await unattended.swarm_for_agent(options, admit)
            except (SwarmError, OSError) as error:
                run.problem = str(error)

    def _note_end(self, run: Run) -> None:
        self._unfinished.remove(run)
        if run.task.cancelled():
            run.problem = "It was stopped before it began, and has spent nothing."
        elif error := run.task.exception():
            run.problem = f"swarm-tui itself failed, with {type(error).__name__}."
            if run.has_begun:
                run.problem = run.session.describe_fault(error)
        run.accepted.set()
