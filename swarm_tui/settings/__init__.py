"""Settings: their shape, where they come from, and which of them need a trusted workspace."""

from swarm_tui.settings.schema import MODES, McpServer, Mode, Settings

__all__ = ["MODES", "McpServer", "Mode", "Settings"]
