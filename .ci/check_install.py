"""Run with the Python of an installation: does its app start and run a swarm, outside the checkout?"""

import asyncio
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import swarm_tui
from swarm_tui.tui.app import SwarmApp

CHECKOUT = Path(__file__).resolve().parent.parent
PACKAGE = Path(swarm_tui.__file__).parent
assert not PACKAGE.is_relative_to(CHECKOUT), "this is the checkout, and not an installation"
assert (PACKAGE / "py.typed").exists()
sys.path.append(str(CHECKOUT))
scripted, user_module = import_module("tests.scripted"), import_module("tests.tui.user")


async def run_the_app(workspace, server):
    async with SwarmApp(workspace, server.settings).run_test() as pilot:
        user = user_module.User(pilot)
        await user.enters("/swarm --claim *.py describe it")
        await user.sees("1 of 1 key done")


with TemporaryDirectory() as folder:
    os.environ["XDG_CONFIG_HOME"] = os.environ["XDG_STATE_HOME"] = folder
    Path(folder, "a.py").write_text("x = 1\n")
    server = scripted.ScriptedServer()
    server.script = scripted.diligent
    asyncio.run(run_the_app(Path(folder), server))
    program = Path(sys.executable).with_name("swarm-tui")
    flags = ["--base-url", server.url, "--model", "m", "--claim", "*.py"]
    subprocess.run([program, "swarm", *flags, "go"], cwd=folder, check=True, capture_output=True)
print(f"swarm-tui {swarm_tui.__version__} works as installed, on Python {sys.version.split()[0]}")
