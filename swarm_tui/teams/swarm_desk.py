"""What the orchestrator needs of swarms. The session supplies it, since teams cannot import them."""

from typing import Protocol

from swarm_tui.tools.protocol import Tool


class SwarmDesk(Protocol):
    @property
    def has_news(self) -> bool:
        """Whether the orchestrator's swarm has ended by itself, and is not reported yet."""

    def run_tool(self, agent_types: str) -> Tool:
        """Makes `swarm_run`. `agent_types` tells the model what each type is for."""

    async def go_on_waiting(self) -> None:
        """If a stop, the budget or a crash cut `swarm_run` short, waits for its swarm again."""

    def hand_over_report(self) -> None:
        """Queues the report for the orchestrator, if it is owed one."""

    def is_named(self, name: str | None) -> bool:
        """Whether this is the name of the latest swarm."""

    def is_running_with(self, member: str) -> bool: ...

    def status(self) -> str:
        """A few lines on the latest swarm, or none if there has been no swarm."""

    def whole_report(self, offset: int) -> str:
        """One page of the latest swarm's full report, or its status while it runs."""

    def landed_attempts(self) -> list[str]:
        """The ids of the latest swarm's unapplied attempts on the trunk. Refuses if there are none."""

    async def stop(self) -> str:
        """Stops the latest swarm, and returns its short report."""
