"""`python -m benchmarks [GROUP…] [--runs N]`. Linux only; needs tmux, Node.js and unshare."""

import argparse
import fcntl
import os
import socket
import struct
import sys
from importlib import import_module

from benchmarks.contenders import install_peers

GROUPS = (
    "engine",
    "terminal",
    "tokens",
    "memory",
    "landing",
    "copies",
    "scale",
    "features",
    "cluster",
    "experiments",
)
ISOLATED = "BENCHMARK_ISOLATED"
SET_INTERFACE_FLAGS, UP = 0x8914, 1

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; the default is all")
parser.add_argument("--runs", type=int, default=3)
arguments = parser.parse_args()
groups = arguments.groups or GROUPS
if unknown := set(groups) - set(GROUPS):
    parser.error(f"unknown group {min(unknown)}")

if ISOLATED not in os.environ:
    if {"engine", "terminal"} & set(groups):
        install_peers()
    if "experiments" in groups:
        from swarm_tui.models.local.fetch import fetch
        from swarm_tui.models.names import DEFAULT_LOCAL_MODEL

        fetch(DEFAULT_LOCAL_MODEL, lambda *_: None)
    # From here on there is only loopback, so no contender can call home.
    unshare = ["unshare", "--net", *["--map-root-user"] * bool(os.getuid())]
    os.execvpe(
        "unshare",
        [*unshare, sys.executable, "-m", "benchmarks", *sys.argv[1:]],
        os.environ | {ISOLATED: "1"},
    )

with socket.socket() as any_socket:
    fcntl.ioctl(any_socket, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
# The instructions and skills of whoever runs this would be in every request.
os.environ["SWARM_TUI_CONVENTIONS_HOME"] = "/nonexistent"
for group in groups:
    import_module(f"benchmarks.{group}").main(arguments.runs)
