"""`diff`."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass

from swarm_tui.errors import Refusal
from swarm_tui.text import counted, some_of, storable_name
from swarm_tui.tools.document import with_bytes_spelled
from swarm_tui.tools.history import History, open_history
from swarm_tui.tools.paging import page_of
from swarm_tui.tools.protocol import MAX_OUTPUT_CHARS, Arguments, ToolContext, ToolOutput, tool
from swarm_tui.workspace.copies import starting_points
from swarm_tui.workspace.git import off_loop, split_paths
from swarm_tui.workspace.root import Root, is_off_limits, is_secret

MAX_SECONDS = 60
MAX_DIFF_BYTES = 10_000_000
COMMITS_LISTED = 20
FILES_LISTED = 200
# Looking for a submodule's uncommitted work would run git there, with that repository's config.
_DIFF = ("diff", "--relative", "--find-renames", "--ignore-submodules=dirty")
_RANGE = re.compile(r"(.*?)(\.\.\.?)(.*)")
_LONG_LINE = re.compile(r"^(.{2000}).+", re.MULTILINE)


class Diff(Arguments):
    base: str = ""
    commit: str = ""
    path: str = "."
    files_only: bool = False
    offset: int = 0


@dataclass(frozen=True)
class _Comparison:
    heading: str
    sides: tuple[str, ...]
    """Two commits, or one that is compared with the files."""


async def diff(arguments: Diff, context: ToolContext) -> ToolOutput:
    """Show changes as a git diff. With no arguments it shows uncommitted work, new files included.
    `base` (such as main) shows all that has changed since the current branch left that one.
    `commit` shows one commit, or a range such as main...feature. `path` narrows it to a file or
    folder. `files_only` lists the files with their counts of added and removed lines. A call
    returns 40,000 characters; `offset` is the character to go on from. Secret files are left out.
    """
    within = context.root.relative(context.root.resolve(arguments.path))
    try:
        async with asyncio.timeout(MAX_SECONDS):
            text = await off_loop(lambda: _report(arguments, context.root, within))
    except TimeoutError:
        raise Refusal(f"The diff took over {MAX_SECONDS} seconds. Narrow it with path.") from None
    return ToolOutput(page_of(text, arguments.offset, MAX_OUTPUT_CHARS))


def _report(arguments: Diff, root: Root, within: str) -> str:
    with open_history(root) as history:
        unseen = 0 if arguments.commit else history.take_in_files()
        notes = [f"[{counted(unseen, 'more new file')} left out.]"] if unseen else []
        for comparison in _comparisons(arguments, root, history):
            body = _changes(history, comparison, within, files_only=arguments.files_only)
            if body:
                break
        else:
            head = history.find_commit("HEAD")
            latest = f"\nThe latest commits:\n{_log(history, head, 5)}" if head else ""
            body = f"[No changes.] {history.branches()}{latest}"
        return storable_name("\n".join([comparison.heading, *notes, body]))


def _comparisons(arguments: Diff, root: Root, history: History) -> Iterator[_Comparison]:
    """Yields what the call may mean. The first that shows any change is taken."""
    base, commit = arguments.base.strip(), arguments.commit.strip()
    if ends := _RANGE.fullmatch(commit or base):
        first, dots, last = ends.groups()
        yield _between(history, first or "HEAD", last or "HEAD", from_fork=dots == "...")
    elif base and commit:
        yield _between(history, base, commit, from_fork=True)
    elif commit:
        yield _one_commit(history, history.commit(commit))
    elif base:
        head = history.find_commit("HEAD")
        start = history.commit(base)
        # A member's commit lies ahead of HEAD, so it is not a branch that HEAD has left.
        is_members = root.copy and start in starting_points(root.copy)
        if head and not is_members:
            start = _fork(history, start, head)
        commits = _log(history, f"{start}..{head}") if head else ""
        yield _Comparison(f"[The files now, against {start[:10]}.]\n{commits}".strip(), (start,))
    else:
        if root.copy:
            own, shared = starting_points(root.copy)
            more = f" base={shared[:10]} adds other members' work." if own != shared else ""
            yield _Comparison(f"[The changes in your copy.{more}]", (own,))
            yield _Comparison("[Members' work that the user has not applied.]", (shared,))
        head = history.find_commit("HEAD")
        if head or not root.copy:
            yield _Comparison("[Uncommitted work.]", (head or history.empty_tree(),))


def _between(history: History, first: str, last: str, *, from_fork: bool) -> _Comparison:
    start, end = history.commit(first), history.commit(last)
    if from_fork:
        start = _fork(history, start, end)
    heading = f"[From {start[:10]} to {end[:10]}.]\n{_log(history, f'{start}..{end}')}"
    return _Comparison(heading.strip(), (start, end))


def _fork(history: History, one: str, other: str) -> str:
    if fork := history.answer("merge-base", one, other):
        return fork
    raise Refusal("The two have no commit in common. Compare them directly, with commit=A..B.")


def _one_commit(history: History, commit: str) -> _Comparison:
    parent = history.answer("rev-parse", "--verify", "--quiet", f"{commit}^")
    heading = history.answer("log", "-1", "--format=[Commit %h by %an, %as.]%n%B", commit)
    return _Comparison(heading, (parent or history.empty_tree(), commit))


def _log(history: History, commits: str, most: int = COMMITS_LISTED) -> str:
    lines = history.answer("log", f"-{most + 1}", "--format=%h %s", commits).splitlines()
    return "\n".join(lines[:most] + ["…"] * (len(lines) > most))


def _changes(history: History, comparison: _Comparison, within: str, *, files_only: bool) -> str:
    command = (*_DIFF, *comparison.sides)
    wanted = f":(literal){within}"
    hidden = _hidden_files(history.git(*command, "--name-status", "-z"))
    paths = ("--", wanted, *(f":(exclude,literal){name}" for name in hidden))
    is_asked_for = [name for name in hidden if within == "." or f"{name}/".startswith(f"{within}/")]
    note = f"[Secret files changed, and are left out: {some_of(is_asked_for)}.]\n"
    note = note if is_asked_for else ""

    def printed(option: str) -> str:
        # It goes through a file, because a diff can be larger than the memory.
        output = history.scratch / "output"
        history.git(*command, option, f"--output={output}", *paths)
        with output.open("rb") as file:
            text = with_bytes_spelled(file.read(MAX_DIFF_BYTES).decode(errors="surrogateescape"))
            rest = "\n[The rest is left out. Narrow it with path.]" if file.read(1) else ""
        return _LONG_LINE.sub(r"\1[… cut]", text) + rest

    if files_only:
        return note + printed("--numstat")
    patch = printed("--patch")
    if len(patch) > MAX_OUTPUT_CHARS:
        files = printed("--numstat").splitlines()
        heading = f"[It is long, with {counted(len(files), 'file')}. Lines added and removed:]"
        patch = "\n".join([heading, *files[:FILES_LISTED], "", patch])
    return note + patch


def _hidden_files(name_status: bytes) -> list[str]:
    """A secret that was renamed is hidden under both of its names."""
    fields = iter(split_paths(name_status))
    hidden = []
    for status in fields:
        names = [next(fields), next(fields)] if status.startswith("R") else [next(fields)]
        if any(is_secret(name) or is_off_limits(name) for name in names):
            hidden += names
    return hidden


DIFF = tool("diff", diff, concurrent=True)
