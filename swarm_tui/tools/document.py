"""A file as the text that a model reads and edits, and the way back to its bytes."""

import codecs
import re
from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from swarm_tui.errors import Refusal, did_you_mean
from swarm_tui.tools import notebook
from swarm_tui.tools.notebook import Notebook

MAX_EDIT_BYTES = 10_000_000
MAX_NOTEBOOK_BYTES = 50_000_000
MAX_NEIGHBOURS = 500
HEAD_BYTES = 8192
RAW_BYTE = re.compile("[\udc80-\udcff]")
"""Matches a byte that is not UTF-8. It passes through unchanged, so other encodings survive."""
_SPELLED_BYTE = re.compile("‹([89A-F][0-9A-F])›", re.IGNORECASE)
_UTF_16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_BOM = "\ufeff"
_LINE = re.compile(r"^(.*?)(\r?\n)", re.MULTILINE)


@dataclass(frozen=True)
class Document:
    content: bytes
    text: str
    encoding: str = "utf-8"
    notebook: Notebook | None = None

    @classmethod
    def of(cls, content: bytes, name: str) -> "Document":
        encoding = _UTF_16.get(content[:2], "utf-8")
        try:
            text = content.decode(encoding, "surrogateescape" if encoding == "utf-8" else "strict")
        except UnicodeError:
            raise Refusal(f"{name} is binary, or is damaged UTF-16 text.") from None
        require_text(as_bytes(text[:HEAD_BYTES]), name)
        cells = Notebook.parse(text) if is_notebook(name) else None
        return cls(content, cells.text if cells else text, encoding, cells)

    def content_with(self, text: str) -> bytes:
        """Returns the bytes that the file has once this is its text."""
        if self.notebook and text != self.text:
            text = in_the_form_of(self.notebook.stored, self.notebook.stored_with(text))
        elif self.notebook:
            return self.content
        return text.encode(self.encoding, "surrogateescape")


def load_document(path: Path, given: str) -> Document:
    require_file(path, given, MAX_NOTEBOOK_BYTES if is_notebook(given) else MAX_EDIT_BYTES)
    return Document.of(path.read_bytes(), given)


def is_notebook(name: str) -> bool:
    return name.lower().endswith(notebook.SUFFIX)


def is_utf_16(head: bytes) -> bool:
    return head[:2] in _UTF_16


def require_file(path: Path, given: str, max_bytes: int) -> None:
    if not path.exists():
        neighbours = islice(path.parent.iterdir(), MAX_NEIGHBOURS) if path.parent.is_dir() else ()
        hint = did_you_mean(path.name, (neighbour.name for neighbour in neighbours))
        raise Refusal(f"There is no file {given}.{hint or ' Look for it with find.'}")
    if path.is_dir():
        raise Refusal(f"{given} is a folder. List it with ls.")
    if not path.is_file():
        raise Refusal(f"{given} is a pipe, socket or device, and not a regular file.")
    if (size := path.stat().st_size) > max_bytes:
        raise Refusal(f"{given} has {size:,} bytes, over the limit of {max_bytes:,}. Use grep.")


def require_text(head: bytes, given: str) -> None:
    if b"\0" in head:
        raise Refusal(f"{given} is a binary file, and not text.")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def with_bytes_spelled(text: str) -> str:
    """Writes each byte that is not UTF-8 as `‹E9›`. Source code has `\\xe9` too often for that."""
    return RAW_BYTE.sub(lambda byte: f"‹{as_bytes(byte[0]).hex().upper()}›", text)


def with_raw_bytes(text: str) -> str:
    """Undoes `with_bytes_spelled`."""
    return _SPELLED_BYTE.sub(lambda byte: chr(0xDC00 + int(byte[1], 16)), text)


def with_line_ends_of(model: str, text: str) -> str:
    uses_crlf = model.count("\r\n") * 2 > model.count("\n")
    return re.sub(r"\r?\n", "\r\n", text) if uses_crlf else text


def in_the_form_of(old: str, content: str) -> str:
    """Gives new content what `read` does not show of the old: its BOM and its line ends."""
    bom = _BOM if old.startswith(_BOM) else ""
    new = with_line_ends_of(old, content.removeprefix(bom))
    if 0 < old.count("\r\n") < old.count("\n"):
        new = _with_mixed_line_ends_of(old.removeprefix(bom), new)
    return bom + new


def _with_mixed_line_ends_of(old: str, new: str) -> str:
    """Each line that is kept ends as it did before."""
    ends: defaultdict[str, deque[str]] = defaultdict(deque)
    for text, end in _LINE.findall(old):
        ends[text].append(end)

    def restore(line: re.Match[str]) -> str:
        earlier = ends[line[1]]
        return line[1] + earlier.popleft() if earlier else line[0]

    return _LINE.sub(restore, new)
