"""Reading JUnit XML, which any runner can write."""

import re
from xml.etree.ElementTree import Element, ParseError, fromstring

from swarm_tui.suites.outcomes import Clues, SuiteError, TestOutcome, failure
from swarm_tui.text import one_line

_ERROR = re.compile(r"\s*([\w.$]*(?:Error|Exception))\b:? ?(.*)")
_PARAMETERS = re.compile(r"[\[(].*|\d+", re.DOTALL)
_SCRIPT_FRAME = re.compile(r"^\s+at (?:async )?(\S+) \((.+):\d+:\d+\)$", re.MULTILINE)
_COULD_NOT_LOAD = ("collection failure", "Test suite failed to run")
_NOT_RUN = ("skipped", "notrun", "disabled")


def read_junit(report: bytes) -> list[tuple[str, TestOutcome]]:
    try:
        root = fromstring(report)
    except (ParseError, ValueError, LookupError) as error:
        raise SuiteError(f"The JUnit report is malformed: {one_line(str(error))}.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag not in ("testsuites", "testsuite"):
        raise SuiteError(f"The report is not JUnit XML: it starts with <{one_line(root.tag)}>.")
    tests: list[tuple[str, TestOutcome]] = []
    waiting: list[tuple[Element, tuple[str, ...], str]] = [(root, (), "")]
    while waiting:
        suite, names, file = waiting.pop()
        if suite.tag == "testsuite":
            names = (*names, suite.get("name", ""))
        file = suite.get("file", file)
        for broken in suite.findall("error"):
            raise SuiteError(f"{suite.get('name')} could not be run: {one_line(_text(broken))}")
        tests += _read_cases(suite, names, file)
        waiting += [(inner, names, file) for inner in reversed(suite.findall("testsuite"))]
    return tests


def _read_cases(suite: Element, names: tuple[str, ...], file: str) -> list[tuple[str, TestOutcome]]:
    tests: list[tuple[str, TestOutcome]] = []
    for case in suite.findall("testcase"):
        name, group = case.get("name", "").strip(), case.get("classname", "").strip()
        own_file = case.get("file", file)
        # Runners repeat themselves: a class is often named after its suite or its test.
        places = [
            part for part in dict.fromkeys((own_file, *names, group)) if part not in ("", name)
        ]
        outcome = _outcome(case, " > ".join([*places, _PARAMETERS.sub("", name)]), own_file)
        test_id = " > ".join([*places, name])
        # pytest's ids are distinct, and it lists each earlier try as a case with nothing in it.
        if names == ("pytest",) and tests and tests[-1][0] == test_id:
            _, earlier = tests.pop()
            outcome = earlier if earlier.status == "failed" else outcome
        tests.append((test_id, outcome))
    return tests


def _outcome(case: Element, test: str, file: str) -> TestOutcome:
    """Earlier tries, such as `flakyFailure` and `rerunFailure`, do not count."""
    faults = [child for child in case if child.tag in ("failure", "error")]
    if not faults:
        is_skipped = case.find("skipped") is not None or case.get("status") in _NOT_RUN
        return TestOutcome("skipped" if is_skipped else "passed", file=file)
    text = "\n\n".join(map(_text, faults))
    if faults[0].get("message") in _COULD_NOT_LOAD or case.get("classname") in _COULD_NOT_LOAD:
        errors = [line for line in text.splitlines() if "Error" in line]
        said = one_line(errors[-1] if errors else text, 300)
        raise SuiteError(f"{one_line(file or case.get('name', ''))} could not be loaded: {said}")
    named = _ERROR.match(text)
    error = named[1] if named else faults[0].get("type", "")
    summary = named[2] if named else text
    if summary.startswith("expect(") or error.lower() == "failure":
        return failure(text, file, Clues(test))
    # The report does not tell where the project lies, so a frame is known by its last two parts.
    frames = [
        ("/".join(path.split("/")[-2:]), function)
        for function, path in _SCRIPT_FRAME.findall(text)
        if "node_modules/" not in path and not path.startswith("node:")
    ]
    return failure(text, file, Clues(test, error, summary, frames))


def _text(fault: Element) -> str:
    message, body = fault.get("message", ""), "".join(fault.itertext()).strip()
    return body if body.startswith(message) else f"{message}\n{body}"
