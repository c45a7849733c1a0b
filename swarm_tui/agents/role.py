"""All that differs between the orchestrator, a specialist and a board member."""

from collections.abc import Callable, Sequence

from swarm_tui.models.protocol import Guide
from swarm_tui.tools.protocol import Tool


class Role:
    """As it stands: an agent with its own tools, talking to the user."""

    system_note = ""
    shared_messages = 0
    pinned_messages = 1
    """Leading messages that compaction leaves alone."""
    guide: Callable[[], Guide] | None = None

    async def tools(self) -> Sequence[Tool]:
        """Beyond those that the agent's type names."""
        return ()

    def offers(self, tool: str) -> bool:
        """Whether a tool's schema is sent. One that is not can still be called."""
        return True

    def before_call(self) -> None:
        """Queue whatever has arrived for the agent."""

    def after_tools(self) -> bool:
        """True ends the turn with no further model call."""
        return False

    def before_ending(self) -> None:
        """The model has finished. Queue something here and the turn goes on."""
        self.before_call()

    def needs_answer(self) -> bool:
        return True

    def milestones(self) -> int:
        """A count that rises when a part of the job is finished for good."""
        return 0

    def restate(self) -> str:
        """What the agent must still know after compaction, from the engine's state."""
        return ""
