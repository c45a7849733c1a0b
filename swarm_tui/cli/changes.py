"""The commands for a stored session's changes. They call no model."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path

from swarm_tui import events as ev
from swarm_tui.errors import SwarmError
from swarm_tui.session.archive import last_to_apply, last_with_changes
from swarm_tui.session.session import Session
from swarm_tui.text import printable, revealed
from swarm_tui.work.feedback import evidence_line
from swarm_tui.work.review import EditsConflict, OtherBranch, ShownCommit


def diff(session_id: str, names: Sequence[str]) -> None:
    async def show(session: Session) -> str:
        commits = await session.changes.show(await session.changes.select(names))
        return revealed("\n".join(map(_commit_text, commits))).removesuffix("\n")

    _act(session_id or last_with_changes(Path.cwd()), show)


def apply(session_id: str, names: Sequence[str], *, on_any_branch: bool) -> None:
    async def apply_them(session: Session) -> str:
        try:
            selection = await session.changes.select(names)
            applied = await session.changes.apply(selection, on_any_branch=on_any_branch)
        except EditsConflict as conflict:
            advice = f"To have its author merge the two: swarm-tui resume {session.id} --apply"
            raise SwarmError(f"{conflict} {advice}") from None
        except OtherBranch as problem:
            raise SwarmError(f"{problem} Switch back, or add --any-branch.") from None
        return f"{applied}\n{session.changes.note_on_set_aside()}".strip()

    _act(session_id or last_with_changes(Path.cwd()), apply_them)


def undo(session_id: str) -> None:
    _act(session_id or last_to_apply(Path.cwd()), lambda session: session.changes.undo())


def branch(session_id: str, name: str) -> None:
    _act(session_id or last_with_changes(Path.cwd()), lambda session: session.changes.branch(name))


def discard(session_id: str, names: Sequence[str]) -> None:
    async def discard_them(session: Session) -> str:
        changes = session.changes
        return await changes.discard(
            await (changes.select(names) if names else changes.select_everything())
        )

    _act(session_id, discard_them)


def _act(session_id: str | None, act: Callable[[Session], Awaitable[str]]) -> None:
    def warn(session: Session, event: ev.Event) -> None:
        # Nothing will be run, so what is said of the settings does not matter here.
        if (
            isinstance(event, ev.Noticed)
            and event.level != "info"
            and event.text not in session.warnings
        ):
            print(printable(event.text), file=sys.stderr)

    async def run() -> None:
        task = asyncio.current_task()
        assert task
        # Cancelling lets an apply that has begun come to its end, as the session closes.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        session = await Session.open(Path.cwd(), {}, resume=session_id or "")
        session.subscribe(partial(warn, session))
        try:
            print(printable(await act(session)))
        finally:
            await session.close()

    try:
        asyncio.run(run())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def _commit_text(commit: ShownCommit) -> str:
    attempt = commit.piece.attempt
    place = (
        "on the trunk"
        if commit.piece.is_on_trunk
        else f"set aside ({attempt.verdict or 'unfinished'})"
    )
    evidence = [evidence_line(run) for run in attempt.evidence] or ["It was not checked."]
    heading = [f"{attempt.id} of {attempt.member}, {place}: {commit.subject}", *evidence]
    return "".join(f"# {line}\n" for line in heading) + commit.patch
