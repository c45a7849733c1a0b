"""Measuring what a sandbox's processes use, and saying which bound they passed."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic
from typing import Literal

import psutil

from swarm_tui.settings import schema

Bound = Literal["time", "output", "memory", "processes", "scratch"]
MB = 1_000_000
_BUSY_SHARE = 0.15
_WORKING = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


@dataclass
class Usage:
    at: float = field(default_factory=monotonic)
    processes: int = 0
    memory: int = 0
    cpu_seconds: float = 0
    is_working: bool = False

    def is_busy_since(self, earlier: "Usage") -> bool:
        used = self.cpu_seconds - earlier.cpu_seconds
        return self.is_working or used > _BUSY_SHARE * (self.at - earlier.at)


class Bounds:
    def __init__(self, settings: schema.Sandbox) -> None:
        self.memory = (settings.memory_mb or 0) * MB or psutil.virtual_memory().total * 3 // 4
        self.processes = settings.processes
        self.scratch = settings.scratch_mb * MB

    def measure(self, leaders: Collection[int]) -> dict[int, Usage]:
        """Add up the descendants of each of these processes. Call it off the event loop."""
        children = defaultdict(list)
        for pid in psutil.pids():
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                children[process.ppid()].append(process)
        usages = {}
        for leader in leaders:
            family = children.pop(leader, [])
            for process in family:
                family += children.pop(process.pid, [])
            usages[leader] = self._usage(family)
        return usages

    def _usage(self, family: list[psutil.Process]) -> Usage:
        usage = Usage(processes=len(family))
        for process in family:
            with suppress(psutil.Error), process.oneshot():
                times = process.cpu_times()
                usage.cpu_seconds += times.user + times.system
                usage.cpu_seconds += times.children_user + times.children_system
                usage.is_working |= process.status() in _WORKING
                usage.memory += process.memory_info().rss
        if usage.memory > self.memory:
            # That sum counts shared pages once for each process. The true figure is slow to get.
            usage.memory = sum(map(_own_memory, family))
        return usage

    def passed_by(self, usage: Usage) -> Bound | None:
        if usage.processes > self.processes:
            return "processes"
        return "memory" if usage.memory > self.memory else None

    def problem(self, bound: Bound) -> str:
        if bound == "memory":
            return (
                f"Killed for using more than {self.memory // MB:,} MB of memory. "
                "Run less at once, or have the setting sandbox.memoryMb raised."
            )
        if bound == "processes":
            return (
                f"Killed for running more than {self.processes:,} processes. "
                "Run less at once, or have the setting sandbox.processes raised."
            )
        return (
            f"Stopped for keeping more than {self.scratch // MB:,} MB in /tmp, the home folder and "
            "dependency folders. What commands wrote there is deleted. Write less there, or have "
            "the setting sandbox.scratchMb raised."
        )


def _own_memory(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        memory = process.memory_full_info()
        return int(getattr(memory, "pss", memory.uss))
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0
