"""Which of a project's functions a failure points at."""

import builtins
import re
from dataclasses import dataclass
from pathlib import PurePath

from swarm_tui.suites.outcomes import is_test_code
from swarm_tui.swarm.functions import ANY_DEFINITION

MOST_NAMES = 24
_FRAME = re.compile(r"(?:: in|, in|^\s+at) (\w+)", re.MULTILINE)
_CALL = re.compile(r"([A-Za-z_]\w*)\(")
_WORD = re.compile(r"[A-Za-z_]\w*")
_MATCH = re.compile(r"^(.+?):(\d+):(.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Suspect:
    name: str
    path: str
    line: int


def names_in(cause: str, failure: str, test: str, wording: str) -> list[str]:
    """Returns the names that may be the faulty function's, the likeliest first.

    `cause` is the test runner's signature, which ends in a function's name if it knows one.
    """
    names = [
        *_WORD.findall(cause)[-1:],
        *reversed(_FRAME.findall(failure)),
        *reversed(_CALL.findall(failure)),
        *reversed(_CALL.findall(test)),
        *_WORD.findall(wording),
    ]
    own = (name for name in dict.fromkeys(names) if not hasattr(builtins, name))
    return list(own)[:MOST_NAMES]


def suspects_among(matches: str, names: list[str], clues: str) -> list[Suspect]:
    """Returns the functions in the output of `grep`, the likeliest first."""
    found = []
    for path, line, text in _MATCH.findall(matches):
        definition = ANY_DEFINITION.match(text)
        if definition and definition[1] in names and not is_test_code(path):
            found.append(Suspect(definition[1], path, int(line)))

    def unlikelihood(suspect: Suspect) -> tuple[int, float, bool, bool]:
        # Of several functions with one name, a frame lies in the last that begins before it.
        frames = lines_named(suspect.path, clues)
        distances = [frame - suspect.line for frame in frames if frame >= suspect.line]
        nearest = min(distances, default=float("inf"))
        module = PurePath(suspect.path).stem
        return names.index(suspect.name), nearest, suspect.path not in clues, module not in clues

    return sorted(found, key=unlikelihood)


def lines_named(path: str, failure: str) -> list[int]:
    """Returns the lines of this file that a traceback names. Go names a file without its folder."""
    name = re.escape(path.rpartition("/")[2])
    return [
        int(line) for line in re.findall(rf'(?<![\w.]){name}(?::|", line )(\d{{1,9}})', failure)
    ]
