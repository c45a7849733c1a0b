"""Which checks and gates the user has given. A journal could have come with a clone, so this is
noted outside the workspace, and a command that only the journal knows is not run."""

from collections.abc import Collection
from pathlib import Path

from swarm_tui.errors import SwarmError
from swarm_tui.settings import user_state
from swarm_tui.text import one_line


def vouch_for(store: Path, commands: Collection[str]) -> None:
    if commands:
        earlier = user_state.recall("commands", store) or []
        user_state.remember("commands", store, list(dict.fromkeys([*earlier, *commands])))


def require_vouched(store: Path, command: str) -> None:
    if command not in (user_state.recall("commands", store) or []):
        raise SwarmError(
            f"This session asks to run `{one_line(command)}`, which was not given on this machine. "
            "Start a new swarm with it."
        )
