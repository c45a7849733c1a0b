"""Decisions of the user's that are kept outside any workspace, so that no clone can forge them."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from swarm_tui.errors import SwarmError
from swarm_tui.files import make_private_folder, replace_file


def state_folder(kind: str) -> Path:
    """No sandboxed command can see into it."""
    return user_state_path("swarm-tui") / kind


def _path(kind: str, subject: Path) -> Path:
    name = sha256(bytes(subject.resolve())).hexdigest()[:32]
    return state_folder(kind) / f"{name}.json"


def recall(kind: str, subject: Path) -> Any:
    try:
        return json.loads(_path(kind, subject).read_bytes())
    except (OSError, ValueError):
        return None


def remember(kind: str, subject: Path, value: object) -> None:
    path = _path(kind, subject)
    try:
        make_private_folder(path.parent)
        replace_file(path, json.dumps(value).encode())
    except OSError as error:
        raise SwarmError(f"Cannot write to {path.parent}: {error.strerror}.") from None
