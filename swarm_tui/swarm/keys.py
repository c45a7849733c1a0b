"""From `--claim` to a list of keys."""

import os
import re
import unicodedata
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from swarm_tui.errors import UsageError
from swarm_tui.files import read_user_file
from swarm_tui.records import PlannedKey
from swarm_tui.swarm.options import items_of
from swarm_tui.swarm.plan_keys import check_plan, has_details, planned, read_plan
from swarm_tui.text import one_line
from swarm_tui.workspace.listing import list_files, matching

MAX_KEYS = 10_000
MAX_KEY_CHARS = 500
_GLOB = re.compile(r"\*|\{.*,.*\}|^\S*[./]\S*[?\[]|^\S*[?\[]\S*[./]")


def expand_keys(
    workspace: Path, claim: Sequence[str], plan: Sequence[PlannedKey] = ()
) -> tuple[tuple[str, ...], dict[str, PlannedKey]]:
    """The keys, and the details of those that have any. Lists files, so call it off the loop."""
    details: list[PlannedKey] = []
    files = cache(partial(list_files, workspace))
    keys: list[str] = []
    for item in items_of(claim):
        if item.startswith("@") and item.lower().endswith(".json"):
            details += (read := read_plan(workspace / Path(item[1:]).expanduser()))
            keys += (own.key for own in read)
        elif item.startswith("@"):
            keys += _keys_in(workspace / Path(item[1:]).expanduser())
        elif _GLOB.search(item) and not os.path.lexists(workspace / item):
            if not (matched := _matching(workspace, files(), item)):
                raise UsageError(
                    f"--claim {item} matches no file in {workspace} that is not ignored."
                )
            keys += matched
        else:
            keys.append(item)
    try:
        details += (given := planned(list(plan)))
    except (ValueError, TypeError) as error:
        raise UsageError(f"The plan cannot be used: {error}.") from None
    unique: dict[str, str] = {}
    for key in (*keys, *(own.key for own in given)):
        if not (storable := _storable(key)).strip():
            raise UsageError("A key of the plan has no name.")
        if "\0" in storable:
            raise UsageError(f"The key {one_line(storable, 80)} has a NUL character in it.")
        unique.setdefault(unicodedata.normalize("NFC", storable), storable)
    if claim and not unique:
        raise UsageError("--claim names no key. Give keys, a glob or @FILE.")
    if len(unique) > MAX_KEYS:
        raise UsageError(f"--claim gives {len(unique):,} keys, and the limit is {MAX_KEYS:,}.")
    if len(longest := max(unique, key=len, default="")) > MAX_KEY_CHARS:
        raise UsageError(f"The key {one_line(longest, 40)} is over {MAX_KEY_CHARS} characters.")
    return tuple(unique.values()), _by_key(details, unique)


def _storable(key: str) -> str:
    return key.encode(errors="replace").decode().removeprefix("./")


def _by_key(details: list[PlannedKey], keys: dict[str, str]) -> dict[str, PlannedKey]:
    def listed(name: str) -> str:
        return keys.get(unicodedata.normalize("NFC", _storable(name)), name)

    by_key: dict[str, PlannedKey] = {}
    for own in filter(has_details, details):
        if (key := listed(own.key)) in by_key:
            raise UsageError(f"The plan has the key {one_line(key, 80)} twice.")
        check = (own.check or "").strip() or None
        by_key[key] = PlannedKey(key, own.brief.strip(), check, tuple(map(listed, own.after)))
    check_plan(list(by_key.values()), list(keys.values()))
    return by_key


def _matching(workspace: Path, files: list[str], pattern: str) -> list[str]:
    """Leading folders that exist are names, even `[id]`, and may be absolute or behind a link."""
    folder = next(parent for parent in (workspace / pattern).parents if os.path.isdir(parent))  # noqa: PTH112
    if not folder.resolve().is_relative_to(workspace):
        return []
    prefix = f"{folder.resolve().relative_to(workspace).as_posix()}/".removeprefix("./")
    below = (name.removeprefix(prefix) for name in files if name.startswith(prefix))
    return [
        prefix + name
        for name in matching(below, (workspace / pattern).relative_to(folder).as_posix())
    ]


def _keys_in(path: Path) -> list[str]:
    try:
        lines = read_user_file(path).splitlines()
    except ValueError as error:
        raise UsageError(f"Cannot read the key list {path}: {error}.") from None
    if not (keys := [key for line in lines if (key := line.strip())]):
        raise UsageError(f"The key list {path} is empty. Write one key a line.")
    return keys
