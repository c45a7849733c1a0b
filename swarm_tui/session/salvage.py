"""Going on from a journal that has damaged lines. All functions block.

The lines that cannot be read are left out, and so is whatever makes no sense without them. The
damaged file is kept beside the new one.
"""

import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from swarm_tui import events as ev
from swarm_tui.agents.tool_calls import INTERRUPTED
from swarm_tui.errors import SwarmError
from swarm_tui.messages import ToolResult
from swarm_tui.records import Snapshot
from swarm_tui.session.journal import Journal
from swarm_tui.session.state import CANNOT_FOLD, SessionState
from swarm_tui.text import counted
from swarm_tui.work.trunk import changed_paths
from swarm_tui.workspace.project import find_project
from swarm_tui.workspace.repository import Repository
from swarm_tui.workspace.snapshot import UNCOMMITTED
from swarm_tui.workspace.store import store_of

MOST_LEFT_OUT = 100
"""Past this many, the session is taken only as far as it makes sense."""


def salvage(journal: Journal, workspace: Path) -> str:
    """Rewrite the journal, and return a note for the user."""
    damaged: list[int] = []
    events = list(journal.events(on_damage=damaged.append))
    readable = len(events)
    repository = Repository(store_of(journal.session), find_project(workspace))
    intact = damaged[0] - 2 if damaged else len(events)
    mended, misfit = _replay(events, intact, repository)
    while misfit is not None:
        # A fold that failed half way may have changed the state, so each try starts from the top.
        is_hopeless = readable - len(events) >= MOST_LEFT_OUT
        del events[misfit : None if is_hopeless else misfit + 1]
        intact = min(intact, misfit)
        mended, misfit = _replay(events, intact, repository)
    original = journal.path.with_name(f"damaged-{int(time.time())}.jsonl")
    try:
        shutil.copy2(journal.path, original)
        journal.rewrite(mended, journal.version())
    except OSError as error:
        raise SwarmError(
            f"{journal.path} is damaged, and cannot be mended: {error.strerror}."
        ) from None
    left_out = counted(len(damaged) + readable - len(events), "line")
    return (
        f"The journal was damaged at line {intact + 2}, and the session goes on without {left_out} of "
        f"it. The file as it was is {original}"
    )


def _replay(
    events: list[ev.Event], intact: int, repository: Repository
) -> tuple[list[ev.Event], int | None]:
    """The events as they can stand, and the position of the first that cannot."""
    state, mended = SessionState(), []
    for position, event in enumerate(events):
        try:
            for fitting in [event] if position < intact else _fitted(event, state, repository):
                state.apply(fitting)
                mended.append(fitting)
        except CANNOT_FOLD:
            return mended, position
    return mended, None


def _fitted(event: ev.Event, state: SessionState, repository: Repository) -> Iterator[ev.Event]:
    """A lost line must leave neither a call without its result, nor a commit's files unaccounted for."""
    match event:
        case ev.ContextCut():
            return  # It counts messages, and one of them may be gone.
        case ev.ToolFinished():
            if all(
                call.id != event.result.call_id
                for call in state.agents[event.agent].unanswered_calls
            ):
                return
        case ev.Delivered() | ev.Replied():
            for call in state.agents[event.agent].unanswered_calls:
                yield ev.ToolFinished(
                    event.agent, call.name, ToolResult(call.id, INTERRUPTED, True)
                )
        case ev.AttemptPlaced() if state.work.snapshot is None:
            with suppress(SwarmError, OSError):
                yield ev.TrunkMade(_snapshot_at(repository, event.base))
        case ev.SwarmEnded(stopped_by="coverage") if (
            state.swarm and not state.swarm.claims.is_covered
        ):
            return
        case ev.AttemptEnded(commit=str(commit)):
            with suppress(SwarmError, OSError):
                event = replace(event, paths=changed_paths(repository, state.work.tip, commit))
    yield event


def _snapshot_at(repository: Repository, commit: str) -> Snapshot:
    """As much of a lost snapshot as its commit tells. The next work takes a whole one."""
    head: str | None = commit
    if repository.message_of(commit) == UNCOMMITTED:
        parent = re.search(
            rb"^parent (\w+)", repository.git("cat-file", "commit", commit), re.MULTILINE
        )
        head = parent[1].decode() if parent else None
    tree, branch = repository.tree_of(commit), repository.project.branch()
    return Snapshot(
        commit=commit, tree=tree, head=head, branch=branch, generated=None, dependencies=()
    )
