"""Run teams of LLM agents on a repository."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from swarm_tui.api import fix, resume, run, run_swarm
    from swarm_tui.errors import SwarmError, UsageError
    from swarm_tui.events import Event
    from swarm_tui.records import AgentType, PlannedKey, Post, Result

__version__ = "0.4.0"
__all__ = [
    "AgentType",
    "Event",
    "PlannedKey",
    "Post",
    "Result",
    "SwarmError",
    "UsageError",
    "fix",
    "resume",
    "run",
    "run_swarm",
]


def __getattr__(name: str) -> object:
    """Imported on first use, so that the app can draw itself before the engine has loaded."""
    if name in __all__:
        for home in ("errors", "records", "events", "api"):
            if found := vars(import_module(f"swarm_tui.{home}")).get(name):
                return found
    raise AttributeError(f"module 'swarm_tui' has no attribute {name!r}")
