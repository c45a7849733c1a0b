"""Reading git's patch into files, hunks and short runs of numbered lines."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

_HUNK = re.compile(r"-(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)")
_FIELD = re.compile(
    r"^((?:old|new|new file|deleted file) mode|rename from|rename to|index|Binary) (.*)", re.M
)
# A very long line is a run of its own, so that no run takes long to draw.
_RUN = re.compile(r"(?:.{0,500}\n){1,16}|.*\n")
_KINDS = {
    "100644": "file",
    "100755": "executable",
    "120000": "symbolic link",
    "160000": "submodule",
}


class Line(NamedTuple):
    sign: str
    """This is `+`, `-`, a space, or a backslash for git's remark on a missing last newline."""
    old: int | None
    new: int | None
    code: str

    @property
    def number(self) -> int:
        """A removed line has only its old number, which is written with a minus."""
        return self.new or -(self.old or 0)


@dataclass(frozen=True, slots=True)
class Run:
    """These are a few lines of a hunk, with the numbers at which they start."""

    text: str
    old: int
    new: int

    def lines(self) -> Iterator[Line]:
        old, new = self.old, self.new
        for line in self.text.split("\n")[:-1]:
            sign = line[:1]
            is_old, is_new = sign in ("-", " "), sign in ("+", " ")
            yield Line(sign, old if is_old else None, new if is_new else None, line[1:])
            old += is_old
            new += is_new


@dataclass(frozen=True, slots=True)
class Hunk:
    heading: str
    """This is what git takes for the function or section that the hunk lies in."""
    runs: tuple[Run, ...]


@dataclass(frozen=True, eq=False)
class FileDiff:
    path: str
    old_path: str
    happened: str
    hunks: tuple[Hunk, ...] = ()
    added: int = 0
    removed: int = 0
    old_blob: str = ""
    new_blob: str = ""
    last_number: int = 0

    def line(self, number: int) -> Line | None:
        """Return the line that has this `Line.number`, if the patch shows it."""
        runs = (run for hunk in self.hunks for run in hunk.runs)
        for run in runs:
            start = run.new if number > 0 else run.old
            if 0 <= abs(number) - start < run.text.count("\n"):
                for line in run.lines():
                    if number and line.number == number:
                        return line
        return None


def spelled_out(character: str) -> str:
    """Return the escape for a character that cannot be seen, or a byte that is not UTF-8."""
    return ascii(character)[1:-1].replace("\\udc", "\\x")


def file_name(path: str) -> str:
    """Return the path as it is shown and typed. It is quoted only where it could mislead."""
    if path.isprintable() and path == path.strip() and not path.startswith('"'):
        return path
    escaped = path.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(c if c.isprintable() else spelled_out(c) for c in escaped) + '"'


def decoded(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def parse(patch: bytes, *, is_cut: bool = False) -> list[FileDiff]:
    """Every line of content starts with a sign, so none can be taken for a header."""
    files: list[FileDiff] = []
    parts = (b"\n" + patch.removesuffix(b"\n")).split(b"\ndiff --git ")[1:]
    is_cut_in_lines = is_cut and bool(parts) and b"\n@@ " in parts[-1]
    if is_cut and not is_cut_in_lines:
        # A header that was cut may not even have the file's name right.
        parts = parts[:-1]
    for part in parts:
        file = _file(decoded(part))
        if files and files[-1].path == file.path:
            file = _of_another_kind(files.pop(), file)
        files.append(file)
    if is_cut_in_lines:
        files[-1] = replace(files[-1], happened=f"{files[-1].happened}, shown only in part")
    return files


def _file(text: str) -> FileDiff:
    header, *hunks = text.split("\n@@ ")
    names = header.partition("\n")[0]
    fields = dict(_FIELD.findall(header))
    if "rename to" in fields:
        old_path, path = _unquoted(fields["rename from"]), _unquoted(fields["rename to"])
    else:
        # Both names are the same, so the middle parts them whatever spaces they hold.
        old_path = path = _unquoted(names[len(names) // 2 + 1 :]).removeprefix("b/")
    old_blob, _, new_blob = fields.get("index", "").partition(" ")[0].partition("..")
    parsed = tuple(map(_hunk, hunks))
    last_lines = parsed[-1].runs[-1].lines() if parsed and parsed[-1].runs else ()
    return FileDiff(
        path,
        old_path,
        _happened(fields, old_path, has_lines=bool(hunks)),
        parsed,
        added=sum(hunk.count("\n+") for hunk in hunks),
        removed=sum(hunk.count("\n-") for hunk in hunks),
        old_blob=old_blob,
        new_blob=new_blob,
        last_number=max((max(line.old or 0, line.new or 0) for line in last_lines), default=0),
    )


def _hunk(text: str) -> Hunk:
    first_line, _, body = text.partition("\n")
    numbers = _HUNK.match(first_line)
    if not (numbers and body):
        return Hunk("", ())
    old, new, runs = int(numbers[1]), int(numbers[3]), []
    for match in _RUN.finditer(body + "\n"):
        runs.append(Run(match[0], old, new))
        signed = "\n" + match[0]
        kept = signed.count("\n ")
        old += kept + signed.count("\n-")
        new += kept + signed.count("\n+")
    return Hunk(numbers[5], tuple(runs))


def _unquoted(name: str) -> str:
    if not name.startswith('"'):
        return name
    escaped = name[1:-1].encode(errors="surrogateescape")
    return decoded(codecs.escape_decode(escaped)[0])


def _happened(fields: dict[str, str], old_path: str, *, has_lines: bool) -> str:
    facts = []
    for field, word in (("new file mode", "new"), ("deleted file mode", "deleted")):
        if field in fields:
            facts.append(f"{word} {_KINDS.get(fields[field], 'file')}")
    if facts and not has_lines and "Binary" not in fields:
        facts.append("empty")
    if "rename to" in fields:
        facts.append(f"renamed from {file_name(old_path)}")
    if "new mode" in fields:
        is_executable = fields["new mode"] == "100755"
        facts.append("made executable" if is_executable else "no longer executable")
    kind = fields.get("index", "").partition(" ")[2]
    if kind in ("120000", "160000"):
        facts.append(f"changed {_KINDS[kind]}")
    facts = facts or ["changed"]
    if "Binary" in fields:
        facts.append("binary or too large to show")
    return ", ".join(facts)


def _of_another_kind(deleted: FileDiff, new: FileDiff) -> FileDiff:
    """Git writes a file that became a link, or the reverse, as two. They are applied as one."""
    return replace(
        new,
        happened=f"{deleted.happened}, {new.happened}",
        hunks=deleted.hunks + new.hunks,
        removed=deleted.removed,
        old_blob=deleted.old_blob,
        last_number=max(deleted.last_number, new.last_number),
    )
