"""The app beside Codex, opencode and pi, in tmux."""

import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.contenders import OURS, terminal_command
from benchmarks.load_server import load_server
from benchmarks.rows import SIDE_BY_SIDE, Samples, going_on_after_failure, p95, print_header
from benchmarks.tmux import Terminal

CPU_SECONDS = 5
IDLE_SECONDS = 4
KEY_PRESSES = 40
STREAM_SECONDS = 90
"""Long enough to outlast the slowest start. Each run ends its streams early."""
NEVER = float("inf")
FLOOD = "app CPU, four members running `yes` in split panes (%)"


@contextmanager
def running(name, folder, server):
    home, project = Path(folder, name), Path(folder, "project")
    home.mkdir(exist_ok=True)
    subprocess.run(["git", "init", "-q", project], check=True)
    command = terminal_command(name, home, project, server.url)
    with Terminal(Path(folder, f"tmux-{time.monotonic_ns()}"), command, project) as terminal:
        terminal.launch_seconds = terminal.launch()
        terminal.settle()
        yield terminal


def wait_until(is_reached, seconds):
    deadline = time.monotonic() + seconds
    while not is_reached() and time.monotonic() < deadline:
        time.sleep(0.1)
    return is_reached()


def rows_that_move(terminal):
    before = terminal.screen()
    time.sleep(0.5)
    return sum(map(str.__ne__, before.splitlines(), terminal.screen().splitlines()))


def swarm_run(samples, name, folder, server, members, view):
    with running(name, folder, server) as terminal:
        if view == "split panes":
            terminal.enter("/split on")
        server.stats(reset=True)
        entered = terminal.enter(f"spawn:{members}:{STREAM_SECONDS}")
        assert wait_until(lambda: len(server.stats()["started"]) >= members, 60), terminal.screen()
        all_streaming = server.stats()["started"][members - 1]
        cpu, megabytes = terminal.cpu_percent(CPU_SECONDS), terminal.megabytes()
        echo = p95(terminal.echo_times(KEY_PRESSES))
        assert server.stats()["open"] == members, terminal.screen()
        if name == OURS:
            least = 20 if view == "split panes" else 2
            assert rows_that_move(terminal) >= least, f"no stream is shown\n{terminal.screen()}"
        samples.add(f"app CPU, {members} members, {view} (%)", name, cpu)
        samples.add(f"app memory, {members} members (MB PSS)", name, megabytes)
        samples.add(f"key to echo, {members} members, {view}, p95 (ms)", name, echo)
        samples.add(f"enter until {members} members stream (s)", name, all_streaming - entered)
        for _ in range(1 + (name == "opencode")):  # It asks for a second esc.
            time.sleep(0.3)
            pressed = terminal.press("Escape")
        time.sleep(0.3)
        closed = NEVER
        if wait_until(lambda: not server.stats()["open"], 2):
            closed = (max(server.stats()["closed"]) - pressed) * 1000
        samples.add(f"esc until {members} connections are closed (ms)", name, closed)


def flood_run(samples, folder, server):
    with running(OURS, folder, server) as terminal:
        terminal.enter("/split on")
        terminal.enter("spawn:4 flooding")
        assert wait_until(lambda: terminal.count_of("yes") == 4, 20), terminal.screen()
        cpu = terminal.own_cpu_percent(CPU_SECONDS)
        assert wait_until(lambda: terminal.count_of("yes") == 4, 5), terminal.screen()
        samples.add(FLOOD, OURS, cpu)


def launch_run(samples, name, folder, server):
    with running(name, folder, server) as terminal:
        samples.add("launch until typing echoes (s)", name, terminal.launch_seconds)
        samples.add("idle CPU (%)", name, terminal.cpu_percent(IDLE_SECONDS))


def main(runs, peers=("Codex", "opencode", "pi")):
    samples = Samples()
    with_members = (OURS, *(peer for peer in peers if peer != "pi"))
    swarms = [(name, members, "cards") for members in (8, 32) for name in with_members]
    with TemporaryDirectory() as folder, load_server() as server:
        for name in (OURS, *peers):
            # The first start fills caches and sets up each program's home.
            with going_on_after_failure(name), running(name, folder, server):
                pass
        for _ in range(runs):
            for name in (OURS, *peers):
                with going_on_after_failure(f"the launch of {name}"):
                    launch_run(samples, name, folder, server)
            for name, members, view in (*swarms, (OURS, 8, "split panes")):
                with going_on_after_failure(f"{name} with {members} members in {view}"):
                    swarm_run(samples, name, folder, server, members, view)
            with going_on_after_failure(FLOOD):
                flood_run(samples, folder, server)
    print_header(*SIDE_BY_SIDE)
    samples.print_row("app CPU, 8 members, cards (%)", ratio=0.33)
    samples.print_row("app CPU, 32 members, cards (%)", ratio=0.33)
    samples.print_row("app CPU, 8 members, split panes (%)", most=25)
    samples.print_row(FLOOD, most=25)
    samples.print_row("app memory, 32 members (MB PSS)", ratio=0.5)
    samples.print_row("key to echo, 8 members, cards, p95 (ms)", most=16)
    samples.print_row("key to echo, 32 members, cards, p95 (ms)", most=16)
    samples.print_row("key to echo, 8 members, split panes, p95 (ms)", most=25)
    samples.print_row("enter until 32 members stream (s)", ratio=0.5)
    samples.print_row("esc until 32 connections are closed (ms)", most=50)
    samples.print_row("launch until typing echoes (s)", ratio=0.5)
    samples.print_row("idle CPU (%)", most=0.5)
