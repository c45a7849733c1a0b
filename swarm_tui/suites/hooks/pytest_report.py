"""A pytest plugin that appends each test's outcome to the report, as lines of JSON.

It runs in the project's own Python and pytest, which may both be old.
"""

from __future__ import annotations

import json
import os
from collections.abc import Generator
from importlib import import_module
from pathlib import Path
from typing import Any

import pytest

_clues = import_module("swarm_tui_clues")
_REPORT = os.environ.get("SWARM_REPORT", "")
_MESSAGE_CHARS = 20_000
_INTERRUPTED, _INTERNAL_ERROR = 2, 3
_open = open  # A test may leave it patched.


def _write(*records: dict[str, Any]) -> None:
    lines = [json.dumps(record, ensure_ascii=False) + "\n" for record in records]
    with _open(_REPORT, "a", encoding="utf-8", errors="replace") as report:
        report.writelines(lines)


def _problem(message: str) -> None:
    _write({"kind": "problem", "message": message})


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests() -> Generator[None, Any, None]:
    outcome = yield
    error = outcome.excinfo[1] if outcome.excinfo else None
    if error and hasattr(error, "path"):
        cause = error.__cause__ or error
        _problem(f"{_clues.local(error.path)} could not be loaded: {type(cause).__name__}: {cause}")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: Any) -> None:
    """Switch off whatever would end the run early, or never."""
    config.option.maxfail = 0
    for name in ("stepwise", "stepwise_skip", "stepwise_reset", "lf", "looponfail", "usepdb"):
        setattr(config.option, name, False)
    if config.option.tbstyle in ("auto", "no", "line"):
        config.option.tbstyle = "short"


def pytest_configure(config: Any) -> None:
    # The workers of xdist send their results to the process that started them.
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Recorder(config))


@pytest.hookimpl(tryfirst=True)
def pytest_collection() -> None:
    """Keep this plugin out of any pytest that a test starts."""
    os.environ.pop("SWARM_REPORT", None)
    names = os.environ.pop("PYTEST_PLUGINS", "").split(",")
    others = [name for name in names if name and name != __name__]
    if others:
        os.environ["PYTEST_PLUGINS"] = ",".join(others)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call: Any) -> Generator[None, Any, None]:
    outcome = yield
    report = outcome.get_result()
    if report.failed and call.excinfo:
        report.swarm_clues = _clues.clues_of(call.excinfo.value)


class _Recorder:
    def __init__(self, config: Any) -> None:
        self._config = config
        self._tests: dict[str, dict[str, Any]] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        _write({"kind": "start"})

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            lines = report.longreprtext.splitlines()
            errors = [line[1:].strip() for line in lines if line.startswith("E ")]
            said = errors[-1] if errors else " ".join(lines)
            _problem(f"{report.nodeid or 'The tests'} could not be collected: {said}")

    def pytest_runtest_logreport(self, report: Any) -> None:
        test = self._tests.get(report.nodeid) or self._add(report.nodeid)
        is_subtest = hasattr(report, "context")
        if report.failed:
            if test["status"] != "failed":
                test.update(getattr(report, "swarm_clues", {}), status="failed")
            test["message"] += _message(report)
        elif test["status"] == "failed" or is_subtest:
            return
        elif report.when == "call" and report.passed:
            test["status"] = "passed"

    def _add(self, nodeid: str) -> dict[str, Any]:
        typed = self._config.cwd_relative_nodeid(nodeid)
        file = Path(self._config.invocation_params.dir, typed.partition("::")[0])
        self._tests[nodeid] = {
            "kind": "test",
            "id": typed,
            "status": "skipped",
            "file": _clues.local(file),
            "function": typed.partition("[")[0],
            "message": "",
        }
        return self._tests[nodeid]

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        _write(*self._tests.values())
        is_cut_short = session.shouldstop or session.shouldfail
        is_whole = len(self._tests) >= session.testscollected or self._config.option.collectonly
        if is_whole and not is_cut_short and exitstatus not in (_INTERRUPTED, _INTERNAL_ERROR):
            _write({"kind": "end"})


def _message(report: Any) -> str:
    parts = [] if report.when == "call" else [f"Error in {report.when}:"]
    parts.append(report.longreprtext[-_MESSAGE_CHARS:])
    parts += [f"{title}:\n{text[-500:]}" for title, text in report.sections]
    return "\n".join(parts) + "\n"
