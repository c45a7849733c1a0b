"""Tasks, inboxes and schedules, folded from events."""

from collections import deque
from dataclasses import dataclass, field

from msgspec.structs import replace

from swarm_tui import events as ev
from swarm_tui.agents.state import Agents
from swarm_tui.records import Mail, Schedule, TaskStatus

FINAL: tuple[TaskStatus, ...] = ("done", "failed", "handed-off", "stopped")
USERS_OWN = ("step", "aside")
"""Origins of tasks whose results are for the user, and stay out of the orchestrator's context."""
RUNS_KEPT = 10


@dataclass(slots=True)
class Task:
    id: str
    member: str
    team: str
    text: str
    description: str
    origin: str
    created_at: float
    follows: str | None = None
    status: TaskStatus = "pending"
    result: str = ""
    relaunches: int = 0
    ended_at: float | None = None

    def can_move(self, status: TaskStatus) -> bool:
        if self.status == "pending":
            return status in ("running", "stopped", "handed-off")
        return self.status == "running" and status in FINAL


@dataclass
class Inbox:
    team: str
    mails: list[Mail] = field(default_factory=list)
    delivered: int = 0
    """How many its owner has been shown. The orchestrator's reading it delivers nothing."""


@dataclass
class Job:
    schedule: Schedule
    due: float
    runs: int = 0
    recent: deque[Task] = field(default_factory=deque)


@dataclass
class TeamsState:
    tasks: dict[str, Task] = field(default_factory=dict)
    unfinished: dict[str, Task] = field(default_factory=dict)
    """Oldest first, which makes this the queue."""
    uncollected: dict[str, Task] = field(default_factory=dict)
    unreported_steps: dict[str, Task] = field(default_factory=dict)
    """Steps whose task has ended, and that are not in the chat yet."""
    latest: dict[str, Task] = field(default_factory=dict)
    """Each member's last task."""
    inboxes: dict[str, Inbox] = field(default_factory=dict)
    jobs: dict[str, Job] = field(default_factory=dict)
    jobs_added: int = 0
    spawns: int = 0
    loaded_tools: set[str] = field(default_factory=set)
    ordered_swarm: str | None = None
    """The last swarm that the orchestrator started."""
    reported_step: int = 0
    """The number of the last swarm's report that it was given."""

    def undelivered(self, member: str) -> list[Mail]:
        inbox = self.inboxes.get(member)
        return inbox.mails[inbox.delivered :] if inbox else []

    def apply(self, event: ev.TeamEvent, agents: Agents) -> None:
        match event:
            case ev.TaskCreated():
                self._create(event, agents)
            case ev.TaskMoved():
                self._move(event, agents)
            case ev.TaskRelaunched():
                self.tasks[event.task].relaunches += 1
            case ev.ResultsCollected():
                for task in event.tasks:
                    self.uncollected.pop(task, None)
            case ev.SwarmOrdered():
                self.ordered_swarm = event.swarm
            case ev.SwarmReported():
                self.reported_step = event.step
            case ev.MailSent(mail=mail):
                self.inboxes.setdefault(mail.to, Inbox(event.team)).mails.append(mail)
            case ev.MailRead():
                inbox = self.inboxes[event.member]
                inbox.mails = [m if m.read else replace(m, read=True) for m in inbox.mails]
                inbox.delivered = len(inbox.mails) if event.by_owner else inbox.delivered
            case ev.ScheduleAdded(schedule=schedule):
                self.jobs[schedule.id] = Job(schedule, event.due)
                self.jobs_added += 1
            case ev.ScheduleFired():
                self.jobs[event.id].due = event.due
                self.jobs[event.id].runs += event.ran
            case ev.ScheduleEnded():
                del self.jobs[event.id]
            case ev.ToolsLoaded():
                self.loaded_tools.update(event.names)

    def _create(self, event: ev.TaskCreated, agents: Agents) -> None:
        task = Task(
            event.task,
            event.member,
            event.team,
            event.text,
            event.description,
            event.origin,
            event.at,
            event.follows,
        )
        self.tasks[task.id] = self.unfinished[task.id] = self.latest[task.member] = task
        self.spawns += task.origin == "spawn"
        agents[task.member].set_status("pending", event.at)
        if job := self.jobs.get(task.origin):
            job.recent.append(task)

    def retire_old_run(self, job_id: str, agents: Agents) -> Task | None:
        """A schedule can run for weeks, so its old conversations are left to the journal."""
        job = self.jobs.get(job_id)
        if job is None or len(job.recent) <= RUNS_KEPT:
            return None
        task = job.recent.popleft()
        if self.latest[task.member] is not task or task.id in self.uncollected:
            return None
        agents[task.member].retire()
        task.result = "This old run is kept in the session's journal only. /export shows it."
        return task

    def _move(self, event: ev.TaskMoved, agents: Agents) -> None:
        task = self.tasks[event.task]
        if not task.can_move(event.status):
            raise ValueError(f"{task.id} cannot go from {task.status} to {event.status}")
        task.status = event.status
        if event.status in FINAL:
            task.result, task.ended_at = event.result, event.at
            del self.unfinished[task.id]
            agents[task.member].set_status(event.status, event.at)
            if task.origin == "step":
                self.unreported_steps[task.id] = task
            if task.origin not in USERS_OWN and event.status != "handed-off":
                self.uncollected[task.id] = task
