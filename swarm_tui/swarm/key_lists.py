"""Reading a list of keys as a program printed it, or as somebody wrote it down.

A key can be any text, so a format is recognised from the list as a whole and from the files that
it names. One line that merely looks like git's or Markdown's is left as it is.
"""

import codecs
import os
import re
from functools import cache
from pathlib import Path

from swarm_tui.errors import UsageError
from swarm_tui.markdown import unfenced
from swarm_tui.suites.project_files import up_to_the_top
from swarm_tui.text import one_line, printable, some_of
from swarm_tui.workspace.root import is_off_limits

_COMMENT = re.compile(r"#+(\s|$)")
_LONG_LISTING = re.compile(r"total [\d.,]+\w?$|[-dl][-rwxsStT]{9}[.+@]?\s+\d+\s")

_PYTEST_ID = r"(?P<id>[^:]+?\.py|[^:]+::[^\s\[]+(?:\[.*?\])?)"
_PYTEST_SUMMARY = re.compile(rf"(?:FAILED|ERROR) {_PYTEST_ID}(?: - .*)?")
_PYTEST_PROGRESS = re.compile(rf"{_PYTEST_ID} (?:FAILED|ERROR)(?: +\[ *\d+%\])?")
_PYTEST_TOTALS = re.compile(
    r"[= ]*(?:(?P<collected>[\d/]+ tests? collected).*|no tests \w+|\d+ [a-z]+(?:, \d+ [a-z]+)*)"
    r" in \d+\.\d\ds(?: \([\d:]+\))?[= ]*"
)

_LIST_ITEM = re.compile(
    r"\s*(?:[-*+•]|(?P<number>\d+)[.)])\s+(?:\[(?P<box>[ xX])\]\s+)?(?P<text>.+)"
)
_CODE_OR_LINK = re.compile(r"`([^`]+)`|\*\*([^*]+)\*\*|\[[^\]]+\]\((?!\w+:)([^)]+)\)")

# `git status --short` has two columns. `git diff --name-status` has a letter, a score and a tab.
_GIT_STATUS = re.compile(
    r"(?P<status>(?:[ MTADRCU]?[ MTADRCU]|\?\?|!!) |[MTADRCU]\d*\t)(?P<path>.+)"
)
_DELETED = (" D ", "D  ", "D\t")
_GIT_QUOTED = re.compile(r'"((?:[^"\\]|\\[abtnvfr"\\]|\\[0-3][0-7]{2})+)"')
_OCTAL_ESCAPE = re.compile(r"\\[0-3][0-7]{2}")


class _Files:
    """The project's files, which tell a path from other text."""

    def __init__(self, workspace: Path) -> None:
        self.workspace = workspace
        self.top = up_to_the_top(workspace)[-1]
        self._exists = cache(self._look)

    def has(self, name: str, folder: Path | None = None) -> bool:
        """Say whether a path or a test's id names something in `folder`, or else here or at the top."""
        path = name.partition("::")[0]
        folders = [folder] if folder else [self.workspace, self.top]
        return bool(path) and any(self._exists(start, path) for start in folders)

    def _look(self, folder: Path, path: str) -> bool:
        place = os.path.normpath(path if path.startswith("/") else f"{folder}/{path}")
        return f"{place}/".startswith(f"{self.top}/".replace("//", "/")) and os.path.lexists(place)

    def is_folder(self, name: str) -> bool:
        return self.has(name, self.workspace) and (self.workspace / name).is_dir()


def keys_in(text: str, workspace: Path) -> list[str]:
    """Return the keys of a list that has one a line, or a NUL after each. Blocks."""
    files = _Files(workspace)
    # A stray NUL among lines is no separator, though a file's name may have a line break in it.
    fields = text.rstrip("\n").split("\0")
    has_lines = any("\n" in field and not files.has(field) for field in fields)
    read = _nul_separated if len(fields) > 1 and not has_lines else _line_by_line
    names = read(text, files)
    return _from_the_workspace(_without_walked_folders(names, files), files)


