"""Looking at members' changes, and applying, undoing or discarding them."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from swarm_tui import events as ev
from swarm_tui.errors import SwarmError, UsageError
from swarm_tui.settings import user_state
from swarm_tui.text import counted, some_of, storable_name
from swarm_tui.work.attempts import Work
from swarm_tui.work.items import Attempt
from swarm_tui.work.selection import Piece, Selection, named_attempts, select, selection_of
from swarm_tui.workspace.applying import Conflict, Prepared, apply_lock, carry_out, prepare
from swarm_tui.workspace.git import off_loop
from swarm_tui.workspace.repository import Change, Repository
from swarm_tui.workspace.store import throw_away

MAX_PATCH_BYTES = 5_000_000
"""Of all the commits that are shown together."""
COMMITS_A_CALL = 50


class EditsConflict(SwarmError):
    """The changes conflict with what the user has edited since."""


class OtherBranch(SwarmError):
    """The user has switched branch since the members were given their files."""


@dataclass(frozen=True)
class ShownCommit:
    piece: Piece
    subject: str
    patch: str
    raw_patch: bytes
    """This is the patch as git wrote it, with any names and lines that are not UTF-8."""
    is_cut: bool
    """The patch stops short, because the commits together are too long to show."""
    read_blob: Callable[[str], bytes]
    """This returns a version of a file by the id that the patch gives it. It blocks."""


class Review:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._state = work.state
        self._trunk = work.trunk
        self._log = work.runtime.log
        self._workspace = work.runtime.workspace
        self._writing = asyncio.Lock()

    async def select(self, names: Sequence[str] = ()) -> Selection:
        """With no names, all that is on the trunk and not applied."""
        folder = ""
        if self._state.snapshot:
            top = (await self._trunk.repository()).project.top
            folder = self._workspace.relative_to(top).as_posix()
        for attempt in (a for name in names for a in named_attempts(self._state, name)):
            await self._work.places.save(attempt, keeps_copy=True)
        selection = select(self._state, names, folder)
        if not selection.pieces:
            aside = self.note_on_set_aside()
            raise UsageError(f"The trunk has no unapplied changes. {aside}".strip())
        return selection

    def everything(self) -> Selection:
        """The trunk's changes, and the work that is set aside."""
        return selection_of(self._state, self._state.outstanding())

    def note_on_set_aside(self) -> str:
        aside = [a for a in self._state.outstanding() if a.id not in self._state.trunk]
        names = some_of([f"{a.id} ({a.member})" for a in aside], 4)
        return f"Work that is set aside can be seen and applied by name: {names}." if aside else ""

    async def show(self, selection: Selection) -> list[ShownCommit]:
        repository = await self._trunk.repository()

        def read() -> list[ShownCommit]:
            commits, room = [], MAX_PATCH_BYTES
            read_blob = partial(repository.git, "cat-file", "blob")
            whole: dict[str, tuple[str, bytes]] = {}
            for number, piece in enumerate(selection.pieces):
                if number % COMMITS_A_CALL == 0:
                    batch = selection.pieces[number : number + COMMITS_A_CALL]
                    whole = _whole_commits(repository, batch) if room > 0 else {}
                if piece.attempt.id in whole:
                    subject, patch = whole[piece.attempt.id]
                else:
                    subject = repository.message_of(piece.commit).partition("\n")[0]
                    patch = repository.patch(_changes(repository, piece)) if room > 0 else b""
                raw = patch[: max(0, room)]
                text = raw.decode(errors="replace")
                room -= len(patch)
                if room <= 0:
                    text += f"\nThe rest is too long to show. See {piece.commit} in {repository.git_dir}"
                commits.append(ShownCommit(piece, subject, text, raw, room <= 0, read_blob))
            return commits

        return await off_loop(read)

    def require_at_rest(self, selection: Selection) -> None:
        """In a session that was opened only to apply, an open attempt will not go on."""
        working = {piece.attempt.member for piece in selection.pieces if not piece.attempt.verdict}
        if working and self._work.scheduler.is_on:
            raise UsageError(
                f"{some_of(sorted(working))} is still at work. Wait for it, or stop it."
            )

    async def apply(self, selection: Selection, *, on_any_branch: bool = False) -> str:
        """Exactly the selection goes into the user's files. On `SwarmError` nothing does."""
        self.require_at_rest(selection)
        if gone := [p.attempt.id for p in selection.pieces if p.attempt.is_discarded]:
            raise UsageError(f"{some_of(gone)} has been discarded since it was shown.")
        for piece in selection.pieces:
            if not piece.is_on_trunk and piece.commit != piece.attempt.commit:
                raise UsageError(
                    f"{piece.attempt.member} has changed more since. Look again with /diff."
                )
        repository = await self._trunk.repository()
        whereto = await off_loop(partial(_branch_note, repository, selection, on_any_branch))

        def changes() -> list[Change]:
            return [change for piece in selection.pieces for change in _changes(repository, piece)]

        paths = {piece.attempt.id: piece.paths for piece in selection.pieces}
        try:
            await self._write(changes, lambda done: ev.Applied(paths, done.before, done.after))
        except Conflict as conflict:
            raise self._explained(conflict, selection) from None
        with suppress(SwarmError):
            user_state.remember("applied", self._workspace, self._trunk.store.name)
        files = selection.paths
        return self._announce(
            f"Applied {counted(len(files), 'file')} of {selection.authors}{whereto}: {some_of(files)}"
        )

    async def undo(self) -> str:
        """Take the last apply back, and keep what the user has edited since."""
        if not self._state.applies:
            raise UsageError("This session has applied nothing that could be undone.")
        last, repository = self._state.applies[-1], await self._trunk.repository()
        if not await off_loop(lambda: repository.has(last.after)):
            raise UsageError(
                "That apply is too old to be undone: its session's repository is gone."
            )
        try:
            done = await self._write(
                lambda: repository.changes(last.after, last.before), lambda _: ev.Undone(), last
            )
        except Conflict as conflict:
            raise SwarmError(
                f"Nothing was undone: you have since edited the same lines in {some_of(conflict.paths)}."
            ) from None
        return self._announce(
            f"Took back the last apply, in {counted(len(done.paths), 'file')}: {some_of(done.paths)}"
        )

    async def discard(self, selection: Selection) -> str:
        self.require_at_rest(selection)
        if any(piece.paths != piece.attempt.unapplied for piece in selection.pieces):
            raise UsageError(
                "Only whole commits can be discarded. Name a member, a key or an attempt."
            )
        if landed := [p.attempt.id for p in selection.pieces if p.attempt.id in self._state.trunk]:
            await self._trunk.take_off(landed)
        self._log.emit(ev.Discarded(tuple(piece.attempt.id for piece in selection.pieces)))
        return self._announce(
            f"Discarded the changes of {selection.authors}: {some_of(selection.paths)}"
        )

    async def write_out_unapplied(self) -> dict[str, Path]:
        """For each member, a folder with the files that it changed, as it left them."""
        by_member: dict[str, list[Piece]] = {}
        for piece in self.everything().pieces:
            by_member.setdefault(piece.attempt.member, []).append(piece)
        shelf = self._trunk.store / "unapplied"
        await off_loop(partial(throw_away, shelf))
        for member, pieces in by_member.items():
            repository = await self._trunk.repository()
            await off_loop(partial(_write_out, repository, pieces, shelf / member))
        return {member: shelf / member for member in by_member}

    async def finish_writing(self) -> None:
        async with self._writing:
            pass

    async def _write(
        self,
        changes: Callable[[], list[Change]],
        event: Callable[[Prepared], ev.Event],
        taken_back: ev.Event | None = None,
    ) -> Prepared:
        """The journal has the event before a file is touched, since a crash's plan is finished."""
        repository, lock = await self._trunk.repository(), apply_lock(self._workspace)

        async def write() -> Prepared:
            async with self._writing:
                await off_loop(lock.acquire)
                try:
                    prepared = await off_loop(lambda: prepare(repository, changes()))
                    self._log.emit(event(prepared))
                    await self._log.flushed()
                    try:
                        await off_loop(partial(carry_out, self._workspace))
                    except SwarmError:
                        self._log.emit(taken_back or ev.Undone())
                        raise
                finally:
                    lock.release()
                return prepared

        try:
            return await asyncio.shield(write())
        except Conflict:
            raise
        except SwarmError as error:
            raise SwarmError(f"Your files are as they were: {str(error).rstrip('.')}.") from None

    def _explained(self, conflict: Conflict, selection: Selection) -> SwarmError:
        paths = set(map(storable_name, conflict.paths))
        chosen = {piece.attempt.id for piece in selection.pieces}
        needed: list[Attempt] = []
        passed_over: list[Attempt] = []
        for attempt in self._state.unapplied_on_trunk():
            if attempt.id in chosen:
                needed = list(passed_over)
            elif paths.intersection(attempt.unapplied):
                passed_over.append(attempt)
        if needed:
            return SwarmError(
                f"Nothing was applied: that builds on {some_of([a.id for a in needed])} in "
                f"{some_of(conflict.paths)}. Apply them together."
            )
        is_landed = all(piece.is_on_trunk for piece in selection.pieces)
        return (EditsConflict if is_landed else SwarmError)(
            f"Nothing was applied: there is a {conflict}, which you have changed since."
        )

    def _announce(self, text: str) -> str:
        self._log.emit(ev.Noticed(text))
        return text


