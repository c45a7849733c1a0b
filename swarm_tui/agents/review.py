"""Looking at members' changes, and applying or discarding them."""

import asyncio
from dataclasses import dataclass

from swarm_tui import events as ev
from swarm_tui.agents.roster import can_write
from swarm_tui.agents.runtime import Runtime
from swarm_tui.agents.state import BUSY
from swarm_tui.errors import SwarmError, UsageError
from swarm_tui.text import counted, some_of
from swarm_tui.workspace.worktrees import Changes


@dataclass(frozen=True)
class Reviewed:
    ok: bool
    text: str


@dataclass(frozen=True)
class Review:
    runtime: Runtime

    async def changes(self, member: str | None = None) -> list[Changes]:
        """Of one member, or of all that have any."""
        worktrees = self.runtime.worktrees
        names = worktrees.names() if member is None else [self.runtime.agents[member].worktree]
        found = await asyncio.gather(*(worktrees.changes(name) for name in names if name))
        return [changes for changes in found if changes.files]

    async def apply(
        self, member: str | None = None, *, only_finished: bool = False
    ) -> list[Reviewed]:
        names = [changes.name for changes in await self.require_changes(member)]
        outcomes = [
            await self._apply(n) for n in names if not only_finished or self._is_finished(n)
        ]
        for outcome in outcomes:
            self.runtime.log.emit(ev.Noticed(outcome.text, "info" if outcome.ok else "warning"))
        return outcomes

    async def _apply(self, name: str) -> Reviewed:
        try:
            self._require_at_rest(name)
            removal = await self.runtime.worktrees.apply(name)
        except SwarmError as error:
            folder = self.runtime.worktrees.root(name).path
            cause = str(error).rstrip(".")
            return Reviewed(
                False, f"Nothing of {name} was applied: {cause}. Its work is in {folder}"
            )
        text = f"Applied {counted(len(removal.files), 'file')} of {name}: {some_of(removal.files)}"
        return Reviewed(True, f"{text}\n{removal.note}".strip())

    def _is_finished(self, name: str) -> bool:
        members = self.runtime.agents.members
        writers = [a for a in members if a.worktree == name and can_write(a.definition)]
        return bool(writers) and writers[-1].status == "done"

    async def discard(self, member: str | None = None) -> list[Reviewed]:
        doomed, outcomes = await self.require_changes(member), []
        for changes in doomed:
            self._require_at_rest(changes.name)
        for changes in doomed:
            await self.runtime.worktrees.discard(changes.name)
            outcomes.append(
                Reviewed(True, f"Discarded the changes of {changes.name}: {some_of(changes.files)}")
            )
            self.runtime.log.emit(ev.Noticed(outcomes[-1].text))
        return outcomes

    async def tidy(self, name: str) -> None:
        """Free the disk of a copy with no changes."""
        worktrees = self.runtime.worktrees
        if note := await worktrees.discard_if_unchanged(name, lambda: bool(self._users(name))):
            self.runtime.log.emit(ev.Noticed(note, "warning"))

    async def require_changes(self, member: str | None) -> list[Changes]:
        if found := await self.changes(member):
            return found
        raise UsageError(
            f"{member} has no unapplied changes." if member else "No member has changes."
        )

    def _users(self, name: str) -> list[str]:
        # In a session that was opened only to apply, those that wait will never start.
        at_work = (*BUSY, "pending", "waiting") if self.runtime.work else ()
        members = self.runtime.agents.members
        return [agent.id for agent in members if agent.worktree == name and agent.status in at_work]

    def _require_at_rest(self, name: str) -> None:
        agents = self.runtime.agents
        if writers := [user for user in self._users(name) if can_write(agents[user].definition)]:
            raise UsageError(f"{some_of(writers)} is still at work. Wait for it, or stop it.")
