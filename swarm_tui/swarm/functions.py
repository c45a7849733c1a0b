"""Functions as text: finding where one ends, and putting a small model's version in its place.

It goes by indentation, which serves for Python, JavaScript, TypeScript, Go and Rust alike.
"""

import ast
import re
from collections.abc import Iterable
from contextlib import suppress
from textwrap import dedent, indent

SOURCE_FILES = "*.{py,js,jsx,mjs,ts,tsx,go,rs}"
DOCSTRING_CHARS = 400
_FENCED = re.compile(r"^ *```[^\n]*\n(.*?)(?:^ *```|\Z)", re.MULTILINE | re.DOTALL)


def definition_pattern(names: Iterable[str]) -> str:
    """Returns a pattern for a function's first line, with its name in the one group."""
    before = r"(?:(?:export|default|pub|pub\(crate\)|async) )*"
    keyword = r"(?:def|function|fn|func|func \([^)]*\))"
    return rf"^\s*{before}{keyword} ({'|'.join(names)})\b"


ANY_DEFINITION = re.compile(definition_pattern([r"\w+"]))


def function_at(lines: list[str]) -> str:
    """Returns the function that begins on the first of these lines."""
    depth, end = _depth(lines[0]), 1
    for number, line in enumerate(lines[1:], 2):
        if not line.strip():
            continue
        closes_a_bracket = _depth(line) == depth and line.lstrip()[0] in ")]}"
        if _depth(line) <= depth and not closes_a_bracket:
            break
        end = number
    return "\n".join(lines[:end])


def for_reading(function: str) -> str:
    """Returns it with no margin, and with only the start of a long docstring."""
    head, docstring, body = _parts(dedent(function))
    text = "\n".join(docstring)
    if len(text) > DOCSTRING_CHARS:
        start = text[:DOCSTRING_CHARS].rpartition("\n")[0].rstrip()
        docstring = [start, _margin(docstring[0]) + docstring[-1].rstrip()[-3:]]
    return "\n".join([*head, *docstring, *body])


def rewritten(function: str, name: str, reply: str) -> str | None:
    """Returns the reply's version of the function, or None if it has none or changes nothing.

    The margin and the docstring stay as they were, because a small model copies neither well.
    """
    version = _last_version(name, reply)
    if version is None:
        return None
    old_head, docstring, old_body = _parts(dedent(function))
    head, _, body = _parts(dedent(version))
    if docstring and not body:
        return None  # It does not parse, or is all on one line, so the docstring has no place.
    if _code_of([*head, *body]) == _code_of([*old_head, *old_body]):
        return None
    return indent("\n".join([*head, *docstring, *body]), _margin(function))


def _last_version(name: str, reply: str) -> str | None:
    """A model that quotes the faulty code does so before it corrects it."""
    begins = re.compile(definition_pattern([name]))
    lines = "\n".join(_FENCED.findall(reply) or [reply]).split("\n")
    starts = [number for number, line in enumerate(lines) if begins.match(line)]
    return function_at(lines[starts[-1] :]) if starts else None


def _parts(function: str) -> tuple[list[str], list[str], list[str]]:
    """Returns the lines of a Python function's signature, its docstring, and the rest."""
    lines = function.split("\n")
    match _parsed(function):
        case ast.Module([ast.FunctionDef() | ast.AsyncFunctionDef() as node]):
            first = node.body[0]
            start = min(part.lineno for part in [first, *getattr(first, "decorator_list", ())]) - 1
            end = start if ast.get_docstring(node) is None else first.end_lineno
            if start >= node.lineno:
                return lines[:start], lines[start:end], lines[end:]
    return lines, [], []


def _code_of(lines: list[str]) -> str:
    """Returns what is equal for two versions that differ only in layout, or in Python's comments."""
    text = "\n".join(lines)
    tree = _parsed(text)
    return ast.dump(tree) if tree else "".join(text.split())


def _parsed(text: str) -> ast.Module | None:
    with suppress(SyntaxError, ValueError):
        return ast.parse(text)
    return None


def _margin(line: str) -> str:
    return line[: _depth(line)]


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))
