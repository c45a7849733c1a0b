"""Edits whose `old` differs from the file only in white space or typography.

Such an edit is carried over to the file's own way of writing, if there is just one way to do so.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import islice, product

_LOOK_ALIKES = {"'": "‘’‚‛", '"': "“”„‟", "-": "‐‑‒–—−", " ": "\u00a0\u2002\u2003\u2009\u202f"}
_PLAIN = {ord(sign): plain for plain, signs in _LOOK_ALIKES.items() for sign in signs}
_BLANKS = " \t" + _LOOK_ALIKES[" "]
_TOKEN = re.compile(rf"[{_BLANKS}]+|\w+|.")
_ANY_SPACE = r"[ \t]*+"
_TAB_WIDTHS = (2, 3, 4, 8)
MAX_ALIGNED_TOKENS = 2000
Indents = list[tuple[str, str]]
"""For each line, its indentation as the model typed it and as the file has it."""


def plain_words(line: str) -> str:
    """Returns what is left of a line when white space and typography do not count."""
    return " ".join(line.translate(_PLAIN).split())


def near_matches(text: str, old: str, most: int) -> list[tuple[int, int]]:
    """Returns the start and end of each passage that reads as `old` does."""
    if not old.strip():
        return []
    lines = old.translate(_PLAIN).split("\n")
    parts = []
    for position, line in enumerate(lines):
        words = r"[ \t]++".join(map(re.escape, re.findall(r"[^ \t]+", line)))
        is_indented = line.startswith((" ", "\t"))
        if position == 0:
            margin = rf"(?<![^\n\ufeff]){_ANY_SPACE}" if is_indented else ""
        else:
            margin = _ANY_SPACE if line else ""
        parts.append(margin + words)
    pattern = rf"{_ANY_SPACE}\r?\n".join(parts)
    if lines[-1].strip() and lines[-1].endswith((" ", "\t")):
        pattern += r"(?:[ \t]++|(?=\r?\n|\Z))"
    return [match.span() for match in islice(re.finditer(pattern, text.translate(_PLAIN)), most)]


def carried_over(real: str, old: str, new: str, before: str) -> str | None:
    """Returns `new` as the file would write it, or None if that is open to doubt.

    `real` is the passage that `old` stands for, and `before` is what precedes it on its line.
    """
    real_lines, old_lines, new_lines = re.split(r"\r?\n", real), old.split("\n"), new.split("\n")
    pairs = zip(old_lines, real_lines, strict=True)
    indents = [(_indent(typed), _indent(found)) for typed, found in pairs if typed.strip()]
    starts_inside = not _indent(old_lines[0])
    readings = [indents]
    if starts_inside and old_lines[0]:
        # The model began in the middle of a line, or it left out the whole block's indentation.
        readings = [indents[1:]] + ([] if before.strip() else [[("", before), *indents[1:]]])
    rules = [rule for reading in readings for rule in _rules_for(reading)]
    results = set()
    for rule in rules:
        lines = list(_merged(real_lines, old_lines, new_lines, rule, starts_inside=starts_inside))
        results.add(None if None in lines else "\n".join(line or "" for line in lines))
    return results.pop() if len(results) == 1 else None


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(_BLANKS))]


@dataclass(frozen=True)
class _Rule:
    """One way from the model's indentation to the file's."""

    typed_unit: str = "\t"
    real_unit: str = "\t"
    removed: str = ""
    added: str = ""

    def apply(self, indent: str) -> str | None:
        converted = indent.replace(self.typed_unit, self.real_unit)
        if not converted.startswith(self.removed):
            return None
        return self.added + converted.removeprefix(self.removed)


def _rules_for(indents: Indents) -> list[_Rule]:
    """Returns the simplest rules that explain every line."""
    if all(typed == real for typed, real in indents):
        return [_Rule()]
    spaces = [" " * width for width in _TAB_WIDTHS]
    units = [("\t", "\t"), *product(spaces, "\t"), *product("\t", spaces)]
    unshifted = [_Rule(*pair) for pair in units]
    shifted = []
    first_typed, first_real = indents[0]
    for typed_unit, real_unit in units:
        converted = first_typed.replace(typed_unit, real_unit)
        if first_real.endswith(converted):
            shifted.append(_Rule(typed_unit, real_unit, added=first_real.removesuffix(converted)))
        elif converted.endswith(first_real):
            shifted.append(_Rule(typed_unit, real_unit, removed=converted.removesuffix(first_real)))
    for rules in (unshifted, shifted):
        fitting = [r for r in rules if all(r.apply(typed) == real for typed, real in indents)]
        if fitting:
            is_only_a_shift = fitting[0].typed_unit == fitting[0].real_unit
            has_tabs = any("\t" in real for _, real in indents)
            return fitting[:1] if is_only_a_shift and not has_tabs else fitting
    return []


def _merged(
    real: list[str], old: list[str], new: list[str], rule: _Rule, *, starts_inside: bool
) -> Iterator[str | None]:
    """Yields the new lines. One that the edit leaves alone stays exactly as the file has it."""
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(
        None, old, new
    ).get_opcodes():
        for position in range(new_start, new_end):
            line, earlier = new[position], old_start + position - new_start
            has_moved_from_start = starts_inside and (position == 0) != (earlier == 0)
            if tag == "equal" and not has_moved_from_start:
                yield real[earlier]
                continue
            indent = _indent(line)
            words: str | None = line.removeprefix(indent)
            if words and earlier < old_end:
                words = _respelled(words, old[earlier], real[earlier])
            is_kept = not line or (position == 0 and starts_inside)
            margin = indent if is_kept else rule.apply(indent)
            yield None if margin is None or words is None else margin + words


def _respelled(new: str, old: str, real: str) -> str | None:
    """Gives the unchanged parts of a changed line the file's own quotes, dashes and gaps."""
    typed, found = (_TOKEN.findall(line.strip(_BLANKS)) for line in (old, real))
    if typed == found:
        return new
    tokens = _TOKEN.findall(new)
    if len(typed) != len(found) or len(typed) + len(tokens) > MAX_ALIGNED_TOKENS:
        return None
    mistyped = {ours for ours, theirs in zip(typed, found, strict=True) if ours != theirs}
    result = []
    opcodes = SequenceMatcher(None, typed, tokens, autojunk=False).get_opcodes()
    for tag, old_start, old_end, new_start, new_end in opcodes:
        added = tokens[new_start:new_end]
        if tag == "equal":
            result += found[old_start:old_end]
        elif mistyped.isdisjoint(added):
            result += added
        else:
            return None  # Nothing tells which of the two spellings a new one should have.
    return "".join(result)
