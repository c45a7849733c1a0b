"""Recurring jobs."""

import asyncio
from datetime import datetime

from swarm_tui import events as ev
from swarm_tui.errors import Refusal, SwarmError
from swarm_tui.records import Schedule
from swarm_tui.teams.clock import Clock, next_daily, parse_duration, parse_time_of_day
from swarm_tui.teams.state import Job
from swarm_tui.teams.teams import Teams, team_name
from swarm_tui.text import counted, one_line, short_duration, some_of
from swarm_tui.tools.protocol import Arguments

SHORTEST_INTERVAL = 1
MAX_JOBS = 20
WAIT_SECONDS = 60


class NewJob(Arguments):
    agent_type: str | None = None
    task: str | None = None
    team: str | None = None
    every: str | float | None = None
    daily_at: str | None = None
    first_delay: str | float | None = None
    max_runs: int | None = None


class Schedules:
    def __init__(self, teams: Teams, clock: Clock) -> None:
        self.clock = clock
        self.repeats_endlessly = True
        """Off with no UI, where a job with no `max_runs` would never let the command return."""
        self._teams = teams
        self._jobs = teams.state.jobs
        self._log = teams.runtime.log
        self._timer: asyncio.Task[None] | None = None

    def add(self, new: NewJob) -> Job:
        self._teams.runtime.require_swarms()
        if not (new.agent_type and new.task) or bool(new.every) == bool(new.daily_at):
            raise Refusal("A schedule needs agent_type, task, and either every or daily_at.")
        every = parse_duration(new.every, "every") if new.every else None
        if every is not None and every < SHORTEST_INTERVAL:
            raise Refusal(f"every must be at least {SHORTEST_INTERVAL}s.")
        if (new.max_runs or 0) < 0:
            raise Refusal("max_runs must be 1 or more, or left out for no bound.")
        if len(self._jobs) >= MAX_JOBS:
            raise Refusal(f"There are already {MAX_JOBS} schedules. Cancel one first.")
        definition = self._teams.runtime.roster.get(new.agent_type)
        self._teams.runtime.model_for(definition)
        schedule = Schedule(
            f"job-{self._teams.state.jobs_added + 1}",
            definition.name,
            new.task,
            team_name(new.team),
            every,
            parse_time_of_day(new.daily_at) if new.daily_at else None,
            new.max_runs or None,
        )
        now = self.clock.now()
        due = self._next_due(schedule, now, now)
        if new.first_delay not in (None, ""):
            earliest = now + parse_duration(new.first_delay or 0, "first_delay")
            due = earliest if every else self._next_due(schedule, earliest, earliest)
        self._log.emit(ev.ScheduleAdded(schedule, due))
        self.start()
        return self._jobs[schedule.id]

    def cancel(self, job_id: str) -> None:
        if job_id not in self._jobs:
            raise Refusal(
                f"There is no schedule {job_id!r}. Schedules: {some_of(self._jobs) or 'none'}."
            )
        self._log.emit(ev.ScheduleEnded(job_id))

    def describe(self, job: Job) -> str:
        schedule = job.schedule
        when = (
            f"every {short_duration(schedule.every)}"
            if schedule.every
            else f"daily at {schedule.daily_at}"
        )
        due = datetime.fromtimestamp(job.due, self.clock.zone())
        runs = counted(job.runs, "run") + (f" of {schedule.max_runs}" if schedule.max_runs else "")
        return (
            f"{schedule.id}: {schedule.agent_type} in team {schedule.team}, {when}, {runs}, "
            f"next {due:%Y-%m-%d %H:%M:%S}. {one_line(schedule.task, 120)}"
        )

    def has_run_coming(self) -> bool:
        """With no UI, a job that is due soon is waited for, unless it would never let us return."""
        soon = self.clock.now() + WAIT_SECONDS
        is_coming = (job.schedule.max_runs and job.due < soon for job in self._jobs.values())
        return not self.repeats_endlessly and any(is_coming)

    def start(self) -> None:
        self.pause()
        if self._jobs:
            self._timer = asyncio.create_task(self._tick())

    def pause(self) -> None:
        if self._timer:
            self._timer.cancel()

    async def _tick(self) -> None:
        while live := [job for job in self._jobs.values() if self._may_run(job)]:
            job = min(live, key=lambda job: job.due)
            await self.clock.sleep_until(job.due)
            if job.schedule.id in self._jobs:
                self._fire(job)
                self._teams.work.scheduler.advance()

    def _may_run(self, job: Job) -> bool:
        return self.repeats_endlessly or bool(job.schedule.max_runs) or not job.runs

    def _fire(self, job: Job) -> None:
        schedule = job.schedule
        is_still_going = job.recent and job.recent[-1].ended_at is None
        runs = not (is_still_going or self._teams.work.scheduler.halted())
        try:
            if runs:
                self._teams.spawn(schedule.agent_type, schedule.task, schedule.team, schedule.id)
        except SwarmError as error:
            runs = False
            self._log.emit(ev.Noticed(f"{schedule.id} did not run: {error}", "warning"))
        due = self._next_due(schedule, job.due, self.clock.now())
        self._log.emit(ev.ScheduleFired(schedule.id, runs, due))
        if job.runs == schedule.max_runs:
            self._log.emit(ev.ScheduleEnded(schedule.id))

    def _next_due(self, schedule: Schedule, last: float, now: float) -> float:
        """Runs that were missed while the app was closed are not made up one by one."""
        if schedule.every:
            return last + ((now - last) // schedule.every + 1) * schedule.every
        return next_daily(schedule.daily_at or "", now, self.clock.zone())
