"""The `skill` tool. A model sees a short list of the skills, and loads one when it needs it."""

import asyncio
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path

from swarm_tui.conventions.saved_prompts import SavedPrompt, SavedPrompts, users_skill_folders
from swarm_tui.conventions.sharing import read_shareable
from swarm_tui.errors import Refusal, did_you_mean
from swarm_tui.settings.places import Place
from swarm_tui.text import one_line, printable, some_of
from swarm_tui.tools.protocol import (
    MAX_OUTPUT_CHARS,
    Arguments,
    Tool,
    ToolContext,
    ToolOutput,
    tool,
)
from swarm_tui.workspace.hidden import holds_packages
from swarm_tui.workspace.root import is_secret

SKILL = "skill"
MAX_LIST_CHARS = 6000
MAX_FILES_LISTED = 40
MAX_MATCHES = 10
_DESCRIPTION_WIDTHS = (1024, 600, 400, 300, 200, 150, 100, 70, 40)
_NOT_RUN = "Where it says !`command`, nothing was run. Run that yourself if you need its output."


def skill_list(skills: Mapping[str, SavedPrompt]) -> str:
    """The more skills there are, the shorter their descriptions get. In the end names go too."""
    descriptions = {name: skill.description for name, skill in skills.items()}
    for width in _DESCRIPTION_WIDTHS:
        lines = [f"- {name}: {one_line(text, width)}" for name, text in descriptions.items()]
        if sum(len(line) + 1 for line in lines) <= MAX_LIST_CHARS:
            return "\n".join(lines)
    advice = "Give some keywords as the name, to search all the skills and their descriptions."
    names = sorted(skills, key=lambda name: skills[name].place.top is None)  # The project's first.
    shown = len(names)
    while len(text := f"{some_of(names, shown)}\n{advice}") > MAX_LIST_CHARS:
        shown = shown * 9 // 10
    return text


def where_its_files_are(skill: SavedPrompt) -> str:
    files = list(islice(_files_of(skill), MAX_FILES_LISTED + 1))
    if not files:
        return ""
    names = ", ".join(files[:MAX_FILES_LISTED]) + (", …" if files[MAX_FILES_LISTED:] else "")
    return (
        f"This skill's folder is {skill.folder}. Put that before the path of any of its scripts "
        f'that you run. To read one of its files, call skill with name="'
        f'{skill.name}" and file. Its files: {names}'
    )


def _files_of(skill: SavedPrompt) -> Iterator[str]:
    top = skill.place.path.parent
    for folder, folders, files in os.walk(top):
        visible = (name for name in folders if not name.startswith((".", "__pycache__")))
        folders[:] = sorted(name for name in visible if not holds_packages(Path(folder, name)))
        for name in sorted(files):
            path = Path(folder, name)
            if path != skill.place.path and not name.startswith(".") and not is_secret(name):
                yield printable(str(path.relative_to(top)))


def skill_text(skill: SavedPrompt) -> str:
    """Return a skill as a model gets it when the user did not type its name."""
    body = skill.body.replace("${CLAUDE_SKILL_DIR}", skill.folder)
    not_run = _NOT_RUN if "!`" in body or "```!" in body else ""
    parts = (f'<skill name="{skill.name}">\n{body}\n</skill>', where_its_files_are(skill), not_run)
    return "\n".join(filter(None, parts))


def folders_for_sandbox(skills: SavedPrompts) -> tuple[Path, ...]:
    """Return what commands must be able to read to run the scripts of the user's own skills."""
    collections = {folder.real for folder in users_skill_folders()}
    own = (Path(skill.folder) for skill in skills.prompts if not skill.place.top)
    # One mount for a whole collection keeps the sandbox quick with hundreds of skills.
    return tuple(sorted({each.parent if each.parent in collections else each for each in own}))


class Load(Arguments):
    name: str
    file: str = ""
    offset: int = 0


def skill_tools(skills: SavedPrompts, mask: Callable[[str], str]) -> list[Tool]:
    """Return the tool, or nothing if there is no skill that it could be used on."""
    offered = {name: skill for name, skill in skills.by_name().items() if skill.is_for_model}

    async def load(arguments: Load, context: ToolContext) -> ToolOutput:
        """Load a skill: instructions that the user or the project wrote for one kind of task. If
        your task fits a skill below, load it by its name before you begin, and follow it. With
        file, you get another file from the skill's folder instead, from the character at offset.
        """
        skill = skills.find(arguments.name)
        if skill is None:
            raise Refusal(_no_such_skill(arguments.name, offered))
        if arguments.file:
            return ToolOutput(await asyncio.to_thread(_read_file, skill, arguments))
        if not skill.is_for_model:
            raise Refusal(f"Only the user can start this skill, by typing /{skill.name}.")
        return ToolOutput(await asyncio.to_thread(skill_text, skill))

    # A skill that only the user starts may still have files for the model to read.
    if not offered and not any(any(_files_of(skill)) for skill in skills.prompts):
        return []
    made = tool(SKILL, load, concurrent=True, uses_files=False)
    description = f"{made.spec.description}\nThe skills:\n{mask(skill_list(offered)) or 'none'}"
    return [replace(made, spec=replace(made.spec, description=description))]


def _no_such_skill(query: str, offered: Mapping[str, SavedPrompt]) -> str:
    words = re.findall(r"\w{3,}", query.lower())
    lines = {name: f"- {name}: {one_line(s.description, 300)}" for name, s in offered.items()}
    scores = {name: sum(word in line.lower() for word in words) for name, line in lines.items()}
    best = sorted(filter(scores.get, scores), key=lambda name: -scores[name])[:MAX_MATCHES]
    if not best:
        return f"There is no skill {query!r}.{did_you_mean(query, offered) or ' Do without one.'}"
    return "\n".join([f"No skill is named {query!r}. These match:", *map(lines.__getitem__, best)])


def _read_file(skill: SavedPrompt, arguments: Load) -> str:
    folder = Place(skill.place.path.parent).real
    try:
        place = Place(folder / arguments.file.removeprefix(f"{skill.folder}/"), skill.place.top)
        if not place.real.is_relative_to(folder):
            raise ValueError("it is outside the skill's folder")
        if place.real == skill.place.real and not skill.is_for_model:
            raise ValueError("only the user can start this skill")
        text = read_shareable(place)
    except ValueError as error:
        raise Refusal(f"{arguments.file} cannot be read: {error}.") from None
    start = max(0, arguments.offset)
    end = start + MAX_OUTPUT_CHARS
    more = f"\n[For more, use offset={end}.]" if end < len(text) else ""
    return text[start:end] + more or "[There is no text here.]"
