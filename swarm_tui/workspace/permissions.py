"""Which actions go ahead, which ask and which are refused, in each mode."""

from dataclasses import dataclass
from typing import Literal

from swarm_tui.settings import Mode

Verdict = Literal["allow", "ask", "refuse"]
UNCONFINED = ("outside", "unsandboxed-command")
"""Kinds of action that `allow` does not cover, since it was given with the sandbox in mind."""
ALWAYS_ASKED = ("outside",)
"""Kinds for which no answer covers the next one."""


@dataclass(frozen=True)
class Action:
    """Something that a tool is about to do, and that may need the user's approval."""

    tool: str
    kind: Literal[
        "edit",
        "command",
        "unsandboxed-command",
        "outside",
        "secret",
        "mcp",
        "plan",
        "web",
        "program",
    ]
    title: str
    """What follows "member-1 wants to": `edit src/a.py`."""
    detail: str = ""
    """The diff, command or arguments."""
    lacks_sandbox: bool = False
    """It is a plan with commands, and this machine has no sandbox to run them in."""
    also_called: tuple[str, ...] = ()
    """Other names by which `--allow` grants it, in lower case, such as its MCP server's."""
    scope: str = ""
    """An answer covers later actions only if they have the same one, such as the same host."""
    has_network: bool = False
    """It runs in an agent program's sandbox, so the one question about writers does not cover it."""

    @property
    def is_unconfined(self) -> bool:
        return self.kind in UNCONFINED or self.lacks_sandbox


def verdict(mode: Mode, action: Action, *, is_orchestrator: bool) -> Verdict:
    if mode == "unsafe":
        return "allow"
    if mode == "spec-draft" and action.kind not in ("secret", "web"):
        return "refuse"
    if mode == "auto" and is_orchestrator and action.kind in ("edit", "command"):
        return "allow"
    return "ask"
