"""Running shell commands in the sandbox, for agents and for checks alike."""

import asyncio
import os
import shutil
import socket
from collections.abc import AsyncIterator, Callable, Hashable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import count
from time import monotonic
from typing import Literal

from swarm_tui.errors import Refusal
from swarm_tui.text import one_line
from swarm_tui.workspace.berth import Berth
from swarm_tui.workspace.blocked import Obstacle, obstacles
from swarm_tui.workspace.bounds import Bound, Bounds
from swarm_tui.workspace.capture import KEPT_CHARS as KEPT_CHARS
from swarm_tui.workspace.capture import MAX_OUTPUT_BYTES as MAX_OUTPUT_BYTES
from swarm_tui.workspace.capture import Capture
from swarm_tui.workspace.cores import Cores, Ticket, usable_cores
from swarm_tui.workspace.guest import Guest, RunningGuest
from swarm_tui.workspace.root import Root
from swarm_tui.workspace.sandbox import Sandbox, sandbox_problem
from swarm_tui.workspace.scratch import Scratch, ScratchStore
from swarm_tui.workspace.shell import KILLED, Job, StartFailed
from swarm_tui.workspace.watch import Watch

Reach = Literal["sandbox", "network", "machine"]
MAX_LINE_BYTES = 32_000_000
"""The longest line that a guest may write."""
_LAST_WORDS_CHARS = 400
_SECONDS_TO_TELL_CORES = 1
_REMOUNTED = (
    "Earlier background processes were ended, because the sandbox had to be set up again to "
    "change its network or to protect a new file. Start them again if you need them."
)


CANNOT_RUN = (126, 127)
"""The shell's exit statuses for a program that is not executable, or not there."""


@dataclass(frozen=True)
class Command:
    text: str
    seconds: float
    env: Mapping[str, str] = field(default_factory=dict)
    is_one_off: bool = False
    """It starts from nothing that an earlier command left, and leaves nothing running."""
    reach: Reach = "sandbox"
    """With `network` it is still sandboxed. With `machine` it runs as the user would run it."""
    wants_report: bool = False
    """A `CommitRunner` then names a file in `SWARM_REPORT`, and brings back what is written there."""


@dataclass(frozen=True)
class Ran:
    status: int | None
    """None if it was killed at a bound."""
    output: str
    seconds: float
    """How long it ran, without the time that it waited for a core."""
    bound: Bound | None = None
    problem: str = ""
    """If it passed a bound, what happened and what to do about it."""
    obstacles: tuple[Obstacle, ...] = ()
    """What the sandbox seems to have kept it from, going by its output."""
    notice: str = ""
    """What became of the processes that earlier commands left, if they did not end by themselves."""
    report: bytes | None = None
    """What it wrote to `SWARM_REPORT`, if that was wanted and is a regular file of a sane size."""
    cores: float | None = None
    """How many cores a one-off command kept busy, on average, if it ran long enough to tell."""


