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
from swarm_tui.swarm.key_lists import is_list_of_one, keys_in
from swarm_tui.swarm.options import items_of
from swarm_tui.swarm.plan_keys import check_plan, has_details, is_plan, parse_plan, planned
from swarm_tui.text import one_line
from swarm_tui.workspace.listing import list_files, matching

MAX_KEYS = 10_000
MAX_KEY_CHARS = 500
_WHAT_COUNTS = "A list has one key a line. Comments, ticked items and passing tests are not keys."
_GLOB = re.compile(r"\*|\{.*,.*\}|^\S*[./]\S*[?\[]|^\S*[?\[]\S*[./]")


def expand_keys(
    workspace: Path, claim: Sequence[str], plan: Sequence[PlannedKey] = ()
) -> tuple[tuple[str, ...], dict[str, PlannedKey]]:
    """The keys, and the details of those that have any. Lists files, so call it off the loop."""
    details: list[PlannedKey] = []
    files = cache(partial(list_files, workspace))
    keys: list[str] = []
    for item in claim_items(workspace, claim):
        if _is_list(item) or item.startswith("@"):
            read = _read(workspace, item)
            details += read
            keys += (own.key for own in read)
        elif _is_glob(workspace, item):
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
        raise UsageError(f"--claim names no key. Give keys, a glob or @FILE. {_WHAT_COUNTS}")
    if len(unique) > MAX_KEYS:
        raise UsageError(f"--claim gives {len(unique):,} keys, and the limit is {MAX_KEYS:,}.")
    if len(longest := max(unique, key=len, default="")) > MAX_KEY_CHARS:
        raise UsageError(f"The key {one_line(longest, 40)} is over {MAX_KEY_CHARS} characters.")
    return tuple(unique.values()), _by_key(details, unique)


def claim_items(workspace: Path, claim: Sequence[str]) -> list[str]:
    """Split a claim into keys, globs, `@FILE`s and whole lists. A list has a line break in it.

    One string is split at its commas, unless it is a program's output, as `"$(git ls-files)"` is.
    """
    if not isinstance(claim, str):
        return items_of(claim)
    has_lines = "\n" in re.sub(r",\s*\n", ",", claim.strip())
    is_pattern = claim.startswith("@") or "*" in claim
    if has_lines or is_plan(claim) or (not is_pattern and is_list_of_one(claim, workspace)):
        return [as_list(claim)]
    return items_of(claim)


def as_list(text: str) -> str:
    """Return the item of a claim that stands for all the keys in a program's output."""
    return f"{text}\n"


def files_named_by(workspace: Path, claim: Sequence[str]) -> list[Path]:
    """Return the files that expanding this claim would read."""
    items = claim_items(workspace, claim)
    return [_file(workspace, item) for item in items if item.startswith("@") and not _is_list(item)]


def _is_list(item: str) -> bool:
    return "\n" in item


def _is_glob(workspace: Path, item: str) -> bool:
    """A file such as `[id].tsx`, or a test such as `a.py::test[1]`, only looks like a glob."""
    path = item.partition("::")[0]
    return bool(_GLOB.search(path)) and not os.path.lexists(workspace / path)


def _file(workspace: Path, item: str) -> Path:
    # Path.expanduser would take `./~/x` for the home folder, too.
    return workspace / os.path.expanduser(item[1:])  # noqa: PTH111


def _read(workspace: Path, item: str) -> list[PlannedKey]:
    """Return the keys of a list or a plan, which is the item itself or the file that it names."""
    if _is_list(item):
        if is_plan(item):
            return parse_plan(item, "given to --claim")
        return _listed(workspace, item)
    if item == "@-":
        raise UsageError("@- reads keys from stdin, which only `swarm-tui swarm` can. Name a file.")
    path = _file(workspace, item)
    is_json = path.suffix.lower() == ".json"
    try:
        text = read_user_file(path, may_have_nul=not is_json)
    except ValueError as error:
        kind = "plan" if is_json else "key list"
        raise UsageError(f"Cannot read the {kind} {path}: {error}.") from None
    if is_json:
        return parse_plan(text, str(path))
    if not (listed := _listed(workspace, text)):
        raise UsageError(f"The key list {path} is empty. {_WHAT_COUNTS}")
    return listed


def _listed(workspace: Path, text: str) -> list[PlannedKey]:
    return [PlannedKey(key) for key in keys_in(text, workspace)]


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
