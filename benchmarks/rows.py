"""Collecting samples, and printing them as Markdown rows."""

import sys
import traceback
from collections import defaultdict
from contextlib import contextmanager
from statistics import median, quantiles

from benchmarks.contenders import OURS


def p95(values):
    return quantiles(values, n=20, method="inclusive")[-1]


def figure(value):
    return "never" if value == float("inf") else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(values):
    low, high = figure(min(values)), figure(max(values))
    return figure(median(values)) + f" ({low}–{high})" * (low != high)


@contextmanager
def going_on_after_failure(what):
    """One contender's failure costs its own samples, and not the whole table."""
    try:
        yield
    except Exception:
        print(f"{what} failed:\n{traceback.format_exc()}", file=sys.stderr, flush=True)


class Samples:
    def __init__(self):
        self._values = defaultdict(lambda: defaultdict(list))

    def add(self, what, who, value):
        self._values[what][who].append(value)

    def print_row(self, what, *, ratio=None, most=None):
        """The target is a ratio to the best peer, or else a bound."""
        values = self._values[what]
        peers = {name: samples for name, samples in values.items() if name != OURS}
        if OURS not in values or not (peers or most is not None):
            return print_cells([what, "", "", "", "", "**not measured**"])
        ours = median(values[OURS])
        best = min(map(median, peers.values()), default=None)
        share = ours / best if best and best != float("inf") else None
        is_met = ours <= most if most is not None else ours <= ratio * best
        cells = [
            what,
            spread(values[OURS]),
            ", ".join(f"{name} {spread(samples)}" for name, samples in peers.items()),
            "" if share is None else f"{share:.2f}×",
            f"≤ {most}" if most is not None else f"≤ {ratio}×",
            "met" if is_met else "**missed**",
        ]
        return print_cells(cells)


def print_cells(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*names):
    print()
    print_cells(names)
    print(f"|{'---|' * len(names)}")


SIDE_BY_SIDE = ("what", OURS, "peers", "ratio", "target", "")
