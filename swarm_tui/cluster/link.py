"""One connection to a Dask scheduler, and the roll of its workers."""

import asyncio
import logging
import secrets
import warnings
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, TypeVar

import distributed

from swarm_tui.cluster import worker
from swarm_tui.cluster.address import INSTALL, is_private
from swarm_tui.cluster.orders import VERSION, VERSION_NAME
from swarm_tui.errors import SwarmError, UsageError
from swarm_tui.text import one_line

SECONDS_TO_CONNECT = 5.0
SECONDS_OF_SILENCE = 20
SECONDS_BETWEEN_COUNTS = 1
_PACKS_AT_ONCE = 4
T = TypeVar("T")

# Dask writes to stderr, which is the app's screen. We tell of each problem ourselves.
for _name in ("distributed", "distributed.client", "tornado.application"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)
warnings.filterwarnings("ignore", category=distributed.versions.VersionMismatchWarning)


class Unreachable(SwarmError):
    """The cluster cannot take orders now, but it may later."""


@dataclass(frozen=True)
class Worker:
    address: str
    name: str
    threads: int


class Link:
    def __init__(self, address: str, unfit: dict[str, str]) -> None:
        """`unfit` says, by address, why a worker may get no order. This adds to it."""
        self.address = address
        self._trouble = ""
        self._lost = f"The scheduler at {address} was lost."
        self._unfit = unfit
        self.client: Any = None
        self._workers: dict[str, Worker] = {}
        self.departed: set[str] = set()
        """The addresses of the workers that have left."""
        self.topic = f"swarm-tui-{secrets.token_hex(8)}"
        self.listeners: dict[str, Callable[[dict[str, str]], None]] = {}
        """For the reports of each task, by its key."""
        self.packing = asyncio.Semaphore(_PACKS_AT_ONCE)
        self._watching: asyncio.Task[None] | None = None

    @property
    def trouble(self) -> str:
        """Why this link is of no more use, once it is not."""
        return self._trouble or ("" if self.client.status == "running" else self._lost)

    @property
    def workers(self) -> list[Worker]:
        return [own for address, own in self._workers.items() if address not in self._unfit]

    @property
    def has_unfit_workers(self) -> bool:
        return not self._unfit.keys().isdisjoint(self._workers)

    def may_use(self, address: str) -> bool:
        return is_private(address) and address not in self._unfit

    def worker_at(self, address: str) -> Worker:
        """One that has only just joined may not have been counted yet."""
        return self._workers.get(address) or Worker(address, address, 1)

    async def open(self) -> None:
        """Raises `SwarmError` unless there is a worker to take orders."""
        await _apart(self._open())
        self._watching = asyncio.create_task(self._watch())

    async def _open(self) -> None:
        make_client: Any = distributed.Client
        security = _security_for(self.address)
        try:
            self.client = make_client(
                self.address,
                asynchronous=True,
                set_as_default=False,
                security=security,
                timeout=SECONDS_TO_CONNECT,
            )
            async with asyncio.timeout(SECONDS_OF_SILENCE):
                await self.client
                await self._greet_scheduler()
                # These would print what other users of the cluster print.
                for topic in ("print", "warn"):
                    self.client.unsubscribe_topic(topic)
                self.client.subscribe_topic(self.topic, self._on_report)
                # Workers that were started with the scheduler may be a moment behind it.
                with suppress(TimeoutError):
                    await self.client.wait_for_workers(1, timeout=SECONDS_TO_CONNECT)
            await self._count_workers()
        except SwarmError:
            raise
        except Exception as error:
            raise Unreachable(
                f"No Dask scheduler answers at {self.address} ({cause_of(error)}). Start one with "
                "`dask scheduler`, check the address and the certificates, or give --cluster off."
            ) from None

    async def close(self) -> None:
        self._trouble = self._trouble or "The connection to the cluster was closed."
        if self._watching:
            self._watching.cancel()
        if self.client is not None:
            with suppress(Exception):
                # A stop must neither be swallowed there, nor leave the client half closed.
                await asyncio.shield(self.client.close(timeout=SECONDS_BETWEEN_COUNTS))

    # Who is there

    async def _greet_scheduler(self) -> None:
        try:
            theirs = await self.client.run_on_scheduler(resolve_name, VERSION_NAME)
        except ImportError:
            theirs = None
        if problem := _version_problem(theirs):
            raise Unreachable(f"The scheduler at {self.address} {problem}")

    async def _watch(self) -> None:
        try:
            while True:
                await asyncio.sleep(SECONDS_BETWEEN_COUNTS)
                await self._count_workers()
        except Unreachable as error:
            self._trouble = str(error)
        except Exception:
            self._trouble = self._lost

    async def _count_workers(self) -> None:
        if self.client.status != "running":
            raise ConnectionError("it hung up")
        async with asyncio.timeout(SECONDS_OF_SILENCE):
            listed = (await self.client.scheduler.identity(n_workers=-1))["workers"]
        workers = {
            address: Worker(address, one_line(str(about["name"]), 60), about["nthreads"])
            for address, about in listed.items()
        }
        new = [own for address, own in workers.items() if address not in self._workers]
        await asyncio.gather(*map(self._greet, new))
        self.departed |= self._workers.keys() - workers.keys()
        self.departed -= workers.keys()
        self._workers = workers
        if not workers:
            raise Unreachable(
                f"The cluster at {self.address} has no workers. Start one with "
                f"`dask worker {self.address}`."
            )
        if not self.workers:
            raise Unreachable(self._unfit[next(iter(workers))])

    async def _greet(self, own: Worker) -> None:
        """The first question needs nothing of ours there, so any worker can answer it."""
        if not is_private(own.address):
            self.rule_out(own, "listens without TLS on another machine. Start it with tls://.")
            return
        # One that does not answer is on its way out. If it gets an order, that examines it too.
        with suppress(OSError, KeyError):
            async with asyncio.timeout(SECONDS_OF_SILENCE):
                try:
                    theirs = await self.call(own.address, resolve_name, VERSION_NAME)
                    problem = _version_problem(theirs)
                    problem = problem or await self.call(own.address, worker.examine)
                except ImportError:
                    problem = _version_problem(None)
            if problem:
                self.rule_out(own, problem)

    def rule_out(self, own: Worker, problem: str) -> None:
        self._unfit[own.address] = f"The cluster's worker {own.name} {problem}"

    async def call(self, address: str, function: Callable[..., object], *given: object) -> Any:
        answers = await _apart(self.client.run(function, *given, workers=[address]))
        return answers[address]

    # Reports

    def _on_report(self, event: tuple[float, dict[str, str]]) -> None:
        _, report = event
        if listener := self.listeners.get(report["key"]):
            listener(report)