def is_list_of_one(line: str, workspace: Path) -> bool:
    """Say whether a line names one file or test, and so must not be split at its commas."""
    files = _Files(workspace)
    names = _line_by_line(line, files)
    if len(names) != 1:
        return False
    # In `a.py::one,a.py::two[x,y]`, only the first comma stands between two tests.
    test = names[0].partition("::")[2]
    if "," in re.sub(r"\[[^\]]*\]", "", test):
        return False
    is_from_git = line.startswith(_DELETED) or bool(_OCTAL_ESCAPE.search(line))
    return files.has(names[0]) or is_from_git


def _line_by_line(text: str, files: _Files) -> list[str]:
    lines = [printable(line).rstrip() for line in unfenced(text).replace("\0", "\n").splitlines()]
    lines = [line for line in lines if line]
    if (tests := _pytest_ids(lines, files)) is not None:
        return tests
    if (items := _markdown_items(lines, files)) is not None:
        return [_path_meant_by(item, files) for item in items]
    lines = [line for line in lines if files.has(line) or not _COMMENT.match(line.lstrip())]
    if len(lines) > 1 and all(map(_LONG_LISTING.match, lines)):
        raise UsageError(
            "The key list comes from `ls -l`. Leave out -l, so that it has only names."
        )
    if (changed := _git_status_paths(lines, files)) is not None:
        return changed
    return _under_ls_headings([_path_meant_by(line.strip(), files) for line in lines], files)


def _nul_separated(text: str, files: _Files) -> list[str]:
    """Read what -z or -print0 gives, where no name is quoted."""
    fields = [printable(field) for field in text.rstrip("\n").split("\0")]
    fields = [field for field in fields if field]
    paths = []
    remaining = iter(fields)
    for field in remaining:
        match = _GIT_STATUS.fullmatch(field)
        if match is None or files.has(field):
            return fields
        paths.append(match["path"])
        if {"R", "C"}.intersection(match["status"]):
            next(remaining, None)  # A rename's next field is the old name.
    return paths


def _pytest_ids(lines: list[str], files: _Files) -> list[str] | None:
    """Return the failed or collected tests, or None if pytest did not print these lines."""
    totals = next(filter(None, map(_PYTEST_TOTALS.fullmatch, lines)), None)
    if totals and totals["collected"]:
        return [line for line in lines if "::" in line and files.has(line)]
    in_summary = [match["id"] for match in map(_PYTEST_SUMMARY.fullmatch, lines) if match]
    in_progress = [match["id"] for match in map(_PYTEST_PROGRESS.fullmatch, lines) if match]
    if totals:
        return in_summary or in_progress
    failures = [*in_summary, *in_progress]
    results = [line for line in lines if not line.startswith("===")]
    return failures if len(failures) == len(results) and any(map(files.has, failures)) else None


def _markdown_items(lines: list[str], files: _Files) -> list[str] | None:
    """Return the items that are not ticked, or None if these lines are no Markdown list."""
    items = [match for match in map(_LIST_ITEM.fullmatch, lines) if match]
    if any(files.has(item[0]) for item in items):
        return None
    if boxes := [item for item in items if item["box"]]:
        return [_unadorned(item["text"]) for item in boxes if item["box"] == " "]
    others = [line for line in lines if not _LIST_ITEM.fullmatch(line)]
    has_heading = any(map(_COMMENT.match, others))
    prose = [
        line
        for line in others
        if not (_COMMENT.match(line) or line.endswith(":") or line[0].isspace())
    ]
    is_list = len(items) > len(prose) if has_heading else not prose
    # `404. Not found` is a name, and not the 404th item.
    if not (items and is_list) or int(items[0]["number"] or 1) > 1:
        return None
    return [_unadorned(item["text"]) for item in items]


def _unadorned(item: str) -> str:
    """Return an item that is all code, all bold or one link to a file, without those marks."""
    match = _CODE_OR_LINK.fullmatch(item)
    return next(filter(None, match.groups())) if match else item


