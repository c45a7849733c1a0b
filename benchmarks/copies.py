"""What writers cost: time and disk for their copies, attempts for `fix`, and memory to apply."""

import asyncio
import os
import subprocess
import sys
from statistics import median

import swarm_tui
from benchmarks.bench import is_wanted, keeping_on, on_a_bench
from benchmarks.features import TESTS, failing_tests, mend_a_part
from benchmarks.rows import figure, print_cells, print_header, spread
from benchmarks.scale import source_tree
from swarm_tui import events as ev
from swarm_tui.workspace.store import all_stores
from tests.support import PROGRAM, git, make_repository
from tests.work.workers import LINES, bash, write

WRITERS = 8
FILES = 20_000
THINKING_SECONDS = 3
MB = 1_000_000
# Linux gives a child its parent's peak memory to begin with, so the parent has to be small.
PRINT_PEAK_KB = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def writers(bench, members, **flags):
    return swarm_tui.run_swarm(
        "go",
        agent="worker",
        members=members,
        rounds=1,
        workspace=bench.folder,
        settings=bench.scripted.settings | {"mode": "unsafe"},
        **flags,
    )


def large_project(bench):
    source_tree(bench, FILES)
    bench.commit({})
    os.sync()


async def seconds_to_start(bench, thinking=0):
    """Return how long the writers take to run a command each, apart from the model's thinking."""
    scripted = bench.scripted

    async def first_reply(seen):
        await asyncio.sleep(thinking)
        return bash("true")

    scripted.plays(others=[first_reply, scripted.together(WRITERS, "Done.")])
    async with bench.timing():
        swarm = asyncio.create_task(writers(bench, WRITERS, concurrency=WRITERS))
        await asyncio.to_thread(
            scripted.wait_until, lambda: len(scripted.requests) == 2 * WRITERS, 200
        )
    assert (await swarm).ok
    return bench.watch.seconds - thinking


async def seconds_beside_worktrees(bench):
    """The worktrees come first, since deleting our copies in the background would slow them."""
    large_project(bench)
    async with bench.timing(has_loop=False):
        for number in range(WRITERS):
            git(bench.folder, "worktree", "add", "--detach", f"../trees/{number}")
    theirs = bench.watch.seconds
    os.sync()
    return await seconds_to_start(bench), theirs


async def seconds_beyond_thinking(bench):
    large_project(bench)
    return await seconds_to_start(bench, THINKING_SECONDS)


def start_row(runs):
    samples = [on_a_bench(None, seconds_beside_worktrees) for _ in range(runs)]
    ours, theirs = zip(*samples, strict=True)
    ratio = median(ours) / median(theirs)
    measured = f"{spread(ours)} s, against {spread(theirs)} s: {ratio:.2f}×"
    return measured, f"≤ 0.5× {WRITERS} × `git worktree add`", ratio <= 0.5


def thinking_row(runs):
    """This has no target, since a script could also make its worktrees while a model thinks."""
    ours = on_a_bench(None, seconds_beyond_thinking)
    return f"{figure(ours)} s", "", True


async def disk_for(bench, members):
    """Return how many copies there were, and the store's size once the last writer has landed."""
    source_tree(bench, FILES // 10)
    make_repository(bench.folder, {})
    bench.scripted.plays(others=[lambda seen: write(seen.agent)])
    copies, landings, sizes = set(), [], []

    def follow(event):
        if isinstance(event, ev.AttemptPlaced):
            copies.add(event.copy)
        if isinstance(event, ev.AttemptEnded) and event.paths:
            landings.append(event)
            if len(landings) == members:
                weighed = subprocess.run(["du", "-sk", all_stores()], capture_output=True)
                sizes.append(int(weighed.stdout.split()[0]) * 1024 / MB)

    await writers(bench, members, on_event=follow)
    return len(copies), sizes[0]


def disk_row(runs):
    few_copies, few = on_a_bench(None, disk_for, 4)
    copies, many = on_a_bench(None, disk_for, 64)
    measured = f"{copies} copies in {figure(many)} MB. 4 writers: {few_copies} in {figure(few)} MB"
    return measured, "grows with the 4 that run at once", copies <= 4 and many <= 1.5 * few


async def attempts_to_fix(bench):
    make_repository(bench.folder, failing_tests([f"part{number}" for number in range(6)], 10))
    bench.scripted.script = mend_a_part
    outcome = await swarm_tui.fix(
        tests=TESTS, workspace=bench.folder, settings=bench.scripted.settings
    )
    assert len(outcome.done) == 60, outcome.output
    return len(outcome.attempts)


def attempts_row(runs):
    attempts = on_a_bench(None, attempts_to_fix)
    return str(attempts), "≤ 12", attempts <= 12


async def memory_to_apply(bench):
    """A member adds to a file that does not compress, so there are two large versions of it.

    It also changes a small file that the user has edited since, so the apply has to merge.
    """
    make_repository(bench.folder, {"small": LINES})
    with (bench.folder / "large").open("wb") as file:
        for _ in range(400):
            file.write(os.urandom(MB))
    bench.scripted.plays(others=[bash("echo more | tee -a small >> large")])
    await writers(bench, 1)
    (bench.folder / "small").write_text(f"mine\n{LINES}")
    command = [sys.executable, "-c", PRINT_PEAK_KB, *PROGRAM, "apply"]
    peak = subprocess.run(command, cwd=bench.folder, check=True, stdout=subprocess.PIPE).stdout
    assert (bench.folder / "large").stat().st_size == 400 * MB + len("more\n")
    return int(peak) * 1024 / MB


def memory_row(runs):
    peak = on_a_bench(None, memory_to_apply)
    return f"{figure(peak)} MB", "≤ 200 MB", peak <= 200


def main(runs):
    print_header("what", "measured", "target", "")
    for what, measure in (
        (f"{WRITERS} writers on {FILES:,} files, until each has run a command", start_row),
        (
            f"the same, beyond a first reply that takes {THINKING_SECONDS} s",
            thinking_row,
        ),
        (f"disk for 64 writers at the default concurrency, on {FILES // 10:,} files", disk_row),
        ("attempts for 60 failing tests with 6 causes", attempts_row),
        ("peak RSS to apply a 400 MB file, in the largest process, git included", memory_row),
    ):
        if is_wanted(what):
            with keeping_on(what):
                measured, target, is_met = measure(runs)
                verdict = "met" if is_met else "**missed**"
                print_cells([what, measured, target, verdict if target else ""])
