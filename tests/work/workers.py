"""A small project with broken files, and the moves of workers on it."""

import os

from tests.scripted import call
from tests.support import git, make_repository

CHECK = "grep -qx fixed {key}"
GATE = "! { test -e left && test -e right; }"
"""Two files that break the project only together."""
LINES = "".join(f"line {number}\n" for number in range(20))
WRITERS = {"agent": "worker", "deal": True, "settings": {"mode": "unsafe"}}


def broken_project(workspace, *keys):
    make_repository(workspace, dict.fromkeys(keys, "broken\n") | {"shared": LINES})
    return list(keys)


def write(path, content="fixed\n"):
    return call("write", path=path, content=content)


def bash(command):
    return call("bash", command=command)


def edit_shared(new, line=2):
    return call("edit", path="shared", old=f"line {line}\n", new=f"{new}\n")


def result(key=None, text="Mended it."):
    return call("board_post", kind="result", key=key, text=text)


def give_up(key=None, text="No idea."):
    return call("board_post", kind="failed", key=key, text=text)


def mend(seen):
    return [write(seen.key), result()] if seen.key else "Nothing is left."


RESOLVE = bash("sed -i '/^[<=>]\\{7\\}/d' shared")


def verdicts(outcome, key=None):
    return [attempt.verdict for attempt in outcome.attempts if key in (None, attempt.key)]


def on_branch(workspace, path, branch="out"):
    return git(workspace, "show", f"{branch}:{path}")


def files_on(workspace, branch="out"):
    return set(git(workspace, "ls-tree", "-r", "-z", "--name-only", branch).split("\0")[:-1])


def tree_of(folder):
    paths = (
        p
        for p in folder.rglob("*")
        if not {".git", ".swarm-tui"} & set(p.relative_to(folder).parts)
    )
    return {
        str(p.relative_to(folder)): str(p.readlink())
        if p.is_symlink()
        else (p.read_bytes(), os.access(p, os.X_OK))
        for p in paths
        if p.is_symlink() or p.is_file()
    }
