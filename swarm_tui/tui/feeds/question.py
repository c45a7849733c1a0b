"""An approval or a budget pause, with what it is about in view."""

from collections.abc import Callable, Sequence
from itertools import islice

from textual.strip import Strip

from swarm_tui.events import QuestionAsked
from swarm_tui.text import revealed
from swarm_tui.tui.actions import Prefill
from swarm_tui.tui.drawing.blocks import Block, Code, Custom, line_runs, patch, plain
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.rows import Span, hanging, row, width_of
from swarm_tui.tui.drawing.viewport import Viewport
from swarm_tui.tui.feeds.feed import Feed
from swarm_tui.tui.keys import KEYS, KeyName

_APPROVAL: Sequence[tuple[KeyName, str]] = (
    ("allow-once", "allow once"),
    ("allow-member", "for this member"),
    ("allow-run", "for this run"),
    ("deny", "deny"),
)
_YES_OR_NO: dict[str, Sequence[tuple[KeyName, str]]] = {
    "budget": (("allow-once", "go on"), ("deny", "stop")),
    "writers": (("allow-once", "yes, for this run"), ("deny", "no, ask each time")),
    "outside": (("allow-once", "allow once"), ("deny", "deny")),
    "saved": (("allow-once", "run them"), ("deny", "deny")),
    "plan": (("allow-once", "run this plan"), ("deny", "deny")),
    "web": (
        ("allow-once", "once"),
        ("allow-member", "host for member"),
        ("allow-run", "host for run"),
        ("deny", "deny"),
    ),
}


def _detail(question: QuestionAsked) -> list[Block]:
    text = revealed(question.detail)
    if question.kind == "edit":
        return patch(text if text.startswith("diff --git") else text.partition("\n")[2])
    if question.kind == "plan":
        return [_plan_line(line) for line in text.split("\n")]
    if question.kind in ("budget", "writers", "program"):
        return plain(text)
    if question.kind == "web":
        return [Code(text, "")]
    if question.kind == "secret":
        return plain("Its content would be sent to the model.")
    return [Code(run, "json" if question.kind == "mcp" else "bash") for run in line_runs(text)]


def _plan_line(line: str) -> Block:
    """An indented line wraps further in, so that its rest cannot pass for a line of the plan."""
    words = line.lstrip(" ")
    depth = len(line) - len(words)

    def draw(width: int, look: Look) -> list[Strip]:
        style = look.style()
        margin = " " * min(1 + depth, width // 2)
        later_margin = f"{margin}    " if depth else margin
        return hanging([(margin, style)], [(later_margin, style)], [(words, style)], width, style)

    return Custom(line, draw)


class QuestionFeed(Feed):
    starts_at_top = True

    def __init__(self, question: QuestionAsked, key_for: Callable[[KeyName], str]) -> None:
        super().__init__(_detail(question))
        self.question = question
        self.waiting = 1
        self._key_for = key_for

    def height(self, width: int, look: Look, most: int) -> int:
        body = islice(Viewport(self.blocks, width, most, look).onward((0, 0)), most)
        return min(most, len(self.header(width, look, is_focused=True)) + len(list(body)) + 1)

    def header(self, width: int, look: Look, *, is_focused: bool) -> list[Strip]:
        style = look.style(look.background, look.warning, emphasis="bold")
        more = f" ({self.waiting - 1} more waiting)" if self.waiting > 1 else ""
        title = [(revealed(self.question.title) + more, style)]
        return hanging([(" ? ", style)], [("   ", style)], title, width, style)[:3]

    def footer(self, width: int, look: Look) -> list[Strip]:
        spans: list[Span] = []
        for name, label in _YES_OR_NO.get(self.question.kind, _APPROVAL):
            click = KEYS[name].action
            spans += [
                (
                    f" {self._key_for(name)}",
                    look.style(look.warning, look.raised, emphasis="bold", click=click),
                ),
                (f" {label}  ", look.style(on=look.raised, click=click)),
            ]
        hint = [
            ("/deny REASON says why ", look.style(look.muted, look.raised, click=Prefill("/deny ")))
        ]
        has_room = self.question.agent and width_of(spans + hint) <= width
        return [row(spans, width, look.style(on=look.raised), hint if has_room else ())]
