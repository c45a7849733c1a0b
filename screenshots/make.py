"""Writes every picture in this folder from the real app: `python -m screenshots.make [NAME…]`.

`local` is driven by the embedded model, and the others by the tests' scripted server. PNGs need
rsvg-convert and the Fira Code font.
"""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from swarm_tui.tui.app import SwarmApp
from tests.scripted import ScriptedServer
from tests.tui.scenes import SCENES, settings_for
from tests.tui.user import User

HERE = Path(__file__).parent
REAL_FILES = ("swarm_tui/files.py", "swarm_tui/markdown.py", "swarm_tui/swarm/votes.py")


async def photograph(name, app, size, play):
    async with app.run_test(size=size) as pilot:
        user = User(pilot)
        await play(user)
        user.view.frames.now()
        await pilot.pause()
        svg = app.export_screenshot(title="swarm-tui")
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    subprocess.run(["rsvg-convert", "-o", HERE / f"{name}.png"], input=svg.encode(), check=True)


async def scripted(name, workspace):
    server, scene = ScriptedServer(), SCENES[name]
    app = SwarmApp(workspace, settings_for(name, server, workspace))
    await photograph(name, app, scene.size, lambda user: scene.play(user, server))
    server.close()


async def local(name, workspace):
    async def play(user):
        await user.enters(
            f"/swarm --claim {','.join(REAL_FILES)} --hold 1 describe each file you take"
        )
        await user.sees("3 specialists")
        await user.session.rested()

    for path in REAL_FILES:
        (workspace / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(HERE.parent / path, workspace / path)
    await photograph(name, SwarmApp(workspace, {"model": "local"}), (120, 40), play)


for wanted in sys.argv[1:] or [*SCENES, "local"]:
    with TemporaryDirectory() as folder, TemporaryDirectory() as home:
        os.environ["XDG_CONFIG_HOME"] = os.environ["XDG_STATE_HOME"] = home
        os.environ["SWARM_TUI_CONVENTIONS_HOME"] = home
        asyncio.run((local if wanted == "local" else scripted)(wanted, Path(folder)))
