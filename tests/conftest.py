import gc
import os
import socket
from functools import partial

import pytest
from hypothesis import settings

import swarm_tui
from swarm_tui.session.session import Session
from swarm_tui.settings import programs
from tests.scripted import ScriptedServer
from tests.support import COLLECT, spawn

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_finish():
    """All that is loaded by now stays, so no collection of garbage need look at it."""
    gc.freeze()


@pytest.fixture
def closed_port():
    """Ours for the length of the test, with nothing listening."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.fixture(autouse=True)
def user_config(tmp_path_factory, monkeypatch, closed_port):
    """Keep the developer's settings, keys and servers out of every test."""
    home = tmp_path_factory.mktemp("user")
    for name in list(os.environ):
        if name.startswith("SWARM_TUI_") or name.endswith(("_API_KEY", "_BASE_URL", "NO_COLOR")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    monkeypatch.setenv("SWARM_TUI_CONVENTIONS_HOME", str(home))
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{closed_port}")
    # The roster and the welcome would show whichever agent programs the developer has.
    monkeypatch.setattr(programs, "find_command", lambda program: None)
    folder = home / "config/swarm-tui"
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def server():
    scripted = ScriptedServer()
    yield scripted
    scripted.close()


def _against(server, workspace, function, *arguments, settings=None, **options):
    return function(
        *arguments, workspace=workspace, settings=server.settings | (settings or {}), **options
    )


@pytest.fixture
def swarm(server, workspace):
    return partial(_against, server, workspace, swarm_tui.run_swarm)


@pytest.fixture
def run(server, workspace):
    return partial(_against, server, workspace, swarm_tui.run)


@pytest.fixture
def resume(server, workspace):
    return partial(_against, server, workspace, swarm_tui.resume)


@pytest.fixture
async def open_session(server, workspace):
    """Opens sessions with somebody there to ask, as the app does."""
    opened = []

    async def open_one(resume=None, clock=None, **flags):
        flags = server.settings | flags
        opened.append(
            await Session.open(workspace, flags, resume=resume, can_ask=True, clock=clock)
        )
        return opened[-1]

    yield open_one
    for session in opened:
        await session.close()


@pytest.fixture
def by_a_worker(server, run):
    """Has one worker of a team give these replies, and returns the run's result."""

    def work(*replies, settings=None, **options):
        server.plays(orchestrator=[[spawn("worker"), COLLECT]], others=replies)
        return run("go", settings={"mode": "unsafe"} | (settings or {}), **options)

    return work


@pytest.fixture
def use_tools(server, run):
    """Has the orchestrator make these calls, and returns their results."""

    async def use(*calls, mode="unsafe", **settings):
        server.script = lambda seen: "done" if seen.results else list(calls)
        await run("go", settings={"mode": mode, **settings})
        return server.requests[-1].results

    return use
