"""Beginning, submitting and ending attempts, for keys, tasks and steps alike."""

from collections.abc import Awaitable, Callable
from functools import partial

from swarm_tui import events as ev
from swarm_tui.agents.runtime import Runtime
from swarm_tui.agents.seam import Outcome
from swarm_tui.errors import Refusal, SwarmError
from swarm_tui.records import Verdict, WorkItem
from swarm_tui.tools.protocol import ToolOutput
from swarm_tui.work.candidates import Candidate, check, stack
from swarm_tui.work.checks import Checks
from swarm_tui.work.feedback import evidence_text, why_it_came_back
from swarm_tui.work.items import FAILED_CHECKS, Attempt
from swarm_tui.work.scheduler import Scheduler
from swarm_tui.work.state import WorkState
from swarm_tui.work.trunk import Trunk
from swarm_tui.work.workplaces import Workplaces
from swarm_tui.workspace.git import off_loop
from swarm_tui.workspace.shells import Shells


class Work:
    """What a policy has for getting an item done."""

    def __init__(
        self, runtime: Runtime, state: WorkState, scheduler: Scheduler, trunk: Trunk, shells: Shells
    ) -> None:
        self.runtime = runtime
        self.state = state
        self.scheduler = scheduler
        self.trunk = trunk
        self.places = Workplaces(runtime, state, scheduler, trunk, shells)
        self.checks = Checks(runtime, state, trunk, shells)
        self._log = runtime.log

    def begin(self, about: WorkItem, member: str, follows: Attempt | None = None) -> Attempt:
        if about.id not in self.state.items:
            self._log.emit(ev.ItemAdded(about))
        name = self.state.next_attempt
        model = self.state.items[about.id].model or self.runtime.agents[member].model
        self._log.emit(
            ev.AttemptStarted(name, about.id, member, model, follows.id if follows else None)
        )
        return self.state.attempts[name]

    def end(self, attempt: Attempt, verdict: Verdict, reason: str = "") -> None:
        """Any changes that it has are set aside."""
        self._log.emit(ev.AttemptEnded(attempt.id, attempt.member, attempt.key, verdict, reason))

    async def hand_in_and_end(self, attempt: Attempt, verdict: Verdict, reason: str) -> None:
        """End an attempt that its member is working on, with what it has changed up to now."""
        await self.places.hand_in(attempt)
        self.end(attempt, verdict, reason)

    def needs_landing(self, attempt: Attempt) -> bool:
        terms = attempt.item.about.terms
        return bool(attempt.paths or terms.check or terms.tests)

    def submit(self, attempt: Attempt, summary: str) -> None:
        """Its changes must have been handed in."""
        self._log.emit(ev.AttemptSubmitted(attempt.id, summary))
        if not self.needs_landing(attempt):
            self.end(attempt, "landed")

    async def verdict_on(self, attempt: Attempt) -> None:
        await self.scheduler.until(lambda: attempt.verdict)

    async def rehearse(
        self, attempt: Attempt, below: str, changes_of: Attempt | None = None
    ) -> Candidate:
        """Merge it onto a commit and run its check and gate there, outside the queue. Nothing lands."""
        repository = await self.trunk.repository()
        candidate = await off_loop(partial(stack, repository, changes_of or attempt, below))
        candidate.attempt = attempt
        if candidate.problem:
            return candidate
        gate = attempt.item.about.terms.gate
        if await check(self.checks, candidate) and gate:
            candidate.evidence += (
                await self.checks.run("gate", gate, None, candidate.commit, (attempt.member,)),
            )
        return candidate

    async def try_out(self, attempt: Attempt) -> ToolOutput:
        """Run its check and its gate on what the member has now, and submit nothing."""
        await self.places.root_for(attempt.member)
        placed = next((own for own in self.state.open_of(attempt.member) if own.copy), attempt)
        await self.places.save(placed, keeps_copy=True)
        candidate = await self.rehearse(attempt, self.state.tip, changes_of=placed)
        if candidate.conflicts:
            raise Refusal(
                f"{candidate.problem} If you see no markers, submit, and you will get them."
            )
        parts = [
            candidate.problem,
            *map(evidence_text, candidate.evidence),
            "Nothing was submitted.",
        ]
        return ToolOutput("\n".join(filter(None, parts)), is_error=not candidate.has_passed)

    async def carry_through(
        self,
        about: WorkItem,
        member: str,
        follows: Attempt | None,
        turn: Callable[[], Awaitable[Outcome]],
    ) -> Outcome:
        """Run turns until the member's work has landed. The end of a turn is its submission.

        It goes on from wherever the item stands. After a turn that fails, the attempt stays open.
        """
        agent = self.runtime.agents[member]
        while True:
            item = self.state.items.get(about.id)
            last = item.attempts[-1] if item and item.attempts else None
            if last and last.verdict == "landed" and not agent.is_steered:
                summaries = (attempt.summary for attempt in last.item.attempts)
                return Outcome("done", "\n\n".join(dict.fromkeys(filter(None, summaries))))
            if last and last.item.is_out_of_tries:
                return Outcome("failed", f"Its changes did not land. {last.reason}")
            attempt = (
                last if last and not last.verdict else self._go_on(about, member, last or follows)
            )
            if not attempt.is_submitted:
                outcome = await turn()
                if outcome.ending != "done":
                    return outcome
                try:
                    await self.places.hand_in(attempt)
                except SwarmError as error:
                    return Outcome("failed", f"Its changes could not be saved: {error}")
                self.submit(attempt, outcome.text)
            await self.verdict_on(attempt)

    def _go_on(self, about: WorkItem, member: str, earlier: Attempt | None) -> Attempt:
        is_own = earlier is not None and earlier.item.about.id == about.id
        if earlier and is_own and earlier.verdict in (*FAILED_CHECKS, "conflict"):
            text = f"Your changes did not land. {why_it_came_back(earlier)}"
            self.runtime.tell(
                member, f"{text}\nPut that right, then end your turn to submit again."
            )
        return self.begin(about, member, earlier)
