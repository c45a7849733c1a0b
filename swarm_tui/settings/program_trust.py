"""Whether the user has trusted the config that a repository holds for agent programs."""

from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

from swarm_tui.files import MAX_USER_FILE_BYTES
from swarm_tui.settings.programs import KNOWN, Program
from swarm_tui.settings.user_state import recall, remember

_KIND = "program_config"
Fingerprints = dict[str, str]
"""A mark of each file's content, by its path from the workspace."""


def config_in(folder: Path, programs: Iterable[Program]) -> Fingerprints:
    globs = [glob for program in programs for glob in program.project_config]
    paths = sorted(path for glob in globs for path in folder.glob(glob) if path.is_file())
    return {path.relative_to(folder).as_posix(): _fingerprint(path) for path in paths}


def _fingerprint(path: Path) -> str:
    try:
        with path.open("rb") as file:
            start = file.read(MAX_USER_FILE_BYTES)
        return f"{sha256(start).hexdigest()} {path.stat().st_size}"
    except OSError:
        return "unreadable"


def not_trusted(config: Fingerprints, workspace: Path) -> Fingerprints:
    """Trust is for this exact content, so a pull or a member that changes a file ends it."""
    trusted = recall(_KIND, workspace) or {}
    return {path: mark for path, mark in config.items() if trusted.get(path) != mark}


def untrusted_program_config(workspace: Path) -> Fingerprints:
    return not_trusted(config_in(workspace, KNOWN.values()), workspace)


def program_config_lines(config: Fingerprints) -> list[str]:
    # A line break in a file's name must not pass for another entry.
    return [f"{' '.join(path.split())}: have an agent program obey it" for path in config]


def trust_program_config(workspace: Path, config: Fingerprints) -> None:
    if config:
        remember(_KIND, workspace, (recall(_KIND, workspace) or {}) | config)
