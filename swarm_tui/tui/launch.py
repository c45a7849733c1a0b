"""Running the app in a terminal, and leaving cleanly however it ends."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any


def launch(workspace: Path, flags: Mapping[str, Any], resume: str | None) -> int:
    # Textual reads these on import. Its defaults add 100 ms to esc and up to 16 ms to every key.
    os.environ.setdefault("ESCDELAY", "20")
    os.environ.setdefault("TEXTUAL_FPS", "500")
    tune_interpreter()
    return asyncio.run(_run(workspace, flags, resume))


def tune_interpreter() -> None:
    # Most of what is allocated is the session, and stays. Walking all of it would make a key wait.
    gc.set_threshold(10_000, 1, 1000)
    # Threads load code and list files; a key press should not wait long for one of them.
    sys.setswitchinterval(0.001)


async def _run(workspace: Path, flags: Mapping[str, Any], resume: str | None) -> int:
    from swarm_tui.tui.app import SwarmApp

    app, loop = SwarmApp(workspace, flags, resume), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, partial(app.exit, return_code=130))
    if error := await app.run_async():
        raise error
    if app.conductor and (farewell := app.conductor.farewell()):
        with suppress(OSError):  # The terminal may be gone.
            os.write(2, f"{farewell}\n".encode())
    return app.return_code or 0
