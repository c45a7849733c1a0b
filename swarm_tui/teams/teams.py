"""What can be done with teams: spawn, hand off, continue and stop."""

from collections.abc import Sequence

from swarm_tui import events as ev
from swarm_tui.agents.review import Review
from swarm_tui.agents.role import Role
from swarm_tui.agents.roster import slug
from swarm_tui.agents.runtime import Runtime
from swarm_tui.errors import Refusal, UsageError, did_you_mean
from swarm_tui.records import ORCHESTRATOR
from swarm_tui.teams.mail import Mailroom
from swarm_tui.teams.mail_tools import mail_tools
from swarm_tui.teams.queue import TaskQueue
from swarm_tui.teams.state import USERS_OWN, Task, TeamsState
from swarm_tui.text import clip_middle, some_of
from swarm_tui.tools.protocol import MAX_OUTPUT_CHARS, Tool

DEFAULT_TEAM = "default"
GO_ON = "You were stopped. Go on from where you were."


def team_name(given: str | None) -> str:
    return slug(given or "") or DEFAULT_TEAM


class Specialist(Role):
    system_note = "Your last message is your result. Mail from others reaches you by itself."

    def __init__(self, teams: "Teams", member: str) -> None:
        self._teams = teams
        self._member = member

    async def tools(self) -> Sequence[Tool]:
        return self._teams.mail_tools

    def before_call(self) -> None:
        self._teams.mailroom.deliver(self._member)


class Teams:
    def __init__(self, runtime: Runtime, state: TeamsState) -> None:
        self.runtime = runtime
        self.state = state
        self.mailroom = Mailroom(state, runtime.log)
        self.queue = TaskQueue(runtime, state, lambda member: Specialist(self, member))
        self.mail_tools = mail_tools(self.mailroom, runtime.agents, self._mail_sent)

    def _mail_sent(self) -> None:
        self.queue.wake_waiters()
        self.runtime.on_rest()

    def task(self, given: str) -> Task:
        name = given.strip().lower()
        if task := self.state.tasks.get(name) or self.state.latest.get(name):
            return task
        known = some_of(self.state.tasks, 30) or "none yet"
        raise Refusal(
            f"There is no task {given!r}.{did_you_mean(name, self.state.tasks)} Tasks: {known}."
        )

    def tasks_of(self, team: str | None) -> list[Task]:
        """The orchestrator's tasks, in one team or in all."""
        tasks = [task for task in self.state.tasks.values() if task.origin not in USERS_OWN]
        if not team:
            return tasks
        if chosen := [task for task in tasks if task.team == team_name(team)]:
            return chosen
        known = some_of({task.team: None for task in tasks}, 30) or "none yet"
        raise Refusal(f"There is no team {team!r}. Teams: {known}.")

    def spawn(
        self, agent_type: str, text: str, team: str | None, origin: str, description: str = ""
    ) -> Task:
        if not text.strip():
            raise UsageError("The task is empty. Say what the member is to do.")
        member = self._recruit(agent_type, team_name(team), description or text, origin)
        return self._brief(member, text, origin, description)

    async def hand_off(self, old: Task, agent_type: str, note: str) -> Task:
        before = self.runtime.agents[old.member]
        changes = await Review(self.runtime).changes(old.member)
        label = f"{old.description} (from {old.member})"
        member = self._recruit(agent_type, old.team, label, "spawn", before.worktree)
        if note:
            self.mailroom.send(
                ORCHESTRATOR, member, old.team, f"Handoff of {old.id}", note, "handoff"
            )
        self.queue.stop(old, f"It was handed to {member} unfinished.", "handed-off")
        parts = [
            f"You take over {old.id} from {old.member}. Its task was:\n{old.text}",
            f"It ended as {old.status}:\n{clip_middle(old.result, MAX_OUTPUT_CHARS)}",
            *(
                f"Its changes, which you see:\n{clip_middle(c.patch, MAX_OUTPUT_CHARS)}"
                for c in changes
            ),
        ]
        return self._brief(member, "\n\n".join(parts), "spawn", label)

    def follow_up(self, member: str, text: str | None = None) -> None:
        """Steer a member. One that has finished or was stopped gets a new task."""
        last = self.state.latest.get(member)
        if self.runtime.agents[member].is_retired:
            raise UsageError(f"{member} is an old scheduled run. Its conversation is in /export.")
        is_unfinished = last is not None and last.id in self.state.unfinished
        if text or not is_unfinished:
            self.runtime.log.emit(ev.Told(member, text or GO_ON, "user" if text else "engine"))
        if is_unfinished:
            return
        origin = (
            "aside" if last is None else last.origin if last.origin in USERS_OWN else "continue"
        )
        if last and last.status != "done" and last.id in self.state.uncollected:
            self.runtime.log.emit(ev.ResultsCollected((last.id,)))
        self.queue.add(member, text or (last.text if last else GO_ON), origin)

    def _recruit(
        self, agent_type: str, team: str, label: str, origin: str, worktree: str | None = None
    ) -> str:
        runtime = self.runtime
        runtime.require_swarms()
        definition = runtime.roster.get(agent_type)
        if origin == "spawn" and self.state.spawns >= (cap := runtime.settings.limits.spawns):
            raise Refusal(
                f"This session has had its {cap} spawns. Finish with what you have, and tell the "
                "user, who can raise limits.spawns."
            )
        return runtime.create_member(
            definition, runtime.model_for(definition), team, label, worktree
        )

    def _brief(self, member: str, text: str, origin: str, description: str) -> Task:
        team = self.runtime.agents[member].team
        self.runtime.log.emit(
            ev.Told(member, f"{text}\n\nYou are {member}, in team {team}.", "task")
        )
        return self.queue.add(member, text, origin, description)
