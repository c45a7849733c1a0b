"""The board as a conversation, under a gauge of keys or votes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from textual.strip import Strip

from swarm_tui import events as ev
from swarm_tui.agents.state import Agents
from swarm_tui.records import Post
from swarm_tui.swarm.state import SwarmState
from swarm_tui.text import some_of
from swarm_tui.tui.actions import Do, Run
from swarm_tui.tui.drawing.blocks import Block, Custom, Plain
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.markdown import inline
from swarm_tui.tui.drawing.rows import Span, hanging, row
from swarm_tui.tui.feeds.feed import Feed
from swarm_tui.tui.feeds.gauges import KeyGauge, color_of, vote_lines
from swarm_tui.work.state import WorkState

FILTERS = ("all", "result", "ask", "tell", "claim")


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
        color = color_of(self.agents, post.sender, look)
        margin = [(" " * (3 if post.re else 1) + "▎", look.style(color))]
        head: list[Span] = [
            ("↳ " if post.re else "", muted),
            (post.sender, look.style(color, emphasis="bold")),
            (f" {'vote' if post.vote is not None else post.kind} {post.id}", muted),
            (f" re {post.re}" if post.re else "", muted),
            (f" ✉ private to {post.to}" if post.to else "", look.style(look.warning)),
            (f" ✓ {', '.join(post.finishes)}" if post.finishes else "", look.style(look.good)),
            (f" on {post.key}" if post.key and not post.finishes else "", muted),
        ]
        lines = [head, *(inline(line, look) for line in post.text.splitlines() if line.strip())]
        return [strip for line in lines for strip in hanging(margin, margin, line, width, plain)]


class BoardFeed(Feed):
    def __init__(
        self, swarm: SwarmState, work: WorkState, agents: Agents, only: str | None = None
    ) -> None:
        """`only` is a member or a kind of post."""
        super().__init__()
        self.swarm = swarm
        self._work = work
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
        if isinstance(event, ev.KeysRechecked) and event.broken:
            return Plain(f"Later work has broken {some_of(event.broken)} again.", "bad", "✗ ")
        if isinstance(event, ev.AttemptEnded) and self.only in (None, "result", event.member):
            return self._verdict(event)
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

    def _verdict(self, event: ev.AttemptEnded) -> Block:
        subject = event.key or event.attempt
        if event.verdict == "landed":
            return self._line("✓", event.member, f"landed {subject}", "good")
        sign, color = ("■", "warning") if event.verdict == "stopped" else ("✗", "bad")
        return self._line(sign, event.member, f"{event.verdict}: {subject}", color)

    def _line(self, sign: str, member: str, text: str, color: str) -> Block:
        # If `draw` held the feed, an old board would stay in memory until a full collection.
        agents = self._agents

        def draw(width: int, look: Look) -> list[Strip]:
            own, plain = look.style(color_of(agents, member, look)), look.style()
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
            len(self._work.attempts),
            len(self._work.queue),
            self.swarm.ended,
        )
        if self._gauge[0] != version:
            fill = look.style(on=look.surface)
            lines = self._gauge_lines(width, look)
            rows = [
                row([(" ", fill), *line], width, fill) for line in (*lines, self._filters(look))
            ]
            self._gauge = (version, [self._title(width, look, is_focused), *rows])
        return self._gauge[1]

    def _gauge_lines(self, width: int, look: Look) -> Iterator[list[Span]]:
        # A fix has no keys until its tests have run, and none at all if they pass.
        if self.swarm.plan.has_claims and self.swarm.claims.keys:
            gauge = KeyGauge(self.swarm, self._work, self._agents, width, look)
            yield from gauge.lines(is_compact=self.is_compact)
        elif self.swarm.plan.has_vote:
            lines = vote_lines(self.swarm, self._agents, look)
            yield from islice(lines, 2) if self.is_compact else lines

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
