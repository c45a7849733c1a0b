"""The board as a conversation, under a gauge of keys or votes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice

from textual.strip import Strip

from swarm_tui import events as ev
from swarm_tui.agents.state import Agents
from swarm_tui.records import Post
from swarm_tui.swarm.state import SwarmState
from swarm_tui.swarm.votes import tally
from swarm_tui.tui.actions import Do, Run
from swarm_tui.tui.drawing.blocks import Block, Custom, Plain
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.markdown import inline
from swarm_tui.tui.drawing.rows import Span, hanging, meter, row, wrap
from swarm_tui.tui.feeds.feed import Feed

KEYS_LISTED = 6
GRID_ROWS = 3
ROUNDS_LISTED = 3
FILTERS = ("all", "result", "ask", "tell", "claim")


def _color(agents: Agents, name: str, look: Look) -> str:
    return look.member(agents[name].number) if name in agents.by_id else look.text


@dataclass(frozen=True, eq=False, slots=True)
class _PostBlock:
    post: Post
    agents: Agents
    thread: str
    """The id of the post that began it."""

    @property
    def text(self) -> str:
        return self.post.text

    def rows(self, width: int, look: Look) -> list[Strip]:
        post, plain, muted = self.post, look.style(), look.style(look.muted)
        color = _color(self.agents, post.sender, look)
        margin = [(" " * (3 if post.re else 1) + "▎", look.style(color))]
        head: list[Span] = [
            ("↳ " if post.re else "", muted),
            (post.sender, look.style(color, emphasis="bold")),
            (f" {'vote' if post.vote is not None else post.kind} {post.id}", muted),
            (f" re {post.re}" if post.re else "", muted),
            (f" ✉ private to {post.to}" if post.to else "", look.style(look.warning)),
            (f" ✓ {', '.join(post.finishes)}" if post.finishes else "", look.style(look.good)),
        ]
        lines = [head, *(inline(line, look) for line in post.text.splitlines() if line.strip())]
        return [strip for line in lines for strip in hanging(margin, margin, line, width, plain)]


class BoardFeed(Feed):
    def __init__(self, swarm: SwarmState, agents: Agents, only: str | None = None) -> None:
        """`only` is a member or a kind of post."""
        super().__init__()
        self.swarm = swarm
        self._agents = agents
        self.only = only
        self.is_compact = False
        """On a low screen, the posts need the rows that the keys would take."""
        self._read = 0
        self._threads: dict[str, str] = {}
        self._gauge: tuple[object, list[Strip]] = (None, [])

    def sync(self) -> None:
        for event in self.swarm.history[self._read :]:
            if isinstance(event, ev.Posted):
                self._add_post(event.post)
            elif block := self._remark(event):
                self.blocks.append(block)
        self._read = len(self.swarm.history)

    def _add_post(self, post: Post) -> None:
        thread = self._threads[post.id] = self._threads.get(post.re or "", post.id)
        if self.only not in (None, post.kind, post.sender, post.to):
            return
        end = at = len(self.blocks)
        while post.re and at and getattr(self.blocks[at - 1], "thread", None) != thread:
            at -= 1
        self.blocks.insert(at or end, _PostBlock(post, self._agents, thread))
        if 0 < at < end:
            self.blocks.append(self._line("↑", post.sender, f"answered {post.re}, above", "muted"))

    def _remark(self, event: ev.Event) -> Block | None:
        if isinstance(event, ev.RoundStarted):
            sealed = ", sealed" if event.round == 1 and self.swarm.plan.has_vote else ""
            return Plain(f"── round {event.round}{sealed}", "muted")
        if self.only not in (None, "claim", getattr(event, "member", None)):
            return None
        match event:
            case ev.KeyTaken():
                return self._line("⚑", event.member, f"took {event.key}", "muted")
            case ev.KeyRefused():
                return self._line("⚑", event.member, f"refused: {event.reason}", "warning")
            case ev.KeyReleased():
                return self._line("⚑", event.member, f"released {event.key}", "muted")
            case ev.MemberLeft():
                return self._line("■", event.member, event.why, "warning")
            case ev.MemberRejoined():
                return self._line("●", event.member, "is back", "muted")
        return None

    def _line(self, sign: str, member: str, text: str, color: str) -> Block:
        def draw(width: int, look: Look) -> list[Strip]:
            own, plain = look.style(_color(self._agents, member, look)), look.style()
            spans = [(f"{member} ", own), (text, look.style(getattr(look, color)))]
            return hanging([(f" {sign} ", own)], [("   ", plain)], spans, width, plain)

        return Custom(f"{member} {text}", draw)

    def header(self, width: int, look: Look, *, is_focused: bool) -> list[Strip]:
        version = (
            width,
            look,
            is_focused,
            self.is_compact,
            len(self.swarm.history),
            self.swarm.ended,
        )
        if self._gauge[0] != version:
            fill = look.style(on=look.surface)
            lines = self._keys(width, look) if self.swarm.plan.has_claims else self._votes(look)
            shown = (
                islice(lines, 2 if self.swarm.plan.has_vote else 1) if self.is_compact else lines
            )
            rows = [
                row([(" ", fill), *line], width, fill) for line in (*shown, self._filters(look))
            ]
            self._gauge = (version, [self._title(width, look, is_focused), *rows])
        return self._gauge[1]

    def _title(self, width: int, look: Look, is_focused: bool) -> Strip:
        swarm, on = self.swarm, look.raised if is_focused else look.surface
        progress = (
            f"stopped by {swarm.ended.stopped_by}"
            if swarm.ended
            else f"round {swarm.round}/{swarm.plan.rounds}"
        )
        left = [
            (f"{'▸' if is_focused else ' '}Board", look.style(on=on, emphasis="bold")),
            (f"  {progress}", look.style(look.muted, on)),
        ]
        right = (
            [(" post ", look.style(look.accent, on, click=Do.BEGIN_POST))]
            if not swarm.ended
            else []
        )
        return row(left, width, look.style(on=on), right)

    def _filters(self, look: Look) -> list[Span]:
        spans: list[Span] = []
        for name in FILTERS if self.only in (None, *FILTERS) else ("all", self.only or ""):
            is_on = name == (self.only or "all")
            click = Run(f"/board {name}") if name in FILTERS else None
            color, emphasis = (look.text, "underline") if is_on else (look.muted, "")
            spans.append((name, look.style(color, look.surface, emphasis=emphasis, click=click)))
            spans.append(("  ", look.style(on=look.surface)))
        return spans[:-1]

    def _keys(self, width: int, look: Look) -> Iterator[list[Span]]:
        claims, on = self.swarm.claims, look.surface
        count = f" {len(claims.done)}/{len(claims.keys)} done"
        bar = meter(
            len(claims.done) / len(claims.keys),
            width - len(count) - 2,
            look.style(look.good, on),
            look.style(look.faint, on),
        )
        yield [*bar, (count, look.style(on=on))]
        if len(claims.keys) <= KEYS_LISTED:
            for key in claims.keys:
                sign, who = self._key_state(key)
                color = look.style(_color(self._agents, who, look) if who else look.muted, on)
                room = width - len(who or "free") - 5
                name = key if len(key) <= room else f"…{key[len(key) - room + 1 :]}"
                yield [
                    (f"{sign} ", color),
                    (f"{name:<{room}} ", look.style(on=on)),
                    (who or "free", color),
                ]
            return
        # With more keys than cells, each cell stands for the first key of its stretch.
        stride = -(-len(claims.keys) // (max(1, width - 2) * GRID_ROWS))
        cells = [
            (
                sign * len(list(same)),
                look.style(_color(self._agents, who, look) if who else look.muted, on),
            )
            for (sign, who), same in groupby(map(self._key_state, claims.keys[::stride]))
        ]
        yield from wrap(cells, width - 2)
        legend = f"✓ done  ⚑ {len(claims.holders)} held  · {len(claims.free)} free"
        yield [(legend, look.style(look.muted, on, click=Run("/board keys")))]

    def _key_state(self, key: str) -> tuple[str, str]:
        claims = self.swarm.claims
        if key in claims.done:
            return "✓", claims.done[key]
        return ("⚑", claims.holders[key]) if key in claims.holders else ("·", "")

    def _votes(self, look: Look) -> Iterator[list[Span]]:
        swarm, on = self.swarm, look.surface
        if not swarm.plan.has_vote:
            return
        votes, muted = swarm.votes, look.style(look.muted, on)
        for answer, count in Counter(votes.latest.values()).most_common(4):
            bar = meter(
                count / len(swarm.plan.on_board),
                10,
                look.style(look.accent, on),
                look.style(look.faint, on),
            )
            yield [
                *bar,
                (f" {count}/{len(swarm.plan.on_board)} ", muted),
                (answer, look.style(on=on)),
            ]
        changes = votes.changes()
        for number, counted in list(enumerate(votes.by_round, 1))[-ROUNDS_LISTED:]:
            yield [(f"round {number}  ", muted), (tally(counted), look.style(on=on))]
            for _, member, old, new in [change for change in changes if change[0] == number][:3]:
                own = look.style(_color(self._agents, member, look), on)
                yield [(f"  {member} ", own), (f"{old} → {new}", muted)]
