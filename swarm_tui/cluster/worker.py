"""What runs inside a Dask worker: taking an order, and keeping what later ones need."""

import asyncio
import pickle
import shutil
import signal
from dataclasses import dataclass, field
from typing import Any

import distributed

from swarm_tui.cluster.holding import Holding, make_room
from swarm_tui.cluster.orders import ARRIVED, OUTPUT, VERSION, Answer, Order, Report, Unfit
from swarm_tui.errors import SwarmError
from swarm_tui.text import one_line
from swarm_tui.workspace.git import off_loop
from swarm_tui.workspace.sandbox import sandbox_problem
from swarm_tui.workspace.scratch import ScratchStore

PROJECTS_KEPT = 4
IDLE_SECONDS = 6 * 3600
MOST_COMMITS = 5000
SECONDS_BETWEEN_SWEEPS = 600
SECONDS_BETWEEN_LOOKS = 0.05
REPORTED_CHARS = 2000
SECONDS_TO_DIE = 2
_ENDED_FROM_OUTSIDE = [
    status for number in (signal.SIGKILL, signal.SIGTERM) for status in (-number, 128 + number)
]
_PLUGIN = "swarm-tui"


@dataclass
class _Delivery:
    holding: Holding
    pack: asyncio.Future[bytes] = field(default_factory=asyncio.Future)


class Depot(distributed.WorkerPlugin):
    """One worker's files. They go when it ends. After a kill, the next depot there deletes them."""

    def __init__(self) -> None:
        self.deliveries: dict[str, _Delivery] = {}
        self._store = ScratchStore()
        self._opening = asyncio.ensure_future(asyncio.to_thread(self._store.open))
        self._holdings: list[Holding] = []
        self._sweeping = asyncio.create_task(self._sweep_now_and_then())

    async def teardown(self, worker: object) -> None:
        self._sweeping.cancel()
        for holding in self._holdings:
            await holding.close()
        await asyncio.to_thread(self._store.close)

    async def run(self, key: str, order: Order, report: Report) -> Answer:
        await asyncio.shield(self._opening)
        holding = next((own for own in self._holdings if own.project == order.project), None)
        if holding is None:
            holding = Holding(self._store.folder, order)
            self._holdings.append(holding)
        with holding.in_use():
            await make_room(self._holdings, PROJECTS_KEPT)
            async with holding.receiving:
                held = holding.newest_of(order.line)
                report(ARRIVED, held)
                if held != order.line[0]:
                    await self._await_delivery(key, holding, order)
            return await holding.run(order, report)

    async def _await_delivery(self, key: str, holding: Holding, order: Order) -> None:
        delivery = self.deliveries[key] = _Delivery(holding)
        try:
            pack = await delivery.pack
            await off_loop(lambda: holding.take(pack, order.line))
        finally:
            del self.deliveries[key]

    async def _sweep_now_and_then(self) -> None:
        while True:
            await asyncio.sleep(SECONDS_BETWEEN_SWEEPS)
            await self.sweep()

    async def sweep(self) -> None:
        """Delete the projects that nobody has used for long, or that have grown too large."""
        for holding in list(self._holdings):
            is_stale = holding.idle_seconds > IDLE_SECONDS or len(holding.commits) > MOST_COMMITS
            if is_stale and not holding.users and holding in self._holdings:
                self._holdings.remove(holding)
                await holding.close()


async def examine() -> str:
    """Say why this worker can run no checks, if it cannot."""
    if shutil.which("git") is None:
        return "has no git. Install it there."
    if problem := await asyncio.to_thread(sandbox_problem):
        return f"has no sandbox ({problem}). Run `swarm-tui doctor` there for the remedy."
    return ""


async def lacking(key: str, offered: list[str], dask_worker: Any) -> list[str]:
    holding: Holding = dask_worker.plugins[_PLUGIN].deliveries[key].holding
    return await off_loop(lambda: holding.lacking(offered))


def receive(key: str, pack: bytes, dask_worker: Any) -> None:
    delivery: _Delivery = dask_worker.plugins[_PLUGIN].deliveries[key]
    delivery.pack.set_result(pack)


async def carry_out(version: str, topic: str, key: str, order: bytes) -> Answer:
    """This is the Dask task. Dask never ends a running one, so it watches for its own end."""
    worker: Any = distributed.get_worker()
    reporter = _Reporter(worker, topic, key)
    job = asyncio.create_task(_answer(worker, version, key, order, reporter.add))
    try:
        while not job.done() and worker.state.tasks[key].state != "cancelled":
            await asyncio.wait([job], timeout=SECONDS_BETWEEN_LOOKS)
            reporter.flush()
    finally:
        job.cancel()
        await asyncio.wait([job])
    if job.cancelled():
        raise distributed.Reschedule
    answer = job.result()
    # A machine that shuts down may end the command just before it ends the worker.
    if not isinstance(answer, Unfit) and answer.ran.status in _ENDED_FROM_OUTSIDE:
        await asyncio.sleep(SECONDS_TO_DIE)
    if worker.status.name in ("closing", "closed"):
        raise distributed.Reschedule
    return answer


async def _answer(worker: Any, version: str, key: str, order: bytes, report: Report) -> Answer:
    if version != VERSION:
        return Unfit(worker.address, f"has swarm-tui {VERSION}, and not {version}.")
    if problem := await examine():
        return Unfit(worker.address, problem)
    if _PLUGIN not in worker.plugins:
        await worker.plugin_add(Depot(), name=_PLUGIN)
    depot: Depot = worker.plugins[_PLUGIN]
    try:
        return await depot.run(key, pickle.loads(order), report)
    except (SwarmError, OSError) as error:
        return Unfit(worker.address, f"cannot run checks: {one_line(str(error), 400)}")


class _Reporter:
    """Sends the engine the end of the output now and then, however fast it comes."""

    def __init__(self, worker: Any, topic: str, key: str) -> None:
        self._worker = worker
        self._topic = topic
        self._key = key
        self._unsent = ""

    def add(self, kind: str, text: str) -> None:
        if kind == OUTPUT:
            self._unsent = (self._unsent + text)[-REPORTED_CHARS:]
        else:
            self.flush()
            self._send(kind, text)

    def flush(self) -> None:
        if self._unsent:
            self._send(OUTPUT, self._unsent)
            self._unsent = ""

    def _send(self, kind: str, text: str) -> None:
        self._worker.log_event(self._topic, {"key": self._key, "kind": kind, "text": text})
