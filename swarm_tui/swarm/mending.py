"""How a guided writer works on a key: it is shown the failure and a function, and corrects that.

The steps are ordinary tool calls, so they are shown, stored and permitted like any member's.
"""

import re
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath

from swarm_tui.messages import AssistantMessage, Message, ToolCall, ToolResult
from swarm_tui.models.protocol import Draft, Guide, Move
from swarm_tui.swarm import functions, suspects
from swarm_tui.swarm.state import SwarmState
from swarm_tui.swarm.suspects import Suspect
from swarm_tui.swarm.terms import FIX_GOAL
from swarm_tui.text import CHARS_PER_TOKEN, clip_middle, one_line
from swarm_tui.tools.numbering import without_numbers
from swarm_tui.work.items import Attempt

TEST_LINES = 12
FUNCTION_LINES = 200
FUNCTION_CHARS = 2400
FAILURE_CHARS = 700
EXPLANATION_TOKENS = 160
TRIES_FOR_A_SUSPECT = 2
_PYTEST_ERROR = re.compile(r"^(?:E {3}|> {3}).*", re.MULTILINE)
_NUMBERED = re.compile(r"^\d+\t.*", re.MULTILINE)

Steps = Generator[Guide, ToolResult, Move]
"""Each step is answered with its tool's result. The last move is the post that ends the attempt."""


@dataclass(frozen=True)
class Case:
    """What is known about a key as an attempt at it begins."""

    key: str
    request: str
    """The user's own words."""
    brief: str
    failure: str
    """The latest failure of the code as it now stands, which at first is the brief."""
    cause: str
    test_file: str
    tries_used: int
    has_conflict: bool


class Mending:
    """The steps of one attempt."""

    def __init__(self, state: SwarmState, attempt: Attempt, messages: Sequence[Message]) -> None:
        self.attempt = attempt
        self._case = _case_of(state, attempt)
        self._earlier_calls = {call.id for call in _calls(messages)}

    def guide(self, messages: Sequence[Message]) -> Guide:
        """The steps are gone through again each time, so asking twice gives the same one."""
        own = {call.id for call in _calls(messages)} - self._earlier_calls
        results = [m for m in messages if isinstance(m, ToolResult) and m.call_id in own]
        steps = _steps(self._case)
        try:
            guide = next(steps)
            for result in results:
                guide = steps.send(result)
        except StopIteration as end:
            return Guide("", [end.value])
        return guide


def _calls(messages: Sequence[Message]) -> list[ToolCall]:
    return [call for m in messages if isinstance(m, AssistantMessage) for call in m.tool_calls]


def _case_of(state: SwarmState, attempt: Attempt) -> Case:
    key, before = attempt.key or "", attempt.follows
    planned = state.plan.details.get(key)
    brief = planned.brief if planned else ""
    failures = [e.output for e in (before.evidence if before else ()) if not e.passed]
    if not (failures or brief):
        # With no brief, what a fresh try can go by is how the others failed.
        failures = [e.output for a in attempt.item.attempts for e in a.evidence if not e.passed]
    return Case(
        key=key,
        request=state.plan.goal.removeprefix(FIX_GOAL).strip(),
        brief=brief,
        failure=failures[-1] if failures else brief,
        cause=state.tests.causes.get(key, "") if state.tests else "",
        test_file=state.tests.files.get(key, "") if state.tests else "",
        tries_used=attempt.item.tries_used,
        has_conflict=before is not None and before.verdict == "conflict",
    )


def _steps(case: Case) -> Steps:
    if case.has_conflict:
        return _giving_up(case, "A guided model cannot settle a conflict.")

    test = ""
    if failing_lines := case.test_file and suspects.lines_named(case.test_file, case.brief):
        first = max(1, failing_lines[0] - TEST_LINES + 1)
        read = yield _call(
            "read", path=case.test_file, offset=first, limit=failing_lines[0] - first + 1
        )
        test = _end_of_test(_lines_of(read))

    told = case.brief or case.failure
    names = suspects.names_in(case.cause, told, test, f"{case.key} {case.request}")
    found = yield _call(
        "grep", pattern=functions.definition_pattern(names), glob=functions.SOURCE_FILES
    )
    ranked = suspects.suspects_among(found.text, names, f"{case.key}\n{case.cause}\n{told}")
    if not ranked:
        return _giving_up(case, "Neither the key nor its failure names a function of the project.")
    suspect = ranked[case.tries_used // TRIES_FOR_A_SUSPECT % len(ranked)]

    read = yield _call("read", path=suspect.path, offset=suspect.line, limit=FUNCTION_LINES)
    if read.is_error or not _lines_of(read):
        return _giving_up(case, f"{suspect.path} cannot be read: {one_line(read.text)}")
    function = functions.function_at(_lines_of(read))
    shown = functions.for_reading(function)
    if len(shown) > FUNCTION_CHARS:
        return _giving_up(case, f"{suspect.name} is too long for a guided model to rewrite.")

    draft = Draft(
        _prompt(case, suspect, test, shown),
        EXPLANATION_TOKENS + 2 * len(shown) // CHARS_PER_TOKEN,
        partial(_edit, case, suspect, function),
    )
    edited = yield Guide("", (), draft=draft)
    if edited.is_error:
        return _giving_up(case, f"The edit was refused: {one_line(edited.text)}")
    return _post(case, "result", f"Correct {suspect.name} in {suspect.path}")


def _edit(case: Case, suspect: Suspect, function: str, reply: str) -> Move:
    new = functions.rewritten(function, suspect.name, reply)
    if new is None:
        return _giving_up(case, f"The model wrote no other version of {suspect.name}.")
    return Move("edit", {"path": suspect.path, "old": function, "new": new})


def _prompt(case: Case, suspect: Suspect, test: str, function: str) -> str:
    language = PurePath(suspect.path).suffix.removeprefix(".").replace("py", "python")
    parts = [
        f"This function has a bug:\n```{language}\n{function}\n```",
        test and f"The test:\n```{language}\n{test}\n```",
        case.failure and f"The failure:\n```\n{_gist(case.failure)}\n```",
        clip_middle(case.request, FAILURE_CHARS),
        "Say in one sentence what is wrong. Then write the whole corrected function in a code "
        "block, without a docstring or comments.",
    ]
    return "\n\n".join(filter(None, parts))


def _gist(failure: str) -> str:
    """A CPU reads a few dozen tokens a second, so of pytest's output only the errors are shown."""
    errors = dict.fromkeys(line[1:].strip() for line in _PYTEST_ERROR.findall(failure))
    return clip_middle("\n".join(filter(None, errors)) or failure.strip(), FAILURE_CHARS)


def _end_of_test(lines: list[str]) -> str:
    starts = [number for number, line in enumerate(lines) if functions.ANY_DEFINITION.match(line)]
    return "\n".join(lines[max(starts, default=0) :])[-FAILURE_CHARS:]


def _lines_of(read: ToolResult) -> list[str]:
    return [without_numbers(line) for line in _NUMBERED.findall(read.text)]


def _call(tool: str, **arguments: object) -> Guide:
    return Guide("", [Move(tool, arguments)])


def _post(case: Case, kind: str, text: str) -> Move:
    return Move("board_post", {"kind": kind, "key": case.key, "text": text})


def _giving_up(case: Case, why: str) -> Move:
    return _post(case, "failed", why)
