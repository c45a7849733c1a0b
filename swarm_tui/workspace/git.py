"""Running git on repositories of our own, with nothing of the user's config in effect."""

import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from swarm_tui.errors import SwarmError
from swarm_tui.text import one_line

IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "swarm-tui"), ("EMAIL", "swarm-tui@localhost"))
}
_BYTES_AS_THEY_ARE = "* -text -filter -ident -working-tree-encoding !eol !diff\n"
_NEVER_WORK = (
    *(".swarm-tui", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
    *(".coverage", ".DS_Store", "node_modules", ".venv"),
)


_BUILD_PRODUCTS = (
    "target",
    "build",
    "dist",
    "coverage",
    "htmlcov",
    ".tox",
    ".next",
    ".gradle",
    ".cache",
)


def is_disposable(ignored_path: str) -> bool:
    parts = ignored_path.split("/")
    is_cache = any(
        part in (*_NEVER_WORK, *_BUILD_PRODUCTS) or part.endswith(".egg-info") for part in parts
    )
    return is_cache or ignored_path.endswith((".pyc", ".o", ".log"))


def run_git(
    folder: Path, *arguments: str, stdin: bytes = b"", env: dict[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        return subprocess.run(
            ["git", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false", *arguments],
            cwd=folder,
            input=stdin,
            capture_output=True,
            env=inherited | {"GIT_OPTIONAL_LOCKS": "0"} | (env or {}),
            # Ctrl+C in the terminal must not cut an apply in half.
            start_new_session=True,
        )
    except FileNotFoundError:
        raise SwarmError("Members that write need git. Install it and try again.") from None


def join_paths(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def split_paths(listed: bytes) -> list[str]:
    return os.fsdecode(listed).split("\0")[:-1]


@dataclass(frozen=True)
class Repository:
    git_dir: Path
    tree: Path

    def create(self) -> None:
        """Made by hand, which is quicker than `git init` and installs no hooks."""
        for folder in ("objects/info", "refs/heads", "info"):
            (self.git_dir / folder).mkdir(parents=True, exist_ok=True)
        (self.git_dir / "HEAD").write_text("ref: refs/heads/main\n")
        (self.git_dir / "info/attributes").write_text(_BYTES_AS_THEY_ARE)
        (self.git_dir / "info/exclude").write_text("\n".join(_NEVER_WORK) + "\n")

    def git(self, *arguments: str, stdin: bytes = b"", index: str = "index") -> bytes:
        env = IDENTITY | {
            "GIT_DIR": str(self.git_dir),
            "GIT_WORK_TREE": str(self.tree),
            "GIT_INDEX_FILE": str(self.git_dir / index),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        finished = run_git(self.tree, *arguments, stdin=stdin, env=env)
        if finished.returncode:
            raise SwarmError(f"git failed: {one_line(finished.stderr.decode(errors='replace'))}")
        return finished.stdout

    def untracked(self, *options: str, index: str = "index") -> list[str]:
        """Files that are not ignored, with those of any repository nested in the tree."""
        listed = self.git("ls-files", "-z", "--others", "--exclude-standard", *options, index=index)
        return split_paths(listed) if options else self.with_nested(split_paths(listed))

    def with_nested(self, paths: Iterable[str]) -> list[str]:
        flat = []
        for path in paths:
            if path.endswith("/"):
                inner = Repository(self.git_dir, self.tree / path)
                flat += [path + name for name in inner.untracked(index="no-index")]
            else:
                flat.append(path)
        return flat

    def record(self, paths: Iterable[str]) -> str:
        """Bring the index in line with these files as they are now, and return its tree."""
        (self.git_dir / "index.lock").unlink(missing_ok=True)
        self.git(
            # With this threshold everything goes into one pack, and not a file for each object.
            *("-c", "core.bigFileThreshold=1", "-c", "core.compression=1"),
            *("update-index", "--add", "--remove", "--replace", "-z", "--stdin"),
            stdin=join_paths(paths),
        )
        return self.git("write-tree").decode().strip()

    def forget(self, paths: Iterable[str]) -> None:
        if listed := join_paths(paths):
            (self.git_dir / "index.lock").unlink(missing_ok=True)
            self.git("update-index", "--force-remove", "-z", "--stdin", stdin=listed)

    def tracked(self) -> list[str]:
        return split_paths(self.git("ls-files", "-z"))

    def read_blobs(self, ids: Iterable[str]) -> dict[str, bytes]:
        wanted = list(dict.fromkeys(ids))
        output = self.git("cat-file", "--batch", stdin="".join(f"{i}\n" for i in wanted).encode())
        blobs, at = {}, 0
        for blob_id in wanted:
            start = output.index(b"\n", at) + 1
            end = start + int(output[at:start].split()[2])
            blobs[blob_id], at = output[start:end], end + 1
        return blobs
