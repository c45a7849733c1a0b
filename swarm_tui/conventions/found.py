"""All the conventions of one workspace, as they were when its session was opened."""

from collections.abc import Callable, Sequence
from pathlib import Path

from swarm_tui.conventions.instructions import Instructions
from swarm_tui.conventions.saved_prompts import SavedPrompts, find_commands, find_skills
from swarm_tui.errors import Refusal
from swarm_tui.messages import Message, ToolCall
from swarm_tui.models.protocol import arguments_or_nothing
from swarm_tui.text import counted
from swarm_tui.workspace.root import Root

NoteAfter = Callable[[ToolCall, Root, Sequence[Message]], str]
MAX_WARNINGS = 3
_FILE_TOOLS = ("read", "write", "edit", "grep", "find", "ls")
_FURTHER = (
    "[That is the end of the result. The project has further instructions for this path. They "
    "come before more general ones, and also hold for any change that you just made.]"
)


class Conventions:
    """Making this looks only at known names, so the size of the repository does not matter."""

    def __init__(self, workspace: Path) -> None:
        self.instructions = Instructions(workspace)
        self.skills = find_skills(workspace)
        commands = find_commands(workspace)
        typed = [each for each in (*self.skills.prompts, *commands.prompts) if each.is_for_user]
        typed.sort(key=lambda prompt: prompt.place.top is not None)
        self.commands = SavedPrompts(typed, [*self.skills.left_out, *commands.left_out])
        """What the user can start with a slash: commands, and skills too."""
        self.left_out = [*self.instructions.left_out, *self.commands.left_out]

    @property
    def warnings(self) -> list[str]:
        faults = [str(each) for each in self.left_out if each.is_fault]
        if len(faults) <= MAX_WARNINGS:
            return faults
        rest = counted(len(faults) - MAX_WARNINGS, "more file")
        return [*faults[:MAX_WARNINGS], f"`swarm-tui doctor` lists {rest} that did not load."]

    def note_after(
        self,
        call: ToolCall,
        root: Root,
        conversation: Sequence[Message],
        mask: Callable[[str], str],
    ) -> str:
        """Return what to add to a tool's result: the instructions for its path that are new.

        The conversation itself shows what is not new. Whatever a compaction or the end of a key
        takes out of it is therefore given again, and a resume needs no record.
        """
        if call.name not in _FILE_TOOLS:
            return ""
        try:
            path = root.resolve(str(arguments_or_nothing(call).get("path") or "."))
        except Refusal:
            return ""
        files = self.instructions.further_for(root, path).files
        blocks = [mask(file.block) for file in files if file.source != root.relative(path)]
        new = [block for block in blocks if not any(block in said.text for said in conversation)]
        return "\n\n".join(["", _FURTHER, *new]) if new else ""
