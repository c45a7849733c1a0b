"""Putting another of a key's attempts on the trunk, in place of the one that was picked."""

from swarm_tui import events as ev
from swarm_tui.errors import SwarmError, UsageError
from swarm_tui.text import some_of
from swarm_tui.work.attempts import Work
from swarm_tui.work.items import Attempt
from swarm_tui.work.selection import Piece, Selection, named_attempts
from swarm_tui.work.state import WorkState


def rivals(state: WorkState, name: str) -> Selection:
    """The attempts with changes at the key that is named, or else at the last key that had several."""
    named = named_attempts(state, name) if name else list(state.attempts.values())
    for item in (attempt.item for attempt in reversed(named)):
        pieces = tuple(
            Piece(attempt, attempt.base, attempt.commit, attempt.paths, attempt.id in state.trunk)
            for attempt in item.attempts
            if attempt.base and attempt.commit and attempt.paths and not attempt.is_taken_over
        )
        if len(pieces) > 1:
            return Selection(pieces)
    raise UsageError(
        f"{name or 'No key'} has {'no' if name else 'had'} two attempts with changes to compare."
    )


def check_pickable(state: WorkState, name: str) -> Attempt:
    attempt = state.attempts.get(name.strip().lower())
    if attempt is None:
        raise UsageError(f"There is no attempt {name!r}. /attempts shows them.")
    if attempt.id in state.trunk:
        raise UsageError(f"{attempt.id} is on the trunk already.")
    if state.is_trunk_in_use:
        raise UsageError("A swarm is landing on the trunk. Wait for it, or stop it.")
    if not (attempt.verdict and attempt.item.is_done and state.is_set_aside(attempt)):
        raise UsageError(
            f"{attempt.id} is no other way of doing a key that is done. /apply takes it by name."
        )
    if applied := [other.id for other in attempt.item.attempts if other.applied]:
        raise UsageError(f"{some_of(applied)} is in your files already. /undo that first.")
    return attempt


async def pick(work: Work, attempt: Attempt) -> None:
    """The trunk changes only if this attempt passes the same check and gate."""
    state, log = work.state, work.runtime.log
    try:
        async with work.trunk.lock:
            losers = [other for other in attempt.item.attempts if other.id in state.trunk]
            without = await work.trunk.without([loser.id for loser in losers])
            below = without.commits[-1].commit if without.commits else without.snapshot.commit
            candidate = await work.rehearse(attempt, below)
            if not candidate.has_passed:
                raise SwarmError(candidate.reason)
            log.emit(without)
            log.emit(
                ev.AttemptPicked(attempt.id, candidate.commit, candidate.paths, candidate.evidence)
            )
    except SwarmError as error:
        log.emit(
            ev.Noticed(f"{attempt.id} was not picked, and the trunk is as it was. {error}", "error")
        )
    else:
        log.emit(ev.Noticed(f"{attempt.id} of {attempt.member} is on the trunk now."))
