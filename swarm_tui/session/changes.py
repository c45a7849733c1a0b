"""The session's commands for members' changes: seeing, applying and branching them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from swarm_tui import events as ev
from swarm_tui.session.assembly import Engine
from swarm_tui.work import picking
from swarm_tui.work.review import ShownCommit
from swarm_tui.work.scheduler import Job
from swarm_tui.work.selection import Selection


class Changes:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._review = engine.review

    async def select(self, names: Sequence[str] = ()) -> Selection:
        """Members, keys, attempts or paths. With none, the trunk. Raises if that is no change."""
        await self._saved()
        return await self._review.select(names)

    async def select_everything(self) -> Selection:
        """All that is outstanding. Raises if that is nothing."""
        await self._saved()
        everything = self.outstanding()
        return everything if everything.pieces else await self.select()

    def outstanding(self) -> Selection:
        """All that is neither applied nor discarded, with the work that is set aside."""
        return self._review.everything()

    def note_on_set_aside(self) -> str:
        return self._review.note_on_set_aside()

    async def show(self, selection: Selection) -> list[ShownCommit]:
        return await self._review.show(selection)

    async def apply(self, selection: Selection, *, on_any_branch: bool = False) -> str:
        """Raises `EditsConflict`, `OtherBranch` or another `SwarmError`, having changed nothing."""
        return await self._review.apply(selection, on_any_branch=on_any_branch)

    async def send_back_conflicts(self) -> str:
        """Have authors merge what conflicts with the user's edits. Returns who will, if anybody."""
        engine = self._engine
        sent = await engine.teams.send_back_conflicts("aside")
        if sent:
            engine.lift_halt()
            engine.log.emit(ev.Noticed(sent))
            engine.go()
        return sent

    def rivals(self, name: str = "") -> Selection:
        """The attempts at one key, to compare. `name` is the key or one of them."""
        return picking.rivals(self._engine.state.work, name)

    def pick(self, name: str) -> None:
        """Have this attempt checked, and put on the trunk in place of the one that landed."""
        engine = self._engine
        attempt = picking.check_pickable(engine.state.work, name)
        engine.scheduler.add_errand(
            Job("picking", partial(picking.pick, engine.work, attempt), "errand")
        )
        engine.go()

    async def undo(self) -> str:
        return await self._review.undo()

    async def discard(self, selection: Selection) -> str:
        return await self._review.discard(selection)

    async def branch(self, name: str) -> str:
        await self.check_branch_name(name)
        return await self._engine.branches.write(name)

    async def check_branch_name(self, name: str) -> None:
        await self._engine.branches.check_name(name)

    def keep_on_branch(self, name: str) -> None:
        """Write the trunk there however this run ends."""
        self._engine.log.emit(ev.BranchWanted(name))

    async def write_out_unapplied(self) -> dict[str, Path]:
        return await self._review.write_out_unapplied()

    async def _saved(self) -> None:
        """What a stop or a crash has left in the copies is saved first."""
        scheduler = self._engine.scheduler
        scheduler.advance()
        await scheduler.until(lambda: not scheduler.has_chores())
