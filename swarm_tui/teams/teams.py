"""What can be done with teams: spawn, hand off, continue and stop."""

from collections.abc import Sequence

from swarm_tui import events as ev
from swarm_tui.agents.role import Role
from swarm_tui.agents.roster import can_write, slug
from swarm_tui.agents.state import AgentState
from swarm_tui.errors import Refusal, UsageError, did_you_mean
from swarm_tui.messages import Image
from swarm_tui.records import ORCHESTRATOR
from swarm_tui.teams.mail import Mailroom
from swarm_tui.teams.mail_tools import mail_tools
from swarm_tui.teams.queue import TaskQueue
from swarm_tui.teams.state import USERS_OWN, Task, TeamsState
from swarm_tui.text import clip_middle, some_of
from swarm_tui.tools.protocol import MAX_OUTPUT_CHARS, Tool
from swarm_tui.work.attempts import Work
from swarm_tui.work.feedback import markers_note
from swarm_tui.work.items import Attempt
from swarm_tui.work.review import Review
from swarm_tui.work.selection import named_attempts, selection_of
from swarm_tui.workspace.root import Root

DEFAULT_TEAM = "default"
GO_ON = "You were stopped. Go on from where you were."
TEAMMATES_NAMED = 12
_TEAMMATES = "Also at work in your team, each on a task of its own:"
_SCHEDULED = (
    " This is one run of a recurring job. You know nothing of its earlier runs, and the user may "
    "be away."
)


def team_name(given: str | None) -> str:
    return slug(given or "") or DEFAULT_TEAM


def _note_for(agent: AgentState) -> str:
    lines = [
        "Your turn ends when you reply with no tool call. That last message is your result, and "
        "whoever gave you the task reads nothing else of yours, so make it complete.",
        "No other agent sees your conversation. Reach them with swarm_send. Their mail comes to "
        "you by itself, but only while you work. If you cannot go on without an answer, end your "
        "turn with the question as your result.",
    ]
    if can_write(agent.definition):
        lines.append(
            "Ending your turn submits all that you have changed, so delete any scratch files first. "
            "It is merged into the trunk, which is the project with all finished work, and a "
            "conflict comes back to you."
        )
    if any(isinstance(event, ev.Told) and event.source == "board" for event in agent.history):
        lines.append("You now work outside your swarm, so its board tools and `check` are gone.")
    return "\n".join(lines)


class Specialist(Role):
    def __init__(self, teams: "Teams", member: str) -> None:
        self._teams = teams
        self._member = member
        self._agent = teams.runtime.agents[member]
        self.system_note = _note_for(self._agent)

    async def tools(self) -> Sequence[Tool]:
        return self._teams.mail_tools

    async def root(self) -> Root | None:
        return await self._teams.work.places.root_for(self._member)

    async def before_call(self) -> None:
        await self.root()
        if not self._agent.messages:
            self._introduce_teammates()
        self._teams.mailroom.deliver(self._member)

    async def before_ending(self) -> None:
        self._teams.mailroom.deliver(self._member)

    def _introduce_teammates(self) -> None:
        """This waits for the first call, so that those spawned just after the member are known."""
        if any(told.text.startswith(_TEAMMATES) for told in self._agent.queued):
            return
        lines = [
            f"{task.member}: {task.description}"
            for task in self._teams.state.unfinished.values()
            if task.team == self._agent.team
            and task.member != self._member
            and task.origin not in USERS_OWN
        ]
        if len(lines) > TEAMMATES_NAMED:
            lines[TEAMMATES_NAMED:] = [f"And {len(lines) - TEAMMATES_NAMED} more."]
        if lines:
            self._teams.runtime.tell(self._member, "\n".join([_TEAMMATES, *lines]))


