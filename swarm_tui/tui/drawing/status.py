"""How a member's status is drawn: always a sign and a word, and never colour alone."""

from time import time

from swarm_tui.agents.state import AgentState, Status
from swarm_tui.text import short_duration
from swarm_tui.tui.actions import Action
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.rows import Span

_SIGNS: dict[Status, tuple[str, str, str]] = {
    "pending": ("○", "queued", "muted"),
    "running": ("●", "running", "accent"),
    "retrying": ("↻", "retrying", "warning"),
    "asking": ("?", "approval", "warning"),
    "paused": ("‖", "paused", "warning"),
    "checking": ("◌", "checking", "accent"),
    "waiting": ("◦", "waiting", "muted"),
    "done": ("✓", "done", "good"),
    "failed": ("✗", "failed", "bad"),
    "stopped": ("■", "stopped", "warning"),
    "handed-off": ("→", "handed off", "muted"),
}


def name_and_status(
    agent: AgentState, look: Look, on: str, click: Action | None = None
) -> list[Span]:
    sign, word, color = _SIGNS[agent.status]
    emphasis = "bold reverse" if agent.status == "asking" else ""
    return [
        (agent.id, look.style(look.member(agent.number), on, emphasis="bold", click=click)),
        (" ", look.style(on=on, click=click)),
        (f"{sign} {word}", look.style(getattr(look, color), on, emphasis=emphasis, click=click)),
    ]


def figures(agent: AgentState, room: int) -> str:
    """Time, tokens and cost, or as many of the last as there is room for."""
    parts = [short_duration(agent.elapsed(time())), agent.usage.tokens_text]
    if agent.usage.cost_usd is not None:
        parts.append(agent.usage.cost_text)
    while parts and len(" · ".join(parts)) + 2 > room:
        del parts[0]
    return f" {' · '.join(parts)} "
