"""How the agent files of Claude Code, opencode and Copilot say which tools an agent has."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from swarm_tui.settings.agent_file import AgentFile, is_true, names_in

_THEIR_NAMES = {
    # Our tools, and the names that stand for them elsewhere, in lower case.
    "read": "notebookread view readfile read/readfile",
    "grep": "textsearch search/textsearch",
    "find": "glob filesearch search/filesearch",
    "ls": "list listdirectory search/listdirectory",
    "read grep find ls": "search codebase search/codebase",
    "write": "create createfile edit/createfile",
    "edit": "multiedit patch apply_patch",
    "write edit": "editfiles edit/editfiles",
    "bash": (
        "shell execute runcommands terminalcommand runinterminal execute/runinterminal "
        "runcommands/runinterminal"
    ),
    "web_fetch": "webfetch web fetch web/fetch",
    "todo": "todowrite todoread todos",
    "diff": "changes search/changes",
}
_OUR_NAMES = {
    name: ours.split() for ours, theirs in _THEIR_NAMES.items() for name in theirs.split()
}
_PERMISSIONS = ("allow", "ask", "deny")


def our_names(given: str) -> list[str]:
    """Return what a tool's name would be here. The roster checks that there is such a tool."""
    name = given.lower()
    if name in _OUR_NAMES:
        return _OUR_NAMES[name]
    # Copilot writes a server's tools as `server/tool`, and all of them as `server/*`.
    return [name.replace("/", "__").removesuffix("__*")]


def tools_asked_by(file: AgentFile, defaults: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the tools that a file asks for, and those that it bars. Raises `ValueError`."""
    listed = file.fields.get("tools", "")
    barred = names_in(file.fields.get("disallowedtools", ""))
    switches = []
    if _is_a_table_of_switches(listed, file):
        switches = [(name, is_true(value)) for name, value in listed.items()]
        tools = [*defaults, *(name for name, is_on in switches if is_on and "*" not in name)]
        # opencode writes all the tools of a server as `server_*`.
        tools += [name[:-2] for name, is_on in switches if is_on and name.endswith("_*")]
    else:
        tools = list(defaults) if listed == "" else names_in(listed)
    if file.written_for == "copilot" and "edit" in map(str.lower, tools):
        tools.append("write")
    switches += _permissions(file.fields.get("permission") or {})
    if not _is_on("skill", switches):
        barred.append("skill")
    return [name for name in tools if _is_on(name, switches)], barred


def _is_a_table_of_switches(tools: object, file: AgentFile) -> bool:
    """In opencode's table, a tool that is not named stays as it was."""
    if not isinstance(tools, dict):
        return False
    return file.written_for == "opencode" or not all(map(is_true, tools.values()))


def _permissions(permission: object) -> Iterator[tuple[str, bool]]:
    """We cannot deny a part of a tool, so one denied pattern takes away all of it."""
    if isinstance(permission, str) and permission.lower() in _PERMISSIONS:
        permission = {"*": permission}
    if not isinstance(permission, dict):
        raise ValueError("its permission is not a table such as {edit: deny}")
    for name, rule in permission.items():
        answers = rule.values() if isinstance(rule, dict) else [rule]
        yield name, "deny" not in (str(answer).lower() for answer in answers)


def _is_on(tool: str, switches: Sequence[tuple[str, bool]]) -> bool:
    """The last switch that is about a tool decides. Turning `edit` off also turns `write` off."""
    name = our_names(tool)[0]
    is_on = True
    for given, value in switches:
        patterns = [given.lower(), *our_names(given)]
        if given.lower() == "edit" and not value:
            patterns.append("write")
        if any(fnmatchcase(name, p) or p == f"{name}_*" for p in patterns):
            is_on = value
    return is_on
