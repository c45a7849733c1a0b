"""The sessions that are stored in a workspace, without opening any. All functions block."""

from pathlib import Path

from swarm_tui.errors import SwarmError
from swarm_tui.files import PROJECT_FOLDER
from swarm_tui.session.contents import Contents, read_contents
from swarm_tui.session.export import export_text
from swarm_tui.session.journal import Journal, Summary, all_journals, summarise
from swarm_tui.settings import user_state
from swarm_tui.workspace.store import is_settled, store_of


def list_sessions(workspace: Path) -> list[Summary]:
    return [summarise(journal) for journal in all_journals(workspace)]


def find_session(workspace: Path, name: str) -> str:
    return Journal.find(workspace, name).session


def export_session(workspace: Path, name: str, format_name: str) -> str:
    """With no name, SARIF is of the last audit. Any other session would pass for a clean one."""
    audit = last_audit(workspace) if format_name == "sarif" and not name else None
    return export_text(Journal.find(workspace, audit.session if audit else name), format_name)


def last_audit(workspace: Path) -> Contents | None:
    """The last session that ran a swarm with `--findings`, whether or not it found any."""
    for journal in all_journals(workspace):
        try:
            contents = read_contents(journal)
        except (SwarmError, OSError):
            continue
        if any(swarm.plan.findings for swarm in contents.swarms):
            return contents
    return None


def last_with_changes(workspace: Path) -> str | None:
    """The last session that may have unapplied changes."""
    for journal in all_journals(workspace):
        has_copies_of_format_1 = (
            workspace / PROJECT_FOLDER / "worktrees" / journal.session
        ).is_dir()
        if has_copies_of_format_1 or not is_settled(store_of(journal.session)):
            return journal.session
    return None


def last_to_apply(workspace: Path) -> str | None:
    session: str | None = user_state.recall("applied", workspace)
    return session
