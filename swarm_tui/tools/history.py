"""A look at a project's git history that runs nothing and writes nothing. All of it blocks.

A repository's config can name commands for diffs, filters, signatures and fetches, and a member
controls the `.git` of its copy. So git works here in a throwaway repository with no config, which
borrows the objects. The user's own repository is asked only what names stand for.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from swarm_tui.errors import Refusal
from swarm_tui.text import one_line, some_of
from swarm_tui.workspace.git import join_paths, run_git, split_paths
from swarm_tui.workspace.project import find_project
from swarm_tui.workspace.repository import Repository
from swarm_tui.workspace.root import Root

MAX_NEW_FILES = 2000
# In a partial clone, git would fetch a missing object with the command that the config names.
_NO_FETCHING = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
_HOW_FILES_ARE_COMPARED = r"^core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode)$"


@contextmanager
def open_history(root: Root) -> Iterator["History"]:
    with TemporaryDirectory(prefix="swarm-tui-diff-") as scratch:
        yield History(root, Path(scratch))


class History:
    def __init__(self, root: Root, scratch: Path) -> None:
        self.scratch = scratch
        self._root = root
        self._project = project = find_project(root.workspace)
        if project.git_dir is None and root.copy is None:
            raise Refusal(
                "The workspace is not in a git repository, so there is nothing to compare."
            )
        repository = Repository(scratch, project)
        repository.create()
        top = root.copy.tree if root.copy else project.top
        self._index = repository.index(top, scratch / "index")
        lenders = root.copy.objects if root.copy else repository.lent_objects()[1:]
        alternates = repository.git_dir / "own/info/alternates"
        alternates.parent.mkdir()
        alternates.write_bytes(b"\n".join(os.fsencode(folder) for folder, _ in lenders))
        # Above the threshold a file counts as binary, so that showing it takes no memory.
        self._options = ["-C", str(root.path), "-c", "core.bigFileThreshold=2m"]
        if root.copy is None:
            # A copy's files are recorded byte for byte, but the user's git may convert line ends.
            (repository.git_dir / "info/attributes").unlink()
            for setting in self._ask(
                "config", "--get-regexp", _HOW_FILES_ARE_COMPARED
            ).splitlines():
                self._options += ["-c", setting.replace(" ", "=", 1)]

    def git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return self._index.git(*self._options, *arguments, stdin=stdin)

    def answer(self, *arguments: str) -> str:
        """Returns what git prints, or nothing if it fails."""
        finished = self._index.run(*arguments)
        return "" if finished.returncode else finished.stdout.decode(errors="replace").strip()

    def _ask(self, *arguments: str) -> str:
        if self._project.git_dir is None:
            return ""
        finished = run_git(self._project.top, *arguments, env=_NO_FETCHING)
        return "" if finished.returncode else os.fsdecode(finished.stdout).strip()

    def find_commit(self, name: str) -> str | None:
        if name.startswith("-") or not name.isprintable():
            return None
        verify = ("rev-parse", "--verify", "--quiet", "--end-of-options")
        found = self._ask(*verify, name)
        # Members' commits are not in the user's repository, and are known by their ids alone.
        wanted = found if re.fullmatch("[0-9a-f]+", found) else name
        return self.answer(*verify, f"{wanted}^{{commit}}") or None

    def commit(self, name: str) -> str:
        if found := self.find_commit(name):
            return found
        raise Refusal(f"There is no commit, branch or tag {one_line(name)!r}. {self.branches()}")

    def branches(self) -> str:
        """Returns a sentence that names the branches, the newest first."""
        options = ("--sort=-committerdate", "--format=%(refname:short)")
        names = self._ask("for-each-ref", *options, "refs/heads", "refs/remotes").split()
        current = self._ask("symbolic-ref", "--quiet", "--short", "HEAD")
        if not names:
            return "There are no branches."
        return f"The branches: {some_of(names, 12)}. HEAD is {current or 'detached'}."

    def empty_tree(self) -> str:
        return self.answer("hash-object", "-t", "tree", "--stdin")

    def take_in_files(self) -> int:
        """Lets a diff see the files as they are now. Returns how many new ones it will not see."""
        if self._root.copy:
            index = self._root.copy.tree.parent / "index"
        else:
            index = Path(self._ask("rev-parse", "--path-format=absolute", "--git-path", "index"))
        if index.is_file():
            # The index's own time tells git which of the times in it can be trusted.
            shutil.copy2(index, self._index.file)
            for part in index.parent.glob("sharedindex.*"):
                shutil.copy2(part, self._index.git_dir)
        lent = self._root.copy.dependencies if self._root.copy else ()
        not_lent = [f":(top,exclude,literal){path}" for path in lent]
        listed = self.git("ls-files", "-z", "--others", "--exclude-standard", "--", ".", *not_lent)
        new = [path for path in split_paths(listed) if not path.endswith("/")]
        if new:
            adding = ("add", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul")
            self.git("--literal-pathspecs", *adding, stdin=join_paths(new[:MAX_NEW_FILES]))
        return max(0, len(new) - MAX_NEW_FILES)
