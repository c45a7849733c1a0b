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
class Applied:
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

    async def apply(self, member: str | None = None) -> list[Applied]:
        outcomes = [
            await self._apply(changes.name) for changes in await self.require_changes(member)
        ]
        for outcome in outcomes:
            self.runtime.log.emit(ev.Noticed(outcome.text, "info" if outcome.ok else "warning"))
        return outcomes

    async def _apply(self, name: str) -> Applied:
        try:
            self._require_at_rest(name)
            files = await self.runtime.worktrees.apply(name)
        except SwarmError as error:
            folder = self.runtime.worktrees.root(name).path
            cause = str(error).rstrip(".")
            return Applied(
                False, f"Nothing of {name} was applied: {cause}. Its work is in {folder}"
            )
        return Applied(True, f"Applied {counted(len(files), 'file')} of {name}: {some_of(files)}")

    async def discard(self, member: str | None = None) -> None:
        doomed = await self.require_changes(member)
        for changes in doomed:
            self._require_at_rest(changes.name)
        for changes in doomed:
            await self.runtime.worktrees.discard(changes.name)
            text = f"Discarded the changes of {changes.name}: {some_of(changes.files)}"
            self.runtime.log.emit(ev.Noticed(text))

    async def tidy(self, name: str) -> None:
        """Free the disk of a copy that holds no work."""
        await self.runtime.worktrees.discard_if_unchanged(name, lambda: bool(self._users(name)))

    async def require_changes(self, member: str | None) -> list[Changes]:
        if found := await self.changes(member):
            return found
        raise UsageError(
            f"{member} has no unapplied changes." if member else "No member has changes."
        )

    def _users(self, name: str) -> list[str]:
        at_work = (*BUSY, "pending", "waiting")
        members = self.runtime.agents.members
        return [agent.id for agent in members if agent.worktree == name and agent.status in at_work]

    def _require_at_rest(self, name: str) -> None:
        agents = self.runtime.agents
        if writers := [user for user in self._users(name) if can_write(agents[user].definition)]:
            raise UsageError(f"{some_of(writers)} is still at work. Wait for it, or stop it.")
