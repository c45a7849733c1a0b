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

from swarm_tui.text import one_line, revealed
from swarm_tui.tui.widgets.prompt import Prompt


class Chooser(ModalScreen[str | None]):
    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Close")]

    def __init__(
        self, title: str, options: Sequence[tuple[str, str]], detail: str, prompt: Prompt
    ) -> None:
        super().__init__()
        self._title = title
        self._options = options
        self._detail = detail
        self._prompt = prompt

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

    def on_key(self, event: events.Key) -> None:
        """Somebody who is typing has not seen this dialog, and their enter must not answer it."""
        if event.is_printable and event.character:
            event.stop()
            self._prompt.insert(event.character)
            if self.is_current:
                self.dismiss()
