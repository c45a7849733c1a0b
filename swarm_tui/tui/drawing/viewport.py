"""A position in a list of blocks. It never measures a block that is out of view."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from textual.strip import Strip

from swarm_tui.tui.drawing.blocks import Block, rows_of
from swarm_tui.tui.drawing.look import Look

Place = tuple[int, int]
"""A block, and a row within it."""


@dataclass(frozen=True)
class Viewport:
    blocks: Sequence[Block]
    width: int
    height: int
    look: Look

    def rows_at(self, index: int) -> list[Strip]:
        return rows_of(self.blocks[index], self.width, self.look)

    def onward(self, start: Place) -> Iterator[tuple[Place, Strip]]:
        for index in range(start[0], len(self.blocks)):
            rows = self.rows_at(index)
            for line in range(min(start[1], len(rows) - 1) if index == start[0] else 0, len(rows)):
                yield (index, line), rows[line]

    def back(self, start: Place, count: int) -> Place:
        index, line = (
            (start[0], start[1] - count)
            if start[0] < len(self.blocks)
            else (len(self.blocks), -count)
        )
        while line < 0 and index > 0:
            index -= 1
            line += len(self.rows_at(index))
        return index, max(0, line)

    def last_top(self) -> Place:
        return self.back((len(self.blocks), 0), self.height)

    def settled(self, top: Place) -> Place | None:
        """None if the end is in view from there."""
        return top if next(islice(self.onward(top), self.height, None), None) else None

    def scrolled(self, top: Place | None, count: int) -> Place | None:
        start = top or self.last_top()
        if count < 0:
            return self.settled(self.back(start, -count))
        found = next(islice(self.onward(start), count, None), None)
        return self.settled(found[0]) if found else None
