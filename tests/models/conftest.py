from contextlib import nullcontext
from unittest.mock import Mock

import pytest

from swarm_tui.models.pool import ModelPool
from swarm_tui.models.protocol import Request
from swarm_tui.settings import Settings


@pytest.fixture
def watcher():
    """Admits every request with no limit, and notes its calls."""
    return Mock(**{"admit.return_value": nullcontext(10**9)})


@pytest.fixture
async def ask(server, watcher):
    """Sends these messages to a model, and returns the last request that the server saw.

    The model's reply is left in `ask.reply`.
    """
    pools = {}

    async def send(model, *messages, guided=False, **options):
        settings = Settings(**server.settings, guided=guided)
        pool = pools.setdefault(guided, ModelPool(settings, Mock()))
        request = Request("a", "system", messages, **options)
        send.reply = await (await pool.get(model)).complete(request, watcher)
        return server.requests[-1]

    yield send
    for pool in pools.values():
        await pool.close()
