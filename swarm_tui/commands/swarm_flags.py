"""The flags of a swarm, and reading them from a typed line."""

import re
import shlex
from dataclasses import dataclass
from typing import Any, Literal

from swarm_tui.errors import UsageError, did_you_mean
from swarm_tui.swarm.options import SwarmOptions


@dataclass(frozen=True)
class Flag:
    kind: Literal["number", "list", "word", "command", "switch"]
    value: str
    help: str
    option: str = ""
    """Its field in `SwarmOptions`, if that has another name."""


FLAGS = {
    "members": Flag("number", "N", "How many members. Default 3."),
    "agent": Flag("list", "A,B", "Agent types, dealt round the members. Default member."),
    "model": Flag("list", "M,M2", "Models, dealt round the members. Default the session's."),
    "claim": Flag(
        "list", "KEYS", "Keys to divide: names, a glob, @FILE with a key a line, or @PLAN.json."
    ),
    "hold": Flag("number", "N", "Unfinished keys a member may hold. 0 is no bound."),
    "deal": Flag("switch", "", "Hand each member its next key, which saves a model call."),
    "until": Flag("word", "RULE", "Stop on the vote: agree or majority."),
    "choices": Flag("list", "A,B,C", "The answers that may be voted for."),
    "rounds": Flag("number", "N", "The most rounds. Default 3."),
    "concurrency": Flag("number", "N", "Members that run at once. Default 4."),
    "control": Flag("switch", "", "No board, no claims, one round: a fan-out to compare with."),
    "check": Flag("command", "CMD", "Must exit 0 for a key to be done. {key} stands for the key."),
    "gate": Flag(
        "command",
        "CMD",
        "Must exit 0 on the trunk, before any work and with each change that is to land.",
    ),
    "tries": Flag("number", "N", "Attempts that a key gets. Default 3."),
    "escalate": Flag("word", "MODEL", "Run a key's last try on this model."),
    "branch": Flag("word", "NAME", "Write the trunk to this new branch, however the run ends."),
    "tests": Flag("command", "CMD", "Run these tests, and make the failing ones the keys."),
    "protect": Flag(
        "list", "GLOBS", "Files that may not change. With --tests, the tests and their config."
    ),
    "best-of": Flag("number", "N", "Sealed attempts at each key, of which one is kept.", "best_of"),
    "pick": Flag("word", "RULE", "Which is kept: smallest, first or judge."),
    "findings": Flag("switch", "", "Members report findings, each with a severity and a place."),
    "verify": Flag("switch", "", "A fresh member confirms or refutes each finding."),
    "from": Flag("word", "STEP[:SEVERITY]", "Make that step's findings the keys.", "source"),
    "cluster": Flag(
        "word", "ADDRESS", "Run checks and gates on this Dask cluster, or with off, here."
    ),
    "setup": Flag("command", "CMD", "Installs the project's dependencies on a cluster's worker."),
}

# macOS and word processors turn two hyphens into a dash.
_FLAG = re.compile(r"\s*(?:--|[—–](?=[a-zA-Z]))([\w-]*)(=?)")
_VALUE = re.compile(r"""\s*((?:(?<![^\s,=])(?:"[^"]*"|'[^']*'|“[^”]*”)|\S)+)""")
_QUOTED = re.compile(r"""(?:^|(?<=,))(?:"([^"]*)"|'([^']*)'|“([^”]*)”)(?=,|$)""")
_SHELL_WORD = re.compile(
    r"""\s*(“[^”]*”|‘[^’]*’|(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s'"\\])+)(?=\s|$)""", re.DOTALL
)


def parse_swarm_line(line: str) -> SwarmOptions:
    """Flags come first. The rest is the goal, exactly as typed."""
    values: dict[str, Any] = {}
    at = 0
    while match := _FLAG.match(line, at):
        name, at = match[1].lower(), match.end()
        if not name:
            break
        if (flag := FLAGS.get(name)) is None:
            hint = did_you_mean(f"--{name}", (f"--{known}" for known in FLAGS))
            raise UsageError(f"/swarm has no flag --{name}.{hint or ' /help lists the flags.'}")
        option = flag.option or name
        if flag.kind == "switch":
            if match[2]:
                raise UsageError(f"--{name} takes no value.")
            values[option] = True
            continue
        value, at = (_command if flag.kind == "command" else _value)(line, at, name)
        if flag.kind == "list":
            value, at = _rest_of_list(line, at, name, value)
            values[option] = f"{values[option]},{value}" if option in values else value
        else:
            values[option] = _number(name, value) if flag.kind == "number" else value
    return SwarmOptions(line[at:].strip(), **values)


def _value(line: str, at: int, name: str) -> tuple[str, int]:
    match = _VALUE.match(line, at)
    if match is None or _FLAG.match(match[1]):
        raise UsageError(f"--{name} needs a value: --{name} {FLAGS[name].value}")
    return _QUOTED.sub(r"\1\2\3", match[1]), match.end()


def _command(line: str, at: int, name: str) -> tuple[str, int]:
    """As a shell would read one word, so a command can be pasted from a script with its quotes."""
    match = _SHELL_WORD.match(line, at)
    if match is None or _FLAG.match(match[1]):
        raise UsageError(f"--{name} needs a command, with both of its quotes: --{name} 'pytest -q'")
    word = match[1]
    return (word[1:-1] if word[0] in "“‘" else shlex.split(word)[0]), match.end()


def _rest_of_list(line: str, at: int, name: str, value: str) -> tuple[str, int]:
    """People put a space after a comma, and a comma after the last item."""
    is_tight = "," in value.rstrip(",")
    while value.endswith(",") and line[at:].strip() and not _FLAG.match(line, at):
        item, end = _value(line, at, name)
        is_surely_item = item.endswith(",") or _FLAG.match(line, end) or _is_path(item)
        if not is_surely_item and (is_tight or _is_path(value)):
            break
        if not is_surely_item and name == "claim":
            raise UsageError(
                f"Is {item!r} a key or the start of the goal? Write the keys with no spaces "
                "between them, or in quotes."
            )
        value, at = value + item, end
    return value, at


def _is_path(text: str) -> bool:
    return bool(re.search(r"[/*]|\.\w", text))


def _number(name: str, value: str) -> int:
    try:
        return int(value)
    except ValueError:
        raise UsageError(f"--{name} takes a whole number, not {value!r}.") from None
