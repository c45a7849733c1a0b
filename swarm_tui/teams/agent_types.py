"""The roster as the orchestrator sees it: a list of bounded size, and a search for the rest."""

import re
from collections.abc import Iterable

from swarm_tui.agents.roster import BOARD, Roster, can_write
from swarm_tui.records import AgentType
from swarm_tui.text import counted, one_line
from swarm_tui.tools.describing import described
from swarm_tui.tools.protocol import Arguments, Tool, ToolContext, ToolOutput, tool

SEARCH_TOOL = "swarm_agent_types"
MAX_LIST_CHARS = 2400
"""The list is in two schemas, and so is paid for twice in every request that offers them."""
LISTED_DESCRIPTION_CHARS = 160
FOUND_DESCRIPTION_CHARS = 300
FOUND_PER_PAGE = 15


class Search(Arguments):
    query: str = ""
    offset: int = 0


class AgentTypes:
    def __init__(self, roster: Roster) -> None:
        self._types = [entry.definition for entry in roster.entries.values()]
        self._listed = _lines_that_fit(self._types)
        self._unlisted = len(self._types) - len(self._listed)

    @property
    def listing(self) -> str:
        """What each type is for. The built-in ones come first, so they are never left out."""
        more = f"{SEARCH_TOOL} finds {self._unlisted:,} more, such as the user's own."
        return "\n".join([*self._listed, *([more] if self._unlisted else [])])

    def schema(self, description: str) -> dict[str, object]:
        """The schema of an argument that names one type."""
        names = {} if self._unlisted else {"enum": [definition.name for definition in self._types]}
        return {**names, "description": description}

    def search_tools(self) -> list[Tool]:
        """The search, if there are types that only it can find."""
        if not self._unlisted:
            return []
        arguments = {
            "query": "A name, or words for the job. Leave it out to list them all.",
            "offset": f"How many matches to skip. A page has {FOUND_PER_PAGE}.",
        }
        return [described(tool(SEARCH_TOOL, self.search, concurrent=True), arguments=arguments)]

    async def search(self, arguments: Search, context: ToolContext) -> ToolOutput:
        """Find agent types to spawn or to run a swarm with. The user has too many to list. Returns
        the best matches first, each with its name and what it is for.
        """
        matches = _matching(arguments.query, self._types)
        if not matches:
            return ToolOutput("No agent type matches. Try other words, or none to list them all.")
        start = max(0, arguments.offset)
        end = start + FOUND_PER_PAGE
        lines = [_line(definition, FOUND_DESCRIPTION_CHARS) for definition in matches[start:end]]
        if end < len(matches):
            lines.append(f"[{len(matches) - end:,} more, from offset={end}.]")
        return ToolOutput("\n".join(lines) or f"The search found {counted(len(matches), 'type')}.")


def _line(definition: AgentType, room: int) -> str:
    abilities = "writes" if can_write(definition) else "reads"
    if BOARD in definition.tools:
        abilities += ", board"
    return f"{definition.name} ({abilities}): {one_line(definition.description, room)}"


def _lines_that_fit(types: Iterable[AgentType]) -> list[str]:
    lines, room = [], MAX_LIST_CHARS
    for definition in types:
        line = _line(definition, LISTED_DESCRIPTION_CHARS)
        # While all types fit, each name is also in the enums of three schemas.
        room -= len(line.encode()) + len(definition.name)
        if room < 0:
            break
        lines.append(line)
    return lines


def _matching(query: str, types: list[AgentType]) -> list[AgentType]:
    query = query.strip().casefold()
    words = [word.removesuffix("s") or word for word in re.findall(r"\w+", query)]
    if not words:
        return types

    def score(definition: AgentType) -> tuple[bool, int]:
        about = definition.description.casefold()
        points = sum(3 * (word in definition.name) + (word in about) for word in words)
        return definition.name == query, points

    return sorted((found for found in types if any(score(found))), key=score, reverse=True)
