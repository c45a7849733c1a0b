"""Checks on real Dask processes: the gain from more workers, a stop, and TLS with a lost worker.

Some parts add network devices, so run it through `python -m benchmarks`, which has a network
namespace of its own. It needs `ip`, `nsenter` and `openssl`.
"""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep

import psutil

from benchmarks.rows import figure, print_cells, print_header, spread
from swarm_tui import events as ev
from swarm_tui import run_swarm
from swarm_tui.session.session import Session
from swarm_tui.swarm.options import SwarmOptions
from tests.cluster.dask_processes import Cluster
from tests.scripted import ScriptedServer
from tests.support import PROGRAM, at, cli, git, make_repository, write_files
from tests.work.workers import CHECK, WRITERS, broken_project, mend, result, write

KEYS = [f"key-{number:02}" for number in range(16)]
CHECK_SECONDS = 10
WAIT = "sleep 600"
STOPS = 10
FILES, FILE_BYTES = 1000, 20_000
SUBNET = "192.0.2"


@contextmanager
def scene():
    """Yield a folder that the cluster cannot see, with the engine's state in it, and a model."""
    server = ScriptedServer()
    with TemporaryDirectory() as name:
        os.environ["XDG_STATE_HOME"] = f"{name}/state"
        try:
            yield Path(name), server
        finally:
            server.close()


@contextmanager
def loopback_cluster(folder, workers):
    cluster = Cluster(folder / "cluster", folder)
    try:
        yield cluster.start(*(f"w{number}" for number in range(workers)))
    finally:
        cluster.end()


def seconds_with(workers):
    """Return the time from the first submission to the last check's end, and the whole run's."""
    events = []
    with scene() as (folder, server), loopback_cluster(folder, workers) as cluster:
        server.script = mend
        broken_project(folder / "project", *KEYS)
        began = monotonic()
        swarm = run_swarm(
            "Mend each key.",
            claim=KEYS,
            members=len(KEYS),
            concurrency=len(KEYS),
            check=f"sleep {CHECK_SECONDS}; {CHECK}",
            cluster=cluster.address,
            workspace=folder / "project",
            on_event=events.append,
            **WRITERS | {"settings": server.settings | WRITERS["settings"]},
        )
        outcome = asyncio.run(swarm)
        whole = monotonic() - began
    assert len(outcome.done) == len(KEYS), outcome.output
    first = min(event.at for event in events if isinstance(event, ev.AttemptSubmitted))
    last = max(event.at for event in events if isinstance(event, ev.CheckEnded))
    return last - first, whole


async def seconds_to_stop(workspace, server, cluster):
    """From the call that esc makes, until neither worker has the command any more."""
    session = await Session.open(workspace, server.settings | WRITERS["settings"], can_ask=True)
    options = SwarmOptions("Go.", agent="worker", gate=WAIT, cluster=cluster.address)

    def waiting():
        return [process for own in cluster.workers.values() for process in own.running(WAIT)]

    try:
        await session.start_swarm(options)
        while not (processes := waiting()):
            await asyncio.sleep(0.05)
        began = monotonic()
        session.stop_all()
        while any(process.is_running() for process in processes):
            await asyncio.sleep(0.002)
        return monotonic() - began
    finally:
        await session.close()


def stops():
    with scene() as (folder, server), loopback_cluster(folder, 2) as cluster:
        broken_project(folder / "project", "key")
        runs = (seconds_to_stop(folder / "project", server, cluster) for _ in range(STOPS))
        return list(map(asyncio.run, runs))


def certificates(folder):
    """Make one self-signed certificate for all roles, and return Dask's settings for it."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = "openssl req -x509 -nodes -newkey rsa:2048 -days 1 -subj /CN=cluster"
    subprocess.run(
        [*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    settings = {"CA_FILE": certificate}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        settings |= {f"{role}__CERT": certificate, f"{role}__KEY": key}
    return {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(path) for name, path in settings.items()}


@contextmanager
def machine(number):
    """Yield the address of a new network namespace on our bridge, and the way to run things there."""
    holding = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        inside = ["nsenter", "--target", str(holder.pid), "--net"]
        ip(f"link add name wire{number} type veth peer name eth0 netns {holder.pid}")
        ip(f"link set dev wire{number} master switch up")
        ip(f"address add {SUBNET}.{number}/24 dev eth0", inside)
        ip("link set dev eth0 up", inside)
        ip("link set dev lo up", inside)
        yield f"{SUBNET}.{number}", inside


def ip(words, prefix=()):
    subprocess.run([*prefix, "ip", *words.split()], check=True)


@contextmanager
def tls_cluster(folder, workers, env=None):
    """The scheduler and each worker get a network of their own. Yields the client's settings too."""
    with ExitStack() as stack:
        settings = certificates(Path(stack.enter_context(TemporaryDirectory())))
        ip("link add name switch type bridge")
        stack.callback(ip, "link delete dev switch")
        ip(f"address add {SUBNET}.1/24 dev switch")
        ip("link set dev switch up")
        (host, inside), *others = (stack.enter_context(machine(2 + n)) for n in range(workers + 1))
        cluster = Cluster(
            folder / "cluster", folder, host=host, scheme="tls", env=settings, prefix=inside
        )
        stack.callback(cluster.end)
        for number, (host, inside) in enumerate(others):
            cluster.add_worker(f"w{number}", host=host, env=env, prefix=inside)
        cluster.start()
        for worker in cluster.workers.values():
            worker.wait_until_ready()
        yield cluster, settings


