import pytest

from tests.support import make_repository
from tests.workspace.sandboxes import Commands, Sleepers, home_outside_tmp


@pytest.fixture
def home(monkeypatch):
    with home_outside_tmp(monkeypatch) as folder:
        yield folder


@pytest.fixture
def project(home):
    make_repository(home / "code/project", {"a.txt": "a\n"})
    return home / "code/project"


@pytest.fixture
def sleepers():
    return Sleepers()


@pytest.fixture
async def commands_in(home):
    opened = []

    def open_one(root, **settings):
        opened.append(Commands(root, **settings))
        return opened[-1]

    yield open_one
    for commands in opened:
        await commands.shells.close()
