"""The app beside Codex, opencode and pi, in tmux."""

import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.contenders import OURS, terminal_command
from benchmarks.load_server import load_server
from benchmarks.rows import SIDE_BY_SIDE, Samples, p95, print_header
from benchmarks.tmux import Terminal

CPU_SECONDS = 15
STREAM_SECONDS = 90
"""Long enough to outlast the slowest start. Each run ends its streams early."""
NEVER = float("inf")


@contextmanager
def running(name, folder, server, *more):
    home, project = Path(folder, name), Path(folder, "project")
    home.mkdir(exist_ok=True)
    subprocess.run(["git", "init", "-q", project], check=True)
    command = [*terminal_command(name, home, project, server.url), *more]
    with Terminal(Path(folder, f"tmux-{time.monotonic_ns()}"), command, project) as terminal:
        terminal.launch_seconds = terminal.launch()
        terminal.settle()
        yield terminal


def wait_for_streams(server, members, terminal):
    deadline = time.monotonic() + 60
    while len((stats := server.stats())["started"]) < members:
        assert time.monotonic() < deadline, f"{stats}\n{terminal.screen()}"
        time.sleep(0.1)
    return stats["started"][members - 1]


def swarm_run(samples, name, folder, server, members, view):
    with running(name, folder, server) as terminal:
        if view == "split panes":
            terminal.enter("/split on")
        server.stats(reset=True)
        ours = (
            f"/swarm --members {members} --concurrency {members} --rounds 1 stream:{STREAM_SECONDS}"
        )
        entered = terminal.enter(ours if name == OURS else f"spawn:{members}:{STREAM_SECONDS}")
        all_streaming = wait_for_streams(server, members, terminal)
        samples.add(
            f"app CPU, {members} members, {view} (%)", name, terminal.cpu_percent(CPU_SECONDS)
        )
        samples.add(f"app memory, {members} members (MB PSS)", name, terminal.megabytes())
        samples.add(
            f"key to echo, {members} members, {view}, p95 (ms)", name, p95(terminal.echo_times(80))
        )
        samples.add(f"enter until {members} members stream (s)", name, all_streaming - entered)
        assert server.stats()["open"] == members, terminal.screen()
        before = terminal.screen()
        time.sleep(0.5)
        moved = sum(map(str.__ne__, before.splitlines(), terminal.screen().splitlines()))
        assert name != OURS or moved >= (20 if view == "split panes" else 2), (
            "the streams are not shown"
        )
        for _ in range(1 + (name == "opencode")):  # It asks for a second esc.
            time.sleep(0.3)
            pressed = terminal.press("Escape")
        time.sleep(3)
        stats = server.stats()
        closed = NEVER if stats["open"] else (max(stats["closed"]) - pressed) * 1000
        samples.add(f"esc until {members} connections are closed (ms)", name, closed)


def main(runs, peers=("Codex", "opencode", "pi")):
    samples = Samples()
    with TemporaryDirectory() as folder, load_server() as server:
        for run in range(runs + 1):
            for name in (OURS, *peers):
                with running(name, folder, server) as terminal:
                    if run:  # The first start fills caches and sets up each program's home.
                        samples.add("launch until typing echoes (s)", name, terminal.launch_seconds)
                        samples.add("idle CPU (%)", name, terminal.cpu_percent(5))
        for _ in range(runs):
            for members in (8, 32):
                for name in (OURS, *(peer for peer in peers if peer != "pi")):
                    swarm_run(samples, name, folder, server, members, "cards")
            swarm_run(samples, OURS, folder, server, 8, "split panes")
    print_header(*SIDE_BY_SIDE)
    samples.print_row("app CPU, 8 members, cards (%)", ratio=0.5)
    samples.print_row("app CPU, 32 members, cards (%)", ratio=0.5)
    samples.print_row("app CPU, 8 members, split panes (%)", most=25)
    samples.print_row("app memory, 32 members (MB PSS)", ratio=0.5)
    samples.print_row("key to echo, 8 members, cards, p95 (ms)", most=16)
    samples.print_row("key to echo, 32 members, cards, p95 (ms)", most=16)
    samples.print_row("key to echo, 8 members, split panes, p95 (ms)", most=25)
    samples.print_row("enter until 32 members stream (s)", ratio=0.5)
    samples.print_row("esc until 32 connections are closed (ms)", most=50)
    samples.print_row("launch until typing echoes (s)", ratio=0.5, against="pi")
    samples.print_row("idle CPU (%)", most=0.5)