def fix(workspace, server, branch, flags, cluster=None, env=None):
    """Run `swarm-tui fix`, and return its branch's tree and what it printed.

    The first worker to check a member's work is killed while the tests run.
    """
    command = [*PROGRAM, "fix", *at(server), "--branch", branch, *flags]
    command += ["--cluster", cluster.address] if cluster else []
    lines, has_killed = [], cluster is None
    with subprocess.Popen(
        command,
        cwd=workspace,
        env=os.environ | (env or {}),
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as engine:
        try:
            for line in engine.stdout:
                lines.append(line)
                if not has_killed and "◌ check on " in line and " result " in "".join(lines):
                    name = line.partition(" on ")[2].partition(":")[0]
                    while not cluster.workers[name].is_running("pytest"):
                        sleep(0.01)
                    cluster.end_worker(name)
                    lines.append(f"({name} was killed)\n")
                    has_killed = True
        except BaseException:
            engine.send_signal(signal.SIGINT)
            raise
    assert has_killed and engine.returncode == 0, "".join(lines)
    return git(workspace, "rev-parse", f"{branch}^{{tree}}").strip(), "".join(lines)


def is_the_same_over_tls():
    parts = range(4)
    files = {f"part{n}.py": "VALUE = 0\n" for n in parts}
    tests = (f"import part{n}\ndef test_{n}(): assert part{n}.VALUE == 1\n" for n in parts)
    flags = ["--tests", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q", "--tries", "1"]
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with scene() as (folder, server):
        workspace = folder / "project"
        make_repository(workspace, files | {"test_all.py": "".join(tests)})
        server.script = lambda seen: (
            [write(f"part{seen.key[-1]}.py", "VALUE = 1\n"), result()] if seen.key else "Done."
        )
        here, _ = fix(workspace, server, "here", flags)
        with tls_cluster(folder, 2) as (cluster, settings):
            there, _ = fix(workspace, server, "there", flags, cluster, settings)
    return here == there


def bytes_to_a_worker():
    """Return all that went down one worker's wire, in a first session and in a second one."""
    files = {f"data/{number}": os.urandom(FILE_BYTES) for number in range(FILES)}
    with scene() as (folder, server), tls_cluster(folder, 1) as (cluster, settings):
        workspace, counts = folder / "project", [sent_down("wire3")]
        make_repository(workspace, files)
        server.script = mend
        flags = ["--agent", "worker", "--deal", "--check", CHECK, "--mode", "unsafe", *at(server)]
        flags += ["--cluster", cluster.address]
        for key in ("one", "two"):
            write_files(workspace, {key: "broken\n"})
            done = cli(
                workspace, "swarm", "Mend.", "--claim", key, *flags, env=os.environ | settings
            )
            assert done.returncode == 0, done.stderr
            counts.append(sent_down("wire3"))
    return [after - before for before, after in pairwise(counts)]


def sent_down(wire):
    return psutil.net_io_counters(pernic=True)[wire].bytes_sent


def main(runs):
    def report(what, measured, target, is_met):
        print_cells([what, measured, target, "met" if is_met else "**missed**"])

    print_header("what", "measured", "target", "")
    is_same = is_the_same_over_tls()
    tree = "the same tree" if is_same else "another tree"
    report("`fix` over TLS, with a worker killed", tree, "the same tree", is_same)
    first, second = bytes_to_a_worker()
    what = f"sent to a worker, for {FILES * FILE_BYTES // 10**6} MB in {FILES:,} files"
    measured = f"{first // 1000:,} kB, and {second // 1000:,} kB in the next session"
    report(what, measured, "the project once", second < first / 50)
    seconds = stops()
    report("a stop ends a remote command, s", spread(seconds), "≤ 0.5", max(seconds) <= 0.5)
    names = (
        f"{len(KEYS)} keys with a {CHECK_SECONDS} s check, from the first submission",
        "the whole run",
    )
    for what, one, four in zip(names, seconds_with(1), seconds_with(4), strict=True):
        measured = f"{figure(one)} s on 1 worker, {figure(four)} s on 4: {one / four:.2f}×"
        report(what, measured, "≥ 3.5×", one / four >= 3.5)
