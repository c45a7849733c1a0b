"""Checks, landing, `fix`, best of N, review, agent programs and the cluster, at two sizes.

Each goes through the Python API, the command line and the app. The project is made of modules from
Python's standard library. The model answers at once and the checks take next to no time, so what
is timed is ours, apart from pytest's own time in `fix`.
"""

import asyncio
import json
import os
import re
import shlex
import sys
import sysconfig
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import swarm_tui
from benchmarks.bench import Cases, enter, is_wanted, keeping_on, rest
from benchmarks.scale import source_tree
from swarm_tui.tui.actions import Scroll, Walk
from tests.agents.programs import agent
from tests.cluster.dask_processes import Cluster
from tests.scripted import call
from tests.support import at, git, write_files
from tests.work.workers import bash, result

MODULES = 300
MEMBERS = 4
MARK = "# Looked over."
CHECK = f"grep -qxF '{MARK}' {{key}}"
TESTS = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q -p no:cacheprovider"
TESTS_A_BUG = 5
CASES = Cases()


@dataclass
class Job:
    flags: dict
    changed: list
    """The files that must differ on the branch, once the job is done."""
    settings: dict = field(default_factory=dict)
    is_fix: bool = False

    @property
    def words(self):
        """This is the job as it is typed, after `swarm-tui` or a slash."""
        words = ["fix" if self.is_fix else "swarm"]
        for name, value in self.flags.items():
            words.append("--" + name.replace("_", "-"))
            if value is not True:
                words.append(",".join(value) if isinstance(value, list) else str(value))
        return [*words, "go"]


def library_project(bench, more=None):
    """Commit the first modules of the standard library, and return their paths."""
    library = Path(sysconfig.get_path("stdlib"))
    found = [*library.glob("[a-z]*.py"), *library.glob("[a-df-hj-su-z]*/[a-z]*.py")]
    files = {f"lib/{path.relative_to(library)}": path.read_bytes() for path in sorted(found)}
    files = dict(list(files.items())[:MODULES])
    bench.commit(files | (more or {}))
    return list(files)


def look_over(seen):
    """Change a line in every twenty or so of the key's file, and mark it."""
    if not seen.key:
        return "Nothing is left."
    command = f"sed -i 's/return /return  /' {seen.key}; printf '\\n{MARK}\\n' >> {seen.key}"
    return [bash(command), result(text=f"Look over {seen.key}")]


def marking(bench, count, **more):
    keys = library_project(bench)[:count]
    bench.scripted.script = look_over
    flags = {"agent": "worker", "members": MEMBERS, "deal": True, "claim": keys}
    return Job(flags | more, keys)


def checks(bench, keys):
    return marking(bench, keys, check=CHECK)


def landing(bench, keys):
    """One key in ten breaks the gate at first."""
    job = marking(bench, keys, gate="test ! -e bad")
    bad = set(job.changed[5::10])

    def script(seen):
        if "You keep the key" in seen.last:
            return [bash("rm bad"), result()]
        return [bash("touch bad"), *look_over(seen)] if seen.key in bad else look_over(seen)

    bench.scripted.script = script
    return job


def best_of(bench, keys):
    return marking(bench, keys, check=CHECK, best_of=MEMBERS)


def programs(bench, keys):
    job = marking(bench, keys, check=CHECK, agent="small")
    program = {"command": sys.executable, "args": ["-I", "-S", agent.__file__]}
    job.settings = {"programs": {"small": program | {"env": {"MODEL_URL": bench.scripted.url}}}}
    # The program says that each call costs 25 cents.
    job.settings["budget"] = {"usd": keys}
    return job


def cluster(bench, keys):
    return marking(bench, keys, check=CHECK, cluster=bench.load.address)


def fixing(bench, bugs):
    parts = [f"part{number}" for number in range(bugs)]
    library_project(bench, failing_tests(parts, TESTS_A_BUG))
    bench.scripted.script = mend_a_part
    flags = {"tests": TESTS, "members": MEMBERS}
    return Job(flags, [f"{part}.py" for part in parts], is_fix=True)


def failing_tests(parts, tests_each):
    """Return modules with one bug each, and tests that fail for it."""
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    files = {".gitignore": "__pycache__\n"}
    for part in parts:
        files[f"{part}.py"] = "def half(number):\n    return number / 0\n"
        tests = (f"def test_{n}():\n    assert half({2 * n}) == {n}\n" for n in range(tests_each))
        files[f"test_{part}.py"] = f"from {part} import half\n{''.join(tests)}"
    return files


