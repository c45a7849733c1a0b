import pytest

from swarm_tui.agents.state import AgentState
from swarm_tui.swarm.state import SwarmState
from swarm_tui.tui.app import SwarmApp
from tests.tui.scenes import SCENES, settings_for
from tests.tui.user import User


@pytest.mark.parametrize("name", SCENES)
def test_scene(snap_compare, server, workspace, monkeypatch, name):
    monkeypatch.setattr(AgentState, "elapsed", lambda self, now: 12)
    monkeypatch.setattr(SwarmState, "seconds", lambda self, now: 12)

    async def play(pilot):
        user = User(pilot)
        await SCENES[name].play(user, server)
        user.view.frames.now()
        await pilot.pause()

    app = SwarmApp(workspace, settings_for(name, server, workspace))
    assert snap_compare(app, terminal_size=SCENES[name].size, run_before=play)
