"""The folder outside the workspace that holds a session's repository and its copies."""

import secrets
import subprocess
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from swarm_tui.workspace.copies import COPIES, KEPT

SETTLED_STORES_KEPT = 20
SECONDS_TO_DELETE = 1
_SETTLED = "settled"


def all_stores() -> Path:
    return user_state_path("swarm-tui").resolve() / "sessions"


def store_of(session: str) -> Path:
    return all_stores() / session


def mark_in_use(store: Path) -> None:
    (store / _SETTLED).unlink(missing_ok=True)


def is_settled(store: Path) -> bool:
    return not store.is_dir() or (store / _SETTLED).exists()


def throw_away(folder: Path) -> None:
    """It is renamed first, so that nobody finds it half deleted."""
    if folder.exists():
        _delete_in_background(folder.rename(folder.with_name(f".deleted-{secrets.token_hex(4)}")))


def _delete_in_background(folder: Path) -> None:
    """Another process neither slows the screen nor keeps the user waiting to leave."""
    script = 'rm -rf -- "$1" || { chmod -R u+rwx -- "$1"; rm -rf -- "$1"; }'
    remover = subprocess.Popen(
        ["/bin/sh", "-c", script, "sh", folder], stderr=subprocess.DEVNULL, start_new_session=True
    )
    with suppress(subprocess.TimeoutExpired):
        remover.wait(SECONDS_TO_DELETE)


def tidy(store: Path, *, has_history: bool, has_unapplied: bool, has_unsaved: bool) -> None:
    """At a session's end. Only an undo needs a settled store, so the oldest of those go. Blocks."""
    if not store.is_dir():
        return
    has_kept = (store / KEPT).exists()
    if not (has_history or has_unsaved or has_kept):
        throw_away(store)
    elif not has_unsaved:
        throw_away(store / COPIES)
        if not (has_unapplied or has_kept):
            (store / _SETTLED).touch()
    marks = sorted(store.parent.glob(f"[!.]*/{_SETTLED}"), key=lambda mark: mark.stat().st_mtime)
    for mark in marks[:-SETTLED_STORES_KEPT]:
        throw_away(mark.parent)
