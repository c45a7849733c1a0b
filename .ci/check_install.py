"""Run with the Python of an installation: do its app, a swarm and `fix` work outside the checkout?"""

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
support, workers = import_module("tests.support"), import_module("tests.work.workers")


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

    project = Path(folder, "project")
    test = "from a import x\n\ndef test_x():\n    assert x == 2\n"
    support.make_repository(project, {"a.py": "x = 1\n", "test_a.py": test})
    server.script = lambda seen: [workers.write("a.py", "x = 2\n"), workers.result()]
    # The checkout's pytest stands in for the project's own.
    os.environ["PATH"] = f"{CHECKOUT / '.venv/bin'}:{os.environ['PATH']}"
    tests = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest"
    command = [program, "fix", *flags[:4], "--tests", tests, "--branch", "out"]
    subprocess.run(command, cwd=project, check=True, stdin=subprocess.DEVNULL, capture_output=True)
    assert workers.on_branch(project, "a.py") == "x = 2\n"
print(f"swarm-tui {swarm_tui.__version__} works as installed, on Python {sys.version.split()[0]}")
