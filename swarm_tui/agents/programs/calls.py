"""A program's own tool calls, in the form of ours."""

import json
import re
import secrets
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

from acp import schema

from swarm_tui.agents.programs.link import dig
from swarm_tui.errors import Refusal
from swarm_tui.messages import ToolCall
from swarm_tui.records import Todo
from swarm_tui.settings.programs import SERVER, Program
from swarm_tui.text import clip_middle, one_line
from swarm_tui.tools.edit import diff_of
from swarm_tui.tools.protocol import MAX_OUTPUT_CHARS
from swarm_tui.workspace.permissions import Action
from swarm_tui.workspace.root import Root

Update = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate
_OUR_NAMES = {"execute": "bash", "search": "grep", "delete": "edit", "move": "edit"}
_FIELDS = ("title", "kind", "status", "locations", "raw_input", "raw_output")
_TERMINAL_OUTPUT = ("terminal_output", "terminal_output_delta")
"""Codex sends what a command prints under these names, piece by piece."""
_FENCED = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)
# Such as `mcp__swarm__board_post`, `swarm_board_post` and `board_post(kind: result)`.
_SERVED = re.compile(rf"(?:(?:mcp[\W_]*)?{SERVER}[\W_]+)?(\w+)(?: ?\(.*)?", re.DOTALL)


def new_call_id() -> str:
    """A program's own ids may be too long for a provider, should one of our models take over."""
    return f"call_{secrets.token_hex(8)}"


@dataclass
class Call:
    """All that a program has said of one call so far."""

    folder: Path
    """Where the program finds the workspace."""
    id: str = field(default_factory=new_call_id)
    title: str = ""
    kind: str = "other"
    status: str = "pending"
    locations: list[schema.ToolCallLocation] = field(default_factory=list)
    raw_input: Any = None
    raw_output: Any = None
    edits: list[schema.FileEditToolCallContent] = field(default_factory=list)
    text: str = ""

    def take(self, update: Update) -> None:
        for name in _FIELDS:
            if value := getattr(update, name):
                setattr(self, name, value)
        content = update.content or ()
        edits = [part for part in content if isinstance(part, schema.FileEditToolCallContent)]
        blocks = [getattr(getattr(part, "content", None), "text", "") for part in content]
        self.edits = edits or self.edits
        for name in _TERMINAL_OUTPUT:
            if isinstance(more := dig(update.field_meta, name, "data"), str):
                self.text = clip_middle(self.text + more, MAX_OUTPUT_CHARS)
        # Before a call has run, its text only describes it.
        if self.status != "pending":
            self.text = "\n".join(filter(None, blocks)) or self.text

    @property
    def is_over(self) -> bool:
        return self.status in ("completed", "failed")

    @property
    def name(self) -> str:
        return _OUR_NAMES.get(self.kind, self.kind if self.kind != "other" else "tool")

    def is_one_of(self, served: Collection[str]) -> bool:
        """Say whether it looks like a call of a tool of ours. That only keeps it from showing twice."""
        match = _SERVED.fullmatch(self.title)
        has_effects = self.edits or dig(self.raw_input, "command")
        return bool(match and match[1] in served) and not has_effects

    @property
    def paths(self) -> list[str]:
        given = [Path(each.path) for each in self.edits or self.locations]
        inside = (p.relative_to(self.folder) if p.is_relative_to(self.folder) else p for p in given)
        return list(dict.fromkeys(map(str, inside)))

    @property
    def command(self) -> str:
        command = dig(self.raw_input, "command")
        return command if isinstance(command, str) else self.title

    @property
    def diff(self) -> str:
        return "\n".join(self._diffs())

    def _diffs(self) -> Iterator[str]:
        for edit in self.edits:
            name = edit.path.removeprefix(f"{self.folder}/")
            yield diff_of(name, edit.old_text or "", edit.new_text)

    @property
    def output(self) -> str:
        raw = dig(self.raw_output, "formatted_output") or self.raw_output
        text = self.text or (raw if isinstance(raw, str) else "")
        fenced = _FENCED.fullmatch(text)
        # Gemini CLI pads each line to the width of a terminal.
        lines = [line.rstrip(" ") for line in (fenced[1] if fenced else text).split("\n")]
        return clip_middle("\n".join(lines), MAX_OUTPUT_CHARS) or "[No output.]"

    @property
    def todos(self) -> tuple[Todo, ...]:
        """opencode shows its plan only as the arguments of a call."""
        listed = dig(self.raw_input, "todos")
        entries = listed if isinstance(listed, list) else []
        return tuple(
            Todo(str(dig(entry, "content")), dig(entry, "status"))
            for entry in entries
            if dig(entry, "status") in ("pending", "in_progress", "completed")
        )

    def as_ours(self) -> ToolCall:
        if self.name == "bash":
            arguments = {"command": self.command}
        elif self.name in ("read", "edit") and self.paths:
            arguments = {"path": ", ".join(self.paths)}
        else:
            arguments = {"query": self.title}
        return ToolCall(self.id, self.name, json.dumps(arguments))

    def as_action(self, program: Program, root: Root) -> Action:
        name = program.name
        if self.name == "bash":
            title = "run a command, with the network and its login in reach"
            return Action(name, "command", title, self.command, has_network=True)
        arguments = json.dumps(self.raw_input or self.title, indent=2, ensure_ascii=False)
        if self.name == "edit" and self.edits:
            title = f"edit {one_line(', '.join(self.paths))}"
            if all(_is_plain_file(path, program, root) for path in self.paths):
                return Action("edit", "edit", title, self.diff, also_called=("write", name))
            return Action(name, "edit", title, self.diff, has_network=True)
        return Action(name, "mcp", f"use {one_line(self.title)}", arguments, has_network=True)


def _is_plain_file(path: str, program: Program, root: Root) -> bool:
    """A program runs commands that its config names, so an edit to that is as good as a command."""
    try:
        relative = PurePath(root.relative(root.resolve(path)).lower())
    except Refusal:
        return False
    is_hidden = any(part.startswith(".") for part in relative.parts)
    return not (is_hidden or any(map(relative.match, program.project_config)))
