"""Recognising a paste from a terminal that sends it as plain key presses.

Nobody types an enter and more text within a few milliseconds, so that is a paste. Text that only
ends in an enter is not, however fast it comes, so a script can still send a line.
"""

from collections.abc import Iterable, Iterator

from textual.events import Key, Paste
from textual.message import Message

ENTER_SECONDS = 0.02
"""How long an enter is held back, to see whether text follows it."""
PASTE_SECONDS = 0.1
"""How long a paste may pause between two of its pieces."""
_ENTER = "\r"
_BLANKS = (_ENTER, "\n", "\t")


class PasteFinder:
    def __init__(self) -> None:
        self._held: list[Key] = []
        self._has_enter = False
        self._is_paste = False

    @property
    def patience(self) -> float | None:
        """The seconds of silence after which to call `release`, or None if nothing is held."""
        if not self._held:
            return None
        return PASTE_SECONDS if self._is_paste else ENTER_SECONDS

    def feed(self, messages: Iterable[Message]) -> Iterator[Message]:
        """Take what one read from the terminal gave, and yield what need not wait."""
        for message in messages:
            if isinstance(message, Key) and (message.is_printable or message.character in _BLANKS):
                self._held.append(message)
                self._is_paste |= self._has_enter and message.is_printable
                self._has_enter |= message.character == _ENTER
            else:
                yield from self.release()
                yield message
        if not self._has_enter:
            yield from self.release()

    def release(self) -> list[Message]:
        """Return what was held back: one paste, or else the keys as they were pressed."""
        keys, is_paste = self._held, self._is_paste
        self._held, self._has_enter, self._is_paste = [], False, False
        if is_paste:
            return [Paste("".join(key.character or "" for key in keys))]
        return list(keys)
