"""The trunk: the user's history, their uncommitted work, and a commit for each thing that landed."""

import asyncio
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from msgspec.structs import replace

from swarm_tui import events as ev
from swarm_tui.errors import UsageError
from swarm_tui.records import Replayed, Snapshot
from swarm_tui.text import some_of, storable_name
from swarm_tui.work.items import Attempt
from swarm_tui.work.state import WorkState
from swarm_tui.workspace.git import off_loop
from swarm_tui.workspace.project import find_project
from swarm_tui.workspace.repository import Repository
from swarm_tui.workspace.snapshot import take_snapshot
from swarm_tui.workspace.store import mark_in_use


@dataclass
class _Replay:
    commits: list[Replayed] = field(default_factory=list)
    conflicts: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By attempt."""

    @property
    def conflicting_paths(self) -> str:
        return some_of({path: None for paths in self.conflicts.values() for path in paths})


def changed_paths(repository: Repository, before: str, after: str) -> tuple[str, ...]:
    return tuple(storable_name(change.path) for change in repository.changes(before, after))


class Trunk:
    def __init__(self, workspace: Path, store: Path, state: WorkState, log: ev.Log) -> None:
        self.store = store
        self.lock = asyncio.Lock()
        """Held by whoever adds to the trunk or makes it again."""
        self._workspace = workspace
        self._state = state
        self._log = log
        self._repository: Repository | None = None
        self._opening = asyncio.Lock()
        self._looked_at = 0.0

    async def repository(self) -> Repository:
        """It is made on first use, so a session in which nobody writes needs no git."""
        async with self._opening:
            if self._repository is None:
                repository, is_whole = await off_loop(self._open)
                if not is_whole:
                    await self._start_afresh(repository)
                self._repository = repository
        return self._repository

    def _open(self) -> tuple[Repository, bool]:
        repository = Repository(self.store, find_project(self._workspace))
        repository.create()
        mark_in_use(self.store)
        return repository, self._state.snapshot is None or repository.has(self._state.tip)

    async def _start_afresh(self, repository: Repository) -> None:
        snapshot = await off_loop(lambda: take_snapshot(repository))
        if self._state.outstanding():
            text = f"This session's unapplied changes were in {self.store}, which is gone."
            self._log.emit(ev.Noticed(text, "warning"))
        self._log.emit(ev.Discarded(tuple(a.id for a in self._state.attempts.values() if a.base)))
        self._log.emit(ev.TrunkMade(snapshot))

    async def snapshot(self) -> Snapshot:
        """Return the snapshot under the trunk, after taking the first one if there is none yet."""
        if self._state.snapshot is None:
            await self.catch_up()
        assert self._state.snapshot
        return self._state.snapshot

    async def files_of(self, commit: str) -> Hashable:
        """Return a value that is equal for two commits if a check would find the same files."""
        repository = await self.repository()
        tree = await off_loop(lambda: repository.tree_of(commit))
        return tree, self._state.snapshot

    async def catch_up(self) -> None:
        """Put the user's files as they are now under the trunk, unless a swarm is landing on it."""
        asked_at = monotonic()
        await self.repository()
        if self._state.is_trunk_in_use and self._state.snapshot:
            return
        async with self.lock:
            # Members that start together share one look at the files.
            if self._looked_at > asked_at or (self._state.is_trunk_in_use and self._state.snapshot):
                return
            looked_at = monotonic()
            snapshot, replay = await self._on_the_users_files()
            self._looked_at = looked_at
            if replay.conflicts:
                text = (
                    f"Your edits to {replay.conflicting_paths} conflict with changes that are not "
                    "applied yet, so members do not see your newer edits. /apply or /discard ends that."
                )
                self._log.emit(ev.Noticed(text, "warning"))
            elif snapshot != self._state.snapshot:
                self._log.emit(ev.TrunkMade(snapshot, tuple(replay.commits)))

    async def take_off_conflicts(self) -> dict[str, tuple[str, ...]]:
        """Catch up, setting aside the attempts that conflict with the user's edits. Returns those."""
        self._require_rest()
        async with self.lock:
            snapshot, replay = await self._on_the_users_files()
            if replay.conflicts:
                self._log.emit(ev.TrunkMade(snapshot, (*replay.commits,), replay.conflicts))
            return replay.conflicts

    async def take_off(self, unwanted: Collection[str]) -> None:
        self._require_rest()
        async with self.lock:
            self._log.emit(await self.without(unwanted))

    async def without(self, unwanted: Collection[str]) -> ev.TrunkMade:
        """The event that would make the trunk again without these attempts."""
        snapshot = self._state.snapshot
        assert snapshot
        kept = [a for a in self._state.trunk.values() if a.id not in unwanted]
        replay = _Replay()
        if kept:
            repository = await self.repository()
            replay = await off_loop(lambda: _replay(repository, kept, snapshot, is_whole=True))
        if replay.conflicts:
            raise UsageError(
                f"{some_of(replay.conflicts)} builds on that in {replay.conflicting_paths}, and would "
                "have to be discarded with it."
            )
        return ev.TrunkMade(snapshot, (*replay.commits,), dict.fromkeys(unwanted, ()))

    def _require_rest(self) -> None:
        if self._state.is_trunk_in_use:
            raise UsageError("A swarm is landing on the trunk. Wait for it, or stop it.")

    async def _on_the_users_files(self) -> tuple[Snapshot, _Replay]:
        repository, old = await self.repository(), self._state.snapshot
        landed = list(self._state.trunk.values())

        def look() -> tuple[Snapshot, _Replay]:
            new = take_snapshot(repository)
            if old and old.head == new.head:
                is_untouched = new.tree == old.tree and not any(a.applied for a in landed)
                is_all_applied = not any(a.unapplied for a in landed)
                if is_untouched or (
                    is_all_applied and new.tree == repository.tree_of(self._state.tip)
                ):
                    same = [Replayed(a.id, a.commit or "", a.paths) for a in landed]
                    return replace(new, commit=old.commit, tree=old.tree), _Replay(same)
            return new, _replay(repository, landed, new, is_whole=False)

        return await off_loop(look)


def _replay(
    repository: Repository, attempts: list[Attempt], onto: Snapshot, *, is_whole: bool
) -> _Replay:
    """Unless `is_whole`, what has been applied is left out, since the snapshot has it."""
    replay, tip = _Replay(), onto.commit
    for attempt in attempts:
        assert attempt.base and attempt.commit
        theirs = attempt.commit
        if attempt.applied and not is_whole:
            changes = repository.changes(attempt.base, theirs)
            rest = {
                c.path: c.after for c in changes if storable_name(c.path) not in attempt.applied
            }
            if not rest:
                continue
            theirs = repository.tree_with(rest, attempt.base)
        merged = repository.merge(attempt.base, tip, theirs)
        if merged.conflicts:
            replay.conflicts[attempt.id] = tuple(map(storable_name, merged.conflicts))
        elif paths := changed_paths(repository, tip, merged.tree):
            is_in_place = (tip, theirs) == (attempt.base, attempt.commit)
            message = repository.message_of(attempt.commit)
            tip = theirs if is_in_place else repository.commit(merged.tree, tip, message)
            replay.commits.append(Replayed(attempt.id, tip, paths))
    return replay
