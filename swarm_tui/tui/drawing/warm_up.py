"""Loading the Markdown parser and the common lexers ahead of time, off the event loop."""

from swarm_tui.tui.drawing.code import highlighted
from swarm_tui.tui.drawing.look import DARK
from swarm_tui.tui.drawing.markdown import inline


def warm_up() -> None:
    inline("**bold**", DARK)
    for language in ("python", "bash", "json"):
        highlighted("x", language, DARK, DARK.surface)
