"""The `CommitRunner` that uses a cluster. Trouble with the cluster never fails a check."""

import asyncio
import re
from collections.abc import Callable, Collection
from dataclasses import replace
from importlib import import_module
from itertools import count
from time import monotonic
from typing import TYPE_CHECKING

from swarm_tui import events as ev
from swarm_tui.cluster.address import OFF
from swarm_tui.cluster.orders import Finished, OnPlace, Order, Setup, SetupFailed, Unfit
from swarm_tui.cluster.outbound import Outbound
from swarm_tui.errors import SwarmError, UsageError
from swarm_tui.records import Snapshot
from swarm_tui.text import counted, one_line, short_duration, some_of
from swarm_tui.workspace.approvals import Approvals
from swarm_tui.workspace.git import off_loop
from swarm_tui.workspace.hidden import holds_packages
from swarm_tui.workspace.repository import Repository
from swarm_tui.workspace.runner import CommitRunner
from swarm_tui.workspace.sandbox import sandbox_problem
from swarm_tui.workspace.shells import Command, Ran

if TYPE_CHECKING:
    from swarm_tui.cluster.link import Link, Worker

PAUSE_SECONDS = 600.0
"""How long checks wait for a cluster to come back, before the run is stopped for a resume."""
SECONDS_BETWEEN_CALLS = 1
MOST_DROPS = 10
LAST_OUTPUT_CHARS = 500
NOTHING = Command("true", 60, is_one_off=True)
"""The order that only has a worker set up."""


