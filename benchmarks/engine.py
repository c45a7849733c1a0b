"""The engine beside openai-agents and autogen-agentchat, with the journal on."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.contenders import OURS, PEER_PYTHON, SWARM_TUI, clean_environment
from benchmarks.load_server import load_server
from benchmarks.rows import SIDE_BY_SIDE, Samples, going_on_after_failure, print_header

CLIENT = Path(__file__).with_name("engine_client.py")
CHUNK = "engine CPU a chunk, 32 paced streams (µs)"
CALL = "engine CPU a model call, 64 agents × 5 calls × 200 chunks (ms)"
MEMORY = "memory, 256 members, no UI (MB peak RSS)"
TRIP_MEMBERS, TRIP_CALLS = 8, 4
TRIP = f"end of a slow reply until the next request, {TRIP_MEMBERS} members, median"
TRIPS = {
    f"{TRIP}: kept alive, call in pieces (ms)": "",
    f"{TRIP}: kept alive, call whole (ms)": "whole",
    f"{TRIP}: connection closed, call in pieces (ms)": "closing",
    f"{TRIP}: connection closed, call whole (ms)": "closing whole",
}


def measured(command):
    """Its output and its peak memory."""
    with TemporaryDirectory() as folder:
        env = clean_environment(folder)
        process = subprocess.Popen(
            command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, output.decode()[-3000:]
    return output, usage.ru_maxrss * 1024 / 1e6


def client(name, server, agents, prompt, *more):
    return [
        sys.executable if name == OURS else PEER_PYTHON,
        "-P",
        CLIENT,
        name,
        server.url,
        str(agents),
        prompt,
        *more,
    ]


def cpu_seconds(server, command):
    server.stats(reset=True)
    return float(measured(command)[0].split()[-1]), server.stats()


def chunk_cpu(samples, name, server):
    seconds, stats = cpu_seconds(server, client(name, server, 32, "stream:10"))
    samples.add(CHUNK, name, seconds / stats["chunks"] * 1e6)


def call_cpu(samples, name, server):
    seconds, stats = cpu_seconds(server, client(name, server, 64, "burst:5"))
    assert stats["calls"] == 1 + 64 * 5, stats
    samples.add(CALL, name, seconds / (64 * 5) * 1e3)


def memory(samples, name, server):
    command = client(name, server, 256, "stream:4")
    if name == OURS:
        model = ["--base-url", server.url, "--model", "scripted"]
        size = ["--members", "256", "--concurrency", "256", "--rounds", "1"]
        command = [SWARM_TUI, "swarm", *model, *size, "stream:4"]
    samples.add(MEMORY, name, measured(command)[1])


def round_trips(samples, name, server):
    prompts = [f"slow:{TRIP_CALLS} {words}" for words in TRIPS.values()]
    _, stats = cpu_seconds(server, client(name, server, TRIP_MEMBERS, "\n".join(prompts)))
    gaps, each = stats["gaps"], TRIP_MEMBERS * (TRIP_CALLS - 1)
    assert len(gaps) == each * len(TRIPS), stats
    for number, what in enumerate(TRIPS):
        samples.add(what, name, median(gaps[number * each : (number + 1) * each]) * 1000)


def main(runs, peers=("openai-agents", "autogen")):
    samples = Samples()
    with load_server() as server:
        for _ in range(runs):
            for measure in (round_trips, chunk_cpu, call_cpu, memory):
                for name in (OURS, *peers):
                    with going_on_after_failure(f"{measure.__name__} of {name}"):
                        measure(samples, name, server)
    print_header(*SIDE_BY_SIDE)
    for what in TRIPS:
        samples.print_row(what, ratio=0.5)
    samples.print_row(CHUNK, ratio=0.2)
    samples.print_row(CALL, ratio=0.2)
    samples.print_row(MEMORY, most=130)
