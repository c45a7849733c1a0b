"""One started sandbox, seen from outside: it takes commands until it is stopped."""

import asyncio
import marshal
import select
import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress

import psutil

from swarm_tui.errors import Refusal
from swarm_tui.text import one_line
from swarm_tui.workspace import keeper

KILLED = 128 + signal.SIGKILL
_PATIENCE_SECONDS = 2
_HANDOVER_SECONDS = 30


class StartFailed(Refusal):
    """The sandbox could not be set up, so the command never ran."""


class Job:
    """One command, with whatever it leaves in the background."""

    def __init__(self, line: socket.socket) -> None:
        self.status: int | None = None
        self.lost_its_keeper = False
        self._left_running = False
        self._line = line

    async def read(self) -> bytes:
        """Return more output, or nothing once the command has exited."""
        # A flood is always ready to be read, and would starve every other task.
        await asyncio.sleep(0)
        try:
            kind, number = keeper.HEADER.unpack(await self._receive(keeper.HEADER.size))
            if kind == keeper.OUTPUT:
                return await self._receive(number)
        except (EOFError, ConnectionError):
            self.lost_its_keeper = True
            self.close()
            return b""
        self.status = number
        self._left_running = kind == keeper.LEFT_RUNNING
        if not self._left_running:
            self.close()
        return b""

    async def _receive(self, length: int) -> bytes:
        received = b""
        while len(received) < length:
            block = await asyncio.get_running_loop().sock_recv(self._line, length - len(received))
            if not block:
                raise EOFError
            received += block
        return received

    @property
    def has_ended(self) -> bool:
        if self.status is None:
            return self.lost_its_keeper
        if not self._left_running:
            return True
        # After the status, the only thing left to read is the end of the stream.
        poller = select.poll()
        poller.register(self._line, select.POLLIN)
        return bool(poller.poll(0))

    def hang_up(self) -> None:
        """Tell the keeper to kill the command and all its descendants."""
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_WR)

    async def kill(self) -> bool:
        """Kill the command and its descendants, and return whether they are known to be dead."""
        self.hang_up()
        try:
            return await _closes(self._line)
        finally:
            self.status = KILLED
            self.close()

    def close(self) -> None:
        self._left_running = False
        self._line.close()


class Shell:
    def __init__(self, argv: Sequence[str], env: Mapping[str, str]) -> None:
        self._control, theirs = socket.socketpair()
        self._control.setblocking(False)
        with theirs:
            end = theirs.fileno()
            self._process = subprocess.Popen(
                argv, stdin=end, stdout=end, stderr=end, cwd="/", env=env, start_new_session=True
            )
        self.pid = self._process.pid
        self._jobs: list[Job] = []
        self._ending: asyncio.Task[None] | None = None

    async def started(self) -> None:
        said = b""
        while not said.endswith(keeper.READY):
            block = await asyncio.get_running_loop().sock_recv(self._control, 4096)
            if not block:
                raise StartFailed(
                    f"The sandbox could not start: {one_line(said.decode(errors='replace'))}. "
                    "The user can check it with swarm-tui doctor."
                )
            said += block

    @property
    def is_open(self) -> bool:
        return self._ending is None and self._process.poll() is None

    @property
    def has_processes(self) -> bool:
        return self.is_open and not all(job.has_ended for job in self._jobs)

    async def spawn(
        self, argv: list[str], folder: str, env: dict[str, str], stdio: socket.socket | None = None
    ) -> Job:
        """With `stdio`, that is its standard input and output, and the job has only its errors."""
        for ended in [job for job in self._jobs if job.has_ended]:
            self._jobs.remove(ended)
            ended.close()
        line, theirs = socket.socketpair()
        line.setblocking(False)
        job = Job(line)
        self._jobs.append(job)
        request = marshal.dumps((argv, folder, env))
        message = keeper.HEADER.pack(keeper.REQUEST, len(request)) + request
        loop = asyncio.get_running_loop()
        try:
            # macOS may drop a socket that is closed before it has been received.
            with theirs:
                handed = [each.fileno() for each in (theirs, stdio) if each]
                socket.send_fds(self._control, [keeper.REQUEST], handed)
                async with asyncio.timeout(_HANDOVER_SECONDS):
                    await loop.sock_recv(line, 1)
            await loop.sock_sendall(line, message)
        except BaseException as error:
            self._jobs.remove(job)
            job.close()
            if not isinstance(error, OSError):
                raise
            self.stop()
            raise StartFailed("The sandbox ended before the command began. Try again.") from None
        return job

    def stop(self) -> asyncio.Future[None]:
        """Kill everything at once. The result is done when the mounts are gone too."""
        if self._ending is None:
            for job in self._jobs:
                job.hang_up()
            with suppress(OSError):
                self._control.shutdown(socket.SHUT_WR)
            self._ending = asyncio.create_task(self._end())
        return asyncio.shield(self._ending)

    async def _end(self) -> None:
        if not await _closes(self._control):
            # A keeper that was sent SIGSTOP cannot do this itself.
            with suppress(psutil.Error):
                for process in psutil.Process(self.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        process.kill()
            self._process.send_signal(signal.SIGCONT)
        await asyncio.to_thread(self._process.wait)
        self._control.close()
        for job in self._jobs:
            if job.status is not None:
                job.close()


async def _closes(line: socket.socket) -> bool:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while await asyncio.get_running_loop().sock_recv(line, 1 << 20):
                pass
    except TimeoutError:
        return False
    except OSError:
        pass
    return True
