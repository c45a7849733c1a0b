"""Commands that sign in to an MCP server, and out again."""

import asyncio
from importlib import import_module

from swarm_tui.commands.context import Context
from swarm_tui.errors import UsageError


async def login(context: Context, argument: str) -> None:
    name = await _server_name(context, argument, "Sign in to")
    from swarm_tui.tools.mcp_sign_in import hand_over, sign_in

    def show(url: str) -> None:
        text = (
            f"Sign in to {name} at the address below, which is on your clipboard too. If the browser "
            "is on another machine, it ends on a page that does not load: type /login and paste "
            "that page's address."
        )
        context.view.offer_link(url, text)

    if "://" in argument:
        await hand_over(argument)
    elif name:
        session = context.session
        context.view.say(await sign_in(session.config, session.workspace, name, show))


async def logout(context: Context, argument: str) -> None:
    name = await _server_name(context, argument, "Sign out of")
    from swarm_tui.tools.mcp_sign_in import sign_out

    if name:
        context.view.say(await sign_out(context.session.config, context.session.workspace, name))


async def _server_name(context: Context, argument: str, title: str) -> str | None:
    # The SDK is slow to import, and the screen must not wait for it.
    await asyncio.to_thread(import_module, "swarm_tui.tools.mcp_sign_in")
    from swarm_tui.tools.mcp_sign_in import remote_servers

    if argument:
        return argument
    options = [(name, "") for name in remote_servers(context.session.config)]
    if not options:
        raise UsageError("No MCP server with a url is in use. `swarm-tui doctor` lists them all.")
    return await context.view.choose(f"{title} which MCP server?", options)
