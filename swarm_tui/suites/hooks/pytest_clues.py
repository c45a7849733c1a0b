"""Finding where a Python test's failure came from. It runs inside the project's own pytest."""

from __future__ import annotations

import inspect
import linecache
import os
import re
from contextlib import suppress
from traceback import walk_tb
from types import FrameType
from typing import Any

_ROOT = os.path.realpath(os.environ.get("SWARM_ROOT", "."))
_CALL = re.compile(r"(?<![\w.])([A-Za-z_][\w.]*)\(")
_NOT_THE_PRODUCT = re.compile(r"^\.\.|^<|site-packages/|(^|/)(tests?/|test_|conftest)|_test\.py$")


def local(path: Any) -> str:
    """Return the path from the workspace."""
    name = str(path)
    return name if name.startswith("<") else os.path.relpath(os.path.realpath(name), _ROOT)


def clues_of(error: BaseException) -> dict[str, Any]:
    # This looks into the project's own objects, and nothing that they do may end the run.
    with suppress(Exception):
        return _clues_of(error)
    return {}


def _clues_of(error: BaseException) -> dict[str, Any]:
    subject = ""
    # `assertEqual` and its kin raise from frames of their own, which unittest marks.
    frames = [at for at in walk_tb(error.__traceback__) if "__unittest" not in at[0].f_globals]
    if isinstance(error, AssertionError) and frames:
        frame, line = frames[-1]
        statement = linecache.getline(frame.f_code.co_filename, line)
        subject = _subject(frame, line, statement)
        error = _caught_error(frame, statement) or error
        frames = list(walk_tb(error.__traceback__))
    return {
        "error": type(error).__name__,
        "summary": str(error)[:500],
        "frames": [(local(at.f_code.co_filename), at.f_code.co_name) for at, _ in frames[:-61:-1]],
        "subject": subject,
    }


def _caught_error(frame: FrameType, statement: str) -> BaseException | None:
    """Return a crash that an object in the assertion holds, as the result of a CLI's runner does."""
    for name in re.findall(r"\w+", statement):
        holder = frame.f_locals.get(name)
        for value in getattr(holder, "__dict__", {}).values():
            if isinstance(value, Exception) and value.__traceback__:
                return value
    return None


def _subject(frame: FrameType, line: int, statement: str) -> str:
    """Name the project's function that the assertion calls, or that made a value in it."""
    calls = _CALL.findall(statement)
    names = set(re.findall(r"\w+", statement))
    for earlier in range(line - 1, frame.f_code.co_firstlineno, -1):
        source = linecache.getline(frame.f_code.co_filename, earlier)
        assigned = re.match(r"\s*(\w+) = (.*)", source)
        if assigned and assigned[1] in names:
            made_by = _CALL.findall(assigned[2])
            # A method of a local object is as often a harness as the code under test.
            calls += [call for call in made_by if call.split(".")[0] not in frame.f_locals]
    for call in calls:
        first, *rest = call.split(".")
        found = frame.f_locals.get(first, frame.f_globals.get(first))
        for name in rest:
            found = inspect.getattr_static(found, name, None)
        if inspect.isfunction(found):
            function = inspect.unwrap(found)
            file = local(function.__code__.co_filename)
            if not _NOT_THE_PRODUCT.search(file):
                return f"{file} {function.__qualname__}"
    return ""
