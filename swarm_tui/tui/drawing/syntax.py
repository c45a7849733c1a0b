"""Lexing the two versions of a changed file. All of this blocks, so it belongs in a thread."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from swarm_tui.errors import SwarmError
from swarm_tui.tui.drawing.code import MAX_LEXED_LINE, lexer_for
from swarm_tui.tui.drawing.patch import FileDiff, Line, decoded

MAX_LEXED_BYTES = 500_000
"""A larger file would take seconds to lex, so each run of its lines is lexed on its own."""
Tokens = Sequence[tuple[tuple[str, ...], str]]


class _Version:
    """A text is lexed from its start, since a hunk may begin inside a string or a comment."""

    def __init__(self, text: str, language: str) -> None:
        self._ahead = _lexed(text, language)
        self._lines: list[Tokens] = []

    def line(self, number: int) -> Tokens:
        # A lexer that trips over a file costs its colours, and not the review.
        with suppress(Exception):
            self._lines += islice(self._ahead, max(0, number - len(self._lines)))
        return self._lines[number - 1] if number <= len(self._lines) else ()


class Syntax:
    def __init__(self, file: FileDiff, read_blob: Callable[[str], bytes]) -> None:
        self._file = file
        self._read_blob = read_blob
        self._versions: dict[str, _Version | None] = {}

    def tokens(self, lines: Sequence[Line]) -> list[Tokens]:
        """Removed lines are lexed as part of the old file, and the others as part of the new."""
        file = self._file
        old = {line.old: line.code for line in lines if line.old}
        new = {line.new: line.code for line in lines if line.new}
        has_removed = any(line.sign == "-" for line in lines)
        before = self._side(file.old_blob, file.old_path, old) if has_removed else {}
        after = self._side(file.new_blob, file.path, new)
        return [after[line.new] if line.new else before.get(line.old or 0, ()) for line in lines]

    def _side(self, blob: str, path: str, lines: dict[int, str]) -> dict[int, Tokens]:
        language = path.rpartition("/")[2].rpartition(".")[2].lower()
        if not (lines and lexer_for(language)):
            return dict.fromkeys(lines, ())
        if blob not in self._versions:
            self._versions[blob] = self._read(blob, language)
        if whole := self._versions[blob]:
            return {number: whole.line(number) for number in lines}
        part = _Version("\n".join(lines.values()), language)
        return {number: part.line(place) for place, number in enumerate(lines, 1)}

    def _read(self, blob: str, language: str) -> _Version | None:
        try:
            content = self._read_blob(blob)
        except (SwarmError, OSError):
            return None
        return _Version(decoded(content), language) if len(content) <= MAX_LEXED_BYTES else None


def _lexed(text: str, language: str) -> Iterator[Tokens]:
    lexer = lexer_for(language)
    assert lexer
    lines = (line.removesuffix("\r") for line in text.split("\n"))
    code = "".join(f"{line}\n" if len(line) <= MAX_LEXED_LINE else "\n" for line in lines)
    tokens: list[tuple[tuple[str, ...], str]] = []
    for _, token, piece in lexer.get_tokens_unprocessed(code):
        kind = tuple(token)  # The garbage collector skips plain tuples, and so pauses less.
        *ended, rest = piece.split("\n")
        for part in ended:
            yield (*tokens, (kind, part))
            tokens = []
            time.sleep(0)  # This hands the interpreter to the event loop, if that is waiting.
        tokens.append((kind, rest))
