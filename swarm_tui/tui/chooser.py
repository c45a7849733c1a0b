"""A dialog that picks one of a few options."""

from collections.abc import Sequence
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import OptionList, Static

from swarm_tui.text import one_line, printable, revealed
from swarm_tui.tui.keys import KEYS
from swarm_tui.tui.screen import MainScreen


class Chooser(ModalScreen[str | None]):
    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,ctrl+c", "dismiss", "Close"),
        Binding(KEYS["stop-all"].keys, "stop_all", "Stop everything", id="stop-all"),
    ]

    def __init__(
        self,
        title: str,
        options: Sequence[tuple[str, str]],
        detail: str,
        current: str,
        main: MainScreen,
    ) -> None:
        super().__init__()
        self._title = title
        self._options = options
        self._detail = detail
        self._current = current
        self._main = main

    def compose(self) -> ComposeResult:
        width = min(40, max(len(value) for value, _ in self._options)) + 2
        with Vertical():
            yield Static(Content(one_line(self._title)), id="title")
            with VerticalScroll():
                yield Static(Content(revealed(self._detail)), id="detail")
            yield OptionList(
                *(
                    Content.assemble(
                        (f"{one_line(value)}  ".ljust(width), "bold"), one_line(remark)
                    )
                    for value, remark in self._options
                ),
                compact=True,
            )
            yield Static(Content("↑↓ move   enter choose   esc close"), id="keys")

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._options[event.option_index][0])

    def on_mount(self) -> None:
        values = [value for value, _ in self._options]
        self.query_one(OptionList).highlighted = (
            values.index(self._current) if self._current in values else 0
        )

    def action_stop_all(self) -> None:
        self._main.control(KEYS["stop-all"].action)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.dismiss()

    def on_key(self, event: events.Key) -> None:
        if event.is_printable and event.character:
            event.stop()
            self._pass_on(event.character)

    def on_paste(self, event: events.Paste) -> None:
        self._pass_on(printable(event.text.replace("\r", "\n")))

    def _pass_on(self, text: str) -> None:
        """Somebody who is typing has not seen this dialog, and their enter must not answer it."""
        self._main.prompt.insert(text)
        if self.is_current:
            self.dismiss()