def mend_a_part(seen):
    if not seen.key:
        return "Nothing is left."
    part = re.search(r"part\d+", seen.key)[0]
    return [call("edit", path=f"{part}.py", old="/ 0", new="/ 2"), result()]


async def through_the_api(bench, job):
    start = swarm_tui.fix if job.is_fix else swarm_tui.run_swarm
    async with bench.timing():
        await start("go", workspace=bench.folder, settings=bench.scripted.settings, **job.flags)


async def through_the_command_line(bench, job):
    await bench.command(*job.words, *at(bench.scripted))


async def through_the_app(bench, job):
    async with bench.app() as user, bench.timing():
        await enter(user, f"/{shlex.join(job.words)}")


def configure(settings):
    config = Path(os.environ["XDG_CONFIG_HOME"], "swarm-tui")
    write_files(config, {"config.json": json.dumps({"mode": "unsafe"} | settings)})


async def carry_out(front, make_job, bench, size):
    job = make_job(bench, size)
    job.flags["branch"] = "out"
    configure(job.settings)
    await front(bench, job)
    changed = git(bench.folder, "diff", "--name-only", "HEAD", "out").split()
    assert set(changed) == set(job.changed), f"{len(changed)} of {len(job.changed)} files changed"


FRONTS = {"API": through_the_api, "CLI": through_the_command_line, "app": through_the_app}
for what, usual, make_job in (
    ("`--check`, keys", 7, checks),
    ("`--gate` with one key in ten bad, keys", 7, landing),
    (f"`fix`, bugs of {TESTS_A_BUG} tests each", 2, fixing),
    (f"`--best-of {MEMBERS}`, keys", 2, best_of),
    ("agent programs with `--check`, keys", 3, programs),
    ("`--check` on a cluster of 2, keys", 5, cluster),
):
    for name, front in FRONTS.items():
        CASES.add(f"{name}: {what}", usual)(partial(carry_out, front, make_job))


@CASES.add("API: `--check` on 5 keys, files in the project", 1000)
async def large_project(bench, files):
    source_tree(bench, files - MODULES)
    await carry_out(through_the_api, checks, bench, 5)


async def landed(bench, commits):
    """Leave a session with that many commits on its trunk, and return its job."""
    job = marking(bench, commits)
    configure({})
    await swarm_tui.run_swarm(
        "go", workspace=bench.folder, settings=bench.scripted.settings, **job.flags
    )
    return job


def assert_applied(bench, job):
    assert all(MARK in (bench.folder / path).read_text() for path in job.changed)


@CASES.add("API: `apply=True`, commits", 7)
async def apply_in_python(bench, commits):
    job = await landed(bench, commits)
    async with bench.timing():
        await swarm_tui.resume(workspace=bench.folder, settings=bench.scripted.settings, apply=True)
    assert_applied(bench, job)


@CASES.add("CLI: `diff`, commits", 7)
async def diff_on_the_command_line(bench, commits):
    await landed(bench, commits)
    assert (await bench.command("diff")).count(MARK) == commits


@CASES.add("CLI: `apply`, commits", 7)
async def apply_on_the_command_line(bench, commits):
    job = await landed(bench, commits)
    await bench.command("apply")
    assert_applied(bench, job)


@CASES.add("app: `/diff`, page through every file and `/apply`, commits", 7)
async def review(bench, commits):
    job = await landed(bench, commits)
    async with bench.app(resume="") as user:
        await rest(user)
        async with bench.timing():
            await enter(user, "/diff")
            assert f"in {commits} commits" in user.screen
            for move in [Walk(1), Scroll(1)] * commits:
                user.app.conductor.control(move)
                user.view.frames.now()
                await asyncio.sleep(0.004)
            await enter(user, "/apply")
    assert_applied(bench, job)


def main(runs):
    with TemporaryDirectory() as folder, ExitStack() as stack:
        workers = Cluster(Path(folder), folder)
        stack.callback(workers.end)
        if any("cluster" in what and is_wanted(what) for what, _, _ in CASES):
            with keeping_on("starting the cluster"):
                workers.start("a", "b")
        CASES.print_table(workers)
