"""Reading the report that our hooks append to, which has one JSON object on each line."""

import re
from typing import Literal

import msgspec

from swarm_tui.suites.go_events import GoEvent, read_go_events
from swarm_tui.suites.outcomes import Clues, Status, SuiteError, TestOutcome, failure
from swarm_tui.text import one_line

_UNBUILT = re.compile(rb"^FAIL\t(\S+ \[\w+ failed\])", re.MULTILINE)


class Unfinished(Exception):
    """A runner started and never said that it had ended."""


class _Record(GoEvent):
    """A line is either one of Go's own events or has a `kind`."""

    kind: Literal["start", "end", "test", "problem"] | None = None
    id: str = ""
    status: Status = "failed"
    file: str = ""
    message: str = ""
    function: str = ""
    error: str = ""
    summary: str = ""
    frames: tuple[tuple[str, str], ...] = ()
    subject: str = ""


def read_records(report: bytes) -> list[tuple[str, TestOutcome]]:
    # Before 1.24, Go tells of a failed build in plain text among its events.
    if unbuilt := _UNBUILT.search(report):
        raise SuiteError(f"The tests could not be built: {unbuilt[1].decode(errors='replace')}")
    try:
        records = msgspec.json.Decoder(_Record).decode_lines(report)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise SuiteError(f"The tests' report is malformed: {one_line(str(error))}.") from None
    problems = [record.message for record in records if record.kind == "problem"]
    if problems:
        more = f" (and {len(problems) - 1:,} more)" if problems[1:] else ""
        raise SuiteError(one_line(problems[0], 400) + more)
    kinds = [record.kind for record in records]
    if kinds.count("start") != kinds.count("end"):
        raise Unfinished
    tests = [(record.id, _outcome(record)) for record in records if record.kind == "test"]
    return tests + read_go_events(record for record in records if record.Action)


def _outcome(record: _Record) -> TestOutcome:
    if record.status != "failed":
        return TestOutcome(record.status, file=record.file)
    clues = Clues(record.function, record.error, record.summary, record.frames, record.subject)
    return failure(record.message, record.file, clues)