def _changes(repository: Repository, piece: Piece) -> list[Change]:
    """An ignored file of the user's is in no commit, so the snapshot says what it was before."""
    snapshot, wanted = piece.attempt.snapshot, set(piece.paths)
    ignored = repository.versions(snapshot.generated if snapshot else None)
    return [
        Change(change.path, change.before or ignored.get(change.path), change.after)
        for change in repository.changes(piece.base, piece.commit)
        if storable_name(change.path) in wanted
    ]


def _whole_commits(repository: Repository, pieces: Sequence[Piece]) -> dict[str, tuple[str, bytes]]:
    """Read in one call the subject and patch of each piece that is a whole commit, by attempt."""
    ignored_files = cache(repository.versions)
    wanted = []
    for piece in pieces:
        attempt = piece.attempt
        ignored = ignored_files(attempt.snapshot.generated if attempt.snapshot else None)
        is_whole = (piece.commit, piece.paths) == (attempt.commit, attempt.paths)
        if is_whole and set(piece.paths).isdisjoint(map(storable_name, ignored)):
            wanted.append(piece)
    output = repository.git(
        *("-c", "core.bigFileThreshold=8m", "diff-tree", "--stdin", "-r", "-p", "-M"),
        "--format=%x00%H %s",
        stdin="".join(f"{piece.commit} {piece.base}\n" for piece in wanted).encode(),
    )
    commits = {}
    # No line of a patch starts with a zero byte.
    for entry in (b"\n" + output.removesuffix(b"\n")).split(b"\n\0")[1:]:
        heading, _, patch = entry.partition(b"\n")
        commit, _, subject = heading.decode(errors="replace").partition(" ")
        commits[commit] = (subject, patch.lstrip(b"\n") + b"\n")
    return {piece.attempt.id: commits[piece.commit] for piece in wanted if piece.commit in commits}


def _write_out(repository: Repository, pieces: list[Piece], folder: Path) -> None:
    changes = (change for piece in pieces for change in _changes(repository, piece))
    repository.write_out({change.path: change.after for change in changes}, folder)


def _branch_note(repository: Repository, selection: Selection, is_any_fine: bool) -> str:
    """A new branch at the same commit is where people like to put such changes."""
    branch, head = repository.project.branch(), repository.project.head()
    snapshots = (piece.attempt.snapshot for piece in selection.pieces)
    others = [snapshot for snapshot in snapshots if snapshot and snapshot.branch != branch]
    if not others:
        return ""
    now = f"the branch {branch}" if branch else "a detached HEAD"
    if not is_any_fine and any(snapshot.head != head for snapshot in others):
        raise OtherBranch(
            f"These changes were made on {others[0].branch or 'a detached HEAD'}, and you are now on {now}."
        )
    return f" on {now}"
