import json
import sys
from pathlib import Path

import pytest

from swarm_tui.settings.programs import find_command
from swarm_tui.workspace.sandbox import sandbox_problem
from tests.workspace.sandboxes import home_outside_tmp

AGENT = str(Path(__file__).with_name("agent.py"))


@pytest.fixture(autouse=True)
def home(monkeypatch):
    """Keep the developer's own logins out of these tests."""
    if sandbox_problem():
        pytest.skip("no sandbox works here")
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    with home_outside_tmp(monkeypatch) as folder:
        yield folder


@pytest.fixture
def small(server):
    """Gives the entry of the setting `programs` that runs the tests' own agent program."""

    def entry(**quirks):
        env = {"MODEL_URL": server.url, "QUIRKS": json.dumps(quirks)}
        return {"command": sys.executable, "args": ["-I", "-S", AGENT], "env": env}

    return entry


@pytest.fixture
def install(home, monkeypatch, small, user_config):
    """Puts the tests' agent on the PATH as a known program's command, and gives its entry."""

    monkeypatch.setattr("swarm_tui.settings.programs.find_command", find_command)

    def as_command(name, **quirks):
        folder = home / "tools/bin"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"#!{sys.executable} -IS\n{Path(AGENT).read_text()}")
        (folder / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(folder), prepend=":")
        return {"env": small(**quirks)["env"]}

    return as_command
