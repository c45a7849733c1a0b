"""Serving the tools over stdio until the caller goes away."""

import asyncio
import os
import signal

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from swarm_tui import __version__
from swarm_tui.errors import Refusal, SwarmError
from swarm_tui.serving.leave import Leave
from swarm_tui.serving.runs import Runs
from swarm_tui.serving.tools import SwarmTools
from swarm_tui.session.session import Session
from swarm_tui.text import printable
from swarm_tui.tools.protocol import Tool, ToolContext, ToolOutput
from swarm_tui.workspace.permissions import Action
from swarm_tui.workspace.root import Root

INTERRUPTED = 130
_INSTRUCTIONS = (
    "Runs swarms of LLM agents on this repository, for work that has many parts or that a command "
    "can check. Call start, then status until the swarm has ended, then result."
)
_ONLY_LOOKING = ("status", "result")


async def serve(leave: Leave) -> None:
    """Serve until stdin closes or a signal comes. Either one stops the work, for a resume."""
    runs = Runs(leave)
    server = await mcp_server(runs)
    signalled = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, signalled.set)

    async def answer_calls() -> None:
        # While this is open, the SDK sends anything else that is printed to stderr.
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    answering = asyncio.create_task(answer_calls())
    interruption = asyncio.create_task(signalled.wait())
    await asyncio.wait([answering, interruption], return_when=asyncio.FIRST_COMPLETED)
    await runs.close()
    if not answering.done():
        # The SDK reads stdin in a thread that cannot be woken, and Python would wait for it.
        os._exit(INTERRUPTED)
    try:
        answering.result()
    except* BrokenPipeError:
        pass  # The caller went away while we were answering.


async def mcp_server(runs: Runs) -> Server[object]:
    """Return the SDK's server with our tools. Raises `UsageError` for a wrong command line."""
    workspace = runs.leave.workspace
    # A session in which nothing runs leaves no trace. Opening one checks the user's options.
    session = await Session.open(workspace, runs.leave.flags)
    await session.close()
    tools = {tool.spec.name: tool for tool in SwarmTools(runs).all(session.roster)}
    context = ToolContext("caller", Root(workspace, workspace), _refuse, lambda text: None, {})

    async def list_tools(
        _: ServerRequestContext[object], __: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_described, tools.values())))

    async def call_tool(
        _: ServerRequestContext[object], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            if call.name not in tools:
                raise Refusal(f"There is no such tool. The tools are {', '.join(tools)}.")
            output = await tools[call.name].run(call.arguments or {}, context)
        except SwarmError as error:
            output = ToolOutput(str(error), is_error=True)
        text = types.TextContent(type="text", text=printable(output.text))
        return types.CallToolResult(content=[text], is_error=output.is_error)

    return Server(
        "swarm-tui",
        version=__version__,
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _described(tool: Tool) -> types.Tool:
    spec = tool.spec
    # Programs ask their user before a call, unless it is marked as one that only looks.
    hints = types.ToolAnnotations(read_only_hint=spec.name in _ONLY_LOOKING, destructive_hint=False)
    return types.Tool(
        name=spec.name,
        description=spec.description,
        input_schema=dict(spec.parameters),
        annotations=hints,
    )


async def _refuse(action: Action) -> None:
    raise Refusal(f"Nobody is there to ask whether you may {action.title}.")
