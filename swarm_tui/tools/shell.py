"""`bash`."""

import asyncio
from codecs import getincrementaldecoder

from swarm_tui.text import printable
from swarm_tui.tools.process import child_process
from swarm_tui.tools.protocol import Arguments, Tool, ToolContext, ToolOutput, tool
from swarm_tui.workspace.permissions import Action
from swarm_tui.workspace.sandbox import Sandbox, sandbox_problem

DEFAULT_SECONDS = 120
MAX_SECONDS = 1800
KEPT_CHARS = 15_000
"""Of the start of the output, and as much again of its end."""


class Bash(Arguments):
    command: str
    timeout: float = DEFAULT_SECONDS


class _Capture:
    def __init__(self) -> None:
        self._head = self._tail = ""
        self._length = 0

    def add(self, text: str) -> None:
        room = KEPT_CHARS - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-KEPT_CHARS:]
        self._length += len(text)

    def __str__(self) -> str:
        left_out = self._length - len(self._head) - len(self._tail)
        note = f"\n[… {left_out:,} characters left out. To see them, write the output to a file.]\n"
        return printable(self._head + (note if left_out else "") + self._tail)


def shell_tool(sandbox: Sandbox) -> Tool:
    async def bash(arguments: Bash, context: ToolContext) -> ToolOutput:
        """Run a shell command in the workspace, with no network. timeout is in seconds."""
        if problem := await asyncio.to_thread(sandbox_problem):
            title = f"run an UNSANDBOXED command ({problem})"
            await context.permit(Action("bash", "unsandboxed-command", title, arguments.command))
        else:
            await context.permit(Action("bash", "command", "run a command", arguments.command))
        launch = await asyncio.to_thread(sandbox.launch, context.root, arguments.command)
        seconds = min(arguments.timeout, MAX_SECONDS) if arguments.timeout > 0 else DEFAULT_SECONDS
        capture, decoder = _Capture(), getincrementaldecoder("utf-8")("replace")
        try:
            async with (
                child_process(launch.argv, context.root.path, launch.env) as child,
                asyncio.timeout(seconds),
            ):
                while block := await child.output.read(1 << 20):
                    capture.add(text := decoder.decode(block))
                    context.progress(text)
                status = await asyncio.shield(child.exit_status)
        except TimeoutError:
            note = f"[Timed out and killed after {seconds:g}s. timeout may be up to {MAX_SECONDS}.]"
            return ToolOutput(f"{capture}\n{note}".lstrip(), is_error=True)
        if status:
            return ToolOutput(f"{capture}\n[Exit status {status}]".lstrip(), is_error=True)
        return ToolOutput(str(capture) or "[No output. Exit status 0]")

    return tool("bash", bash)
