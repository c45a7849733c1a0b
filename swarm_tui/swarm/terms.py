"""What a swarm's work has to meet, from its options and the settings."""

import os
from dataclasses import replace
from pathlib import Path

from swarm_tui.agents.runtime import Runtime
from swarm_tui.errors import UsageError
from swarm_tui.records import Terms
from swarm_tui.suites import plan_run, propose_command
from swarm_tui.suites.project_files import up_to_the_top
from swarm_tui.swarm.options import SwarmOptions, items_of
from swarm_tui.work.commands import PLACEHOLDER
from swarm_tui.workspace.listing import matching

FIX_GOAL = (
    "Make the failing tests pass. Your key is one of them: find the cause in the code, and mend that "
    "with the smallest change that is right."
)


def as_fix(workspace: Path, options: SwarmOptions) -> SwarmOptions:
    """Blocks."""
    tests = propose_command(workspace) if options.tests is None else options.tests
    if tests is None:
        raise UsageError("This project shows no test command. Give one: --tests 'pytest -q'")
    is_usual = items_of(options.agent) in ([], ["member"])
    return replace(
        options,
        goal=f"{FIX_GOAL}\n{options.goal}".strip(),
        agent=("worker",) if is_usual else options.agent,
        tests=tests,
    )


def terms_for(runtime: Runtime, options: SwarmOptions, *, writes: bool, has_keys: bool) -> Terms:
    """Blocks."""
    settings = runtime.settings
    check, gate, tests = options.check, options.gate, options.tests
    for flag, command in (("check", check), ("gate", gate), ("tests", tests)):
        if command is not None and (not command.strip() or "\0" in command):
            raise UsageError(f"--{flag} needs a command, such as --{flag} 'pytest -q'.")
    # The usual check and gate are likely to be these very tests, which fail.
    if writes and not tests:
        is_usable = has_keys or PLACEHOLDER not in (settings.check or "")
        check, gate = check or (settings.check if is_usable else None), gate or settings.gate
    if check and PLACEHOLDER in check and not has_keys:
        raise UsageError(f"--check has {PLACEHOLDER}, so it needs --claim, a board and no vote.")
    for flag, command in (("gate", gate), ("tests", tests)):
        if command and PLACEHOLDER in command:
            raise UsageError(
                f"--{flag} runs on the whole trunk, so it has no {PLACEHOLDER}. Use --check."
            )
    for_writers = {"gate": gate, "tests": tests, "protect": options.protect}
    for flag, value in (for_writers | {"check": check and not has_keys}).items():
        if value and not writes:
            raise UsageError(f"--{flag} needs members that write. Add --agent worker.")
    if PLACEHOLDER in options.goal and check and PLACEHOLDER not in check and " " not in check:
        raise UsageError(
            f"The check is just `{check}`, and the rest is in the goal. Put it in quotes."
        )
    if options.escalate is not None:
        runtime.check_model(options.escalate)
    tries = max(options.tries, options.best_of)
    return Terms(
        check, gate, tries, options.escalate, tests, _protected(runtime.workspace, options)
    )


def _protected(workspace: Path, options: SwarmOptions) -> tuple[str, ...]:
    """A pattern with no folder in it holds at any depth, and a folder for all that is in it."""
    if options.tests and not options.protect:
        return plan_run(options.tests, workspace).protect
    top, globs = up_to_the_top(workspace)[-1], []
    for given in items_of(options.protect):
        matching((), given)
        is_anywhere = "/" not in given.rstrip("/")
        path = f"**/{given.rstrip('/')}" if is_anywhere else os.path.relpath(workspace / given, top)
        globs += [path, f"{path}/**"]
    return tuple(globs)