class Teams:
    def __init__(self, work: Work, review: Review, state: TeamsState) -> None:
        self.work = work
        self.review = review
        self.runtime = work.runtime
        self.state = state
        self.mailroom = Mailroom(state, work.runtime.log)
        self.queue = TaskQueue(work, state, lambda member: Specialist(self, member))
        self.mail_tools = mail_tools(self.mailroom, work.runtime.agents)

    @property
    def is_called_away(self) -> bool:
        """Whether the user or a member waits for the orchestrator, which must then stop waiting."""
        is_asked = any(mail.type == "question" for mail in self.state.undelivered(ORCHESTRATOR))
        return is_asked or self.runtime.agents[ORCHESTRATOR].is_steered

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
        patch = await self._patch_of(old)
        label = f"{old.description} (from {old.member})"
        member = self._recruit(agent_type, old.team, label, "spawn")
        if note:
            self.mailroom.send(
                ORCHESTRATOR, member, old.team, f"Handoff of {old.id}", note, "handoff"
            )
        self.queue.stop(old, f"It was handed to {member} unfinished.", "handed-off")
        parts = [
            f"You take over {old.id} from {old.member}. Its task was:\n{old.text}",
            f"It ended as {old.status}:\n{clip_middle(old.result, MAX_OUTPUT_CHARS)}",
        ]
        if patch:
            shown = clip_middle(patch, MAX_OUTPUT_CHARS)
            parts.append(f"Its changes, which are already in the files that you see:\n{shown}")
        parts.append(
            "The orchestrator's mail, which follows, says what you are to do with this."
            if note
            else "Go on from there in your own role. Do not redo what is done."
        )
        return self._brief(member, "\n\n".join(parts), "spawn", label, self.queue.last_attempt(old))

    async def send_back_conflicts(self, origin: str) -> str:
        """Have authors merge landed work with the user's newer edits. Returns a sentence on who will."""
        state = self.work.state
        at_work = {task.member for task in self.state.unfinished.values()}
        if busy := sorted({a.member for a in state.unapplied_on_trunk()} & at_work):
            raise UsageError(f"It can go back to its author once {some_of(busy)} has finished.")
        tasks = []
        for name, conflicts in (await self.work.trunk.take_off_conflicts()).items():
            task = self._send_back(state.attempts[name], conflicts, origin)
            tasks.append(f"{task.member} as {task.id}")
        return (
            f"It has gone back to {some_of(tasks)}, to be merged with those edits." if tasks else ""
        )

    def _send_back(self, attempt: Attempt, conflicts: Sequence[str], origin: str) -> Task:
        subject = attempt.key or attempt.item.about.title
        text = (
            f"Your work on this had landed: {subject}\nThe user has since edited the same lines, and "
            f"their edits are on the trunk now. {markers_note(conflicts)} Then end your turn, which "
            "submits it. There is no board for this."
        )
        return self.queue.add(
            attempt.member, text, origin, f"Merge with newer edits: {subject}", attempt.id
        )

    async def _patch_of(self, task: Task) -> str:
        state = self.work.state
        attempts = named_attempts(state, task.id)
        for attempt in attempts:
            await self.work.places.save(attempt, keeps_copy=True)
        selection = selection_of(state, [a for a in attempts if not a.is_taken_over])
        shown = await self.review.show(selection) if selection.pieces else []
        return "\n".join(commit.patch for commit in shown)

    def follow_up(
        self,
        member: str,
        text: str | None = None,
        *,
        on: Attempt | None = None,
        origin: str = "",
        images: tuple[Image, ...] = (),
    ) -> Task:
        """Steer a member. One that has finished or was stopped gets a new task.

        With `on`, that task goes on from this attempt, and has to pass what it had to pass.
        """
        last = self.state.latest.get(member)
        if self.runtime.agents[member].is_retired:
            raise UsageError(f"{member} is an old scheduled run. Its conversation is in /export.")
        if text or not (last and last.ended_at is None):
            self.runtime.log.emit(
                ev.Told(member, text or GO_ON, "user" if text else "engine", images)
            )
        if last and last.ended_at is None:
            return last
        if last and last.status != "done" and last.id in self.state.uncollected:
            self.runtime.log.emit(ev.ResultsCollected((last.id,)))
        usual = "aside" if last is None else last.origin if last.origin in USERS_OWN else "continue"
        follows = on.id if on else self.queue.last_attempt(last) if last else None
        return self.queue.add(
            member, text or (last.text if last else GO_ON), origin or usual, follows=follows
        )

    def go_on(self, members: Sequence[str]) -> None:
        """Continue those of these members that were stopped or have failed."""
        continued = []
        for member in members:
            if self.runtime.agents[member].status in ("stopped", "failed"):
                self.follow_up(member)
                task = self.state.latest[member]
                if task.origin == "continue":
                    continued.append(f"{member} as {task.id}")
        if continued:
            text = f"The user has continued {', '.join(continued)}. Do not spawn them again."
            self.runtime.tell(ORCHESTRATOR, text)

    def _recruit(self, agent_type: str, team: str, label: str, origin: str) -> str:
        runtime = self.runtime
        runtime.require_swarms()
        definition = runtime.roster.get(agent_type)
        if origin == "spawn" and self.state.spawns >= (cap := runtime.settings.limits.spawns):
            raise Refusal(
                f"This session has had its {cap} spawns. Finish with what you have, and tell the "
                "user, who can raise limits.spawns."
            )
        return runtime.create_member(definition, runtime.model_for(definition), team, label)

    def _brief(
        self, member: str, text: str, origin: str, description: str, follows: str | None = None
    ) -> Task:
        team = self.runtime.agents[member].team
        who = f"You are {member}, in team {team}."
        if origin in self.state.jobs:
            who += _SCHEDULED
        self.runtime.log.emit(ev.Told(member, f"{text}\n\n{who}", "task"))
        return self.queue.add(member, text, origin, description, follows)
