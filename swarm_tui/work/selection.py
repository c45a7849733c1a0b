"""Which changes the user means: the trunk's, or those of a member, a key, an attempt or paths."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from swarm_tui.errors import UsageError, did_you_mean
from swarm_tui.text import some_of
from swarm_tui.work.items import Attempt
from swarm_tui.work.state import WorkState
from swarm_tui.workspace.listing import matching


@dataclass(frozen=True)
class Piece:
    """Some files of one attempt, as they were when they were chosen."""

    attempt: Attempt
    base: str
    commit: str
    paths: tuple[str, ...]
    is_on_trunk: bool


@dataclass(frozen=True)
class Selection:
    pieces: tuple[Piece, ...]

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(path for piece in self.pieces for path in piece.paths))

    @property
    def authors(self) -> str:
        """With those whose unfinished work a later member took over."""
        members: dict[str, None] = {}
        for piece in self.pieces:
            members |= dict.fromkeys(_authors(piece.attempt))
        return some_of(members, 4)


def _authors(attempt: Attempt) -> list[str]:
    earlier = attempt.predecessor
    inherited = _authors(earlier) if earlier and earlier.is_taken_over and earlier.paths else []
    return [*inherited, attempt.member]


def selection_of(
    state: WorkState, attempts: Sequence[Attempt], paths: set[str] | None = None
) -> Selection:
    pieces = []
    for attempt in attempts:
        own = tuple(path for path in attempt.unapplied if paths is None or path in paths)
        if own and attempt.base and attempt.commit:
            pieces.append(
                Piece(attempt, attempt.base, attempt.commit, own, attempt.id in state.trunk)
            )
    return Selection(tuple(pieces))


def named_attempts(state: WorkState, name: str) -> list[Attempt]:
    """All the attempts that an attempt's id, a member, a task or a key stands for."""
    plain = name.removeprefix("@").lower()
    if plain in state.attempts:
        return [state.attempts[plain]]
    if plain in state.items:
        attempts = list(state.items[plain].attempts)
        while attempts[0].follows:
            attempts.insert(0, attempts[0].follows)
        return attempts
    by_member = [attempt for attempt in state.attempts.values() if attempt.member == plain]
    return by_member or [attempt for attempt in state.attempts.values() if attempt.key == name]


def select(state: WorkState, names: Sequence[str], folder: str = "") -> Selection:
    """A name means what it has on the trunk. Only if that is nothing does it mean work set aside.

    `folder` is where the workspace lies in the project, which is where the user's paths start.
    """
    on_trunk = state.unapplied_on_trunk()
    if not names:
        return selection_of(state, on_trunk)
    wanted: dict[str, set[str]] = {}
    for name in names:
        for attempt, paths in _find(state, name, folder):
            wanted.setdefault(attempt.id, set()).update(paths)
    ordered = dict.fromkeys([*(a.id for a in on_trunk if a.id in wanted), *wanted])
    chosen = (selection_of(state, [state.attempts[name]], wanted[name]) for name in ordered)
    return Selection(tuple(piece for selection in chosen for piece in selection.pieces))


def _find(state: WorkState, name: str, folder: str) -> list[tuple[Attempt, Sequence[str]]]:
    attempts = named_attempts(state, name)
    if attempts:
        landed = [
            attempt for attempt in attempts if attempt.id in state.trunk and attempt.unapplied
        ]
        is_exact = len(attempts) == 1 and attempts[0].id == name.lower()
        # Once what landed has been applied, the same command must not go on to a failed try.
        has_landed = any(a.verdict == "landed" and a.applied for a in attempts)
        aside = [
            a
            for a in attempts
            if state.is_set_aside(a) and (a.verdict == "landed" or not has_landed)
        ]
        chosen = attempts if is_exact else landed or aside[-1:]
        if not any(attempt.unapplied for attempt in chosen):
            rest = some_of([a.id for a in attempts if state.is_set_aside(a)])
            hint = f" Its work that was set aside goes by the name of {rest}." if rest else ""
            raise UsageError(f"{name} has no unapplied changes.{hint}")
        return [(attempt, attempt.unapplied) for attempt in chosen]
    on_trunk = state.unapplied_on_trunk()
    changed = list({path for attempt in on_trunk for path in attempt.unapplied})
    pattern = posixpath.normpath(posixpath.join(folder, name))
    inside = [p for p in changed if pattern == "." or f"{p}/".startswith(f"{pattern}/")]
    if paths := inside or matching(changed, pattern):
        return [(attempt, paths) for attempt in on_trunk]
    known = [*changed, *state.latest, *(a.key for a in state.attempts.values() if a.key)]
    raise UsageError(
        f"{name} has no unapplied changes: it is no member, key or attempt that made any, and no "
        f"changed path.{did_you_mean(name, known)}"
    )
