"""What every agent of a session shares."""

from dataclasses import dataclass, field
from pathlib import Path

from swarm_tui import events as ev
from swarm_tui.agents.budget import Budget
from swarm_tui.agents.programs.host import ProgramHost
from swarm_tui.agents.roster import Roster, can_load_skills
from swarm_tui.agents.state import Agents
from swarm_tui.agents.streaming import DeltaBatcher
from swarm_tui.conventions.found import NoteAfter
from swarm_tui.errors import UsageError
from swarm_tui.models.pool import ModelPool
from swarm_tui.records import ORCHESTRATOR, AgentType
from swarm_tui.settings import Settings
from swarm_tui.settings.programs import is_program, program_of
from swarm_tui.text import one_line
from swarm_tui.tools.diff import DIFF
from swarm_tui.tools.edit import EDIT, WRITE
from swarm_tui.tools.mcp import McpServers
from swarm_tui.tools.protocol import Tool
from swarm_tui.tools.read import LS, READ
from swarm_tui.tools.search import FIND, GREP
from swarm_tui.tools.todo import todo_tool
from swarm_tui.tools.web import web_tool
from swarm_tui.workspace.approvals import Approvals


@dataclass
class Runtime:
    workspace: Path
    settings: Settings
    log: ev.Log
    agents: Agents
    roster: Roster
    instructions: str
    further_instructions: NoteAfter
    skill_tools: list[Tool]
    models: ModelPool
    budget: Budget
    approvals: Approvals
    shell: Tool
    mcp: McpServers
    deltas: DeltaBatcher
    programs: ProgramHost
    web: Tool = field(default_factory=web_tool)

    def require_swarms(self) -> None:
        if self.approvals.mode == "spec-draft":
            raise UsageError(
                "There are no swarms in spec-draft mode. Change it with /mode or --mode."
            )

    def model_for(self, definition: AgentType, asked: str | None = None) -> str:
        if is_program(definition.model):
            asked = None
        model = asked or definition.model or self.agents[ORCHESTRATOR].model
        self.check_model(model)
        return model

    def check_model(self, model: str) -> None:
        """For a member's model, which may be an agent program."""
        if is_program(model):
            program_of(model, self.settings)
        else:
            self.models.check(model)

    def create_member(self, definition: AgentType, model: str, team: str, label: str) -> str:
        if self.agents.definitions.get(definition.name) != definition:
            self.log.emit(ev.AgentTypeUsed(definition))
        member = self.agents.next_id(definition.name)
        self.log.emit(ev.AgentCreated(member, definition.name, model, team, one_line(label, 120)))
        return member

    def tell(self, agent: str, text: str) -> None:
        """Queue a word from the engine for the agent's next model call."""
        self.log.emit(ev.Told(agent, text, "engine"))

    async def tools_of(self, definition: AgentType) -> list[Tool]:
        own = (READ, GREP, FIND, LS, WRITE, EDIT, self.shell, DIFF, self.web, todo_tool(self.log))
        named = [tool for tool in own if tool.spec.name in definition.tools]
        named += self.skill_tools if can_load_skills(definition) else []
        return named + await self.mcp.tools_for(definition.tools)
