"""Turning `/name arguments` into the request that the saved prompt stands for."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from swarm_tui.conventions.mentions import mentioned_file, mentions_in
from swarm_tui.conventions.saved_prompts import MAX_CHARS, SavedPrompt
from swarm_tui.conventions.sharing import LeftOut, read_shareable
from swarm_tui.conventions.skills import where_its_files_are
from swarm_tui.markdown import fenced
from swarm_tui.settings.agent_file import names_in
from swarm_tui.settings.places import Place, repository_folders
from swarm_tui.workspace.placeholders import filled

STANDS_FOR = "\n\nThat command stands for the following request.\n\n"
"""In the user's message, this comes between the line that was typed and what it became."""
_ALL = "$ARGUMENTS"
_SHELL_COMMAND = re.compile(
    r"(?<!\S)!`([^`\n]+)`|^```![ \t]*\n(.*?)\n```", re.MULTILINE | re.DOTALL
)
_WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")
# An amount such as $5.50 or $100 is no placeholder.
_PLACEHOLDER = re.compile(r"\\?\$(?:ARGUMENTS\[\d+\]|\d(?![.,]?\d)|[A-Za-z_]\w*|\{CLAUDE_\w+\})")


class Expansion:
    """One use of a saved prompt. Making it reads files, and runs nothing."""

    def __init__(self, prompt: SavedPrompt, line: str, workspace: Path) -> None:
        self.prompt = prompt
        self.line = line
        self.left_out: list[LeftOut] = []
        self._workspace = workspace
        self._top = repository_folders(workspace)[-1].path
        self._arguments = "".join(line.split(None, 1)[1:])
        self._words = ["".join(groups) for groups in _WORD.findall(self._arguments)]
        self._used = set(_PLACEHOLDER.findall(prompt.body))
        self._positions = self._word_positions()
        self._values = self._placeholder_values()
        # The file is taken apart first, so that nothing in the arguments can become a command.
        pieces = _SHELL_COMMAND.split(prompt.body)
        self._texts = [_PLACEHOLDER.sub(self._value_of, text) for text in pieces[::3]]
        written = [
            inline or block for inline, block in zip(pieces[1::3], pieces[2::3], strict=True)
        ]
        self.shell_commands = [self._runnable(command or "") for command in written]
        self._ending = [self._unplaced_arguments(), *self._attachments()]
        if prompt.folder:
            self._ending.append(where_its_files_are(prompt))

    def message(self, outputs: Sequence[str] = ()) -> str:
        """Return what the model is told, given the output of each of `shell_commands`."""
        request = self._texts[0]
        for output, text in zip(outputs, self._texts[1:], strict=True):
            request += f"\n{fenced(output)}\n{text}"
        return self.line + STANDS_FOR + "\n\n".join(filter(None, [request, *self._ending]))

    def _word_positions(self) -> dict[str, int]:
        """Return which word of the arguments each placeholder stands for."""
        # Claude Code once counted from $1, as opencode and Codex do, and now counts from $0.
        counts_from_zero = any(name == "$0" or name.endswith("]") for name in self._used)
        first = 0 if counts_from_zero else 1
        positions = {}
        for position in range(min(len(self._words), 100)):
            positions[f"${first + position}"] = positions[f"{_ALL}[{position}]"] = position
        for position, name in enumerate(names_in(self.prompt.fields.get("arguments", ""))):
            positions[f"${name}"] = position
        return positions

    def _placeholder_values(self) -> dict[str, str]:
        words = dict(enumerate(self._words))
        values = {name: words.get(position, "") for name, position in self._positions.items()}
        return values | {
            _ALL: self._arguments,
            "${CLAUDE_PROJECT_DIR}": str(self._top),
            "${CLAUDE_SKILL_DIR}": self.prompt.folder or str(self.prompt.place.path.parent),
        }

    def _value_of(self, match: re.Match[str]) -> str:
        name = match[0].removeprefix("\\")
        if name != match[0]:
            return name if name in self._values or name[1].isdigit() else match[0]
        return self._values.get(name, name)

    def _runnable(self, command: str) -> str:
        """The values go into variables, so that the shell never takes one for a command."""
        names = sorted(self._values.keys() & set(_PLACEHOLDER.findall(command)), reverse=True)
        assignments = []
        for number, name in enumerate(names, 1):
            variable = f"${{VALUE_{number}}}"
            assignments.append(f"VALUE_{number}={shlex.quote(self._values[name])}")
            # Outside quotes, all the arguments together are several words, or none.
            bare = variable if name == _ALL else f'"{variable}"'
            command = filled(command, name, {"": bare, '"': variable, "'": f"'\"{variable}\"'"})
        return "; ".join([*assignments, command])

    def _unplaced_arguments(self) -> str:
        placed = {position for name, position in self._positions.items() if name in self._used}
        if _ALL in self._used or placed.issuperset(range(len(self._words))):
            return ""
        return f"ARGUMENTS: {self._arguments}"

    def _attachments(self) -> list[str]:
        blocks = []
        room = MAX_CHARS
        for name in mentions_in("`".join(self._texts)):
            place = self._mentioned(name)
            if place is None:
                continue
            try:
                text = read_shareable(place)
                if len(text) > room:
                    raise ValueError(f"a command attaches at most {MAX_CHARS:,} characters")
            except ValueError as error:
                self.left_out.append(LeftOut(f"@{name}", str(error)))
                blocks.append(f"[{self.left_out[-1]}]")
            else:
                room -= len(text)
                blocks.append(f'<file path="{name}">\n{text.rstrip()}\n</file>')
        return blocks

    def _mentioned(self, name: str) -> Place | None:
        own = self.prompt.place
        for folder in (self._workspace, self._top, own.path.parent):
            path = mentioned_file(name, folder)
            if path:
                # The user's own command may name any file, but a link in a clone is not theirs.
                return Place(path, self._top if path.is_relative_to(self._top) else own.top)
        return None
