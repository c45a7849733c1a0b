"""Who works in which copy, and getting attempts' changes into and out of the copies.

A member has a copy for the length of its turn. An attempt names a copy for as long as changes of
its own may be there and in no commit, so after a crash the journal says what to save.
"""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial

from swarm_tui import events as ev
from swarm_tui.agents.roster import WRITING_TOOLS, can_write
from swarm_tui.agents.runtime import Runtime
from swarm_tui.errors import SwarmError
from swarm_tui.settings.programs import PREFIX, is_program
from swarm_tui.text import storable_name
from swarm_tui.work.feedback import markers_note
from swarm_tui.work.items import Attempt
from swarm_tui.work.scheduler import Job, Scheduler, side_by_side
from swarm_tui.work.state import WorkState
from swarm_tui.work.trunk import Trunk, changed_paths
from swarm_tui.workspace.copies import COPIES, CopyFolder
from swarm_tui.workspace.git import THREADS, off_loop
from swarm_tui.workspace.repository import Repository
from swarm_tui.workspace.root import Root
from swarm_tui.workspace.shells import Shells
from swarm_tui.workspace.store import throw_away


class Workplaces:
    def __init__(
        self, runtime: Runtime, state: WorkState, scheduler: Scheduler, trunk: Trunk, shells: Shells
    ) -> None:
        self._runtime = runtime
        self._log = runtime.log
        self._state = state
        self._scheduler = scheduler
        self._trunk = trunk
        self._shells = shells
        self._held: dict[str, str] = {}
        """The copy of each member whose turn is running."""
        self._last_users: dict[str, str] = {}
        """The copies that may be used again."""
        self._head_starts: dict[str, list[asyncio.Task[None]]] = {}
        """By member: the making of its copy, begun before it has asked for one."""
        self._views: dict[str, tuple[str, Root]] = {}
        """The commit that each reader is looking at."""
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._new_copies = asyncio.Semaphore(THREADS - 1)
        """One thread stays free, or a member whose copy is ready would wait for the others'."""
        self._unswept: set[str] = set()
        self._unsavable: set[str] = set()
        self._have_scratch: set[str] = set()
        self._from_earlier = {path.name for path in (trunk.store / COPIES).glob("*")}

    @asynccontextmanager
    async def occupied_by(self, member: str) -> AsyncIterator[None]:
        """After a stop, the saving is left to a chore, so that the stop itself takes no time."""
        definition = self._runtime.agents[member].definition
        if can_write(definition):
            writing = [tool for tool in definition.tools if tool in WRITING_TOOLS]
            model = self._runtime.agents[member].model
            program = model.removeprefix(PREFIX) if is_program(model) else None
            await self._runtime.approvals.ask_about_writers(writing, program)
            self._have_scratch.add(member)
        head_starts = [self._make_copy_early(member)] if can_write(definition) else []
        try:
            async with side_by_side(head_starts) as begun:
                self._head_starts[member] = begun
                yield
            if attempt := self._state.in_copies.get(self._held.get(member, "")):
                await self._shells.release(member)
                await self._save_or_warn(attempt)
        finally:
            try:
                await self._shells.release(member)
            finally:
                self._held.pop(member, None)
                self._head_starts.pop(member, None)
                self._views.pop(member, None)

    async def root_for(self, member: str) -> Root | None:
        """A writer must have an open attempt. For a reader, None is the user's own files."""
        attempts = self._unsubmitted(member)
        try:
            if not can_write(self._runtime.agents[member].definition):
                return await self._view(member, attempts)
            attempt = next((a for a in attempts if a.copy), attempts[0])
            sources = self._sources(attempts)
            is_there = attempt.copy and attempt.copy == self._held.get(member)
            if not (is_there and all(source is attempt for source in sources)):
                await self._place(attempt, sources)
        except SwarmError as error:
            raise SwarmError(f"A copy of the project could not be made: {error}") from None
        assert attempt.copy and attempt.snapshot
        return CopyFolder.named(await self._trunk.repository(), attempt.copy).root(attempt.snapshot)

    async def save(self, attempt: Attempt, *, keeps_copy: bool = False) -> None:
        """Make a commit of its changes so far."""
        name = attempt.copy
        if name is None:
            return
        repository = await self._trunk.repository()
        async with self._locks[name]:
            if attempt.copy != name:
                return
            assert attempt.base and attempt.commit
            base, last = attempt.base, attempt.commit

            def record() -> tuple[str, tuple[str, ...]]:
                tree = CopyFolder.named(repository, name).save()
                if tree is None:
                    return last, attempt.paths
                return _commit(repository, attempt, base, tree)

            commit, paths = await off_loop(record)
            self._log.emit(ev.AttemptSaved(attempt.id, base, commit, paths, keeps_copy))
            self._last_users[name] = attempt.member
            self._unswept.add(name)

    async def hand_in(self, attempt: Attempt) -> None:
        """Save what the member has changed as this attempt's, now that the attempt is to end.

        A member with several keys has one copy for them all. A file that is itself one of its
        other keys stays there, and all else goes with this attempt.
        """
        member = attempt.member
        attempts = self._unsubmitted(member)
        sources = self._sources(attempts)
        if not (sources and can_write(self._runtime.agents[member].definition)):
            return
        await self.root_for(member)
        placed = self._state.in_copies[self._held[member]]
        await self.save(placed)
        others = [other for other in attempts if other is not attempt]
        if not others:
            return
        repository, staying = await self._trunk.repository(), {other.key for other in others}
        keeper = others[0] if placed is attempt else placed
        base, commit = placed.base or "", placed.commit or ""

        def share_of(owner: Attempt) -> ev.AttemptSaved:
            changes = repository.changes(base, commit)
            own = {c.path: c.after for c in changes if (c.path in staying) == (owner is keeper)}
            tree = repository.tree_with(own, base)
            return ev.AttemptSaved(owner.id, base, *_commit(repository, owner, base, tree))

        for event in await off_loop(lambda: [share_of(attempt), share_of(keeper)]):
            self._log.emit(event)

    def chores(self) -> Iterator[Job]:
        held = set(self._held.values())
        for name, attempt in self._state.in_copies.items():
            if name not in held and name not in self._unsavable:
                yield Job(f"save {name}", partial(self._save_or_warn, attempt), "chore")
        if (self._unswept or self._from_earlier) and not self._scheduler.is_working:
            in_use = self._state.in_copies.keys() | held
            if (self._unswept | self._from_earlier) - in_use:
                yield Job("sweep", self._sweep, "chore")

    @property
    def has_unsaved(self) -> bool:
        return bool(self._state.in_copies or self._unsavable)

    def _unsubmitted(self, member: str) -> list[Attempt]:
        return [attempt for attempt in self._state.open_of(member) if not attempt.is_submitted]

    def _sources(self, attempts: list[Attempt]) -> list[Attempt]:
        """Return the attempts that hold the changes which these have so far, or take over."""
        found = (self._state.inherited_by(attempt) for attempt in attempts)
        return list({source.id: source for source in found if source}.values())

    async def _save_or_warn(self, attempt: Attempt) -> None:
        name = attempt.copy or ""
        try:
            await self.save(attempt)
        except SwarmError as error:
            self._unsavable.add(name)
            text = (
                f"The changes of {attempt.member} could not be saved: {error} They are in "
                f"{self._trunk.store / COPIES / name / 'tree'}, and reopening the session tries again."
            )
            self._log.emit(ev.Noticed(text, "error"))

    async def _save_when_left(self, source: Attempt, member: str) -> None:
        """A member that was stopped for a handoff may not have let go of its copy yet."""
        if source.member != member:
            await self._scheduler.until(lambda: self._held.get(source.member, "") != source.copy)
        await self.save(source)

    async def _make_copy_early(self, member: str) -> None:
        """A new copy of a large project takes a while, so it is made while the model thinks."""
        are_all_held = self._last_users.keys() <= set(self._held.values())
        if are_all_held and self._state.snapshot and member not in self._held:
            # If it fails, it is tried again when the member needs it, and reported then.
            with suppress(SwarmError):
                await self._fill(member, self._state.tip, self._state.tip)

    async def _place(self, attempt: Attempt, sources: list[Attempt]) -> None:
        """Give the attempt a copy of the trunk's tip, with the changes of `sources` merged in."""
        member, state = attempt.member, self._state
        # If it came after the filling below, it would take the member's changes away again.
        if head_starts := self._head_starts.get(member):
            await asyncio.wait(head_starts)
        for source in sources:
            await self._save_when_left(source, member)
        await self._trunk.snapshot()
        repository, tip = await self._trunk.repository(), state.tip
        changed = [source for source in sources if source.paths]

        def combine() -> tuple[str, tuple[str, ...], set[str]]:
            tree, conflicts = tip, set[str]()
            for source in changed:
                merged = repository.merge(source.base or "", tree, source.commit or "")
                tree = merged.tree
                conflicts.update(map(storable_name, merged.conflicts))
            return *_commit(repository, attempt, tip, tree), conflicts

        commit, paths, conflicts = await off_loop(combine) if changed else (tip, (), set())
        name = await self._fill(member, tip, commit)
        known = {path for source in changed for path in source.conflicts}
        marked = tuple(sorted(conflicts | known))
        others = tuple(source.id for source in sources if source is not attempt)
        self._log.emit(ev.AttemptPlaced(attempt.id, name, tip, commit, paths, marked, others))
        seen = self._runtime.agents[member].seen_files
        if conflicts or not sources:
            seen.clear()
        if news := conflicts - known:
            self._runtime.tell(member, markers_note(sorted(news)))
        await self._log.flushed()

    async def _view(self, member: str, attempts: list[Attempt]) -> Root | None:
        """A reader sees the work that it was handed, or the trunk if that has more than the user."""
        sources = self._sources(attempts)
        for source in sources:
            await self._save_when_left(source, member)
        commit = next((source.commit for source in sources if source.paths), None)
        if commit is None and any(a.unapplied for a in self._state.trunk.values()):
            commit = self._state.tip
        if commit is None:
            return None
        if self._views.get(member, ("", None))[0] != commit:
            name = await self._fill(member, commit, commit)
            assert self._state.snapshot
            copy = CopyFolder.named(await self._trunk.repository(), name)
            self._views[member] = (commit, copy.root(self._state.snapshot))
        return self._views[member][1]

    async def _fill(self, member: str, base: str, commit: str) -> str:
        repository = await self._trunk.repository()
        name = self._held[member] = self._held.get(member) or self._free_copy(member)
        if unsaved := self._state.in_copies.get(name):
            await self.save(unsaved)
        # The journal must not name this copy for work that is about to leave it.
        await self._log.flushed()
        snapshot, copy = self._state.snapshot, CopyFolder.named(repository, name)
        assert snapshot
        async with self._locks[name]:
            self._last_users[name] = member
            self._unswept.add(name)
            is_new = not copy.folder.exists()
            try:
                async with self._new_copies if is_new else nullcontext():
                    self._warn(await off_loop(lambda: copy.fill(member, snapshot, base, commit)))
            except SwarmError:
                # If it has filled the disk, the journal and the other members need that space.
                if is_new:
                    await off_loop(lambda: throw_away(copy.folder))
                raise
        return name

    def _free_copy(self, member: str) -> str:
        """Its own last one is best, since its build products are there."""
        taken = self._state.in_copies.keys() | self._held.values() | self._unsavable
        free = [name for name in self._last_users if name not in taken]
        own = [name for name in free if self._last_users[name] == member]
        return next(iter(own or free), f"copy-{secrets.token_hex(3)}")

    async def _sweep(self) -> None:
        """At rest, shelve what members left, and delete the copies of a program that was killed."""
        for name in self._unswept | self._from_earlier:
            async with self._locks[name]:
                if name in self._state.in_copies or name in self._held.values():
                    continue
                self._unswept.discard(name)
                self._from_earlier.discard(name)
                try:
                    await self._sweep_one(name)
                except SwarmError as error:
                    self._unsavable.add(name)
                    self._warn(f"The copy {self._trunk.store / COPIES / name} is kept: {error}")
        await self._forget_finished()

    async def _sweep_one(self, name: str) -> None:
        folder = self._trunk.store / COPIES / name
        # One that was never filled has nothing to shelve, and goes even when the disk is full.
        if CopyFolder.has_owner(folder):
            copy = CopyFolder(await self._trunk.repository(), folder)
            self._warn(await off_loop(copy.shelve))
        if name not in self._last_users:
            with suppress(SwarmError):
                await off_loop(lambda: throw_away(folder))

    async def _forget_finished(self) -> None:
        """A member that is done has no more use for its home and caches. One that is stopped may."""
        for member in list(self._have_scratch):
            if self._runtime.agents[member].status in ("done", "handed-off"):
                self._have_scratch.discard(member)
                await self._shells.forget(member)

    def _warn(self, note: str) -> None:
        if note:
            self._log.emit(ev.Noticed(note, "warning"))


def _commit(
    repository: Repository, attempt: Attempt, base: str, tree: str
) -> tuple[str, tuple[str, ...]]:
    """A commit of this tree with the paths that it changes. With no changes, it is `base` itself."""
    paths = changed_paths(repository, base, tree)
    if not paths:
        return base, ()
    commit = repository.commit(tree, base, f"{attempt.id} of {attempt.member}")
    repository.name(attempt.id, commit)
    return commit, paths
