"""Where checks run: on this machine, or on the cluster that the user has named."""

import asyncio
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from swarm_tui import events as ev
from swarm_tui.agents.runtime import Runtime
from swarm_tui.cluster.address import OFF, usable_address
from swarm_tui.errors import SwarmError, UsageError
from swarm_tui.work.live_output import LiveOutput
from swarm_tui.work.scheduler import Job, Policy, Scheduler, side_by_side
from swarm_tui.work.trunk import Trunk
from swarm_tui.workspace.runner import MOST_AT_ONCE, LocalRunner
from swarm_tui.workspace.sandbox import has_mounts
from swarm_tui.workspace.shells import Command, Ran, Shells

if TYPE_CHECKING:
    from swarm_tui.cluster.link import Worker
    from swarm_tui.cluster.runner import ClusterRunner

_BOUNDS = {"memory_mb", "processes", "scratch_mb"}
_OVERBOOKING = 1.15
"""A command with one thread is measured at a little over one core, with the processes that it starts."""


def check_choice(address: str | None, setup: str | None, usual_address: str | None) -> None:
    """Raises `UsageError` if these values of `--cluster` and `--setup` could not be used."""
    if address is not None and address.strip().lower() != OFF:
        usable_address(address.strip())
    if setup is not None and (not setup.strip() or "\0" in setup):
        raise UsageError("--setup needs a command, such as --setup 'npm ci'.")
    if setup is not None and not (address or usual_address):
        raise UsageError("--setup prepares a cluster's workers. Add --cluster ADDRESS.")


class Placement:
    def __init__(self, runtime: Runtime, trunk: Trunk, shells: Shells) -> None:
        self.api_keys: Collection[str] = ()
        """No untracked file that holds one of these goes to a cluster."""
        self._runtime = runtime
        self._trunk = trunk
        self._shells = shells
        self.address = runtime.settings.cluster
        self._setup = runtime.settings.setup
        self._local: LocalRunner | None = None
        self._cluster: ClusterRunner | None = None
        self._earlier: list[ClusterRunner] = []
        self._is_prepared = False
        self._preparing = asyncio.Lock()
        self._halted_for: SwarmError | None = None
        self._most_cores: float | None = None
        """The most cores that a check or a gate has kept busy on this machine."""

    @property
    def is_remote(self) -> bool:
        return (self.address or OFF).lower() != OFF

    @property
    def width(self) -> int:
        """How many commands can run at once."""
        return self._cluster.width if self._cluster and self.is_remote else MOST_AT_ONCE

    def runs_to_spare(self) -> int:
        """How many runs to start at once, where one after another would also do."""
        if self.is_remote:
            return self.width
        # Runs that fought over the cores, or over a port, could fail where one alone would pass.
        if self._most_cores is None or not has_mounts():
            return 1
        fitting = int(self._shells.core_count * _OVERBOOKING / max(self._most_cores, 0.01))
        return max(1, min(self.width, fitting))

    def choose(self, address: str | None, setup: str | None) -> dict[str, str]:
        """What is given holds for the rest of the session. Returns it as flags, for a resume."""
        self.address = address.strip() if address else self.address
        self._setup = setup or self._setup
        self._is_prepared &= not (address or setup)
        return {name: value for name, value in (("cluster", address), ("setup", setup)) if value}

    async def close(self) -> None:
        clusters = filter(None, [*self._earlier, self._cluster])
        await asyncio.gather(*(cluster.close() for cluster in clusters))

    def after_preparing(
        self, policy: Policy, scheduler: Scheduler, has_checks: Callable[[], object]
    ) -> Policy:
        """Return the policy with its turns held back until the cluster has been seen to work."""

        def owed() -> list[Job]:
            jobs = list(policy())
            if self._is_prepared or not (self.is_remote and has_checks()):
                return jobs
            free = [job for job in jobs if job.kind != "turn" or scheduler.is_running(job.name)]
            preparing = Job("preparing the cluster", self.prepare, "check")
            return jobs if len(free) == len(jobs) else [*free, preparing]

        return owed

    async def prepare(self, *, anew: bool = False) -> None:
        """Reach any cluster and set its workers up. Raises `SwarmError` if it could not be used."""
        if not self.is_remote:
            return
        async with self._preparing:
            if self._is_prepared and not anew:
                return
            self._is_prepared = False
            cluster = await self._new_cluster()
            workers = await cluster.connect(await self._trunk.snapshot())
            async with side_by_side(self._set_up(cluster, own) for own in workers) as runs:
                await asyncio.gather(*runs)
            self._is_prepared = True

    async def _new_cluster(self) -> "ClusterRunner":
        address = usable_address(self.address or "")
        from swarm_tui.cluster.runner import ClusterRunner

        # A task's gate may still be running on the last one.
        if self._cluster:
            self._earlier.append(self._cluster)
        for earlier in [own for own in self._earlier if not own.running]:
            self._earlier.remove(earlier)
            await earlier.close()
        bounds = self._runtime.settings.sandbox.model_dump(include=_BOUNDS, exclude_unset=True)
        self._cluster = ClusterRunner(
            address,
            self._setup or "",
            bounds,
            await self._trunk.repository(),
            await self._local_runner(),
            self._runtime.log,
            self._runtime.approvals,
            self.api_keys,
        )
        return self._cluster

    async def _set_up(self, cluster: "ClusterRunner", worker: "Worker") -> None:
        snapshot = await self._trunk.snapshot()
        live = LiveOutput(self._runtime.log, "setup", self._setup or "", ())

        def show_only_a_setup(place: str | None, setup: str | None) -> None:
            if setup:
                live.move_to(place, setup)

        try:
            await cluster.set_up(worker, snapshot, live.add, show_only_a_setup)
        finally:
            live.end(None)

    async def _local_runner(self) -> LocalRunner:
        repository = await self._trunk.repository()
        self._local = self._local or LocalRunner(repository, self._shells)
        return self._local

    async def run(self, commit: str, command: Command, live: LiveOutput) -> Ran:
        snapshot = await self._trunk.snapshot()
        if not self.is_remote:
            runner = await self._local_runner()
            ran = await runner.run(snapshot, commit, command, live.add)
            if ran.cores is not None:
                self._most_cores = max(ran.cores, self._most_cores or 0)
            return ran
        try:
            await self.prepare()
            assert self._cluster
            return await self._cluster.run(snapshot, commit, command, live.add, live.move_to)
        except SwarmError as error:
            self._halt(error)
        # Raising would hand the error to a member, who would pay to hear it and might give up.
        never: asyncio.Future[Ran] = asyncio.Future()
        return await never

    def _halt(self, error: SwarmError) -> None:
        """The scheduler then cancels every check. Several may have waited for the same error."""
        if error is not self._halted_for:
            self._is_prepared, self._halted_for = False, error
            self._runtime.log.emit(ev.Halted("error", str(error)))
            self._runtime.log.emit(ev.Noticed(f"Everything was stopped. {error}", "error"))
