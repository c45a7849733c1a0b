"""Whether checks buy anything on a real model: `python -m benchmarks.proof QUIXBUGS [--model NAME]`.

Each arm is given the same bugs, each with its first failure. It is judged by the files on its
branch, with test cases that it never saw.
"""

import argparse
import asyncio
import os
import shlex
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import quixbugs
from benchmarks.rows import print_cells, print_header
from swarm_tui import PlannedKey, events, run_swarm
from swarm_tui.models.names import LOCAL, LOCAL_WRITER
from tests.support import git, make_repository

GOAL = "Mend the bug."
CHECK = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.join(quixbugs.PYTEST)} -x tests/test_{{key}}.py"
ARMS = {
    "one": ("one attempt, unchecked", {"members": 1, "tries": 1}),
    "tries": ("`--check`, `--tries 4`", {"members": 1, "tries": 4, "check": CHECK}),
    "best": ("`--check`, `--best-of 4`", {"best_of": 4, "check": CHECK}),
}
COLUMNS = (
    "arm",
    "really mended",
    "called done",
    "done, but its own tests fail",
    "done, but a held-back case fails",
    "attempts",
    "tokens in",
    "tokens out",
    "minutes",
)


def run_arm(project, bugs, keys, model, flags):
    """Returns the result, and the seconds from the first request, so without loading the model."""
    for bug in bugs:
        quixbugs.write_program(project, bug.name, bug.source, bug.shown)
    make_repository(project, {})
    requests = []

    def follow(event):
        if isinstance(event, events.CallStarted):
            requests.append(event.at)
        elif isinstance(event, events.AttemptEnded):
            print(f"  {event.attempt}: {event.verdict}", file=sys.stderr, flush=True)

    swarm = run_swarm(
        GOAL,
        keys=keys,
        deal=True,
        agent="worker",
        model=model,
        protect="tests",
        rounds=100,
        branch="mended",
        workspace=project,
        # The check and the edits are all that is allowed, so a hosted model runs no tests of its own.
        settings={"allow": ["edit", "write"]},
        on_event=follow,
        **flags,
    )
    result = asyncio.run(swarm)
    if result.error or not requests:
        sys.exit(result.error or result.output)
    return result, time.time() - requests[0]


def judged(project, bugs, result):
    """Returns the bugs that are mended, those done that fail their tests, and those that overfit."""
    mended, failing, overfitted = [], [], []
    for bug in bugs:
        source = git(project, "show", f"{result.branch or 'HEAD'}:{bug.name}.py")
        wrong = quixbugs.failing(bug.name, source, bug.shown + bug.held_back)
        if not wrong:
            mended.append(bug.name)
        elif bug.name in result.done:
            (failing if set(wrong) & set(bug.shown) else overfitted).append(bug.name)
    return mended, failing, overfitted


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("quixbugs", type=Path, help=f"a checkout of {quixbugs.SOURCE}")
    parser.add_argument("--model", default=f"{LOCAL}:{LOCAL_WRITER}")
    parser.add_argument("--bugs", type=int, default=20, help="how many, shortest first; up to 31")
    parser.add_argument("--skip", type=int, default=0, help="leave out so many of the shortest")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--keep", type=Path, help="a new folder for each arm's project and session")
    arguments = parser.parse_args()
    # The sandbox shows a check only the programs that are on the PATH.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    bugs = quixbugs.shortest_bugs(arguments.quixbugs, arguments.bugs, arguments.skip)
    keys = [PlannedKey(b.name, quixbugs.run_tests(b.name, b.source, b.shown, "-x")) for b in bugs]

    print_header(*COLUMNS)
    with TemporaryDirectory() as scratch:
        for arm in arguments.arms:
            title, flags = ARMS[arm]
            project = Path(arguments.keep or scratch, arm)
            project.mkdir(parents=True)
            result, seconds = run_arm(project, bugs, keys, arguments.model, flags)
            mended, failing, overfitted = judged(project, bugs, result)
            usage = result.usage
            counts = [result.done, failing, overfitted, result.attempts]
            print(f"  mended {mended}, failing {failing}, overfitted {overfitted}", file=sys.stderr)
            print_cells(
                [
                    title,
                    f"{len(mended)} of {len(bugs)}",
                    *(str(len(each)) for each in counts),
                    f"{usage.total_tokens - usage.output_tokens:,}",
                    f"{usage.output_tokens:,}",
                    f"{seconds / 60:.1f}",
                ]
            )


if __name__ == "__main__":
    main()
