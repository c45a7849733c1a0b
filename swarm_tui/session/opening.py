"""Reading all that a session needs from disk: settings, roster and any stored events."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swarm_tui.agents.roster import ALL_TOOLS, Roster
from swarm_tui.conventions.found import Conventions
from swarm_tui.errors import UsageError, did_you_mean
from swarm_tui.records import ORCHESTRATOR
from swarm_tui.session.journal import Damaged, Journal
from swarm_tui.session.migration import migrate
from swarm_tui.session.salvage import salvage
from swarm_tui.session.state import CANNOT_FOLD, SessionState
from swarm_tui.settings import Settings, user_state
from swarm_tui.settings.load import Loaded, field_names, load_settings
from swarm_tui.settings.programs import all_programs
from swarm_tui.workspace.applying import finish_interrupted

LAST = ""
"""As `resume`: the last session in the workspace."""
_REMEMBERED = ("base_url", "mode", "allow", "guided", "cluster", "setup")


@dataclass(frozen=True)
class Loadout:
    """All that a session starts from."""

    workspace: Path
    flags: dict[str, Any]
    loaded: Loaded
    roster: Roster
    conventions: Conventions
    journal: Journal
    state: SessionState
    warnings: list[str]
    """About running with these settings."""
    repairs: list[str]
    """What had to be finished or upgraded first."""


def open_session(workspace: Path, flags: Mapping[str, Any], resume: str | None) -> Loadout:
    """Blocks, so call it off the event loop."""
    workspace = workspace.resolve()
    if not workspace.is_dir():
        raise UsageError(f"The workspace {workspace} is not a folder.")
    given = field_names(dict(flags), Settings, "the options")
    journal = Journal.new(workspace) if resume is None else Journal.find(workspace, resume)
    if resume is not None:
        recalled = (user_state.recall("flags", journal.folder) or {}).items()
        given = {k: v for k, v in recalled if not os.getenv(f"SWARM_TUI_{k.upper()}")} | given
    loaded = load_settings(workspace, given)
    _check_allowed(loaded.settings)
    roster = Roster(workspace, loaded.settings)
    conventions = Conventions(workspace)
    warnings = [*roster.problems, *conventions.warnings, *loaded.mcp_files.problems]
    if loaded.settings.mode == "unsafe" and resume is not None and not flags.get("mode"):
        warnings.append("This session goes on in unsafe mode. --mode changes that.")
    repairs = list(filter(None, [finish_interrupted(workspace)]))
    state = SessionState()
    if resume is not None:
        journal.open()
        try:
            try:
                repairs += migrate(journal, workspace)
                state = replay(journal)
            except Damaged:
                repairs += [salvage(journal, workspace), *migrate(journal, workspace)]
                state = replay(journal)
        except BaseException:
            journal.close()
            raise
    return Loadout(workspace, given, loaded, roster, conventions, journal, state, warnings, repairs)


def _check_allowed(settings: Settings) -> None:
    known = (*ALL_TOOLS, "swarm_apply", "swarm_run", *all_programs(settings))
    for name in settings.allow:
        if name.lower() not in known and not name.startswith("mcp__"):
            hint = did_you_mean(name, known) or f" It takes {', '.join(known)} and mcp__SERVER."
            raise UsageError(f"--allow names no tool {name!r}.{hint}")


def replay(journal: Journal) -> SessionState:
    state = SessionState()
    for number, event in enumerate(journal.events(), 2):
        try:
            state.apply(event)
        except CANNOT_FOLD as error:
            raise Damaged(f"{journal.path} is damaged at line {number}: {error!r}.") from None
    if ORCHESTRATOR not in state.agents.by_id:
        raise UsageError(f"The session {journal.session} is empty.")
    return state


def remember_flags(journal: Journal, flags: Mapping[str, Any]) -> None:
    """For a resume. They stay out of the journal, which could have come with a clone."""
    kept = {name: flags[name] for name in _REMEMBERED if name in flags}
    if kept:
        user_state.remember("flags", journal.folder, kept)
