"""How much of a file an agent has been shown, and of which version."""

from collections.abc import Iterable
from hashlib import sha256
from itertools import pairwise
from typing import Self

import msgspec

from swarm_tui.tools.protocol import ToolContext


class View(msgspec.Struct, frozen=True):
    """One version of a file, with the lines of it that the agent has yet to see in full."""

    digest: str
    unseen: tuple[tuple[int, int], ...] = ()
    """The first and last line of each run of such lines, in order."""

    @classmethod
    def whole(cls, content: bytes) -> Self:
        return cls(sha256(content).hexdigest())

    @classmethod
    def partial(cls, content: bytes, shown: Iterable[int]) -> Self:
        """`shown` has the numbers of the lines that were shown in full, in rising order."""
        lines = content.removesuffix(b"\n").count(b"\n") + 1
        neighbours = pairwise([0, *shown, lines + 1])
        gaps = [(before + 1, after - 1) for before, after in neighbours if after - before > 1]
        return cls(sha256(content).hexdigest(), tuple(gaps))

    def is_of(self, content: bytes) -> bool:
        return self.digest == sha256(content).hexdigest()

    def joined(self, other: "View") -> "View":
        """Returns what two views of the same version show together."""
        overlaps = [
            (max(first, other_first), min(last, other_last))
            for first, last in self.unseen
            for other_first, other_last in other.unseen
        ]
        return View(self.digest, tuple((first, last) for first, last in overlaps if first <= last))


def recall_view(context: ToolContext, relative: str) -> View | None:
    mark = context.seen.get(relative)
    return msgspec.json.decode(mark, type=View) if mark else None


def remember_view(context: ToolContext, relative: str, view: View) -> None:
    """Adds to what the agent has seen of this version, and forgets any other version."""
    earlier = recall_view(context, relative)
    if earlier and earlier.digest == view.digest:
        view = view.joined(earlier)
    context.seen[relative] = msgspec.json.encode(view).decode()
