"""`bash`."""

import asyncio

from swarm_tui.tools.protocol import Arguments, Tool, ToolContext, ToolOutput, tool
from swarm_tui.workspace.permissions import Action
from swarm_tui.workspace.sandbox import sandbox_problem
from swarm_tui.workspace.shells import MAX_OUTPUT_BYTES, Command, Shells

DEFAULT_SECONDS = 120
MAX_SECONDS = 1800


class Bash(Arguments):
    command: str
    timeout: float = DEFAULT_SECONDS


def shell_tool(shells: Shells) -> Tool:
    async def bash(arguments: Bash, context: ToolContext) -> ToolOutput:
        """Run a shell command in the workspace, with no network. timeout is in seconds."""
        if problem := await asyncio.to_thread(sandbox_problem):
            title = f"run an UNSANDBOXED command ({problem})"
            await context.permit(Action("bash", "unsandboxed-command", title, arguments.command))
        else:
            await context.permit(Action("bash", "command", "run a command", arguments.command))
        seconds = min(arguments.timeout, MAX_SECONDS) if arguments.timeout > 0 else DEFAULT_SECONDS
        command = Command(arguments.command, seconds)
        ran = await shells.run(context.agent, context.root, command, context.progress)
        if ran.status == 0:
            return ToolOutput(ran.output or "[No output. Exit status 0]")
        note = f"[Exit status {ran.status}]"
        if ran.bound == "time":
            note = f"[Timed out and killed after {seconds:g}s. timeout may be up to {MAX_SECONDS}.]"
        elif ran.bound == "output":
            note = f"[Killed after printing {MAX_OUTPUT_BYTES:,} characters.]"
        return ToolOutput(f"{ran.output}\n{note}".lstrip(), is_error=True)

    return tool("bash", bash)
