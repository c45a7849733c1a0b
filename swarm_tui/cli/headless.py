"""A run on the command line: signals, output and the exit status."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import typer

from swarm_tui import events as ev
from swarm_tui import wire_json
from swarm_tui.cli.reporter import Reporter
from swarm_tui.errors import SwarmError
from swarm_tui.records import Result
from swarm_tui.session.unattended import Unattended
from swarm_tui.swarm.options import items_of
from swarm_tui.text import escaped_json, printable


def print_json(value: object) -> None:
    sys.stdout.buffer.write(escaped_json(wire_json.encode(value).decode()).encode() + b"\n")
    sys.stdout.flush()


def run_server(flags: Mapping[str, Any], models: str) -> None:
    """Serve swarms over MCP. `models` has commas between the names."""
    from swarm_tui.serving.leave import Leave
    from swarm_tui.serving.server import serve

    leave = Leave.given(Path.cwd(), flags, items_of(models))
    if sys.stdin.isatty():
        print("This waits for an agent program to speak MCP. ctrl+c ends it.", file=sys.stderr)
    asyncio.run(serve(leave))


def run_headless(
    job: Callable[[Unattended], Awaitable[Result]],
    flags: Mapping[str, Any],
    *,
    apply: bool,
    branch: str | None,
    as_json: bool,
) -> None:
    reporter = Reporter(notices_only=as_json)

    async def run() -> Result:
        interrupt = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # Under nohup, a closed terminal is meant to change nothing.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, interrupt.set)

        def on_event(event: ev.Event) -> None:
            with suppress(OSError):
                reporter.on_event(event)
            try:
                if as_json:
                    print_json(event)
            except OSError:
                interrupt.set()  # Nobody is reading any more.

        return await job(
            Unattended(Path.cwd(), flags, apply, (), on_event, interrupt, branch=branch)
        )

    result = asyncio.run(run())
    if as_json:
        print_json(result)
    elif result.output and (result.stopped_by != "error" or result.posts):
        print(printable(result.output))
    if result.error:
        raise SwarmError(result.error)
    raise typer.Exit(result.exit_status)
