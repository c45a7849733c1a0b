from contextlib import asynccontextmanager

import pytest

from swarm_tui.tui.app import SwarmApp
from tests.tui.user import User


@pytest.fixture
def app(server, workspace):
    @asynccontextmanager
    async def launch(size=(120, 40), resume=None, clock=None, **flags):
        swarm_app = SwarmApp(workspace, server.settings | flags, resume, clock)
        async with swarm_app.run_test(size=size) as pilot:
            user = User(pilot)
            await user.sees("budget")
            yield user
        assert not swarm_app.return_code

    return launch
