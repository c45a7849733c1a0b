"""What every agent of a session shares."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from swarm_tui import events as ev
from swarm_tui.agents.budget import Budget
from swarm_tui.agents.roster import Roster, can_write
from swarm_tui.agents.state import Agents, AgentState
from swarm_tui.agents.streaming import DeltaBatcher
from swarm_tui.errors import UsageError
from swarm_tui.models.pool import ModelPool
from swarm_tui.records import ORCHESTRATOR, AgentType
from swarm_tui.settings import Settings
from swarm_tui.text import one_line
from swarm_tui.tools.edit import EDIT, WRITE
from swarm_tui.tools.mcp import McpServers
from swarm_tui.tools.protocol import Tool
from swarm_tui.tools.read import LS, READ
from swarm_tui.tools.search import FIND, GREP
from swarm_tui.workspace.approvals import Approvals
from swarm_tui.workspace.root import Root
from swarm_tui.workspace.worktrees import Worktrees

T = TypeVar("T")


@dataclass
class Runtime:
    workspace: Path
    settings: Settings
    log: ev.Log
    agents: Agents
    roster: Roster
    instructions: str
    models: ModelPool
    budget: Budget
    approvals: Approvals
    worktrees: Worktrees
    shell: Tool
    mcp: McpServers
    deltas: DeltaBatcher
    on_rest: Callable[[], None]
    """Called whenever a piece of work ends."""
    work: set[asyncio.Task[Any]] = field(default_factory=set)

    def start(self, job: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run something that keeps the session busy."""
        task = asyncio.create_task(job)
        self.work.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self.work.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.log.emit(ev.Noticed(f"Internal error: {error!r}", "error"))
        self.on_rest()

    def require_swarms(self) -> None:
        if self.approvals.mode == "spec-draft":
            raise UsageError(
                "There are no swarms in spec-draft mode. Change it with /mode or --mode."
            )

    def model_for(self, definition: AgentType, asked: str | None = None) -> str:
        model = asked or definition.model or self.agents[ORCHESTRATOR].model
        self.models.check(model)
        return model

    def create_member(
        self, definition: AgentType, model: str, team: str, label: str, worktree: str | None = None
    ) -> str:
        if self.agents.definitions.get(definition.name) != definition:
            self.log.emit(ev.AgentTypeUsed(definition))
        member = self.agents.next_id(definition.name)
        worktree = worktree or (member if can_write(definition) else None)
        self.log.emit(
            ev.AgentCreated(member, definition.name, model, team, one_line(label, 120), worktree)
        )
        return member

    async def root_of(self, agent: AgentState) -> Root:
        if agent.worktree and (
            can_write(agent.definition) or self.worktrees.exists(agent.worktree)
        ):
            return await self.worktrees.ensure(agent.worktree)
        return Root(self.workspace, self.workspace)

    async def tools_of(self, definition: AgentType) -> list[Tool]:
        own = (READ, GREP, FIND, LS, WRITE, EDIT, self.shell)
        named = [tool for tool in own if tool.spec.name in definition.tools]
        return named + await self.mcp.tools_for(definition.tools)
