"""Real `dask scheduler` and `dask worker` processes, which cannot see the engine's folders."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
READY = {"scheduler": b"Scheduler at:", "worker": b"Registered to:"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Process:
    """It lives in a mount namespace where `hidden` is empty but for its own `folder`."""

    def __init__(self, role, arguments, folder, hidden, env=None, prefix=()):
        self.folder = folder
        self._role = role
        folder.mkdir(parents=True, exist_ok=True)
        mounts = ["--dev-bind", "/", "/", "--tmpfs", hidden, "--bind", folder, folder]
        dask = [sys.executable, "-m", "dask", role, "--no-dashboard", *arguments]
        # Even with no dashboard, Dask serves its health check there.
        dask += ["--dashboard-address", "127.0.0.1:0"]
        inherited = ("HOME", "LANG", "PIP_CERT", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
        variables = {name: os.environ[name] for name in inherited if name in os.environ} | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT),
            "XDG_STATE_HOME": str(folder / "state"),
            "XDG_CONFIG_HOME": str(folder / "config"),
            "DASK_TEMPORARY_DIRECTORY": str(folder),
        }
        self._log = folder / "log"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [*prefix, shutil.which("bwrap"), *mounts, "--die-with-parent", *dask],
                cwd=folder,
                env=variables | (env or {}),
                stdout=log,
                stderr=log,
            )

    def wait_until_ready(self):
        while READY[self._role] not in self._log.read_bytes():
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(0.05)
                raise RuntimeError(self._log.read_text())
        return self

    def _command_lines(self):
        for process in psutil.Process(self._process.pid).children(recursive=True):
            with suppress(psutil.Error):
                yield process, process.cmdline()

    def running(self, words):
        """Return its processes that have this command line."""
        return [process for process, line in self._command_lines() if " ".join(line) == words]

    def command(self, words):
        """Return the process that has this command line, once there is one."""
        while not (processes := self.running(words)):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(0.02)
        return processes[0]

    def end_command(self, words):
        self.command(words).terminate()

    def is_running(self, program):
        return any(program in map(os.path.basename, line) for _, line in self._command_lines())

    def end(self, *, is_sudden=False):
        if self._process.poll() is None:
            with suppress(psutil.Error, IndexError):
                dask = psutil.Process(self._process.pid).children()[0]
                dask.kill() if is_sudden else dask.terminate()
            try:
                self._process.wait(20)
            finally:
                self._process.kill()


class Cluster:
    def __init__(self, folder, hidden, *, host="127.0.0.1", scheme="tcp", env=None, prefix=()):
        self.address = f"{scheme}://{host}:{free_port()}"
        self.workers = {}
        self.scheduler = None
        self._folder, self._hidden, self._env = folder, hidden, env or {}
        self._host, self._scheme, self._prefix = host, scheme, prefix

    def start(self, *names):
        """Start the scheduler if it is not running, and these workers if they are not."""
        if self.scheduler is None:
            place = ["--protocol", self._scheme, "--host", self._host]
            arguments = [*place, "--port", self.address.rpartition(":")[2]]
            folder = self._folder / "scheduler"
            self.scheduler = Process(
                "scheduler", arguments, folder, self._hidden, self._env, self._prefix
            )
        new = [self.add_worker(name) for name in names if name not in self.workers]
        for process in (self.scheduler, *new):
            process.wait_until_ready()
        return self

    def add_worker(self, name, *, host=None, env=None, prefix=()):
        arguments = [self.address, "--name", name, "--nthreads", "1", "--no-nanny"]
        arguments += ["--protocol", self._scheme, "--host", host or self._host]
        variables = self._env | (env or {})
        folder = self._folder / name
        self.workers[name] = Process("worker", arguments, folder, self._hidden, variables, prefix)
        return self.workers[name]

    def end_worker(self, name, *, is_sudden=True):
        self.workers.pop(name).end(is_sudden=is_sudden)

    def end(self):
        """The scheduler dies without a word, and its workers then leave."""
        if self.scheduler:
            self.scheduler.end(is_sudden=True)
            self.scheduler = None
        for name in list(self.workers):
            self.end_worker(name)
