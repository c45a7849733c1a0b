"""`grep` and `find`."""

import asyncio

from swarm_tui.errors import Refusal
from swarm_tui.text import one_line
from swarm_tui.tools.document import with_bytes_spelled
from swarm_tui.tools.protocol import MAX_OUTPUT_CHARS, Arguments, ToolContext, ToolOutput, tool
from swarm_tui.tools.read import listed, permitted_path
from swarm_tui.workspace.listing import list_files, matching, ripgrep_command
from swarm_tui.workspace.process import child_process
from swarm_tui.workspace.root import is_secret

MAX_MATCHES = 200
MAX_LINES_WITH_CONTEXT = 600
MAX_CONTEXT = 50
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
    context: int = 0
    ignore_case: bool = False
    literal: bool = False
    files_only: bool = False
    offset: int = 0


async def grep(arguments: Grep, context: ToolContext) -> ToolOutput:
    """Search files for the regular expression `pattern` (no look-around; \\n spans lines), and
    get path:line:text. `path` is a file or folder, and `glob` picks files, as in *.py or !tests/**.
    `context` adds that many lines around each match. `ignore_case` ignores case, `literal` takes
    the pattern as plain text, and `files_only` gives path:count. A call returns 200 lines, or 600
    with context; `offset` skips that many. It skips binary, secret and git-ignored files.
    """
    within = await _search_path("grep", arguments.path, context)
    command = ripgrep_command(context.root.path, *_grep_options(arguments))
    offset = max(0, arguments.offset)
    most = MAX_LINES_WITH_CONTEXT if arguments.context > 0 else MAX_MATCHES
    shown: list[str] = []
    room = MAX_OUTPUT_CHARS
    async with child_process([*command, "--", f"./{within}"], context.root.path) as search:
        position = 0
        async for raw in search.output:
            if position == 0 and raw.startswith(b"rg: "):
                problem = (raw[4:] + await search.output.read(1000)).decode(errors="replace")
                raise Refusal(f"Fix the pattern or glob, or set literal. {one_line(problem, 400)}")
            position += 1
            if position <= offset:
                continue
            line = with_bytes_spelled(raw.decode(errors="surrogateescape")).rstrip("\r\n")
            room -= len(line)
            if len(shown) == most or room < 0:
                rest = offset + len(shown)
                shown.append(f"[There are more matches. Narrow the search, or use offset={rest}.]")
                break
            shown.append(line.removeprefix("./").removeprefix("./"))
    return ToolOutput("\n".join(shown) or ("[No more matches.]" if offset else "[No matches.]"))


def _grep_options(arguments: Grep) -> list[str]:
    # The order must be the same from call to call, or an offset would mean nothing.
    options = ["--sort=path", "--line-number", "--with-filename", "--no-heading", "--crlf"]
    options += [f"--max-columns={MAX_MATCH_CHARS}", "--max-columns-preview", "--max-filesize=200M"]
    options.append(f"--context={min(max(0, arguments.context), MAX_CONTEXT)}")
    if arguments.glob:
        options.append(f"--glob={arguments.glob}")
    if arguments.ignore_case:
        options.append("--ignore-case")
    if arguments.files_only:
        options.append("--count")
    if "\n" in arguments.pattern or ("\\n" in arguments.pattern and not arguments.literal):
        options.append("--multiline")
    if arguments.literal:
        options.append("--fixed-strings")
    return [*options, f"--regexp={arguments.pattern}"]


class Find(Arguments):
    pattern: str
    path: str = "."


async def find(arguments: Find, context: ToolContext) -> ToolOutput:
    """Find files whose path matches the glob `pattern`, such as *.py (at any depth) or
    src/**/*.{ts,tsx}, below the folder `path`. It returns up to 500, and skips what grep skips.
    """
    within = await _search_path("find", arguments.path, context)

    def search() -> list[str]:
        prefix = "" if within == "." else f"{within}/"
        below = [name.removeprefix(prefix) for name in list_files(context.root.path, within)]
        pattern = arguments.pattern.removeprefix(prefix)
        return [prefix + name for name in matching(below, pattern, at_any_depth=True)]

    return listed(await asyncio.to_thread(search), "[No file matches.]")


GREP = tool("grep", grep, concurrent=True)
FIND = tool("find", find, concurrent=True)
