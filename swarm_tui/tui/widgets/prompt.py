"""The prompt: several lines, with history and completion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.widgets import TextArea

from swarm_tui.text import printable
from swarm_tui.tui.widgets.suggestions import Suggestions

MOST_ROWS = 8
NEWLINE_KEYS = ("ctrl+j", "shift+enter", "alt+enter")
_EDITING_ACTIONS = {
    binding.key: binding.action for binding in Binding.make_bindings(TextArea.BINDINGS)
}
Completer = Callable[[str], tuple[str, Sequence[tuple[str, str]]]]


class Prompt(TextArea):
    @dataclass
    class Submitted(Message):
        text: str

    def __init__(self, suggestions: Suggestions) -> None:
        super().__init__(id="prompt", compact=True, highlight_cursor_line=False)
        self.cursor_blink = False
        self.suggestions = suggestions
        self.completer: Completer = lambda text: ("", ())
        self.past: list[str] = []
        self._recalled: int | None = None
        self._draft = ""
        self._placed = ""
        self._rows = 1
        self.is_edited = False
        """The text has been changed since it was put there."""

    def put(self, text: str) -> None:
        self._placed = text = printable(text)
        self.is_edited = False
        self.suggestions.offer()
        self.load_text(text)
        self.move_cursor(self.document.end)

    def put_over_draft(self, text: str) -> None:
        """What was there can be had back with the up key."""
        if self.text.strip():
            self.past.append(self.text)
        self.put(text)

    def accept(self, index: int) -> None:
        suggestions, (line, column) = self.suggestions, self.cursor_location
        text = printable(suggestions.options[index][0])
        is_file_in_list = "--claim" in self.text and not text.startswith(("-", "@"))
        start = (line, max(0, column - len(suggestions.typed)))
        self.replace(
            text if is_file_in_list else f"{text} ",
            start,
            (line, column),
            maintain_selection_offset=False,
        )
        suggestions.offer()

    async def _on_key(self, event: events.Key) -> None:
        if self._handle(event.key) or await self._edit(event.key):
            event.stop()
            event.prevent_default()

    async def _edit(self, key: str) -> bool:
        """Left to Textual, a backspace would act after the letters that arrive together with it."""
        action = _EDITING_ACTIONS.get(key)
        return action is not None and await self.app.run_action(action, self)

    def _handle(self, key: str) -> bool:
        suggestions = self.suggestions
        if key in ("enter", "tab", "up", "down"):
            # Fast typing or a script gets here before the last change has been announced.
            self._suggest()
        if key in NEWLINE_KEYS:
            self.replace("\n", *self.selection, maintain_selection_offset=False)
        elif suggestions.options and key in ("up", "down"):
            suggestions.move(1 if key == "down" else -1)
        elif suggestions.options and (key == "tab" or (key == "enter" and self._enter_completes())):
            self.accept(suggestions.index)
        elif key == "enter":
            text, self._recalled = self.text, None
            self.put("")
            self.post_message(self.Submitted(text))
        elif key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            self._recall(-1)
        elif key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location):
            self._recall(1)
        else:
            return False
        return True

    def _enter_completes(self) -> bool:
        suggestions = self.suggestions
        is_half_a_command = self.text == suggestions.typed != suggestions.options[0][0]
        return suggestions.is_chosen or (is_half_a_command and self.text.startswith("/"))

    def _recall(self, step: int) -> None:
        if self._recalled is None:
            self._recalled, self._draft = len(self.past), self.text
        self._recalled = max(0, min(len(self.past), self._recalled + step))
        self.put(self.past[self._recalled] if self._recalled < len(self.past) else self._draft)

    async def _on_paste(self, event: events.Paste) -> None:
        event.text = printable(event.text.replace("\r\n", "\n").replace("\r", "\n"))

    def _suggest(self) -> None:
        if (text := self.text) != self._placed:
            self._placed, self._recalled, self.is_edited = text, None, True
            self.suggestions.offer(
                *self.completer(self.get_text_range((0, 0), self.cursor_location))
            )

    def on_text_area_changed(self) -> None:
        self._suggest()
        self._fit()

    def on_resize(self) -> None:
        self.call_later(self._fit)

    def _fit(self) -> None:
        if (rows := max(1, min(MOST_ROWS, self.wrapped_document.height))) != self._rows:
            self._rows = self.styles.height = rows