def _git_status_paths(lines: list[str], files: _Files) -> list[str] | None:
    """Return the paths, or None if these lines are not git's list of changes."""
    paths = []
    is_surely_git = False
    for line in lines:
        match = _GIT_STATUS.fullmatch(line)
        if match is None or files.has(line.strip()):
            return None
        path = match["path"]
        if {"R", "C"}.intersection(match["status"]):
            path = re.split(r" -> |\t", path)[-1]
        paths.append(_git_unquoted(path))
        # `AD hoc` is no change of git's, though a deleted file cannot be found either.
        is_surely_git |= files.has(paths[-1]) or match["status"] in _DELETED
    return paths if is_surely_git else None


def _git_unquoted(name: str) -> str:
    match = _GIT_QUOTED.fullmatch(name)
    if match is None:
        return name
    # The escapes are C's, and stand for bytes.
    one_char_a_byte = codecs.decode(os.fsencode(match[1]), "unicode_escape")
    return os.fsdecode(one_char_a_byte.encode("latin-1"))


def _path_meant_by(line: str, files: _Files) -> str:
    """Take off git's or a shell's quotes, the mark of `ls -F`, or Windows' backslashes."""
    if files.has(line):
        return line
    line = line.replace("\N{NO-BREAK SPACE}", " ")
    if _OCTAL_ESCAPE.search(line):
        return _git_unquoted(line)
    unquoted = line.removeprefix("'").removesuffix("'")
    spellings = (_git_unquoted(line), unquoted, line.rstrip("*@"), line.replace("\\", "/"))
    return next(filter(files.has, spellings), line)


def _under_ls_headings(lines: list[str], files: _Files) -> list[str]:
    """Join each name to its folder, where `ls -R` or `ls a b` has put `folder:` above it."""
    paths = []
    folder = ""
    for line in lines:
        if line.endswith(":") and files.is_folder(line[:-1]):
            folder = line[:-1]
        else:
            paths.append(os.path.join(folder, line))  # noqa: PTH118
    return paths if folder and paths and all(map(files.has, paths)) else lines


def _without_walked_folders(names: list[str], files: _Files) -> list[str]:
    """Leave out what `find` and `grep -r` print on their way: folders, and git's own files."""
    names = [name for name in names if not (is_off_limits(name) and files.has(name))]
    folders = {name for name in names if files.is_folder(name)}
    others = [name for name in names if name not in folders]
    listed = {Path(name) for name in names}
    # `src` beside `src/odd.py` is two keys, unless all else in `src` is listed too.
    is_walk = "." in folders or any(_is_listed_whole(name, listed, files) for name in folders)
    if is_walk and others:
        return others
    return [name for name in names if name != "."] or names


def _is_listed_whole(folder: str, listed: set[Path], files: _Files) -> bool:
    entries = {Path(folder, path.name) for path in (files.workspace / folder).glob("*")}
    return bool(entries) and entries <= listed


def _from_the_workspace(names: list[str], files: _Files) -> list[str]:
    """Make paths start at the workspace. git starts most of them at the repository's top."""
    workspace, top = files.workspace, files.top
    names = [name.removeprefix(f"{workspace}/") for name in names]
    if workspace == top:
        return names
    prefix = f"{workspace.relative_to(top).as_posix()}/"
    only_here = [name for name in names if files.has(name, workspace) and not files.has(name, top)]
    only_at_top = [
        name for name in names if files.has(name, top) and not files.has(name, workspace)
    ]
    is_inside = any(name.startswith(prefix) for name in names)
    is_all_elsewhere = only_at_top == names and any("/" in name for name in names)
    if not only_here and (is_inside or is_all_elsewhere):
        outside = [name for name in names if not name.startswith(prefix)]
        names = [name.removeprefix(prefix) for name in names]
    else:
        outside = [name for name in names if name.startswith("../") and files.has(name, workspace)]
    if outside:
        shown = some_of([one_line(name, 80) for name in outside], 3)
        raise UsageError(
            f"The key list names {shown}, outside this folder, where members cannot work. Start "
            f"in {top}, or list only this folder, as `git diff --name-only --relative` does."
        )
    return names
