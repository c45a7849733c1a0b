"""The orchestrator's part in the agent loop, with its deferred tools."""

import re
from collections.abc import Sequence

from swarm_tui import events as ev
from swarm_tui.agents.role import Role
from swarm_tui.agents.roster import ALL_TOOLS, WRITING_TOOLS
from swarm_tui.records import ORCHESTRATOR, AgentType
from swarm_tui.teams.agent_types import AgentTypes
from swarm_tui.teams.results import results_text, status_table
from swarm_tui.teams.schedules import Schedules
from swarm_tui.teams.swarm_desk import SwarmDesk
from swarm_tui.teams.teams import Teams
from swarm_tui.teams.tools import AFTER_A_SWARM, COORDINATION, TeamTools
from swarm_tui.text import one_line, some_of
from swarm_tui.tools.describing import described
from swarm_tui.tools.protocol import Arguments, Tool, ToolContext, ToolOutput, tool

MAX_FOUND = 12
ORCHESTRATOR_TYPE = AgentType(
    ORCHESTRATOR,
    "You are the orchestrator of swarm-tui. You work with a developer on their repository, in a "
    "terminal that shows Markdown. Look before you answer, keep answers short, and say what you did "
    "not verify.\n\n"
    "Do small jobs yourself. For bigger ones you can start other agents, called members. Load the "
    "tools for that with tool_search. Use swarm_run for work that a command can check or that has "
    "many or ordered parts: fixing failing tests (fix=true), changing 40 files (keys and a check), "
    "a wide review, a vote. For a few independent parts, spawn a member for each. Members cost "
    "money and see nothing of this conversation or of each other's, so use few and brief each one "
    "fully. Collect their results; do not poll.\n\n"
    "A member that writes has its own copy of the project. When it finishes, its changes land on "
    "the trunk: the user's project plus all finished work, which later members start from. So start "
    "a part that needs another's changes only when that one has ended. Changes reach the user's "
    "files only when they are applied. If the user asked you to make the change, judge the result "
    "and then use swarm_apply. If they asked to see it first, or for a branch, leave it: they can "
    "review it with /diff and take it with /apply.",
    tools=ALL_TOOLS,
)


class Search(Arguments):
    query: str


class Orchestrator(Role):
    def __init__(self, teams: Teams, schedules: Schedules, swarms: SwarmDesk) -> None:
        self._swarms = swarms
        self._teams = teams
        self._schedules = schedules
        self._state = teams.state
        self._runtime = teams.runtime
        types = AgentTypes(teams.runtime.roster)
        self._team_tools = TeamTools(teams, schedules, swarms).all(types)
        query = {"query": "A tool's name, or words for what you want to do."}
        self._searches = [described(tool("tool_search", self.search), arguments=query)]
        self._searches += types.search_tools()
        self._deferred = {found.spec.name for found in self._team_tools}

    async def tools(self) -> Sequence[Tool]:
        loaded_mcp = [name.lower() for name in sorted(self._state.loaded_tools - self._deferred)]
        mcp_tools = await self._runtime.mcp.tools_for(loaded_mcp)
        return [*self._searches, *self._swarm_tools(), *mcp_tools]

    def _swarm_tools(self) -> list[Tool]:
        return [] if self._runtime.approvals.mode == "spec-draft" else self._team_tools

    def offers(self, tool: str) -> bool:
        if tool in WRITING_TOOLS:
            return self._runtime.approvals.mode != "spec-draft"
        if tool not in self._deferred or tool in self._state.loaded_tools:
            return True
        if tool in AFTER_A_SWARM and self._state.ordered_swarm:
            return True
        return tool in COORDINATION and bool(self._state.tasks)

    async def search(self, arguments: Search, context: ToolContext) -> ToolOutput:
        """Load more tools, which you can call from your next reply on. "swarm" loads all those
        for other agents: run, spawn, mail, collect, continue, hand off, schedule, stop, apply. "mcp"
        finds the user's own. Returns the names of those loaded, and of the rest.
        """
        candidates = [*self._swarm_tools(), *await self._runtime.mcp.all_tools()]
        specs = {found.spec.name: found.spec.description for found in candidates}
        if not (names := _best_matches(arguments.query, specs)):
            why = " There are no swarms in spec-draft mode." if not self._swarm_tools() else ""
            return ToolOutput(f"Nothing matches.{why} There are: {some_of(specs, 100) or 'none'}.")
        self._runtime.log.emit(ev.ToolsLoaded(tuple(names)))
        lines = [f"{name}: {one_line(specs[name], 100)}" for name in names]
        others = some_of([name for name in specs if name not in self._state.loaded_tools], 100)
        return ToolOutput(
            "\n".join(["Loaded:", *lines, *([f"Not loaded: {others}"] if others else [])])
        )

    @property
    def has_news(self) -> bool:
        """Whether something has happened that is worth a turn. A stop is not."""
        ended = (task.status != "stopped" for task in self._state.uncollected.values())
        return any(ended) or bool(self._state.undelivered(ORCHESTRATOR)) or self._swarms.has_news

    async def before_call(self) -> None:
        await self._swarms.go_on_waiting()
        self._swarms.hand_over_report()
        self._teams.mailroom.deliver(ORCHESTRATOR)

    async def before_ending(self) -> None:
        if self.has_news:
            self.hand_over_news()

    def hand_over_news(self) -> None:
        self._swarms.hand_over_report()
        self._teams.mailroom.deliver(ORCHESTRATOR)
        if tasks := sorted(self._state.uncollected.values(), key=lambda task: task.created_at):
            text = f"These tasks have ended:\n\n{results_text(tasks)}"
            self._runtime.log.emit(ev.Told(ORCHESTRATOR, text, "engine"))
            self._runtime.log.emit(ev.ResultsCollected(tuple(task.id for task in tasks)))

    def restate(self) -> str:
        tasks = status_table(self._teams.tasks_of(None), self._runtime.agents)
        jobs = "\n".join(map(self._schedules.describe, self._state.jobs.values()))
        sections = {
            "Your members and their tasks": tasks,
            "The latest swarm": self._swarms.status(),
            "Your schedules": jobs,
        }
        return "\n\n".join(f"{title}:\n{text}" for title, text in sections.items() if text)


def _best_matches(query: str, descriptions: dict[str, str]) -> list[str]:
    words = [word.removesuffix("s") for word in re.findall(r"[a-z0-9_]{3,}", query.lower())]
    # A query that names a tool is after tools by name, and each other one loaded would cost tokens.
    is_by_name = not descriptions.keys().isdisjoint(re.findall(r"[\w-]+", query))
    scores = {}
    for name, description in descriptions.items():
        kin = " team agent member delegate" if name.startswith("swarm_") else ""
        about = "" if is_by_name else description.lower() + kin
        scores[name] = sum(3 * (word in name.lower()) + (word in about) for word in words)
    matching = [name for name, score in scores.items() if score or not words]
    return sorted(matching, key=lambda name: -scores[name])[:MAX_FOUND]
