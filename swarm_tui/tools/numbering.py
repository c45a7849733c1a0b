"""The line numbers that `read` shows, and taking them out of text that a model copied them into."""

import re
from collections.abc import Iterable

NUMBERS_REMOVED = "Line numbers are not part of a file, so they were left out."
# An empty line's tab is trailing space, which a model often drops.
_NUMBER = re.compile(r"^ *\d+(?:\t|(?=\r?$))", re.MULTILINE)
_NUMBER_AND_TAB = re.compile(r" *\d+\t")


def numbered(number: int, line: str) -> str:
    """The number is not padded, since each line is paid for again in every later request."""
    return f"{number}\t{line}"


def looks_numbered(text: str) -> bool:
    """Whether at least half of the lines begin as those of `read` do. A table's may, too."""
    lines = [line for line in text.split("\n", 2000)[:2000] if line.strip()]
    with_number = sum(1 for line in lines if _NUMBER_AND_TAB.match(line))
    return with_number > 0 and with_number * 2 >= len(lines)


def without_numbers(text: str) -> str:
    return _NUMBER.sub("", text)


def is_copied_from(text: str, sources: Iterable[str]) -> bool:
    """Whether most of a numbered text is, behind its numbers, the lines of one of these files."""
    lines = [line.rstrip() for line in without_numbers(text).split("\n") if line.strip()]
    for source in sources:
        known = {line.rstrip() for line in source.split("\n")}
        if lines and sum(line in known for line in lines) * 2 >= len(lines):
            return True
    return False
