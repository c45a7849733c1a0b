"""One owner's scratch, with the sandbox that is started on it whenever a command needs one."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from threading import Event
from time import monotonic
from typing import TypeVar

import psutil

from swarm_tui.workspace.bounds import Bound, Usage
from swarm_tui.workspace.cores import Ticket
from swarm_tui.workspace.hidden import bound_sockets
from swarm_tui.workspace.root import Root
from swarm_tui.workspace.sandbox import Launch, Sandbox
from swarm_tui.workspace.scratch import Scratch, bytes_in, delete
from swarm_tui.workspace.shell import Shell, StartFailed
from swarm_tui.workspace.view import View

T = TypeVar("T")
_REST_FACTOR = 20
_QUICK_SECONDS = 0.05


class Berth:
    def __init__(self, sandbox: Sandbox, scratch: Scratch) -> None:
        self.scratch = scratch
        self.lock = asyncio.Lock()
        """Held for the length of a command, since the next one may need other mounts."""
        self.shell: Shell | None = None
        self.view: View | None = None
        self.ticket: Ticket | None = None
        self.usage = Usage()
        self.passed: Bound | None = None
        """The bound at which its processes were killed, until a result has told of it."""
        self._sandbox = sandbox
        self._launch: Launch | None = None
        self._overlays = sandbox.settings.overlays
        self._weigh_at = 0.0

    @property
    def has_processes(self) -> bool:
        return self.shell is not None and self.shell.has_processes

    def suits(self, view: View | None) -> bool:
        """Say whether the running sandbox is what a new one would be."""
        if self.shell is None or not self.shell.is_open or view != self.view:
            return False
        if view is None or self.view is None:
            return True
        uncovered = [path for path, _ in view.hidden.items() - self.view.hidden.items()]
        own = self._own_socket_names() if uncovered else set()
        return all(path.name in own and path.is_socket() for path in uncovered)

    def _own_socket_names(self) -> set[str]:
        assert self.shell
        with suppress(psutil.Error, IndexError):
            inside = psutil.Process(self.shell.pid).children()[0]
            return {path.name for path in bound_sockets(inside.pid)}
        return set()

    async def ready(self, root: Root, view: View | None) -> tuple[Shell, Launch]:
        """Return a running sandbox with this view. With no view, nothing is confined."""
        if not self.suits(view):
            await self.stop()
            self.view = view
            try:
                await self._start(root, overlays=self._overlays)
            except StartFailed:
                if not (self._launch and self._launch.has_overlays):
                    raise
                # Bubblewrap, the kernel and the file systems must all allow them. Only trying tells.
                await self._start(root, overlays=False)
                self._overlays = False
        assert self.shell and self._launch
        return self.shell, self._launch

    async def _start(self, root: Root, *, overlays: bool) -> None:
        view, cancelled = self.view, Event()

        def prepare() -> Launch:
            if view is None:
                return self._sandbox.unconfined(root)
            return self._sandbox.launch(view, self.scratch, cancelled, overlays=overlays)

        await self.stop()
        try:
            self._launch = await in_thread(prepare, cancelled)
            shell = Shell(self._launch.argv, self._launch.env)
        except OSError as error:
            self._launch = None
            raise StartFailed(f"The sandbox could not be prepared: {error}.") from None
        try:
            await shell.started()
        except BaseException:
            shell.stop()
            raise
        finally:
            # Not sooner, or a release could stop it while `started` still reads from it.
            self.shell = shell
        self.usage = Usage()

    async def stop(self) -> None:
        if self.shell:
            await self.shell.stop()

    def kill_at(self, bound: Bound) -> None:
        self.passed = bound
        if self.shell:
            self.shell.stop()

    async def weigh(self, limit: int) -> None:
        """Kill at the bound on scratch. A large tree is slow to weigh, so that is done less often."""
        began = monotonic()
        if began < self._weigh_at or self.passed:
            return
        shell = self.shell
        size = await asyncio.to_thread(bytes_in, self.scratch.folder)
        took = monotonic() - began
        self._weigh_at = began + took * _REST_FACTOR if took > _QUICK_SECONDS else 0
        if size > limit and shell and shell.is_open:
            self.kill_at("scratch")

    async def take_bound(self) -> Bound | None:
        """Return the bound that was passed, once the next command is able to run again."""
        passed = self.passed
        if passed == "scratch":
            await self.wipe()
        self.passed = None
        return passed

    async def wipe(self, *, keep_caches: bool = False) -> None:
        await self.stop()
        folder = self.scratch.state if keep_caches else self.scratch.folder
        await in_thread(lambda: delete(folder), Event())


async def in_thread(work: Callable[[], T], cancelled: Event) -> T:
    """If cancelled, wait for the thread, so that it writes nothing behind the next command."""
    running = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        cancelled.set()
        await asyncio.gather(running, return_exceptions=True)
        raise
