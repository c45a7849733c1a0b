"""Running tasks: first in, first out within a team, and a bounded number at once."""

import asyncio
from collections import Counter
from collections.abc import Callable
from functools import partial

from swarm_tui import events as ev
from swarm_tui.agents.loop import Outcome, Turn
from swarm_tui.agents.review import Review
from swarm_tui.agents.role import Role
from swarm_tui.agents.roster import can_write
from swarm_tui.agents.runtime import Runtime
from swarm_tui.records import TaskStatus
from swarm_tui.teams.state import Task, TeamsState
from swarm_tui.text import one_line, some_of

MAX_RELAUNCHES = 2


class TaskQueue:
    def __init__(self, runtime: Runtime, state: TeamsState, role_of: Callable[[str], Role]) -> None:
        self._runtime = runtime
        self._state = state
        self._role_of = role_of
        self._running: dict[str, asyncio.Task[None]] = {}
        self._changed = asyncio.Event()
        self.is_paused = False

    def add(self, member: str, text: str, origin: str, description: str = "") -> Task:
        """The member must already have been told what to do."""
        task_id = f"task-{len(self._state.tasks) + 1:03}"
        team, label = self._runtime.agents[member].team, one_line(description or text, 120)
        self._runtime.log.emit(ev.TaskCreated(task_id, member, team, text, label, origin))
        self.start_what_fits()
        return self._state.tasks[task_id]

    def stop(self, task: Task, why: str, status: TaskStatus = "stopped") -> None:
        if not task.can_move(status):
            return
        self._move(task, status, self._with_last_words(task, why))
        if running := self._running.get(task.id):
            running.cancel()

    def wake_waiters(self) -> None:
        self._changed.set()

    async def until(self, is_reached: Callable[[], bool]) -> None:
        while not is_reached():
            self._changed.clear()
            await self._changed.wait()

    def start_what_fits(self) -> None:
        if self.is_paused:
            return
        running = [self._state.tasks[task_id] for task_id in self._running]
        slots_used = Counter(task.team for task in running)
        in_use = {self._resource(task) for task in running}
        for task in list(self._state.unfinished.values()):
            is_full = slots_used[task.team] >= self._runtime.settings.swarm.max_team_size
            if is_full or self._resource(task) in in_use:
                continue
            if task.status == "pending":
                self._move(task, "running")
            slots_used[task.team] += 1
            in_use.add(self._resource(task))
            self._running[task.id] = self._runtime.start(self._run(task))
            self._running[task.id].add_done_callback(partial(self._free_slot, task))

    def _resource(self, task: Task) -> str:
        """A conversation, or a worktree that was handed on, serves one task at a time."""
        return self._runtime.agents[task.member].worktree or task.member

    def _free_slot(self, task: Task, runner: asyncio.Task[None]) -> None:
        del self._running[task.id]
        if not runner.cancelled() and (error := runner.exception()):
            self._move(task, "failed", str(error))
        if task.ended_at and (worktree := self._runtime.agents[task.member].worktree):
            self._runtime.start(Review(self._runtime).tidy(worktree))
        self.start_what_fits()

    def _move(self, task: Task, status: TaskStatus, result: str = "") -> None:
        if task.can_move(status):
            self._runtime.log.emit(ev.TaskMoved(task.id, status, result))
            self.wake_waiters()

    async def _run(self, task: Task) -> None:
        outcome = await self._turn(task)
        while outcome.fault in ("transient", "rate-limit") and task.relaunches < MAX_RELAUNCHES:
            self._runtime.log.emit(ev.TaskRelaunched(task.id))
            outcome = await self._turn(task)
        if outcome.ending == "budget":
            self.stop(task, outcome.text)
            return
        is_done = outcome.ending == "done"
        result = outcome.text if is_done else self._with_last_words(task, outcome.text)
        self._move(
            task, "done" if is_done else "failed", result + await self._note_on_changes(task)
        )

    def _with_last_words(self, task: Task, why: str) -> str:
        so_far = self._runtime.agents[task.member].last_text
        return f"{why} Its last words:\n{so_far}" if so_far else why

    async def _turn(self, task: Task) -> Outcome:
        return await Turn(self._runtime, task.member, self._role_of(task.member)).run()

    async def _note_on_changes(self, task: Task) -> str:
        agent, review = self._runtime.agents[task.member], Review(self._runtime)
        if not (agent.worktree and can_write(agent.definition)):
            return ""
        if changes := await review.changes(agent.id):
            return f"\n\n[Changed in its own copy, and not yet applied: {some_of(changes[0].files, 30)}]"
        return ""