async def _apart(call: Awaitable[T]) -> T:
    """Await it in a task of its own, because Dask may swallow the cancelling that is our stop."""
    task = asyncio.ensure_future(call)
    try:
        return await asyncio.shield(task)
    finally:
        task.cancel()


def _security_for(address: str) -> Any:
    read_settings: Any = distributed.Security
    try:
        security = read_settings()
        context = security.get_connection_args("client")["ssl_context"]
    except (OSError, ValueError) as error:
        raise UsageError(
            f"The certificates in Dask's settings cannot be used: {cause_of(error)}. "
            "Check distributed.comm.tls."
        ) from None
    if address.startswith("tls://") and context is None:
        raise UsageError(
            f"{address} needs certificates. Set ca-file, client.cert and client.key under "
            "distributed.comm.tls in ~/.config/dask/distributed.yaml."
        )
    return security


def _version_problem(theirs: object) -> str:
    if theirs == VERSION:
        return ""
    found = f"swarm-tui {one_line(str(theirs), 40)}" if theirs else "no usable swarm-tui"
    return f"has {found}, and this is {VERSION}. To get the same version there, {INSTALL}."


def cause_of(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    if isinstance(error, TimeoutError | asyncio.CancelledError):
        return "the connection timed out"
    # Dask takes the first bytes of any answer for a length, and asks for that much memory.
    if isinstance(error, MemoryError | OverflowError):
        return "another kind of server listens there, such as Dask's dashboard"
    return one_line(str(error).rpartition(">: ")[2], 200) or type(error).__name__
