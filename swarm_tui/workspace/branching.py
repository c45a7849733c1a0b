"""Writing the trunk to a branch of the user's repository. All functions block.

Each commit is made again there, as `git add` would make it: the trunk holds files as they are on
disk, and the user's git may store them with other line ends or as pointers. Where it stores them
as they are, a commit comes out with the same id.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from swarm_tui.errors import UsageError
from swarm_tui.records import Snapshot
from swarm_tui.workspace.git import join_paths, output_of, run_git, split_paths
from swarm_tui.workspace.project import Project
from swarm_tui.workspace.repository import Repository, Version
from swarm_tui.workspace.snapshot import uncommitted_paths

_PLAIN = (
    *("core.hooksPath=/dev/null", "core.splitIndex=false", "core.sparseCheckout=false"),
    "core.safecrlf=false",
)


@dataclass
class Written:
    tip: str
    has_uncommitted_work: bool = False
    commits: dict[str, str] = field(default_factory=dict)
    """The id on the branch of each commit that has another there."""
    left_out: list[str] = field(default_factory=list)


def check_branch_name(project: Project, name: str, ours: str | None = None) -> None:
    """`ours` is the commit at which we left this branch, if we made it."""
    if project.git_dir is None:
        raise UsageError(
            f"{project.top} is no git repository, so it can have no branch. Use apply."
        )
    if "\0" in name or project.ask("check-ref-format", "--branch", name) != name or not name:
        raise UsageError(f"{name!r} cannot name a branch. Try one such as fix-tests.")
    listed = project.ask("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")
    for line in listed.splitlines():
        other, commit = line.split(" ")
        is_in_the_way = f"{name}/".startswith(f"{other}/") or other.startswith(f"{name}/")
        if is_in_the_way and (other, commit) != (name, ours):
            raise UsageError(
                f"The branch {other} exists, and is never overwritten. Choose another name."
            )
    if f"branch refs/heads/{name}" in project.ask("worktree", "list", "--porcelain").splitlines():
        raise UsageError(
            f"The branch {name} is checked out, so it is left alone. Choose another name."
        )


def write_branch(
    repository: Repository, snapshot: Snapshot, commits: Sequence[str], name: str, ours: str | None
) -> Written:
    """The user's files, index and HEAD are not touched."""
    project = repository.project
    written = _copy_commits(repository, snapshot, commits)
    # It is there already if we were killed just after making it.
    if project.ask("rev-parse", "--verify", "--quiet", f"refs/heads/{name}") != written.tip:
        check_branch_name(project, name, ours)
        is_there = project.ask("rev-parse", "--verify", "--quiet", f"refs/heads/{name}")
        moving = ("update-ref", "-m", "swarm-tui", f"refs/heads/{name}", written.tip, is_there)
        output_of(run_git(project.top, *moving))
    return written


def _copy_commits(repository: Repository, snapshot: Snapshot, commits: Sequence[str]) -> Written:
    project = repository.project
    git_dir = project.ask("rev-parse", "--absolute-git-dir")
    private = repository.versions(snapshot.generated)
    written = Written(snapshot.head or "")
    with repository.scratch() as scratch:
        env = {
            "GIT_DIR": git_dir,
            "GIT_WORK_TREE": str(scratch.folder),
            "GIT_INDEX_FILE": str(scratch.file),
        }

        def theirs(*arguments: str, stdin: bytes = b"") -> str:
            options = (word for setting in _PLAIN for word in ("-c", setting))
            finished = run_git(scratch.folder, *options, *arguments, stdin=stdin, env=env)
            return os.fsdecode(output_of(finished)).removesuffix("\n")

        def add(commit: str, versions: dict[str, Version | None]) -> None:
            for path in [p for p in versions if p in private or p.startswith(submodules)]:
                written.left_out.append(path)
                del versions[path]
            repository.write_out(versions, scratch.folder)
            gone = join_paths(path for path, version in versions.items() if version is None)
            present = join_paths(path for path, version in versions.items() if version)
            if gone:
                theirs("update-index", "--force-remove", "-z", "--stdin", stdin=gone)
            theirs("update-index", "--add", "--replace", "-z", "--stdin", stdin=present)
            tree = theirs("write-tree")
            if written.tip and tree == theirs("rev-parse", f"{written.tip}^{{tree}}"):
                return
            parent = f"parent {written.tip}\n" if written.tip else ""
            text = repository.git("cat-file", "commit", commit)
            text = re.sub(rb"\Atree \w+\n(parent \w+\n)?", f"tree {tree}\n{parent}".encode(), text)
            written.tip = theirs("hash-object", "-t", "commit", "-w", "--stdin", stdin=text)

        theirs("read-tree", snapshot.head or "--empty")
        entries = split_paths(os.fsencode(theirs("ls-files", "-z", "--stage")))
        submodules = tuple(e.partition("\t")[2] + "/" for e in entries if e.startswith("160000"))
        if snapshot.commit != snapshot.head:
            recorded = repository.versions(snapshot.tree)
            paths = uncommitted_paths(repository, snapshot.commit)
            add(snapshot.commit, {path: recorded.get(path) for path in paths})
            written.has_uncommitted_work = written.tip != snapshot.head
        written.commits[snapshot.commit] = written.tip
        for parent, commit in zip([snapshot.commit, *commits], commits, strict=False):
            add(commit, {c.path: c.after for c in repository.changes(parent, commit)})
            written.commits[commit] = written.tip
    written.commits = {old: new for old, new in written.commits.items() if old != new}
    return written
