"""One order as a Dask task. Dask places it, and moves it if its worker is lost."""

import asyncio
import pickle
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import distributed

from swarm_tui.cluster import worker
from swarm_tui.cluster.link import SECONDS_BETWEEN_COUNTS, Link, Worker, cause_of
from swarm_tui.cluster.orders import (
    ARRIVED,
    OUTPUT,
    SETTING_UP,
    VERSION,
    Answer,
    OnPlace,
    Order,
    Unfit,
)
from swarm_tui.cluster.outbound import Outbound
from swarm_tui.errors import SwarmError
from swarm_tui.workspace.git import off_loop


class Dropped(Exception):
    """An order came to nothing, through no fault of its own."""


class Dispatch:
    def __init__(
        self,
        link: Link,
        order: Order,
        outbound: Outbound,
        on_output: Callable[[str], None],
        on_place: OnPlace,
    ) -> None:
        self._link = link
        self._order = order
        self._outbound = outbound
        self._on_output = on_output
        self._on_place = on_place
        self._key = f"check-{secrets.token_hex(8)}"
        self._reports: asyncio.Queue[dict[str, str] | None] = asyncio.Queue()
        self._address = ""
        """The worker that had it last."""
        # With no list, a worker that joins later can take it too.
        self._allowed = [own.address for own in link.workers] if link.has_unfit_workers else None

    async def send(self, wish: Worker | None = None) -> tuple[Answer, Worker]:
        """Have it run, at best on `wish`. Cancelling kills the command. Raises `Dropped`."""
        link, key = self._link, self._key
        self._require_workers()
        future = link.client.submit(
            partial(worker.carry_out, VERSION, link.topic, key, pickle.dumps(self._order)),
            key=key,
            workers=[wish.address] if wish else self._allowed,
            allow_other_workers=bool(wish),
        )
        link.listeners[key] = self._reports.put_nowait
        answering = asyncio.create_task(_answer_of(future))
        answering.add_done_callback(lambda _: self._reports.put_nowait(None))
        try:
            while not (answering.done() and self._reports.empty()):
                await self._hear_report()
            answer = answering.result()
        finally:
            del link.listeners[key]
            # Dask then marks the task as cancelled, which its worker looks out for.
            future.release()
            answering.cancel()
            await asyncio.gather(answering, return_exceptions=True)
        return answer, link.worker_at(
            answer.address if isinstance(answer, Unfit) else self._address
        )

    def _require_workers(self) -> None:
        link = self._link
        usable = [w for w in link.workers if self._allowed is None or w.address in self._allowed]
        if link.trouble or not usable:
            raise Dropped(link.trouble or "its workers are gone")

    async def _hear_report(self) -> None:
        self._require_workers()
        report = None
        with suppress(TimeoutError):
            async with asyncio.timeout(SECONDS_BETWEEN_COUNTS):
                report = await self._reports.get()
        if report is None:
            if self._address in self._link.departed:
                self._on_place(None, None)
            return
        if report["kind"] == ARRIVED:
            await self._welcome(report["worker"], held=report["text"])
        elif report["kind"] == OUTPUT:
            self._on_output(report["text"])
        else:
            setup = self._order.setup.command if report["kind"] == SETTING_UP else None
            self._on_place(self._link.worker_at(self._address).name, setup)

    async def _welcome(self, address: str, held: str) -> None:
        self._address, where = address, self._link.worker_at(address)
        if not self._link.may_use(address):
            raise Dropped(f"it went to {where.name}, which may not have it")
        if held != self._order.line[0]:
            async with self._link.packing:
                await self._supply(held)

    async def _supply(self, held: str) -> None:
        """Send the objects that the worker says it lacks, and no others."""
        offered = await off_loop(lambda: self._outbound.objects_above(self._order.line, held))
        lacking = await self._ask_worker(worker.lacking, offered)
        pack = await off_loop(lambda: self._outbound.pack(lacking))
        await self._ask_worker(worker.receive, pack)

    async def _ask_worker(self, function: Callable[..., object], *given: object) -> Any:
        try:
            return await self._link.call(self._address, function, self._key, *given)
        except SwarmError as error:
            where = self._link.worker_at(self._address)
            self._link.rule_out(where, f"cannot run checks: {error}")
            raise Dropped(f"{where.name} cannot run checks: {error}") from None
        except Exception as error:
            raise Dropped(cause_of(error)) from None


async def _answer_of(future: Any) -> Answer:
    try:
        answer: Answer = await future.result()
    except distributed.KilledWorker:
        raise SwarmError(
            "One worker after another died while it ran the same check. See their logs."
        ) from None
    except Exception as error:
        raise Dropped(cause_of(error)) from None
    return answer
