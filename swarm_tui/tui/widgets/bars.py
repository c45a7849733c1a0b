"""The rows that frame the screen: the header, the message line and the footer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from textual.strip import Strip

from swarm_tui.tui.actions import Action, Run
from swarm_tui.tui.drawing.rows import Span, hanging, meter, row, width_of
from swarm_tui.tui.widgets.canvas import Canvas

if TYPE_CHECKING:
    from swarm_tui.session.session import Session

Hint = tuple[str, str, Action]
"""A key, what it does, and the action for a click."""
MESSAGE_ROWS = 5


class Header(Canvas):
    session: "Session | None" = None

    def draw(self, width: int, height: int) -> list[Strip]:
        look, on = self.look, self.look.surface
        left = [(" swarm-tui ", look.style(look.accent, on, emphasis="bold"))]
        if self.session is None:
            return [row(left, width, look.style(on=on))]
        state, mode = self.session.state, self.session.mode
        model = state.orchestrator.model if self.session.has_model else "no model"
        model += " (small, guided)" if model == "local" else ""
        mode_color = look.bad if mode == "unsafe" else look.muted
        left += [
            (f" {mode} ", look.style(mode_color, on, click=Run("/mode"))),
            ("·", look.style(look.faint, on)),
            (f" {model} ", look.style(on=on, click=Run("/model"))),
        ]
        return [
            row(left, width, look.style(on=on), self._spend(self.session, width - width_of(left)))
        ]

    def _spend(self, session: "Session", room: int) -> list[Span]:
        look, on, spending = self.look, self.look.surface, session.state.spending
        usage, muted = spending.session, look.style(look.muted, on, click=Run("/budget"))
        is_free = session.state.orchestrator.model.startswith(("local", "ollama:"))
        shows_cost = usage.cost_usd is not None or (usage.total_tokens and not is_free)
        cost = f" · {usage.cost_text}" if shows_cost else ""
        total = f" {usage.tokens_text} tokens{cost} "
        fraction = spending.fraction
        color = look.good if fraction < 0.8 else look.warning if fraction < 1 else look.bad
        bar = meter(
            fraction,
            10 if room > len(total) + 24 else 4,
            look.style(color, on),
            look.style(look.faint, on),
        )
        return [(total, look.style(on=on)), (" budget ", muted), *bar, (f" {fraction:.0%} ", muted)]


class MessageLine(Canvas):
    """An error about what was typed, or the progress of a download."""

    error = ""
    alarm = ""
    """Stays for as long as its cause does."""
    progress: tuple[str, float | None] | None = None

    def update(self) -> None:
        self.fit_height(len(self.draw(self.screen.size.width, MESSAGE_ROWS)))
        self.redraw()

    def draw(self, width: int, height: int) -> list[Strip]:
        look, rows = self.look, []
        if self.progress:
            label, fraction = self.progress
            spans = [(f" {label}… ", look.style(look.muted))]
            bar = meter(fraction or 0, width // 4, look.style(look.accent), look.style(look.faint))
            right = [] if fraction is None else [*bar, (f" {fraction:4.0%} ", look.style())]
            rows.append(row(spans, width, look.style(), right))
        for problem in filter(None, (self.alarm, self.error)):
            bad = look.style(look.bad, look.removed)
            rows += hanging([(" ✗ ", bad)], [("   ", bad)], [(problem[:2000], bad)], width, bad)
        return rows[:height]


class Footer(Canvas):
    hints: Sequence[Hint] = ()

    def draw(self, width: int, height: int) -> list[Strip]:
        look = self.look
        spans: list[Span] = []
        for key, label, click in self.hints:
            hint = [
                (f" {key}", look.style(look.accent, click=click)),
                (f" {label} ", look.style(look.muted, click=click)),
            ]
            if width_of(spans + hint) <= width:
                spans += hint
        return [row(spans, width, look.style())]
