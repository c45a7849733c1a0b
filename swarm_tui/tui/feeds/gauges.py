"""What stands above the board: the state of each key, or the tally."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from swarm_tui.agents.state import Agents
from swarm_tui.swarm.key_report import tries_text
from swarm_tui.swarm.state import SwarmState
from swarm_tui.swarm.votes import tally
from swarm_tui.tui.actions import Run
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.rows import Span, meter, wrap
from swarm_tui.work.state import WorkState

KEYS_LISTED = 6
KEYS_LISTED_WHEN_COMPACT = 4
GRID_ROWS = 3
ROUNDS_LISTED = 3
_SIGNS = {
    "checking": "◌",
    "held": "⚑",
    "free": "·",
    "waiting": "◦",
    "done": "✓",
    "failed": "✗",
}


def color_of(agents: Agents, name: str, look: Look) -> str:
    return look.member(agents[name].number) if name in agents.by_id else look.text


@dataclass(frozen=True)
class KeyGauge:
    """Draws how far a swarm has got with its keys."""

    swarm: SwarmState
    work: WorkState
    agents: Agents
    width: int
    look: Look

    def lines(self, *, is_compact: bool) -> Iterator[list[Span]]:
        """A compact gauge is only the bar, unless there are checks and tries to follow."""
        keys, is_checked = self.swarm.claims.keys, self.swarm.plan.terms.is_checked
        yield self._bar()
        if is_compact and not is_checked:
            return
        room = KEYS_LISTED_WHEN_COMPACT if is_compact else KEYS_LISTED
        if len(keys) <= room:
            yield from map(self._key_line, keys)
            return
        if not is_compact:
            yield from self._grid()
        yield from self._legend()
        if is_checked:
            yield from map(self._key_line, self._keys_to_watch()[: room - 1])

    def _bar(self) -> list[Span]:
        claims, look, on = self.swarm.claims, self.look, self.look.surface
        count = f" {len(claims.done)}/{len(claims.keys)} done"
        failed = f" ✗ {len(claims.failed)}" if claims.failed else ""
        bar = meter(
            len(claims.done) / len(claims.keys),
            self.width - len(count + failed) - 2,
            look.style(look.good, on),
            look.style(look.faint, on),
        )
        return [*bar, (count, look.style(on=on)), (failed, look.style(look.bad, on))]

    def _sign_and_color(self, key: str) -> tuple[str, str]:
        state, member = self.swarm.claims.state_of(key), self.swarm.claims.member_of(key)
        plain = self.look.bad if state == "failed" else self.look.muted
        return _SIGNS[state], color_of(self.agents, member, self.look) if member else plain

    def _key_line(self, key: str) -> list[Span]:
        claims, look, on = self.swarm.claims, self.look, self.look.surface
        sign, color = self._sign_and_color(key)
        state, item = claims.state_of(key), self.work.items.get(self.swarm.item_id(key))
        word = claims.member_of(key) if state in ("held", "done") else state
        tries = f" {tries_text(item)}" if item and item.tries_used else ""
        room = max(1, self.width - len(f"{word}{tries}") - 5)
        name = key if len(key) <= room else f"…{key[len(key) - room + 1 :]}"
        return [
            (f"{sign} ", look.style(color, on)),
            (f"{name:<{room}} ", look.style(on=on)),
            (f"{word}", look.style(color, on)),
            (tries, look.style(look.warning, on)),
        ]

    def _grid(self) -> list[list[Span]]:
        """With more keys than cells, each cell stands for the first key of its stretch."""
        keys, look, columns = self.swarm.claims.keys, self.look, max(1, self.width - 2)
        stride = math.ceil(len(keys) / (columns * GRID_ROWS))
        cells = [
            (sign * len(list(same)), look.style(color, look.surface))
            for (sign, color), same in groupby(map(self._sign_and_color, keys[::stride]))
        ]
        return wrap(cells, columns)

    def _legend(self) -> list[list[Span]]:
        """Count the keys that are still open, by state, with a link to the table of all keys."""
        claims, look = self.swarm.claims, self.look
        counts = Counter[str](map(claims.state_of, claims.keys))
        parts = [
            f"{sign} {counts[state]} {state}"
            for state, sign in _SIGNS.items()
            if counts[state] and state not in ("done", "failed")
        ]
        rows: list[str] = []
        for part in parts or ["/board keys lists them all"]:
            if rows and len(f"{rows[-1]}  {part}") <= self.width - 2:
                rows[-1] += f"  {part}"
            else:
                rows.append(part)
        style = look.style(look.muted, look.surface, click=Run("/board keys"))
        return [[(text, style)] for text in rows]

    def _keys_to_watch(self) -> list[str]:
        """Keys that are being worked on, those with the most tries first, and then the failed."""

        def tries_used(key: str) -> int:
            item = self.work.items.get(self.swarm.item_id(key))
            return item.tries_used if item else 0

        claims = self.swarm.claims
        return [*sorted(claims.holders, key=tries_used, reverse=True), *claims.failed]


def vote_lines(swarm: SwarmState, agents: Agents, look: Look) -> Iterator[list[Span]]:
    votes, on = swarm.votes, look.surface
    muted, voters = look.style(look.muted, on), len(swarm.plan.on_board)
    for answer, count in Counter(votes.latest.values()).most_common(4):
        bar = meter(count / voters, 10, look.style(look.accent, on), look.style(look.faint, on))
        yield [*bar, (f" {count}/{voters} ", muted), (answer, look.style(on=on))]
    changes = votes.changes()
    for number, counted in list(enumerate(votes.by_round, 1))[-ROUNDS_LISTED:]:
        yield [(f"round {number}  ", muted), (tally(counted), look.style(on=on))]
        for _, member, old, new in [change for change in changes if change[0] == number][:3]:
            own = look.style(color_of(agents, member, look), on)
            yield [(f"  {member} ", own), (f"{old} → {new}", muted)]
