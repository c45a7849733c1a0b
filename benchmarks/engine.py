"""The engine beside openai-agents and autogen-agentchat, with the journal on."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.contenders import OURS, PEER_PYTHON, SWARM_TUI, clean_environment
from benchmarks.load_server import load_server
from benchmarks.rows import SIDE_BY_SIDE, Samples, print_header

CLIENT = Path(__file__).with_name("engine_client.py")
CHUNK = "engine CPU a chunk, 32 paced streams (µs)"
CALL = "engine CPU a model call, 64 agents × 5 calls × 200 chunks (ms)"
MEMORY = "memory, 256 members, no UI (MB peak RSS)"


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


def main(runs, peers=("openai-agents", "autogen")):
    samples = Samples()
    with load_server() as server:
        for _ in range(runs):
            for name in (OURS, *peers):
                seconds, stats = cpu_seconds(server, client(name, server, 32, "stream:10"))
                samples.add(CHUNK, name, seconds / stats["chunks"] * 1e6)
                seconds, stats = cpu_seconds(server, client(name, server, 64, "burst:5"))
                assert stats["calls"] == 1 + 64 * 5, stats
                samples.add(CALL, name, seconds / (64 * 5) * 1e3)
                flags = [
                    "--base-url",
                    server.url,
                    "--model",
                    "scripted",
                    "--members",
                    "256",
                    "--concurrency",
                    "256",
                ]
                shipped = [SWARM_TUI, "swarm", *flags, "--rounds", "1", "stream:4"]
                samples.add(
                    MEMORY,
                    name,
                    measured(shipped if name == OURS else client(name, server, 256, "stream:4"))[1],
                )
    print_header(*SIDE_BY_SIDE)
    samples.print_row(CHUNK, ratio=0.4)
    samples.print_row(CALL, ratio=0.2)
    samples.print_row(MEMORY, most=130)
