"""The user's check and gate commands: putting a key into one, and telling if one cannot start."""

import re
import shlex

from swarm_tui.text import one_line
from swarm_tui.workspace.placeholders import filled, with_variable
from swarm_tui.workspace.shells import CANNOT_RUN, Ran

PLACEHOLDER = "{key}"
KEY_VARIABLE = "SWARM_KEY"
_CANNOT_START = re.compile(
    r"\A(\S+: -c: line \d+: (syntax error|unexpected EOF)|\S+: No module named |\S+: can't open file "
    r"|make: \*\*\* No rule to make target '[^']*'\.|npm (error|ERR!) Missing script|bwrap: )"
)


def runnable(command: str) -> str:
    """With each `{key}` read from a variable, so that no key can be taken for part of the command."""
    return with_variable(command, PLACEHOLDER, KEY_VARIABLE)


def shown(command: str, key: str | None) -> str:
    """The command as somebody would type it for this key."""
    name = key or ""
    in_double_quotes = re.sub(r'([$`"\\])', r"\\\1", name)
    spellings = {"": shlex.quote(name), '"': in_double_quotes, "'": name.replace("'", "'\\''")}
    return filled(command, PLACEHOLDER, spellings)


def why_it_cannot_start(ran: Ran, key: str | None) -> str | None:
    """What it said, if it failed for want of its program and not for the state of the code."""
    if not ran.status:
        return None
    output = ran.output.strip()
    is_missing = ran.status in CANNOT_RUN or _CANNOT_START.match(output)
    # What is missing may be the very thing that a member is to make.
    is_about_the_key = key and re.search(rf"(?<![\w-]){re.escape(key)}(: |'|$)", output)
    if not is_missing or (is_about_the_key and ": -c: " not in output):
        return None
    return one_line(output, 400) or f"It exited with {ran.status}."
