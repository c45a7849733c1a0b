"""Turning the user's test command into one that reports each test's outcome.

A runner is reached through its environment and not its flags, so that any script may lie between.
The hooks travel in variables, because the command may run where this package cannot be seen.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from wcmatch import glob

from swarm_tui.suites import runners
from swarm_tui.suites.project_files import follow, up_to_the_top
from swarm_tui.suites.runners import JUNIT, Runner
from swarm_tui.workspace.placeholders import with_variable
from swarm_tui.workspace.runner import REPORT_VARIABLE

_MAKE_HOOKS_FOLDER = (
    'SWARM_HOOKS=$(mktemp -d "${TMPDIR:-/tmp}/hooks.XXXXXX")',
    'mkdir "$SWARM_HOOKS/bin"',
    'export SWARM_HOOKS SWARM_ROOT="$PWD" PATH="$SWARM_HOOKS/bin:$PATH"',
)
# In the command itself, these two would get past the hooks.
_SETS_PYTHON_PATH = re.compile(r"(?<![\w$])PYTHONPATH=")
_GO_BY_PATH = re.compile(r"(?<![^\s;&|(])([\w./~$-]*/go)(?=\s+test\b)")


@dataclass(frozen=True)
class SuiteRun:
    text: str
    """The shell command, which writes its report to the file that `SWARM_REPORT` names."""
    env: Mapping[str, str]
    protect: tuple[str, ...]
    """Globs, from the project's top, for the tests and the runner's config."""


def plan_run(command: str, workspace: Path) -> SuiteRun:
    """Return how to run the user's test command. It blocks, but reads only small files."""
    script, script_files = follow(command, workspace)
    found = [runner for runner in runners.RUNNERS if runner.is_in(script)]
    protect = _protected(found, script_files, workspace)
    if JUNIT in command:
        return SuiteRun(with_variable(command, JUNIT, REPORT_VARIABLE), {}, protect)
    hooked = [runner for runner in found if runner.hooks]
    if not hooked:
        return SuiteRun(command, {}, protect)
    env: dict[str, str] = {}
    steps = list(_MAKE_HOOKS_FOLDER)
    for runner in hooked:
        steps += _installation(runner, script, env)
    steps.append(f"unset {' '.join(env)}")
    command = _SETS_PYTHON_PATH.sub("PYTHONPATH=$SWARM_HOOKS:", command)
    command = _GO_BY_PATH.sub(r"env SWARM_GO=\1 go", command)
    return SuiteRun(f"{' && '.join(steps)} || exit 126; {command}", env, protect)


def _installation(runner: Runner, script: str, env: dict[str, str]) -> list[str]:
    """Return the steps that install a runner's hooks, and add the hooks' text to `env`."""
    hooks = list(runner.hooks.items())
    if runner.variable and runner.variable in script:
        hooks += [("stand_in.sh", f"bin/{program}") for program in runner.programs.split()]
    steps = []
    for source, name in hooks:
        variable = f"SWARM_HOOK_{source.replace('.', '_').upper()}"
        env[variable] = (files(__package__) / "hooks" / source).read_text(encoding="utf-8")
        steps.append(f'printf %s "${variable}" > "$SWARM_HOOKS/{name}"')
        if name.startswith("bin/"):
            steps.append(f'chmod +x "$SWARM_HOOKS/{name}"')
    return [*steps, runner.setup] if runner.setup else steps


def _protected(found: list[Runner], scripts: list[Path], workspace: Path) -> tuple[str, ...]:
    is_known = any(runner is not runners.MAKE for runner in found)
    globs = [*runners.TEST_FOLDERS, *(() if is_known else runners.OTHER_RUNNERS_FILES)]
    for runner in found if is_known else runners.RUNNERS:
        globs += runner.protect
    top = up_to_the_top(workspace)[-1]
    globs += [glob.escape(os.path.relpath(script, top)) for script in scripts]
    return tuple(dict.fromkeys(globs))
