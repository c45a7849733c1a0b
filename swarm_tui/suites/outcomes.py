"""What became of one test, and which failures look as if they had one cause."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Literal

from swarm_tui.errors import SwarmError
from swarm_tui.text import clip_middle, one_line, printable

Status = Literal["passed", "failed", "skipped"]
MESSAGE_CHARS = 4000
_VALUE = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|`[^`]*`|\b0x[0-9a-fA-F]+|-?\b\d+(?:\.\d+)*""")
_ASSERTION = re.compile(r"assert|comparison|expectation|^Failed$|^$", re.IGNORECASE)
_TEST_CODE = re.compile(
    r"(^|/)(tests?|__tests__|spec)/|(^|/)(test_[^/]*|conftest\.py)$|[._](test|spec)\.\w+$"
)
_FOREIGN_CODE = re.compile(r"^(/|\.\./|node:|<)|(^|/)(node_modules|site-packages|vendor)/")


class SuiteError(SwarmError):
    """The run does not say which tests pass. The message is one line that names the cause."""


@dataclass(frozen=True)
class TestOutcome:
    __test__: ClassVar[bool] = False  # Its name would make pytest collect it.

    status: Status
    message: str = ""
    """The failure as the runner told it, or nothing unless the test failed."""
    file: str = ""
    """The test's file, from the workspace, or nothing if the runner does not tell."""
    cause: str = ""
    """A signature that is equal for failures that look as if they had one cause."""


@dataclass(frozen=True)
class Clues:
    """What a runner tells about the origin of a failure."""

    test: str
    """The test's function, without its parameters."""
    error: str = ""
    """The type of the exception, if there was one."""
    summary: str = ""
    frames: Iterable[tuple[str, str]] = ()
    """The file and the function of each frame, innermost first."""
    subject: str = ""
    """The function whose result an assertion was about."""


def failure(message: str, file: str, clues: Clues) -> TestOutcome:
    shown = printable(clip_middle(message.strip(), MESSAGE_CHARS))
    return TestOutcome("failed", shown or "It failed with no message.", file, _cause(clues))


def is_test_code(path: str) -> bool:
    return bool(_TEST_CODE.search(path))


def _cause(clues: Clues) -> str:
    for file, function in clues.frames:
        if not (is_test_code(file) or _FOREIGN_CODE.search(file)):
            return f"{clues.error} in {file} {function}".strip()
    if not _ASSERTION.search(clues.error):
        first_line = one_line(clues.summary.strip().partition("\n")[0])
        return f"{clues.error}: {_VALUE.sub('_', first_line)}"
    if clues.subject:
        return f"wrong result of {clues.subject}"
    return f"assertion in {clues.test}"


def by_distinct_id(tests: Iterable[tuple[str, TestOutcome]]) -> dict[str, TestOutcome]:
    """Tests that share a name are numbered in their order, from the second on."""
    listed = list(tests)
    names = {name for name, _ in listed}
    last_numbers: dict[str, int] = {}
    outcomes: dict[str, TestOutcome] = {}
    for name, outcome in listed:
        key = name
        while key in outcomes or (key != name and key in names):
            last_numbers[name] = last_numbers.get(name, 1) + 1
            key = f"{name} #{last_numbers[name]}"
        outcomes[key] = outcome
    return outcomes
