"""`swarm-tui login` and `swarm-tui logout`, for MCP servers."""

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread

from swarm_tui.errors import UsageError
from swarm_tui.settings.load import load_settings
from swarm_tui.text import printable
from swarm_tui.tools.mcp_sign_in import hand_over, sign_in, sign_out


def log_in(server: str) -> None:
    workspace = Path.cwd()
    print(printable(asyncio.run(sign_in(load_settings(workspace), workspace, server, _show))))


def log_out(server: str) -> None:
    workspace = Path.cwd()
    print(printable(asyncio.run(sign_out(load_settings(workspace), workspace, server))))


def _show(url: str) -> None:
    print(
        f"Sign in at this address:\n\n{printable(url)}\n\nIf the browser is on another machine, it "
        "ends on a page that does not load. Paste that page's address here.",
        flush=True,
    )
    Thread(target=_take_pasted_addresses, daemon=True).start()


def _take_pasted_addresses() -> None:
    # `sys.stdin` has a lock, and Python aborts at exit if a thread that waits for a line holds it.
    with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as keyboard:
        for line in filter(bytes.strip, keyboard):
            try:
                return asyncio.run(hand_over(os.fsdecode(line)))
            except UsageError as error:
                print(error, file=sys.stderr)
    return None
