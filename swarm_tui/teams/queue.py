"""Tasks as the scheduler's policy: first in, first out within a team, and a bounded number at once."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from swarm_tui import events as ev
from swarm_tui.agents.role import Role
from swarm_tui.agents.roster import can_write
from swarm_tui.agents.seam import Outcome
from swarm_tui.agents.turn import run_turn
from swarm_tui.errors import SwarmError
from swarm_tui.records import TaskStatus, Terms, Verdict, WorkItem
from swarm_tui.teams.state import Task, TeamsState
from swarm_tui.text import one_line, some_of
from swarm_tui.work.attempts import Work
from swarm_tui.work.items import Attempt
from swarm_tui.work.scheduler import Job

MAX_RELAUNCHES = 2


class TaskQueue:
    def __init__(self, work: Work, state: TeamsState, role_of: Callable[[str], Role]) -> None:
        self._work = work
        self._runtime = work.runtime
        self._state = state
        self._role_of = role_of

    def add(
        self, member: str, text: str, origin: str, description: str = "", follows: str | None = None
    ) -> Task:
        """Unless its landed work is being sent back, the member must have been told what to do."""
        task_id = f"task-{len(self._state.tasks) + 1:03}"
        team, label = self._runtime.agents[member].team, one_line(description or text, 120)
        self._runtime.log.emit(ev.TaskCreated(task_id, member, team, text, label, origin, follows))
        return self._state.tasks[task_id]

    def stop(self, task: Task, why: str, status: TaskStatus = "stopped") -> None:
        if task.can_move(status):
            self._move(task, status, self._with_last_words(task, why))

    def last_attempt(self, task: Task) -> str | None:
        """The attempt that has the task's work so far."""
        item = self._work.state.items.get(task.id)
        return item.attempts[-1].id if item and item.attempts else task.follows

    def owed(self) -> list[Job]:
        scheduler, halted = self._work.scheduler, self._work.scheduler.halted()
        for task in list(self._state.unfinished.values()) if halted else ():
            # At the budget, a request in flight is paid for, and so may finish.
            if halted and (halted.by != "budget" or not scheduler.is_running(task.member)):
                self.stop(task, f"The {halted.by} stopped it.")
        self._end_orphans()
        tasks = list(self._state.unfinished.values())
        running = {task.member: task for task in tasks if task.status == "running"}
        slots_used = Counter(task.team for task in running.values())
        for task in tasks:
            has_room = slots_used[task.team] < self._runtime.settings.swarm.max_team_size
            if has_room and not (task.member in running or scheduler.is_running(task.member)):
                slots_used[task.team] += 1
                running[task.member] = task
                self._start(task)
        return [
            Job(member, partial(self._run, task), "turn", task.id)
            for member, task in running.items()
        ]

    def _start(self, task: Task) -> None:
        """A member may have several commits sent back, and is told of each when its time comes."""
        follows = self._work.state.attempts.get(task.follows or "")
        if follows and follows.verdict == "landed" and self._work.state.is_set_aside(follows):
            self._runtime.tell(task.member, task.text)
        self._move(task, "running")

    def _end_orphans(self) -> None:
        for attempt in self._work.state.all_open():
            task = self._state.tasks.get(attempt.item.about.id)
            if task and task.ended_at:
                verdict: Verdict = "gave-up" if task.status == "failed" else "stopped"
                self._work.end(attempt, verdict, one_line(task.result))

    def _move(self, task: Task, status: TaskStatus, result: str = "") -> None:
        if task.can_move(status):
            self._runtime.log.emit(ev.TaskMoved(task.id, status, result))

    async def _run(self, task: Task) -> None:
        work, agent = self._work, self._runtime.agents[task.member]
        follows = work.state.attempts.get(task.follows or "")
        about, turn = self._item_for(task, follows), partial(self._turn, task)
        try:
            if can_write(agent.definition) or work.state.unapplied_on_trunk():
                await work.trunk.catch_up()
        except SwarmError as error:
            self._move(task, "failed", f"A copy of the project could not be made: {error}")
            return
        outcome = None
        # What the user types as the task ends belongs to it, or nobody would ever read it.
        while outcome is None or (outcome.ending == "done" and agent.is_steered):
            async with work.places.occupied_by(task.member):
                outcome = await work.carry_through(about, task.member, follows, turn)
        if outcome.ending == "budget":
            self.stop(task, outcome.text)
        elif outcome.ending == "done":
            self._move(task, "done", outcome.text + self._note_on_changes(task))
        else:
            result = self._with_last_words(task, outcome.text)
            self._move(task, "failed", result + self._note_on_changes(task))

    def _item_for(self, task: Task, follows: Attempt | None) -> WorkItem:
        """Work that a swarm began keeps its check, and what a swarm's member adds keeps its gate."""
        if follows and (follows.item.about.swarm or follows.item.about.terms.is_checked):
            return replace(follows.item.about, id=task.id, swarm=None)
        earlier = self._work.state.latest.get(task.member)
        gate = earlier.item.about.terms.gate if earlier else None
        return WorkItem(task.id, task.description, terms=Terms(gate=gate))

    async def _turn(self, task: Task) -> Outcome:
        while True:
            outcome = await run_turn(self._runtime, task.member, self._role_of(task.member))
            may_pass = outcome.fault in ("transient", "rate-limit")
            if not may_pass or task.relaunches >= MAX_RELAUNCHES:
                return outcome
            self._runtime.log.emit(ev.TaskRelaunched(task.id))

    def _with_last_words(self, task: Task, why: str) -> str:
        so_far = self._runtime.agents[task.member].last_text
        return f"{why} Its last words:\n{so_far}" if so_far else why

    def _note_on_changes(self, task: Task) -> str:
        attempts = self._work.state.items[task.id].attempts
        landed = {path: None for a in attempts if a.verdict == "landed" for path in a.paths}
        if attempts[-1].verdict != "landed" and attempts[-1].paths:
            return f"\n\n[Its unfinished changes are set aside: {some_of(attempts[-1].paths, 30)}]"
        if landed:
            return f"\n\n[On the trunk, and not yet applied to the user's files: {some_of(landed, 30)}]"
        return ""
