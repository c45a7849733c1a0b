"""Finding the passage that an edit means, or saying how its `old` differs from the file."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches
from os.path import commonprefix

from swarm_tui.errors import Refusal
from swarm_tui.text import counted
from swarm_tui.tools.document import (
    RAW_BYTE,
    with_bytes_spelled,
    with_line_ends_of,
    with_raw_bytes,
)
from swarm_tui.tools.near_match import carried_over, near_matches, plain_words
from swarm_tui.tools.numbering import NUMBERS_REMOVED, looks_numbered, without_numbers

MATCHES_NAMED = 6
MAX_COMPARED_LINES = 20_000
QUOTED_CHARS = 160
_ADAPTED = "`old` differed in white space or typography, so `new` was fitted to the file."


@dataclass(frozen=True)
class Replaced:
    text: str
    notes: list[str]
    """What the model should know of how its edit was understood."""


def replaced(text: str, old: str, new: str, name: str, *, everywhere: bool) -> Replaced:
    if not old:
        raise Refusal("`old` is empty. Quote the text to replace, or use write.")
    if RAW_BYTE.search(text):
        old, new = with_raw_bytes(old), with_raw_bytes(new)
    if "\r\n" in old:
        old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    old, new, notes = _without_copied_numbers(text, old, new)
    spans = _exact_matches(text, old)
    if spans and not _misjudges_depth(text, spans, old, new):
        notes += _indentation_notes(text, spans[0][0], old, new)
    elif not everywhere:
        spans = near_matches(text, old, MATCHES_NAMED)
        if len(spans) == 1:
            new = _fitted(text, spans[0], old, new, name)
            notes.append(_ADAPTED)
    if not spans:
        raise _not_found(text, old, new, name)
    if everywhere:
        notes.append(f"Replaced in {counted(len(spans), 'place')}.")
    elif len(spans) > 1:
        numbers = ", ".join(str(text.count("\n", 0, at) + 1) for at, _ in spans[:MATCHES_NAMED])
        raise Refusal(
            f"`old` occurs more than once, at lines {numbers}. Add the lines around it, or set "
            "replace_all."
        )
    first = text[slice(*spans[0])]
    _require_same_encoding(text, first, new, name)
    new = with_line_ends_of(first if "\n" in first else text, new)
    starts = [0, *(end for _, end in spans)]
    ends = [*(start for start, _ in spans), len(text)]
    return Replaced(new.join(text[a:b] for a, b in zip(starts, ends, strict=True)), notes)


def _exact_matches(text: str, old: str) -> list[tuple[int, int]]:
    """Line ends do not count, because `read` does not show them."""
    pattern = r"\r?\n".join(map(re.escape, old.split("\n")))
    return [match.span() for match in re.finditer(pattern, text)] if old else []


def _without_copied_numbers(text: str, old: str, new: str) -> tuple[str, str, list[str]]:
    is_in_old = looks_numbered(old) and not _exact_matches(text, old)
    has_numbers_of_its_own = bool(re.search(r"^ *\d+\t", text, re.MULTILINE))
    if has_numbers_of_its_own:
        if is_in_old and _exact_matches(text, without_numbers(old)):
            raise Refusal(
                "`old` has the line numbers of read in it, and this file has numbers of its own. "
                "Send `old` and `new` again with only the file's."
            )
        return old, new, []
    if is_in_old:
        is_in_new = looks_numbered(new) or bool(re.match(r" *\d+\t", new))
        return without_numbers(old), without_numbers(new) if is_in_new else new, [NUMBERS_REMOVED]
    if looks_numbered(new) and (found := _exact_matches(text, old)):
        line = text.count("\n", 0, found[0][0]) + 1
        if new.lstrip(" ").startswith(f"{line}\t"):
            return old, without_numbers(new), [NUMBERS_REMOVED]
    return old, new, []


def _fitted(text: str, span: tuple[int, int], old: str, new: str, name: str) -> str:
    start, end = span
    before = _before(text, start)
    fitted = carried_over(text[start:end], old, new.replace("\r\n", "\n"), before)
    # With no change left, the edit was about the very white space that it misquoted.
    if fitted is None or fitted == text[start:end].replace("\r\n", "\n"):
        raise _not_found(text, old, "", name)
    return fitted


def _before(text: str, start: int) -> str:
    """Returns the part of a line that precedes this position."""
    return text[text.rfind("\n", 0, start) + 1 : start].removeprefix("\ufeff")


def _misjudges_depth(text: str, spans: list[tuple[int, int]], old: str, new: str) -> bool:
    """One line that is quoted with too little indentation still matches, but lines added to it
    would end up too far left.
    """
    is_indented = old.startswith((" ", "\t"))
    return is_indented and len(spans) == 1 and _adds_shallower_line(text, spans[0][0], old, new)


def _adds_shallower_line(text: str, start: int, old: str, new: str) -> bool:
    """Whether `old` is one line without all of its indentation, and `new` goes on further left."""
    left_out = _before(text, start)
    if "\n" in old.rstrip("\n") or not left_out.isspace():
        return False
    margin = left_out + old.removesuffix(old.lstrip(" \t"))
    added = new.partition("\n")[2].lstrip("\n")
    return bool(added.strip()) and not added.startswith(margin)


def _indentation_notes(text: str, start: int, old: str, new: str) -> list[str]:
    """An exact edit is made as it was typed, since its indentation may well be meant."""
    if "\n\t" in text and "\n  " not in text and "\n  " in new:
        return ["The file is indented with tabs, but your new lines have spaces. Check them."]
    if _adds_shallower_line(text, start, old, new):
        return ["That line is indented, and your next one by less. Check it."]
    return []


def _require_same_encoding(text: str, passage: str, new: str, name: str) -> None:
    foreign = [sign for sign in RAW_BYTE.sub("", new) if not sign.isascii() and sign not in passage]
    if foreign and RAW_BYTE.search(text):
        raise Refusal(
            f"{name} is not UTF-8, so {foreign[0]} would be stored in the wrong encoding. Write "
            "its bytes in the file's own encoding, each as read shows them, such as ‹E9›."
        )


def _not_found(text: str, old: str, new: str, name: str) -> Refusal:
    hint = _difference(text, old)
    if len(new.strip()) > 20 and new in text:
        hint += " `new` is there already, so this edit may have been made."
    return Refusal(f"`old` is not in {name}.{hint} Copy the text exactly, or read the file again.")


def _difference(text: str, old: str) -> str:
    """Returns a sentence on the first line that differs, in the passage that is most like `old`."""
    lines = re.split(r"\r?\n", text.removeprefix("\ufeff"))[:MAX_COMPARED_LINES]
    wanted = old.strip("\n").split("\n")
    start = _likeliest_start(lines, wanted)
    if start is None:
        return ""
    differing = []
    for position, typed in enumerate(wanted):
        at = start + position
        if at >= len(lines):
            return f" The file ends at line {len(lines)}, before your {_quoted(typed, 0)}."
        if at < 0:
            return f" The file has nothing before line 1, where you have {_quoted(typed, 0)}."
        # `old` may begin and end in the middle of a line.
        opening = "" if position == 0 and not typed[:1].isspace() else "^"
        closing = "" if position == len(wanted) - 1 else "$"
        if not re.search(opening + re.escape(typed) + closing, lines[at]):
            differing.append((at, typed))
            if plain_words(typed) != plain_words(lines[at]):
                differing = differing[-1:]  # Other words matter more than other white space.
                break
    if not differing:
        return " It differs in the empty lines at its start or end."
    at, typed = differing[0]
    column = len(commonprefix([lines[at], typed]))  # noqa: RUF071 (these are not paths)
    real, yours = _quoted(lines[at], column), _quoted(typed, column)
    return f" Line {at + 1} is close: it has {real} where you have {yours}."


def _likeliest_start(lines: list[str], wanted: list[str]) -> int | None:
    plain, plain_wanted = ([plain_words(line)[:400] for line in each] for each in (lines, wanted))
    run = SequenceMatcher(lambda line: len(line) < 3, plain_wanted, plain).find_longest_match()
    if any(plain_wanted[run.a : run.a + run.size]):
        return run.b - run.a
    longest = max(plain_wanted, key=len)
    holding = (line for line in plain if longest in line)
    close = next(holding, None) or next(iter(get_close_matches(longest, plain, n=1)), None)
    return plain.index(close) - plain_wanted.index(longest) if close and longest else None


def _quoted(line: str, column: int) -> str:
    """Quotes the part around a column, with tabs and invisible characters spelled out."""
    start = max(0, column - QUOTED_CHARS // 2)
    return repr(with_bytes_spelled(line[start : start + QUOTED_CHARS]))
