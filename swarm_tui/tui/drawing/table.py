"""Tables, for Markdown and for listings."""

from collections.abc import Sequence
from itertools import zip_longest

from textual.strip import Strip

from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.rows import Span, row, width_of, wrap

GAP = 2
Cell = Sequence[Span]


def column_widths(natural: Sequence[int], width: int) -> list[int]:
    """Narrow columns get what they need, and the wide ones share the rest."""
    room, widths = width - 2 - GAP * (len(natural) - 1), list(natural)
    for position, column in enumerate(sorted(range(len(natural)), key=natural.__getitem__)):
        widths[column] = min(natural[column], max(2, room // (len(natural) - position)))
        room -= widths[column]
    return widths


def table_row(cells: Sequence[Cell], widths: Sequence[int], width: int, look: Look) -> list[Strip]:
    plain, rows = look.style(), []
    wrapped = [wrap(cell, size) for cell, size in zip(cells, widths, strict=False)]
    for parts in zip_longest(*wrapped):
        spans: list[Span] = [(" ", plain)]
        pad = 0
        for part, size in zip(parts, widths, strict=False):
            spans += [(" " * pad, plain), *(part or ())]
            pad = size - width_of(part or ()) + GAP
        rows.append(row(spans, width, plain))
    return rows


def rule_row(widths: Sequence[int], width: int, look: Look) -> Strip:
    line = (" " * GAP).join("─" * size for size in widths)
    return row([(f" {line}", look.style(look.faint))], width, look.style())
