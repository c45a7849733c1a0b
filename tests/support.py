"""What many tests need: files, git, the command line, waiting and a clock."""

import asyncio
import json
import subprocess
import sys
from datetime import UTC

from swarm_tui.teams.clock import Clock
from tests.scripted import call

PROGRAM = [sys.executable, "-m", "swarm_tui"]
HOSTILE = "a\x1b]0;title\x07b\x1b[31mc\x9b1m\u202e[/src/x] list[int] [@click=app.quit]z[/] \ud800"
FORBIDDEN = "\x1b\x07\x9b\u202e\ud800"


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def numbered_files(folder, count):
    names = [f"f{number}.py" for number in range(count)]
    write_files(folder, {name: f"# the content of {name}\n" for name in names})
    return names


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=folder, capture_output=True, check=True
    )
    return done.stdout.decode()


def make_repository(folder, files):
    write_files(folder, files)
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "start")


def cli(workspace, *arguments, **options):
    return subprocess.run(
        [*PROGRAM, *arguments], cwd=workspace, capture_output=True, text=True, **options
    )


def at(server):
    return ["--base-url", server.url, "--model", "scripted"]


def last_json(done):
    return json.loads(done.stdout.splitlines()[-1])


def spawn(agent_type="explorer", task="look", **more):
    return call("swarm_spawn", agent_type=agent_type, task=task, **more)


COLLECT = call("swarm_collect")


async def until(session, condition):
    changed = asyncio.Event()
    session.subscribe(lambda event: changed.set())
    async with asyncio.timeout(30):
        while not condition():
            changed.clear()
            await changed.wait()


async def idle(session):
    async with asyncio.timeout(30):
        await session.rested()


class FakeClock(Clock):
    def __init__(self, now=1_800_000_000, zone=UTC):
        self._now, self._zone = now, zone
        self._moved = asyncio.Event()

    def now(self):
        return self._now

    def zone(self):
        return self._zone

    def set(self, now):
        self._now = now
        self._moved.set()

    async def sleep_until(self, moment):
        while self._now < moment:
            self._moved.clear()
            await self._moved.wait()