class Shells:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self.core_count = sandbox.settings.cores or usable_cores()
        self._cores = Cores(self.core_count)
        self._bounds = Bounds(sandbox.settings)
        self._store = ScratchStore()
        self._opening: asyncio.Future[None] | None = None
        self._berths: dict[tuple[str, Hashable], Berth] = {}
        self._numbers = count()
        self._watch = Watch(self._berths.values, self._cores, self._bounds)
        self._is_closed = False

    async def run(
        self, owner: str, root: Root, command: Command, on_output: Callable[[str], None]
    ) -> Ran:
        """Cancelling this kills the command. It raises `Refusal` if the command cannot start."""
        _check_passable(command)
        berth = self._berth(owner, command)
        async with berth.lock:
            try:
                async with self._cores.ticket() as ticket:
                    await self._open()
                    ran = await self._run(berth, ticket, root, command, on_output)
            finally:
                berth.ticket = None
                # The network was granted to this command, and not to whatever it leaves behind.
                if berth.shell and (command.is_one_off or command.reach == "network"):
                    berth.shell.stop()
            if command.reach == "network":
                await berth.stop()
            if command.is_one_off:
                await berth.wipe(keep_caches=True)
        if command.reach == "machine":
            await self._refresh(owner)
        return ran

    @asynccontextmanager
    async def host(self, owner: str, root: Root, guest: Guest) -> AsyncIterator[RunningGuest]:
        """Run a program with the network. Leaving kills it, and all that it has started."""
        fresh = Berth(self._sandbox, Scratch(guest.scratch))
        berth = self._berths.setdefault((owner, guest.scratch), fresh)
        async with berth.lock, AsyncExitStack() as stack:
            stack.push_async_callback(berth.stop)
            await berth.take_bound()
            view = await asyncio.to_thread(self._sandbox.guest_view, root, guest)
            shell, launch = await berth.ready(root, view)
            self._check_open()
            ours, theirs = map(stack.enter_context, socket.socketpair())
            env = {**launch.env, **guest.env}
            # Some runtimes load `.env` and scripts from the folder in which they start.
            job = await shell.spawn(list(guest.argv), env.get("HOME", "/"), env, theirs)
            theirs.close()
            reader, writer = await asyncio.open_connection(sock=ours, limit=MAX_LINE_BYTES)
            stack.callback(writer.transport.abort)
            self._watch.wake()
            ended = asyncio.create_task(self._ending_of(job, berth))
            stack.callback(job.close)
            stack.push_async_callback(asyncio.wait, [ended])
            stack.callback(ended.cancel)
            # This runs first, so that the kill waits for none of the tidying above.
            stack.callback(shell.stop)
            yield RunningGuest(reader, writer, launch.folder, ended)

    async def _ending_of(self, job: Job, berth: Berth) -> str:
        errors = b""
        while block := await job.read():
            errors = (errors + block)[-_LAST_WORDS_CHARS:]
        if berth.passed:
            return f"passed a bound. {self._bounds.problem(berth.passed)}"
        said = one_line(errors.decode(errors="replace"), _LAST_WORDS_CHARS)
        status = KILLED if job.status is None else job.status
        return f"exited with {status}." + (f" It said: {said.rstrip('.')}." if said else "")

    async def release(self, owner: str) -> None:
        """End whatever this owner left running, because its copy may go to somebody else."""
        await asyncio.gather(*(berth.stop() for berth in self._berths_of(owner)))

    async def forget(self, owner: str) -> None:
        """Release an owner whose work is over, and delete its home, caches and /tmp."""
        await self.release(owner)
        for berth in self._berths_of(owner):
            async with berth.lock:
                await berth.wipe()

    async def close(self) -> None:
        """End everything, and delete what the commands kept outside their roots."""
        self._is_closed = True
        await asyncio.gather(*(berth.stop() for berth in self._berths.values()))
        for berth in list(self._berths.values()):
            async with berth.lock:
                await berth.stop()
        await self._watch.close()
        await asyncio.to_thread(self._store.close)

    def _berth(self, owner: str, command: Command) -> Berth:
        kind = (owner, (command.is_one_off, command.reach == "machine"))
        if kind not in self._berths:
            scratch = Scratch(self._store.folder / str(next(self._numbers)))
            self._berths[kind] = Berth(self._sandbox, scratch)
        return self._berths[kind]

    def _berths_of(self, owner: str) -> list[Berth]:
        return [berth for (name, _), berth in self._berths.items() if name == owner]

    def _check_open(self) -> None:
        if self._is_closed:
            raise Refusal("The session is closing, so the command was not run.")

    async def _open(self) -> None:
        self._check_open()
        self._opening = self._opening or asyncio.create_task(asyncio.to_thread(self._store.open))
        try:
            await asyncio.shield(self._opening)
        except OSError as error:
            self._opening = None
            raise StartFailed(f"The sandbox has nowhere to keep its files: {error}.") from None

    async def _refresh(self, owner: str) -> None:
        """An overlay may miss what was just installed beneath it, so mount idle ones again."""
        for berth in self._berths_of(owner):
            if not berth.lock.locked() and not berth.has_processes:
                await berth.stop()

    async def _run(
        self,
        berth: Berth,
        ticket: Ticket,
        root: Root,
        command: Command,
        on_output: Callable[[str], None],
    ) -> Ran:
        view = None
        if command.reach != "machine":
            has_network = command.reach == "network"
            view = await asyncio.to_thread(self._sandbox.view, root, has_network=has_network)
        notice = _REMOUNTED if berth.has_processes and not berth.suits(view) else ""
        if passed := await berth.take_bound():
            notice = f"Earlier background processes passed a bound. {self._bounds.problem(passed)}"
        if command.is_one_off:
            await berth.wipe(keep_caches=True)
        shell, launch = await berth.ready(root, view)
        self._check_open()
        argv = [shutil.which("bash") or "/bin/sh", "-c", command.text]
        job = await shell.spawn(argv, str(launch.folder), {**launch.env, **command.env})
        berth.ticket = ticket
        began = berth.usage.at = monotonic()
        self._watch.wake()
        try:
            ran = await self._follow(job, ticket, command.seconds, on_output)
        finally:
            # With its keeper gone or deaf, only ending the sandbox reaches the command's children.
            if job.status is None and (job.lost_its_keeper or not await job.kill()):
                shell.stop()
        watched = berth.usage.at - began
        if command.is_one_off and watched >= _SECONDS_TO_TELL_CORES:
            ran = replace(ran, cores=berth.usage.cpu_seconds / watched)
        await berth.weigh(self._bounds.scratch)
        if passed := await berth.take_bound():
            ran = replace(ran, status=None, bound=passed, problem=self._bounds.problem(passed))
        if view and sandbox_problem() is None:
            ran = replace(ran, obstacles=obstacles(ran.output, view))
        return replace(ran, notice=notice)

    async def _follow(
        self, job: Job, ticket: Ticket, allowed: float, on_output: Callable[[str], None]
    ) -> Ran:
        capture = Capture()
        began = self._cores.clock(ticket)
        reading = asyncio.create_task(capture.read(job, on_output))
        seconds = 0.0
        try:
            while not reading.done() and seconds < allowed:
                await asyncio.wait([reading], timeout=max(allowed - seconds, 0.01))
                seconds = self._cores.clock(ticket) - began
        finally:
            reading.cancel()
            await asyncio.wait([reading])
        if reading.cancelled():
            problem = f"Timed out and killed after {allowed:g}s."
            return Ran(None, str(capture), seconds, "time", problem)
        reading.result()
        if capture.length > MAX_OUTPUT_BYTES:
            problem = f"Killed after printing {MAX_OUTPUT_BYTES:,} characters."
            return Ran(None, str(capture), seconds, "output", problem)
        return Ran(KILLED if job.status is None else job.status, str(capture), seconds)


def _check_passable(command: Command) -> None:
    text = "".join([command.text, *command.env, *command.env.values()])
    with suppress(UnicodeError):
        if b"\0" not in os.fsencode(text):
            return
    raise Refusal("The command holds a NUL or another character that cannot be passed.")
