"""Telling from a command's output that the sandbox was in its way."""

import re
import sys
from pathlib import Path
from typing import Literal

from swarm_tui.workspace.view import TEMPORARY, View, is_under, real_home

Obstacle = Literal["network", "git", "read-only", "secret", "unseen"]

_NO_NETWORK = re.compile(
    r"network is unreachable|(could not|couldn't|failed to|unable to) resolve (host|address)"
    r"|failure in name resolution|name or service not known|nodename nor servname|dns error"
    r"|\b(EAI_AGAIN|ENOTFOUND|ENETUNREACH|ENOTCACHED)\b|dial tcp: lookup"
    r"|network (was|is) disabled"
    r"|network connectivity is disabled|offline mode|--offline was specified"
    r"|reading file://\S*/cache/download",
    re.IGNORECASE,
)
# Seatbelt has one answer for all that it denies.
_SEATBELT = "|operation not permitted" if sys.platform == "darwin" else ""
_READ_ONLY = re.compile(rf"read-only file system|\bEROFS\b{_SEATBELT}", re.IGNORECASE)
_DENIED = re.compile(rf"permission denied|\bEACCES\b{_SEATBELT}", re.IGNORECASE)
_MISSING = re.compile(r"no such file|\bENOENT\b", re.IGNORECASE)
_ABSOLUTE_PATH = re.compile(r"(?<![\w./])/[\w.+@/-]+")


def obstacles(output: str, view: View) -> tuple[Obstacle, ...]:
    found: set[Obstacle] = set()
    if not view.has_network and _NO_NETWORK.search(output):
        found.add("network")
    hidden_names = {path.name for path in view.hidden}
    for line in output.splitlines():
        if _DENIED.search(line) and any(name in line for name in hidden_names):
            found.add("secret")
        elif _READ_ONLY.search(line):
            found.add("git" if ".git/" in line and not view.root.copy else "read-only")
        elif _MISSING.search(line) and "unseen" not in found:
            paths = map(Path, _ABSOLUTE_PATH.findall(line))
            if any(_is_unseen(path, view) for path in paths):
                found.add("unseen")
    return tuple(sorted(found))


def _is_unseen(path: Path, view: View) -> bool:
    """Whether the user has such a file is not looked up, since the answer would tell of it."""
    if is_under(path, view.hidden):
        return True
    if is_under(path, [view.writable, Path("/proc"), Path("/dev")]):
        return False
    is_temporary = is_under(path, TEMPORARY) and not is_under(path, [real_home()])
    return not is_temporary and not view.shows(path) and not is_under(path, view.links)
