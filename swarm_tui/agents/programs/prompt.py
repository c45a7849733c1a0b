"""What a program is told of where it works, in place of the note that our own loop gets."""

from swarm_tui.agents.environment import surroundings
from swarm_tui.agents.roster import WRITING_TOOLS, can_write
from swarm_tui.agents.runtime import Runtime
from swarm_tui.agents.seam import TurnSpec
from swarm_tui.agents.state import AgentState
from swarm_tui.settings.programs import SERVER, Program
from swarm_tui.workspace.sandbox import has_mounts, sandbox_problem

_ABOUT_TOOLS = (
    "swarm-tui has started you as a member of a team of agents. The tools that it names, such as "
    f"board_post, are on the MCP server {SERVER}, so their full names may have a prefix."
)


def first_words(runtime: Runtime, spec: TurnSpec, program: Program) -> str:
    """Return what opens a new session. A program keeps its own system prompt."""
    agent = spec.agent
    lines = [_ABOUT_TOOLS, *surroundings(runtime, agent)]
    if can_write(agent.definition):
        lines += ["Use your own tools for files and commands.", _confinement()]
        lines.append(_approvals(runtime, agent, program))
    note = "\n".join(filter(None, lines))
    return f"{spec.instructions}\n\n{note}".strip()


def _confinement() -> str:
    if sandbox_problem():
        text = "This machine has no sandbox, so keep your commands to the project."
    else:
        text = (
            "You run in a sandbox that has the network, and can write only to your copy and to a "
            "home and temporary folder of your own. Checks run with no network, and do not have "
            "what you install."
        )
    if has_mounts():
        return f"{text} You find your copy at the workspace's path."
    return f"{text} Your copy is your working folder: the workspace's path is the user's own files."


def _approvals(runtime: Runtime, agent: AgentState, program: Program) -> str:
    if works_unasked(runtime, agent, program):
        return ""
    if not runtime.approvals.can_ask:
        return (
            "Nobody is there to approve a command, so one that needs approval is refused. Change "
            "files with your editing tools, and test them with the `check` tool if you have one."
        )
    return f"A call that needs approval waits for the user's answer. {program.advice}".strip()


def works_unasked(runtime: Runtime, agent: AgentState, program: Program) -> bool:
    """Say whether every edit and command of this member would be approved."""
    has_all_tools = set(WRITING_TOOLS).issubset(agent.definition.tools)
    return has_all_tools and runtime.approvals.never_asks_about(program.name)
