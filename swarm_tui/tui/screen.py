"""The main screen's frame.

It imports nothing of the engine, so that the prompt takes keys while the engine is still loading.
"""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.widgets import Static

from swarm_tui.tui.actions import Action, Do, Submit
from swarm_tui.tui.keys import KEYS, KeyName, bindings
from swarm_tui.tui.widgets.bars import Footer, Header, MessageLine
from swarm_tui.tui.widgets.canvas import ActionRequested
from swarm_tui.tui.widgets.prompt import Prompt
from swarm_tui.tui.widgets.suggestions import Suggestions


class MainScreen(Screen[None]):
    AUTO_FOCUS = "#prompt"
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = bindings()

    def __init__(self, control: Callable[[Action], None]) -> None:
        super().__init__()
        self.header = Header(id="header")
        self.stage_area = Vertical(id="stage")
        self.message_line = MessageLine(id="message")
        self.prompt = Prompt(Suggestions())
        self.footer = Footer(id="footer")
        self.control = control
        self._had_suggestions = False

    def compose(self) -> ComposeResult:
        yield self.header
        yield self.stage_area
        yield self.message_line
        yield self.prompt.suggestions
        with Horizontal(id="prompt-box"):
            yield Static("❯", id="prompt-sign")
            yield self.prompt
        yield self.footer

    def on_prompt_submitted(self, message: Prompt.Submitted) -> None:
        self.control(Submit(message.text))

    def on_text_area_changed(self) -> None:
        if self._had_suggestions != (has_now := bool(self.prompt.suggestions.options)):
            self._had_suggestions = has_now
            self.control(Do.REDRAW)
        if self.message_line.error and self.prompt.is_edited:
            self.message_line.error = ""
            self.message_line.update()

    def on_resize(self) -> None:
        self.call_after_refresh(lambda: self.control(Do.REDRAW))

    def on_action_requested(self, message: ActionRequested) -> None:
        self.control(message.action)

    def action_press(self, name: KeyName) -> None:
        self.control(KEYS[name].action)
