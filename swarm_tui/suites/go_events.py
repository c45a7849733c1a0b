"""Reading the events of `go test -json`."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from swarm_tui.suites.outcomes import Clues, SuiteError, TestOutcome, failure
from swarm_tui.text import one_line

_FRAMING = re.compile(r"\s*(=== [A-Z]+ |--- [A-Z]+: |# |FAIL\b|PASS$|exit status \d+$)")
_LOGGED_FROM = re.compile(r"^\s+([^\s/:]+_test\.go):\d+: ", re.MULTILINE)
_CALL = re.compile(r"\.go:\d+: ([\w.]+)\(")
_PANIC = re.compile(r"^panic: (.*)", re.MULTILINE)
_FRAME = re.compile(r"^(\S+)\(.*\)\n\t.*/([^/\n]+\.go):\d+", re.MULTILINE)


class GoEvent(msgspec.Struct):
    Action: str = ""
    Package: str = ""
    Test: str = ""
    Output: str = ""


@dataclass
class _Run:
    """What was heard of one test or one package."""

    actions: set[str] = field(default_factory=set)
    lines: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        lines = "".join(self.lines).splitlines(keepends=True)
        return "".join(line for line in lines if not _FRAMING.match(line))


def read_go_events(events: Iterable[GoEvent]) -> list[tuple[str, TestOutcome]]:
    runs: dict[tuple[str, str], _Run] = defaultdict(_Run)
    folders: dict[str, str] = {}
    build = _Run()
    for event in events:
        if event.Action == "folder":
            folders[event.Package] = event.Output.lstrip("/")
            continue
        run = build if event.Action.startswith("build-") else runs[event.Package, event.Test]
        run.actions.add(event.Action)
        run.lines.append(event.Output)
    if "build-fail" in build.actions:
        raise SuiteError(f"The tests could not be built: {one_line(build.text, 300)}")
    _check_complete(runs)
    parents = _parents_of_failures(runs)
    tests = []
    for (package, name), run in runs.items():
        if not name:
            continue
        if "fail" not in run.actions:
            outcome = TestOutcome("skipped" if "skip" in run.actions else "passed")
        elif (package, name) in parents and not _LOGGED_FROM.search(run.text):
            outcome = TestOutcome("passed")
        else:
            outcome = _failure(package, name, _text_of(runs, package, name), folders)
        tests.append((f"{package}.{name}", outcome))
    return tests


def _check_complete(runs: dict[tuple[str, str], _Run]) -> None:
    failing = {package for (package, name), run in runs.items() if name and "fail" in run.actions}
    for (package, name), run in runs.items():
        is_benchmark = name.startswith("Benchmark")
        is_waiting = "pause" in run.actions and package in failing
        if name and not (run.actions & {"pass", "fail", "skip"} or is_benchmark or is_waiting):
            raise SuiteError(f"The tests crashed in {package}.{name}. {one_line(run.text)}".strip())
    for (package, name), run in runs.items():
        if not name and "fail" in run.actions and package not in failing:
            said = one_line(run.text or "".join(run.lines), 300)
            raise SuiteError(f"The package {package} failed outside its tests: {said}")
    # A parallel test that a neighbour's panic kept from its end has no outcome.
    for key, run in list(runs.items()):
        if not run.actions & {"pass", "fail", "skip"}:
            del runs[key]


def _parents_of_failures(runs: dict[tuple[str, str], _Run]) -> set[tuple[str, str]]:
    parents = set()
    for (package, name), run in runs.items():
        while "fail" in run.actions and "/" in name:
            name = name.rpartition("/")[0]
            parents.add((package, name))
    return parents


def _text_of(runs: dict[tuple[str, str], _Run], package: str, name: str) -> str:
    """Go prints a subtest's panic under the test at its top."""
    text = runs[package, name].text
    top = runs.get((package, name.partition("/")[0]))
    return text or (top.text if top else "")


def _failure(package: str, name: str, text: str, folders: dict[str, str]) -> TestOutcome:
    test = f"{package}.{name.partition('/')[0]}"
    frames = []
    for function, file in _FRAME.findall(text):
        head, slash, tail = function.rpartition("/")
        owner = head + slash + tail.partition(".")[0]
        folder = folders.get(owner, folders.get(owner.removesuffix("_test")))
        if folder is not None:
            frames.append((posixpath.join(folder, file), tail))
    files = [posixpath.join(folders.get(package, ""), file) for file in _LOGGED_FROM.findall(text)]
    files += [file for file, _ in frames if file.endswith("_test.go")]
    panic, call = _PANIC.search(text), _CALL.search(text)
    if panic:
        clues = Clues(test, "panic", panic[1], frames)
    else:
        clues = Clues(test, subject=f"{package}.{call[1]}" if call else "")
    return failure(text, files[0] if files else "", clues)
