"""Reading all that a session needs from disk: settings, roster and any stored events."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swarm_tui.agents.instructions import project_instructions
from swarm_tui.agents.roster import Roster
from swarm_tui.errors import SwarmError, UsageError
from swarm_tui.records import ORCHESTRATOR
from swarm_tui.session.journal import Journal
from swarm_tui.session.state import SessionState
from swarm_tui.settings import user_state
from swarm_tui.settings.load import Loaded, load_settings

LAST = ""
"""As `resume`: the last session in the workspace."""
_REMEMBERED = ("base_url", "mode", "allow", "guided")


@dataclass(frozen=True)
class Opened:
    workspace: Path
    flags: dict[str, Any]
    loaded: Loaded
    roster: Roster
    instructions: str
    journal: Journal
    state: SessionState
    warnings: list[str]


def open_session(workspace: Path, flags: Mapping[str, Any], resume: str | None) -> Opened:
    """Blocks, so call it off the event loop."""
    workspace = workspace.resolve()
    if not workspace.is_dir():
        raise UsageError(f"The workspace {workspace} is not a folder.")
    given = {name: value for name, value in flags.items() if value is not None}
    journal = Journal.new(workspace) if resume is None else Journal.find(workspace, resume)
    if resume is not None:
        given = (user_state.recall("flags", journal.folder) or {}) | given
    loaded = load_settings(workspace, given)
    roster = Roster(workspace, loaded.settings)
    warnings, instructions = list(roster.problems), ""
    try:
        instructions = project_instructions(workspace)
    except UsageError as error:
        warnings.append(str(error))
    state = SessionState()
    if resume is not None:
        journal.open()
        try:
            state = replay(journal)
        except SwarmError:
            journal.close()
            raise
    return Opened(workspace, given, loaded, roster, instructions, journal, state, warnings)


def replay(journal: Journal) -> SessionState:
    state = SessionState()
    for number, event in enumerate(journal.events(), 2):
        try:
            state.apply(event)
        except (LookupError, ValueError, AssertionError) as error:
            raise SwarmError(f"{journal.path} is damaged at line {number}: {error!r}.") from None
    if ORCHESTRATOR not in state.agents.by_id:
        raise UsageError(f"The session {journal.session} is empty.")
    return state


def remember_flags(journal: Journal, flags: Mapping[str, Any]) -> None:
    """For a resume. They stay out of the journal, which could have come with a clone."""
    kept = {name: flags[name] for name in _REMEMBERED if name in flags}
    if kept:
        user_state.remember("flags", journal.folder, kept)
