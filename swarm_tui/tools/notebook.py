"""A Jupyter notebook as plain text that can be edited, and the way back to its JSON.

A line such as `‹cell 3: code›` begins each cell. The number ties the text below it to the stored
cell, whose outputs and metadata are kept.
"""

import json
import re
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Self
from uuid import uuid4

from swarm_tui.errors import Refusal
from swarm_tui.text import printable

SUFFIX = ".ipynb"
EMPTY = '{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'
NOTE = (
    "[A notebook, shown as cells. edit and write take this same form. To add a cell, put in a line "
    "‹cell: code› or ‹cell: markdown›. ‹out› lines sum up stored outputs, and cannot be changed.]"
)
OUTPUT_LINES = 12
OUTPUT_LINE_CHARS = 200
_OUTPUT_MARK = "‹out›"
_HEADING = re.compile(r"^‹cell(?: (\d{1,9}))?: (code|markdown|raw)›[ \t]*(?:\n|\Z)", re.MULTILINE)
_OUTPUT_LINE = re.compile(rf"^{_OUTPUT_MARK}.*\n?", re.MULTILINE)
_BASE64 = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]{100,}|[A-Za-z0-9+/]{1000,}=*")
_PLACEHOLDER = re.compile(r"‹data \w{8}›")
Cell = dict[str, Any]


@dataclass(frozen=True)
class Notebook:
    stored: str
    fields: dict[str, Any]
    text: str

    @classmethod
    def parse(cls, stored: str) -> Self | None:
        """Returns None for what cannot be shown as cells. That is plain text, which can be mended."""
        try:
            fields = json.loads(stored.removeprefix("\ufeff"))
            cells = fields["cells"]
            text = "".join(_shown(number, cell) for number, cell in enumerate(cells, 1))
            notebook = cls(stored, fields, text)
            # A cell may itself hold a line that looks like one of our marks.
            return notebook if notebook._cells_in(text) == cells else None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, Refusal):
            return None

    @property
    def has_outputs(self) -> bool:
        return any(cell.get("outputs") for cell in self.fields["cells"])

    def stored_with(self, text: str) -> str:
        """Returns the JSON with the cells of `text`, laid out as it was."""
        cells = self._cells_in(text)
        if cells == self.fields["cells"]:
            return self.stored
        indent = re.match(r"\ufeff?\{\r?\n([ \t]*)", self.stored)
        written = json.dumps(
            self.fields | {"cells": cells},
            indent=indent[1] if indent else None,
            ensure_ascii=self.stored.isascii() and bool(re.search(r"\\u(?!00[01])", self.stored)),
        )
        # Half of a surrogate pair, which an output may hold, can be stored only as an escape.
        written = written.encode(errors="backslashreplace").decode()
        return written + ("\n" if self.stored.endswith("\n") else "")

    def _cells_in(self, text: str) -> list[Cell]:
        before, *parts = _HEADING.split(text)
        if before.strip():
            raise Refusal("A notebook's text must begin with a line such as ‹cell: code›.")
        unused = dict(enumerate(self.fields["cells"], 1))
        sources = "\n".join(_joined(cell["source"]) for cell in unused.values())
        left_out = {_placeholder(data): data[0] for data in _BASE64.finditer(sources)}
        cells = []
        for number, kind, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            source = _OUTPUT_LINE.sub("", body).removesuffix("\n")
            source = _PLACEHOLDER.sub(lambda mark: left_out.get(mark[0], mark[0]), source)
            cell = unused.pop(int(number or 0), None)
            if cell is None or cell["cell_type"] != kind:
                cell = self._new_cell(kind, cell or {})
            if source != _joined(cell["source"]):
                cell = cell | {"source": re.findall(r".*\n|.+", source)}
            cells.append(cell)
        return cells

    def _new_cell(self, kind: str, replaced: Cell) -> Cell:
        cell: Cell = {"cell_type": kind, "metadata": replaced.get("metadata", {}), "source": []}
        if self.fields.get("nbformat_minor", 0) >= 5:  # Earlier formats forbid an id.
            cell["id"] = replaced.get("id") or uuid4().hex[:8]
        if kind == "code":
            cell |= {"execution_count": None, "outputs": []}
        return dict(sorted(cell.items()))


def _joined(text: str | list[str]) -> str:
    return "".join(text)


def _placeholder(data: re.Match[str]) -> str:
    return f"‹data {sha256(data[0].encode()).hexdigest()[:8]}›"


def _shown(number: int, cell: Cell) -> str:
    source = _BASE64.sub(_placeholder, _joined(cell["source"]))
    outputs = [line for output in cell.get("outputs", ()) for line in _output_lines(output)]
    if len(outputs) > OUTPUT_LINES:
        half = OUTPUT_LINES // 2
        outputs[half:-half] = [f"[… {len(outputs) - OUTPUT_LINES:,} more lines]"]
    lines = [f"‹cell {number}: {cell['cell_type']}›", source]
    lines += [f"{_OUTPUT_MARK} {line}" for line in outputs]
    return "\n".join(lines) + "\n"


def _output_lines(output: dict[str, Any]) -> list[str]:
    data = output.get("data", {})
    if output.get("output_type") == "error":
        text = "\n".join([*output.get("traceback", ()), f"{output['ename']}: {output['evalue']}"])
    else:
        text = _joined(output.get("text") or data.get("text/plain", ""))
    lines = _BASE64.sub("[data]", printable(text)).splitlines()
    lines = [line[:OUTPUT_LINE_CHARS] + "…" * (len(line) > OUTPUT_LINE_CHARS) for line in lines]
    return lines + [f"[{kind}, not shown]" for kind in data if kind != "text/plain"]
