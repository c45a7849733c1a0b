"""`bash`."""

import asyncio

from swarm_tui.records import ORCHESTRATOR
from swarm_tui.tools.protocol import Arguments, Tool, ToolContext, ToolOutput, tool
from swarm_tui.workspace.blocked import Obstacle
from swarm_tui.workspace.permissions import Action
from swarm_tui.workspace.sandbox import sandbox_problem
from swarm_tui.workspace.shells import Command, Ran, Reach, Shells

DEFAULT_SECONDS = 120
MAX_SECONDS = 1800

_OBSTACLES: dict[Obstacle, str] = {
    "network": "The sandbox has no network.",
    "git": "The sandbox keeps .git read-only.",
    "read-only": "The sandbox lets you write only to the workspace, /tmp and your home.",
    "secret": "The sandbox hides secret files that are not committed.",
    "unseen": "The sandbox hides the user's other folders, and your home is not theirs.",
}
_GO_OUTSIDE = "If you need that, run the command again with outside=true, which asks the user."
_DO_WITHOUT = "Do without it, or say in your result what you need."
_ASK_FOR_A_FOLDER = (
    "If you need the folder, ask for it to be added to the setting sandbox.readable."
)


class Bash(Arguments):
    command: str
    timeout: float = DEFAULT_SECONDS
    outside: bool = False


def shell_tool(shells: Shells) -> Tool:
    async def bash(arguments: Bash, context: ToolContext) -> ToolOutput:
        """Run a bash `command` in a sandbox with no network, and get its output. Of a long output
        you get the first and last 15,000 characters. Each call starts in the workspace, in a new
        shell that takes no input. Your private /tmp and home last between calls. So does a process
        started with `&`, until a member's turn ends: reach it on localhost, and send its output to
        a file. Uncommitted secret files and the user's other folders are hidden. `timeout` is in
        seconds (120, at most 1800). `outside` asks the user first: the orchestrator then runs
        unsandboxed, as it must to commit, push or install; a member only gains the network, and
        loses its background processes."""
        is_orchestrator = context.agent == ORCHESTRATOR
        reach: Reach = "sandbox"
        if arguments.outside:
            reach = "machine" if is_orchestrator else "network"
        problem = await asyncio.to_thread(sandbox_problem)
        await context.permit(_action(arguments.command, reach, problem))
        seconds = min(arguments.timeout, MAX_SECONDS) if arguments.timeout > 0 else DEFAULT_SECONDS
        command = Command(arguments.command, seconds, reach=reach)
        ran = await shells.run(context.agent, context.root, command, context.progress)
        notes = [f"[{note}]" for note in _notes(ran, is_orchestrator=is_orchestrator)]
        text = "\n".join(filter(None, [ran.output, *notes]))
        return ToolOutput(text, is_error=ran.status != 0)

    return tool("bash", bash)


def _action(command: str, reach: Reach, problem: str | None) -> Action:
    if reach == "machine":
        return Action("bash", "outside", "run a command OUTSIDE the sandbox", command)
    if problem:
        title = f"run an UNSANDBOXED command ({problem})"
        return Action(
            "bash", "unsandboxed-command" if reach == "sandbox" else "outside", title, command
        )
    if reach == "network":
        return Action("bash", "outside", "run a sandboxed command WITH THE NETWORK", command)
    return Action("bash", "command", "run a command", command)


def _notes(ran: Ran, *, is_orchestrator: bool) -> list[str]:
    notes = [ran.notice] if ran.notice else []
    for obstacle in ran.obstacles:
        if is_orchestrator or obstacle == "network":
            remedy = _GO_OUTSIDE
        else:
            remedy = _ASK_FOR_A_FOLDER if obstacle == "unseen" else _DO_WITHOUT
        notes.append(f"{_OBSTACLES[obstacle]} {remedy}")
    if ran.bound == "time":
        notes.append(f"{ran.problem} timeout may be up to {MAX_SECONDS}.")
    elif ran.bound:
        notes.append(ran.problem)
    elif ran.status != 0:
        notes.append(f"Exit status {ran.status}")
    elif not ran.output:
        notes.append("No output. Exit status 0")
    return notes
