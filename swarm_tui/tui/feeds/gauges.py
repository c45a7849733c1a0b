"""What stands above the board: the state of each key and the landing queue, or the tally."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from swarm_tui.agents.state import Agents
from swarm_tui.swarm.claims import KeyState
from swarm_tui.swarm.key_report import tries_text
from swarm_tui.swarm.state import SwarmState
from swarm_tui.swarm.votes import tally
from swarm_tui.tui.actions import Run
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.rows import Span, meter, wrap
from swarm_tui.work.state import WorkState

KEYS_LISTED = 6
GRID_ROWS = 3
ROUNDS_LISTED = 3
_SIGNS: dict[KeyState, str] = {
    "free": "·",
    "held": "⚑",
    "checking": "◌",
    "done": "✓",
    "failed": "✗",
}


def color_of(agents: Agents, name: str, look: Look) -> str:
    return look.member(agents[name].number) if name in agents.by_id else look.text


def key_lines(
    swarm: SwarmState, work: WorkState, agents: Agents, width: int, look: Look
) -> Iterator[list[Span]]:
    claims, on = swarm.claims, look.surface
    count = f" {len(claims.done)}/{len(claims.keys)} done"
    failed = f" ✗ {len(claims.failed)}" if claims.failed else ""
    bar = meter(
        len(claims.done) / len(claims.keys),
        width - len(count + failed) - 2,
        look.style(look.good, on),
        look.style(look.faint, on),
    )
    yield [*bar, (count, look.style(on=on)), (failed, look.style(look.bad, on))]

    def sign_and_color(key: str) -> tuple[str, str]:
        state, member = claims.state_of(key), claims.member_of(key)
        plain = look.bad if state == "failed" else look.muted
        return _SIGNS[state], color_of(agents, member, look) if member else plain

    if len(claims.keys) <= KEYS_LISTED:
        for key in claims.keys:
            sign, color = sign_and_color(key)
            state, item = claims.state_of(key), work.items.get(swarm.item_id(key))
            word = claims.member_of(key) if state in ("held", "done") else state
            tries = f" {tries_text(item)}" if item and item.tries_used else ""
            room = max(1, width - len(f"{word}{tries}") - 5)
            name = key if len(key) <= room else f"…{key[len(key) - room + 1 :]}"
            yield [
                (f"{sign} ", look.style(color, on)),
                (f"{name:<{room}} ", look.style(on=on)),
                (f"{word}", look.style(color, on)),
                (tries, look.style(look.warning, on)),
            ]
        return
    # With more keys than cells, each cell stands for the first key of its stretch.
    stride = -(-len(claims.keys) // (max(1, width - 2) * GRID_ROWS))
    runs = groupby(map(sign_and_color, claims.keys[::stride]))
    cells = [(sign * len(list(same)), look.style(color, on)) for (sign, color), same in runs]
    yield from wrap(cells, width - 2)
    held = len(claims.holders) - len(claims.checking)
    checking = f"◌ {len(claims.checking)} checking  " if claims.checking else "✓ done  "
    legend = f"{checking}⚑ {held} held  · {len(claims.free)} free"
    yield [(legend, look.style(look.muted, on, click=Run("/board keys")))]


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
