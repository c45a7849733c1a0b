"""All that differs between the orchestrator, a specialist and a board member."""

from collections.abc import Callable, Sequence

from swarm_tui.models.protocol import Guide
from swarm_tui.tools.protocol import Tool
from swarm_tui.workspace.root import Root


class Role:
    """The defaults are those of an agent that works in the user's own files and talks to them."""

    system_note = ""
    shared_messages = 0
    pinned_messages = 0
    """Leading messages that compaction leaves alone, beside the agent's current request."""

    @property
    def guide(self) -> Callable[[], Guide] | None:
        """What lists the legal moves for a model that has to be guided, if anything does."""
        return None

    async def tools(self) -> Sequence[Tool]:
        """The tools that it has beyond those that its type names."""
        return ()

    def offers(self, tool: str) -> bool:
        """Whether a tool's schema is sent. One that is not can still be called."""
        return True

    async def root(self) -> Root | None:
        """The copy that its tools work in now. None is the user's workspace."""
        return None

    def model(self) -> str | None:
        """The model for the next call, if that is not the agent's own."""
        return None

    def key(self) -> str | None:
        """The key that the next call is for, if there is exactly one."""
        return None

    async def before_call(self) -> None:
        """Queue whatever has arrived for the agent."""

    def after_tools(self) -> bool:
        """True ends the turn with no further model call."""
        return False

    async def before_ending(self) -> None:
        """The model has finished. Queue something here and the turn goes on."""

    def needs_answer(self) -> bool:
        return True

    def milestones(self) -> int:
        """A count that rises when a part of the job is over for good."""
        return 0

    def restate(self) -> str:
        """What the agent must still know after compaction, from the engine's state."""
        return ""
