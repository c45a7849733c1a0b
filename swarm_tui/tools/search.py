"""`grep` and `find`."""

import asyncio

from swarm_tui.errors import Refusal
from swarm_tui.text import one_line
from swarm_tui.tools.protocol import MAX_OUTPUT_CHARS, Arguments, ToolContext, ToolOutput, tool
from swarm_tui.tools.read import listed, permitted_path
from swarm_tui.workspace.listing import list_files, matching, ripgrep_command
from swarm_tui.workspace.process import child_process
from swarm_tui.workspace.root import is_secret

MAX_MATCHES = 200
MAX_MATCH_CHARS = 300


async def _search_path(name: str, given: str, context: ToolContext) -> str:
    path = await permitted_path(name, given, context)
    relative = context.root.relative(path)
    if not (path.is_dir() or path.is_file()):
        raise Refusal(f"There is no folder or regular file {given}.")
    if path.is_dir() and is_secret(f"{relative}/"):
        raise Refusal(f"{given} holds secrets, so it is not searched.")
    return relative


class Grep(Arguments):
    pattern: str
    path: str = "."
    glob: str = ""


async def grep(arguments: Grep, context: ToolContext) -> ToolOutput:
    """Search file contents for a regular expression."""
    within = await _search_path("grep", arguments.path, context)
    command = ripgrep_command(
        context.root.path,
        *("--line-number", "--with-filename", "--no-heading", "--crlf"),
        *(f"--max-columns={MAX_MATCH_CHARS}", "--max-columns-preview", "--max-filesize=200M"),
        *([f"--glob={arguments.glob}"] if arguments.glob else []),
        f"--regexp={arguments.pattern}",
    )
    found = b""
    async with child_process([*command, "--", f"./{within}"], context.root.path) as search:
        while block := await search.output.read(MAX_OUTPUT_CHARS):
            found += block
            if found.count(b"\n") > MAX_MATCHES or len(found) > MAX_OUTPUT_CHARS:
                break
    text = found[:MAX_OUTPUT_CHARS].decode(errors="replace")
    if text.startswith("rg: "):
        raise Refusal(f"Fix the pattern or glob. {one_line(text[4:], 400)}")
    lines = [line.removeprefix("./").removeprefix("./").rstrip() for line in text.split("\n")[:-1]]
    # Stable, so each file's lines keep their order while the files get one.
    shown = sorted(lines[:MAX_MATCHES], key=lambda line: line.partition(":")[0])
    if len(lines) > MAX_MATCHES or len(found) > MAX_OUTPUT_CHARS:
        shown.append("[There are more matches. Narrow the pattern, the path or the glob.]")
    return ToolOutput("\n".join(shown) or "[No matches.]")


class Find(Arguments):
    pattern: str
    path: str = "."


async def find(arguments: Find, context: ToolContext) -> ToolOutput:
    """Find files by glob."""
    within = await _search_path("find", arguments.path, context)

    def search() -> list[str]:
        prefix = "" if within == "." else f"{within}/"
        below = [name.removeprefix(prefix) for name in list_files(context.root.path, within)]
        pattern = arguments.pattern.removeprefix(prefix)
        return [prefix + name for name in matching(below, pattern, at_any_depth=True)]

    return listed(await asyncio.to_thread(search), "[No file matches.]")


GREP = tool("grep", grep, concurrent=True)
FIND = tool("find", find, concurrent=True)