class ClusterRunner:
    def __init__(
        self,
        address: str,
        setup: str,
        bounds: dict[str, int],
        repository: Repository,
        local: CommitRunner,
        log: ev.Log,
        approvals: Approvals,
        api_keys: Collection[str],
    ) -> None:
        self.running = 0
        """How many checks it has now."""
        self._address = address
        self._setup = setup
        self._bounds = bounds
        self._repository = repository
        self._local = local
        self._log = log
        self._approvals = approvals
        self._asking = asyncio.Lock()
        self._allowed_setups: dict[str, bool] = {}
        """By key, for those that run on lock files that members have changed."""
        self._api_keys = api_keys
        self._link: Link | None = None
        self._linking = asyncio.Lock()
        self._outbound: Outbound | None = None
        self._unfit: dict[str, str] = {}
        self._sound_setups: set[str] = set()
        """The keys of those that have worked somewhere."""
        self._warn_once = ev.saying_once(log, "warning")
        self._given_up: SwarmError | None = None

    @property
    def width(self) -> int:
        threads = sum(worker.threads for worker in self._link.workers) if self._link else 0
        return max(1, threads)

    async def close(self) -> None:
        if self._link:
            await self._link.close()

    # Before any money is spent

    async def connect(self, snapshot: Snapshot) -> list["Worker"]:
        """Return the workers, or raise `SwarmError` if checks could not run on each of them."""
        outbound = self._outbound_for(snapshot)
        await self._require_fit_project(outbound)
        link = await self._open()
        if self._unfit:
            raise SwarmError(next(iter(self._unfit.values())))
        text = (
            f"Checks run on {counted(len(link.workers), 'worker')} at {self._address}, "
            f"{self.width} at a time."
        )
        if untracked := await off_loop(outbound.untracked_files):
            text += f" These untracked files go there too: {some_of(untracked, 5)}."
        if ignored := await off_loop(outbound.ignored_files):
            text += f" Checks will not find these ignored ones: {some_of(ignored, 5)}."
        self._log.emit(ev.Noticed(text))
        return link.workers

    async def _require_fit_project(self, outbound: Outbound) -> None:
        snapshot, top = outbound.snapshot, self._repository.project.top
        packages = [path for path in snapshot.dependencies if holds_packages(top / path)]
        if packages and not self._setup:
            # A worker's own packages could stand in for them, and for the project's code too.
            raise UsageError(
                f"The cluster's workers lack your {some_of(packages, 3)}. Give the command that "
                "makes it, such as --setup 'uv sync' or --setup 'npm ci'. If the checks need "
                "none, give --setup true."
            )
        if private := await off_loop(lambda: outbound.private_files([snapshot.commit])):
            raise UsageError(
                f"Nothing was sent to the cluster, because an untracked file seems to hold a "
                f"secret: {some_of(private, 5)}. Put it in .gitignore to keep it here, or "
                "`git add` it if it may go."
            )

    async def set_up(
        self,
        worker: "Worker",
        snapshot: Snapshot,
        on_output: Callable[[str], None],
        on_place: OnPlace,
    ) -> None:
        """Give a worker the snapshot and run the setup there. Raises `SwarmError` if that fails."""
        from swarm_tui.cluster.dispatch import Dispatch, Dropped

        assert self._link
        outbound = self._outbound_for(snapshot)
        order = await self._order(outbound, snapshot.commit, NOTHING)
        try:
            dispatch = Dispatch(self._link, order, outbound, on_output, on_place)
            answer, where = await dispatch.send(worker)
        except Dropped as error:
            raise SwarmError(
                f"The cluster failed while {worker.name} was set up ({error}). Try again."
            ) from None
        if not isinstance(answer, Finished):
            raise _cannot_use(where, order, answer)
        self._sound_setups.add(order.setup.key)

    # Checks

    async def run(
        self,
        snapshot: Snapshot,
        commit: str,
        command: Command,
        on_output: Callable[[str], None],
        on_place: OnPlace = lambda place, setup: None,
    ) -> Ran:
        """It waits while the cluster is away, and raises `SwarmError` if it stays away."""
        outbound = self._outbound_for(snapshot)
        order = await self._order(outbound, commit, command)
        if private := await off_loop(lambda: outbound.private_files(order.line)):
            lack = ", with no sandbox" if await asyncio.to_thread(sandbox_problem) else ""
            self._warn_once(
                f"Work that changes {some_of(private, 5)} is checked on this machine{lack}, since "
                "an ignored file or a secret does not go to the cluster."
            )
            return await self._local.run(snapshot, commit, command, on_output)
        self.running += 1
        try:
            if not await self._may_run(order.setup):
                order = await off_loop(lambda: outbound.with_users_setup(order))
            return await self._see_through(order, outbound, on_output, on_place)
        finally:
            self.running -= 1

    async def _may_run(self, setup: Setup) -> bool:
        """A manifest can hold code, and a member's code gets the network only with the user's leave."""
        if not setup.changed or self._approvals.mode == "unsafe":
            return True
        files = some_of(setup.changed, 3)
        if not self._approvals.can_ask:
            self._warn_once(
                f"Members changed {files}, but checks keep the packages that your own files give. "
                "Running the setup again would give members' code the network, which --mode unsafe "
                "permits."
            )
            return False
        async with self._asking:
            if setup.key not in self._allowed_setups:
                title = f"Members changed {files}. Run the setup on their work, WITH THE NETWORK?"
                answer = await self._approvals.ask(None, "outside", title, setup.command)
                self._allowed_setups[setup.key] = answer != "no"
        return self._allowed_setups[setup.key]

    async def _see_through(
        self,
        order: Order,
        outbound: Outbound,
        on_output: Callable[[str], None],
        on_place: OnPlace,
    ) -> Ran:
        from swarm_tui.cluster.dispatch import Dispatch, Dropped

        drops = count(1)
        while True:
            link = await self._working_link()
            try:
                answer, where = await Dispatch(link, order, outbound, on_output, on_place).send()
            except Dropped as error:
                on_place(None, None)
                if next(drops) == MOST_DROPS:
                    raise SwarmError(f"The cluster keeps dropping a check: {error}.") from None
                await asyncio.sleep(SECONDS_BETWEEN_CALLS)
                continue
            if isinstance(answer, Finished):
                self._sound_setups.add(order.setup.key)
                return _as_if_here(answer, str(self._repository.project.top))
            if isinstance(answer, SetupFailed) and order.setup.key not in self._sound_setups:
                if not order.setup.changed:
                    raise _cannot_use(where, order, answer)
                # These lock files are a member's work, and so is their failure.
                said = f"With these lock files, the setup `{self._setup}` {answer.problem}"
                return Ran(1, f"{answer.ran.output}\nerror: {said}", 0)
            link.rule_out(where, _problem(order, answer))

    def _outbound_for(self, snapshot: Snapshot) -> Outbound:
        if self._outbound is None or self._outbound.snapshot != snapshot:
            self._outbound = Outbound(self._repository, snapshot, self._api_keys)
        return self._outbound

    async def _order(self, outbound: Outbound, commit: str, command: Command) -> Order:
        return await off_loop(lambda: outbound.order(commit, command, self._setup, self._bounds))

    # The connection

    async def _open(self) -> "Link":
        # Dask is slow to import, and the screen must go on.
        await asyncio.to_thread(import_module, "swarm_tui.cluster.dispatch")
        from swarm_tui.cluster.link import Link

        await self.close()
        link = Link(self._address, self._unfit)
        try:
            await link.open()
        except BaseException:
            await link.close()
            raise
        self._link = link
        return link

    async def _working_link(self) -> "Link":
        async with self._linking:
            assert self._link
            if self._given_up:
                raise self._given_up
            for problem in self._unfit.values():
                self._warn_once(f"{problem} It gets no checks.")
            if self._link.workers and not self._link.trouble:
                return self._link
            return await self._pause(self._link.trouble or "No worker is left to run checks.")

    async def _pause(self, trouble: str) -> "Link":
        from swarm_tui.cluster.link import Unreachable

        text = f"{trouble} Checks are paused, for up to {short_duration(PAUSE_SECONDS)}."
        self._log.emit(ev.Noticed(text, "warning"))
        self._log.emit(ev.Progressed("Waiting for the cluster to come back", None))
        deadline = monotonic() + PAUSE_SECONDS
        try:
            while True:
                try:
                    link = await self._open()
                except Unreachable as error:
                    if monotonic() > deadline:
                        self._given_up = SwarmError(
                            f"{error} Then go on with `swarm-tui resume` or /continue. No try was "
                            f"used. To go on without the cluster: swarm-tui resume --cluster {OFF}"
                        )
                        raise self._given_up from None
                    await asyncio.sleep(SECONDS_BETWEEN_CALLS)
                else:
                    self._log.emit(ev.Noticed("The cluster is back, and the checks go on."))
                    return link
        finally:
            self._log.emit(ev.Progressed("", None))


def _cannot_use(worker: "Worker", order: Order, failure: SetupFailed | Unfit) -> SwarmError:
    return SwarmError(f"The cluster's worker {worker.name} {_problem(order, failure)}")


def _problem(order: Order, failure: SetupFailed | Unfit) -> str:
    if isinstance(failure, Unfit):
        return failure.problem
    ending = one_line(failure.ran.output.strip()[-LAST_OUTPUT_CHARS:], LAST_OUTPUT_CHARS)
    command = one_line(order.setup.command)
    return f"could not be set up. `{command}` {failure.problem} {ending}".strip()


def _as_if_here(finished: Finished, top: str) -> Ran:
    """A path may be part of a test's name, which must be the same on every worker."""
    ran, is_plain = finished.ran, re.fullmatch(r"[\w./@+ -]+", top, re.ASCII)
    # A report is JSON or XML, in which another path would need escapes.
    in_report = top if is_plain else "/project"
    report = ran.report and ran.report.replace(finished.top.encode(), in_report.encode())
    return replace(ran, output=ran.output.replace(finished.top, top), report=report)
