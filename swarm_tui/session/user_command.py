"""A command that the user types after a `!`. The orchestrator is told of it with its next request."""

from swarm_tui import events as ev
from swarm_tui import wire_json
from swarm_tui.agents.runtime import Runtime
from swarm_tui.agents.state import LIVE_OUTPUT_CHARS
from swarm_tui.errors import SwarmError
from swarm_tui.messages import ToolCall
from swarm_tui.records import ORCHESTRATOR, USER
from swarm_tui.tools.shell import MAX_SECONDS
from swarm_tui.workspace.root import Root
from swarm_tui.workspace.shells import Command, Shells

RAN = "The user ran this command: "


async def run_user_command(runtime: Runtime, shells: Shells, text: str) -> None:
    log, root = runtime.log, Root(runtime.workspace, runtime.workspace)
    log.emit(
        ev.ToolStarted(
            ORCHESTRATOR, ToolCall(USER, "!", wire_json.encode({"command": text}).decode())
        )
    )
    so_far = ""
    output = "[It was stopped.]"

    def show(more: str) -> None:
        nonlocal so_far, output
        so_far = (so_far + more)[-LIVE_OUTPUT_CHARS:]
        output = f"{so_far.rstrip()}\n[It was stopped.]".lstrip()
        log.emit(ev.ToolProgressed(ORCHESTRATOR, USER, more[-LIVE_OUTPUT_CHARS:]))

    try:
        ran = await shells.run(USER, root, Command(text, MAX_SECONDS, reach="machine"), show)
        ending = ran.problem or f"Exit status {ran.status}"
        output = f"{ran.output.rstrip()}\n[{ending}]".lstrip()
    except SwarmError as error:
        output = f"[{error}]"
    finally:
        log.emit(ev.Told(ORCHESTRATOR, f"{RAN}{text}\n{output}", "command"))
