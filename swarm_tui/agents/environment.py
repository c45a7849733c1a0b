"""What an agent is told of where it works: its folder, the day, and what its tools may do there.

This is part of the system prompt, which providers cache. So it names no member and no copy, and it
changes only with the date, the user's branch or the mode.
"""

import os
import platform
import re
import sys
from datetime import date
from pathlib import Path

from swarm_tui.agents.roster import can_write
from swarm_tui.agents.runtime import Runtime
from swarm_tui.agents.state import AgentState
from swarm_tui.records import ORCHESTRATOR
from swarm_tui.settings.places import repository_folders
from swarm_tui.text import one_line, printable, some_of
from swarm_tui.workspace.sandbox import sandbox_problem

_SEVERAL_CALLS = "You can make several tool calls in one reply. They take effect in order."
_APPROVAL_IN = {
    "ask": "The mode is ask: each edit and command needs the user's approval.",
    "auto": "The mode is auto: your edits and sandboxed commands need no approval.",
    "unsafe": "The mode is unsafe: nothing needs approval, so take care with what cannot be undone.",
    "spec-draft": "The mode is spec-draft: you can only read, and can start no members. Write "
    "what you propose in your answer.",
}


def environment_note(runtime: Runtime, agent: AgentState) -> str:
    """Describe the surroundings of an agent that uses our own file tools and shell."""
    lines = [
        *surroundings(runtime, agent),
        _commands(runtime, agent),
        _approvals(runtime, agent),
        _SEVERAL_CALLS,
    ]
    return "\n".join(filter(None, lines))


def surroundings(runtime: Runtime, agent: AgentState) -> list[str]:
    """Return the lines that are true whatever tools the agent uses."""
    return [
        f"Today is {date.today():%A %Y-%m-%d}. The platform is {_platform()}.",
        f"The workspace is {printable(str(runtime.workspace))}, and paths are relative to it. "
        + _checkout(runtime.workspace),
        _whose_files(agent),
    ]


def _platform() -> str:
    system = "macOS" if sys.platform == "darwin" else platform.system()
    return f"{system} ({platform.machine()})"


def _checkout(workspace: Path) -> str:
    """Say what the user has checked out. Every turn asks, so it reads HEAD and starts no git."""
    top = repository_folders(workspace)[-1].path
    if not os.path.lexists(top / ".git"):
        return "The user keeps it in no git repository."
    # In a linked worktree or a submodule, .git is a file that names the real folder.
    git_dir = _first_line(top / ".git").removeprefix("gitdir: ") or ".git"
    head = _first_line(top / git_dir / "HEAD")
    # A repository in the reftable format has a stand-in here, which begins with a dot.
    if branch := re.fullmatch(r"ref: refs/heads/([^.\s]\S*)", head):
        return f"The user is on the git branch {one_line(branch[1])}."
    if re.fullmatch(r"[0-9a-f]{40,64}", head):
        return "The user is on no git branch: HEAD is detached."
    return "The user keeps it in git."


def _first_line(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            return os.fsdecode(file.readline(4096)).strip()
    except OSError:
        return ""


def _whose_files(agent: AgentState) -> str:
    if agent.id == ORCHESTRATOR:
        return (
            "You work in the user's own files, so your edits are theirs at once. You do not see "
            "members' changes there until those are applied."
        )
    if not can_write(agent.definition):
        return (
            "You have no shell and no file tool that writes. You see the user's files with any "
            "work that members have finished, and not what they are still changing."
        )
    return (
        "You work in a private copy of it. That has the user's uncommitted changes, and the work that "
        "members had finished when your task or key began, but nothing newer. Members who work at "
        "the same time as you do not see your changes. The copy's git is its own, on a branch main: "
        "`git diff` shows your changes, and you need not commit."
    )


def _commands(runtime: Runtime, agent: AgentState) -> str:
    if "bash" not in agent.definition.tools or runtime.approvals.mode == "spec-draft":
        return ""
    is_member = agent.id != ORCHESTRATOR
    # Only bubblewrap can mount a copy in the workspace's place.
    elsewhere = (
        " Commands start in your copy, which has another path (see `pwd`), so give them relative "
        "paths: the workspace's path leads to the user's own files."
    )
    if sandbox_problem():
        return (
            "This machine has no sandbox, whatever a tool's description says. Commands can reach "
            "the network and all of the user's files, so keep them to the project."
        ) + (elsewhere if is_member else "")
    confined = (
        "Commands run in a sandbox with no network, so use the dependencies that are installed. "
        "They can write only to the project and to a home and temporary folder of your own."
    )
    if not is_member:
        return f"{confined} .git is read-only to them."
    if sys.platform == "darwin":
        return confined + elsewhere
    return f"{confined} They see your copy at the workspace's path."


def _approvals(runtime: Runtime, agent: AgentState) -> str:
    approvals, sentences = runtime.approvals, []
    if agent.id == ORCHESTRATOR:
        sentences.append(_APPROVAL_IN[approvals.mode])
    if approvals.mode in ("unsafe", "spec-draft") or not can_write(agent.definition):
        return " ".join(sentences)
    if agent.id == ORCHESTRATOR and runtime.settings.allow:
        sentences.append(f"The user has allowed in advance: {some_of(runtime.settings.allow, 20)}.")
    if "bash" in agent.definition.tools:
        asking = "Every command" if sandbox_problem() else "A command with outside=true"
        sentences.append(f"{asking} needs approval.")
    if approvals.can_ask:
        sentences.append("A call that needs approval waits for the user's answer.")
    else:
        sentences.append("Nobody is there to ask, so a call that needs approval is refused.")
    return " ".join(sentences)
