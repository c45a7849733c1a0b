"""Plans: keys that have a brief, a check of their own, or other keys to wait for."""

import re
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

import msgspec
from msgspec.structs import replace

from swarm_tui.errors import UsageError, did_you_mean
from swarm_tui.markdown import unfenced
from swarm_tui.records import PlannedKey
from swarm_tui.settings.json_file import parse_json
from swarm_tui.text import one_line

MAX_BRIEF_CHARS = 20_000


def is_plan(text: str) -> bool:
    """Say whether text begins as a plan in JSON does, and not as a key such as `[id].tsx`."""
    return bool(re.match(r'\s*(\[\s*(\{\s*)?"|\{\s*"keys"|\[\s*\]\s*$)', unfenced(text)))


def parse_plan(text: str, source: str) -> list[PlannedKey]:
    """Read a JSON list of keys, by itself or under `keys`. `source` is for the error."""
    if not text.strip():
        raise UsageError(f'The plan {source} is empty. Write a list such as [{{"key": "api"}}].')
    try:
        content = parse_json(text)
        if isinstance(content, dict) and "keys" in content:
            content = content["keys"]
        return planned(content)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"Cannot read the plan {source}: {error}.") from None


def planned(entries: object) -> list[PlannedKey]:
    """Each entry is a name or an object, and its `after` one name or a list."""
    listed = msgspec.convert(msgspec.to_builtins(entries), list[str | dict[str, object]])
    spelt_out = []
    for entry in listed:
        fields = {"key": entry} if isinstance(entry, str) else entry
        fields = {name: value for name, value in fields.items() if value is not None}
        if isinstance(after := fields.get("after"), str):
            fields["after"] = [after]
        spelt_out.append(fields)
    return [
        replace(own, key=own.key.strip(), after=tuple(map(str.strip, own.after)))
        for own in msgspec.convert(spelt_out, list[PlannedKey])
    ]


def check_plan(details: Sequence[PlannedKey], keys: Sequence[str]) -> None:
    known = set(keys)
    for own in details:
        name = one_line(own.key, 80)
        if len(own.brief) > MAX_BRIEF_CHARS:
            raise UsageError(f"The brief of {name} is over {MAX_BRIEF_CHARS:,} characters.")
        if own.check and "\0" in own.check:
            raise UsageError(f"The check of {name} is no command.")
        for earlier in own.after:
            if earlier not in known:
                raise UsageError(
                    f"{name} comes after {one_line(earlier, 80)}, which is no key of the plan."
                    f"{did_you_mean(earlier, keys)}"
                )
    try:
        TopologicalSorter({own.key: own.after for own in details}).prepare()
    except CycleError as error:
        cycle = one_line(" after ".join(reversed(error.args[1])), 400)
        raise UsageError(f"The plan has a cycle, so these could never start: {cycle}.") from None


def has_details(own: PlannedKey) -> bool:
    return own != PlannedKey(own.key)
