"""The first process of a sandbox, which starts each command and answers for all that it spawns.

This file runs as a script, with the standard library alone. Its standard input is a socket, over
which it is handed one more socket for each command. When that socket closes, as it does even if
swarm-tui is killed, the command dies with its descendants. A second socket, if one comes along,
is the command's standard input and output.
"""

import ctypes
import marshal
import os
import resource
import select
import signal
import socket
import struct
import sys
from contextlib import suppress

READY = b"ready\n"
HEADER = struct.Struct("!ci")
"""A message starts with its kind, and then with its length or the exit status."""
REQUEST, OUTPUT, FINISHED, LEFT_RUNNING = b"r", b"o", b"f", b"l"

_IS_LINUX = sys.platform == "linux"
_PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 15, 36
_LANDLOCK_CREATE_RULESET, _LANDLOCK_RESTRICT_SELF = 444, 446
_LANDLOCK_SCOPE_ABSTRACT_SOCKETS = 1
_IGNORED_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGPIPE, signal.SIGXFSZ)
_PIPE_BYTES = 1 << 20
_libc = ctypes.CDLL(None)


def serve() -> None:
    # A command that stops its own server with `pkill python` must not stop this too.
    for number in _IGNORED_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    if _IS_LINUX:
        _libc.prctl(_PR_SET_NAME, b"keeper", 0, 0, 0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    control = socket.socket(fileno=0)
    control.sendall(READY)
    while descriptors := socket.recv_fds(control, 1, 2)[1]:
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        if os.fork() == 0:
            try:
                _keep(socket.socket(fileno=descriptors[0]), *descriptors[1:])
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


def confine(max_threads: int) -> None:
    """Add what bubblewrap has no option for."""
    # swarm-tui counts processes a few times a second, which a fork bomb would outrun.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NPROC, (max_threads, max_threads))
    # If the machine runs out of memory, the kernel should pick a command first.
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:  # noqa: PTH123
        score.write("500")
    # Abstract sockets have no file to hide, and come with the host's network. Needs Linux 6.12.
    rules = struct.pack("QQQ", 0, 0, _LANDLOCK_SCOPE_ABSTRACT_SOCKETS)
    ruleset = _libc.syscall(_LANDLOCK_CREATE_RULESET, rules, ctypes.c_size_t(len(rules)), 0)
    if ruleset >= 0:
        _libc.syscall(_LANDLOCK_RESTRICT_SELF, ruleset, 0)
        os.close(ruleset)


def _keep(line: socket.socket, stdio: int | None = None) -> None:
    """Run one command, and stay for as long as anything that it started is alive."""
    line.sendall(REQUEST)
    with line.makefile("rb") as incoming:
        _, length = HEADER.unpack(incoming.read(HEADER.size))
        argv, folder, env = marshal.loads(incoming.read(length))
    if _IS_LINUX:
        # Orphans become our children, so a daemon cannot slip away.
        _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    wakeups, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    output, sink = os.pipe()
    os.set_blocking(output, False)
    try:
        leader = _spawn(argv, folder, env, sink, stdio)
    except OSError as error:
        _send(line, f"The command could not start: {error}\n".encode(errors="replace"))
        line.sendall(HEADER.pack(FINISHED, 126))
        return
    try:
        _relay(line, leader, output, wakeups)
    finally:
        _kill_all(leader)


def _spawn(argv: list[str], folder: str, env: dict[str, str], sink: int, stdio: int | None) -> int:
    os.chdir(folder)
    streams = [
        (os.POSIX_SPAWN_DUP2, stdio or os.open(os.devnull, os.O_RDONLY), 0),
        (os.POSIX_SPAWN_DUP2, stdio or sink, 1),
        (os.POSIX_SPAWN_DUP2, sink, 2),
    ]
    return os.posix_spawn(
        argv[0], argv, env, file_actions=streams, setpgroup=0, setsigdef=_IGNORED_SIGNALS
    )


def _relay(line: socket.socket, leader: int, output: int, wakeups: int) -> None:
    """Pass on output until the command exits. Later output is dropped, so that nobody blocks."""
    has_exited = False
    while True:
        ready, _, _ = select.select([line.fileno(), output, wakeups], [], [], 1)
        if line.fileno() in ready:
            return
        if wakeups in ready:
            os.read(wakeups, _PIPE_BYTES)
        statuses, has_children = _reap()
        with suppress(BlockingIOError):
            block = os.read(output, _PIPE_BYTES)
            if not has_exited:
                _send(line, block)
        is_alive = has_children or _signal_group(leader, 0)
        if leader in statuses and not has_exited:
            has_exited = True
            line.sendall(HEADER.pack(LEFT_RUNNING if is_alive else FINISHED, statuses[leader]))
        if not is_alive:
            return


def _send(line: socket.socket, block: bytes) -> None:
    line.sendall(HEADER.pack(OUTPUT, len(block)) + block)


def _reap() -> tuple[dict[int, int], bool]:
    """Return the exit statuses of the children that ended, and whether any child is left."""
    statuses: dict[int, int] = {}
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return statuses, False
        if pid == 0:
            return statuses, True
        code = os.waitstatus_to_exitcode(status)
        statuses[pid] = code if code >= 0 else 128 - code


def _signal_group(leader: int, number: int) -> bool:
    try:
        os.killpg(leader, number)
    except OSError:
        return False
    return True


def _kill_all(leader: int) -> None:
    _signal_group(leader, signal.SIGKILL)
    # Each death hands us that process's children, until none is left.
    while _IS_LINUX and _reap()[1]:
        for pid in _children():
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        os.wait()


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
            parent = stat.read().rpartition(b")")[2].split()[1]
            if int(parent) == os.getpid():
                found.append(int(name))
    return found


if __name__ == "__main__":
    if sys.argv[1:]:
        confine(int(sys.argv[1]))
    serve()
