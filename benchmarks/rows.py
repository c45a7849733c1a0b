"""Collecting samples, and printing them as Markdown rows."""

from collections import defaultdict
from statistics import median, quantiles

from benchmarks.contenders import OURS


def p95(values):
    return quantiles(values, n=20, method="inclusive")[-1]


def figure(value):
    return "never" if value == float("inf") else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(values):
    low, high = figure(min(values)), figure(max(values))
    return figure(median(values)) + f" ({low}–{high})" * (low != high)


class Samples:
    def __init__(self):
        self._values = defaultdict(lambda: defaultdict(list))

    def add(self, what, who, value):
        self._values[what][who].append(value)

    def print_row(self, what, *, ratio=None, most=None, against=None):
        """The target is a ratio to the best peer, or to the one named, or else a bound."""
        values = self._values[what]
        ours = median(values[OURS])
        peers = {name: samples for name, samples in values.items() if name != OURS}
        best = min(
            (median(v) for name, v in peers.items() if against in (None, name)), default=None
        )
        share = ours / best if best and best != float("inf") else None
        is_met = ours <= most if most is not None else share <= ratio
        cells = [
            what,
            spread(values[OURS]),
            ", ".join(f"{name} {spread(samples)}" for name, samples in peers.items()),
            "" if share is None else f"{share:.2f}×",
            f"≤ {most}" if most is not None else f"≤ {ratio}× {against or ''}".strip(),
            "met" if is_met else "**missed**",
        ]
        print_cells(cells)


def print_cells(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*names):
    print()
    print_cells(names)
    print(f"|{'---|' * len(names)}")


SIDE_BY_SIDE = ("what", OURS, "peers", "ratio", "target", "")
