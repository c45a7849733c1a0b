"""What a cluster's worker keeps of one project: its commits, and the results of its setups."""

import asyncio
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from time import monotonic
from typing import TypeVar

from swarm_tui.cluster.bench import Bench
from swarm_tui.cluster.orders import Answer, Order, Report
from swarm_tui.cluster.outbound import as_lines
from swarm_tui.workspace.project import Project
from swarm_tui.workspace.repository import Repository
from swarm_tui.workspace.scratch import delete

SETUPS_KEPT = 3
_SHA256_DIGITS = 64
_SMALL_PACK_BYTES = 100_000


class _Kept:
    """A folder that may be deleted while no order uses it."""

    def __init__(self, parent: Path) -> None:
        self.folder = parent / secrets.token_hex(4)
        self.users = 0
        self._used_at = monotonic()

    @property
    def idle_seconds(self) -> float:
        return monotonic() - self._used_at

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self.users += 1
        try:
            yield
        finally:
            self.users -= 1
            self._used_at = monotonic()

    async def close(self) -> None:
        await asyncio.to_thread(delete, self.folder)


K = TypeVar("K", bound=_Kept)


async def make_room(kept: list[K], most: int) -> None:
    """Delete those that were used longest ago."""
    idle = sorted((own for own in kept if not own.users), key=lambda own: -own.idle_seconds)
    leaving = idle[: max(0, len(kept) - most)]
    for own in leaving:
        kept.remove(own)
    await asyncio.shield(asyncio.gather(*(own.close() for own in leaving)))


class _Received(Repository):
    """A repository whose history begins at the snapshots that were sent."""

    def __init__(self, holding: "Holding", store: Path, project: Project) -> None:
        super().__init__(store, project, holding.folder / "repository")
        self._holding = holding

    def object_format(self) -> str:
        return self._holding.object_format

    def lay_out(self, git_dir: Path, branch: str) -> None:
        super().lay_out(git_dir, branch)
        if self._holding.roots and git_dir != self.git_dir:
            (git_dir / "shallow").write_bytes(as_lines(self._holding.roots))


class _KeptBench(_Kept):
    def __init__(self, holding: "Holding", order: Order) -> None:
        super().__init__(holding.folder)
        self.bench = Bench(self.folder, order, partial(_Received, holding))

    async def close(self) -> None:
        await self.bench.close()
        await super().close()


class Holding(_Kept):
    def __init__(self, parent: Path, order: Order) -> None:
        super().__init__(parent)
        self.project = order.project
        self.object_format = "sha256" if len(order.line[0]) == _SHA256_DIGITS else "sha1"
        self.commits: set[str] = set()
        """Those that are here with all their files."""
        self.roots: tuple[str, ...] = ()
        """Those whose parents were not sent."""
        self.receiving = asyncio.Lock()
        self._repository = _Received(self, self.folder, Project(self.folder, self.folder))
        self._benches: list[_KeptBench] = []

    async def close(self) -> None:
        for kept in self._benches:
            await kept.close()
        await super().close()

    def newest_of(self, line: Sequence[str]) -> str:
        """Return the newest commit that is here with all before it in the line, or nothing."""
        newest = ""
        for commit in reversed(line):
            if commit not in self.commits:
                break
            newest = commit
        return newest

    def lacking(self, offered: Sequence[str]) -> list[str]:
        """Blocks."""
        self._repository.create()
        listing = self._repository.git("cat-file", "--batch-check", stdin=as_lines(offered))
        rows = (row.split() for row in listing.decode().splitlines())
        return [row[0] for row in rows if row[1] == "missing"]

    def take(self, pack: bytes, line: Sequence[str]) -> None:
        """Blocks."""
        # Git slows down with thousands of packs, and most commits are small.
        is_small = len(pack) < _SMALL_PACK_BYTES
        storing = ("unpack-objects", "-q") if is_small else ("index-pack", "--stdin")
        self._repository.git(*storing, stdin=pack)
        self.roots = tuple({*self.roots, line[-1]})
        self.commits.update(line)

    async def run(self, order: Order, report: Report) -> Answer:
        kept = self._bench_for(order)
        with kept.in_use():
            await make_room(self._benches, SETUPS_KEPT)
            return await kept.bench.run(order, report)

    def _bench_for(self, order: Order) -> _KeptBench:
        kept = next((own for own in self._benches if own.bench.suits(order)), None)
        if kept is None:
            kept = _KeptBench(self, order)
            self._benches.append(kept)
        return kept
