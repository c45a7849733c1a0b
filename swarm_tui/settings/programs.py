"""The agent programs that can be members, and all that differs between them."""

import json
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from swarm_tui.errors import UsageError, did_you_mean
from swarm_tui.records import AgentType
from swarm_tui.settings.agent_file import slug
from swarm_tui.settings.schema import Settings

PREFIX = "program:"
"""A member whose model is `program:NAME` is run by that program."""
SERVER = "swarm"
"""The name of the MCP server that gives a program the board."""
RANDOM = "{random}"
"""A variable with this value gets a new secret at each start."""
_SECRET_VARIABLE = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_UNSET = re.compile(r"\$\{\w+\}")
_MOVED_BY = {
    ".claude/": "CLAUDE_CONFIG_DIR",
    ".codex/": "CODEX_HOME",
    ".config/": "XDG_CONFIG_HOME",
    ".local/share/": "XDG_DATA_HOME",
    ".local/state/": "XDG_STATE_HOME",
}


@dataclass(frozen=True)
class Program:
    name: str
    title: str
    command: str
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    """The `_meta` of its session."""
    asking_mode: str | None = None
    """The mode of a session in which it asks before it acts."""
    free_mode: str | None = None
    """The mode to use in its place when the user has given it leave for everything."""
    advice: str = ""
    """What its model is told about asking for approval."""

    package: str = ""
    oldest_version: str = ""
    """An older one is not known to obey the switches in this table."""
    sign_in: str = "Start it in a terminal and sign in, and name its files in the setting programs"

    logins: tuple[str, ...] = ()
    """Paths from the home, which it may write so that it can renew its tokens."""
    files: tuple[str, ...] = ()
    """Paths from the home, which it may only read, since they can name commands to run."""
    guides: tuple[str, ...] = ()
    """Like `files`, but instructions and skills, which hold no keys and are hidden from nobody."""
    variables: tuple[str, ...] = ()
    """The user's environment variables that are meant for it alone."""

    project_config: tuple[str, ...] = ()
    """Globs for the files by which a repository can make it run commands."""
    untrusted_env: Mapping[str, str] = field(default_factory=dict)
    untrusted_options: Mapping[str, Any] | None = None
    untrusted_covers: tuple[str, ...] = ()
    """Paths of the repository to hide from a program that has no switch for ignoring them."""

    second_prompt_joins: bool = False
    """A prompt that is sent during a turn becomes a part of that turn."""
    counts_whole_turn: bool = True
    priced_like: str | None = None
    """The provider whose usual model prices its tokens, when it names none with a known price."""

    @property
    def how_to_install(self) -> str:
        if not self.package:
            return f"Check programs.{self.name}.command in your config"
        return f"With Node 22 or newer, run `npm install -g {self.package}@latest`"


def _under(folder: str, names: str) -> tuple[str, ...]:
    return tuple(f"{folder}/{name}" for name in names.split())


_CLAUDE_OPTIONS = {
    "allowedTools": [f"mcp__{SERVER}"],
    # Its own subagents would work and spend out of sight.
    "disallowedTools": ["Agent", "Workflow"],
}
_CLAUDE_UNTRUSTED = _CLAUDE_OPTIONS | {"settingSources": ["user"], "strictMcpConfig": True}
_CODEX_CONFIG = {
    "agents.enabled": False,
    "features.code_mode.direct_only_tool_namespaces": [f"mcp__{SERVER}"],
}
_OPENCODE_PERMISSIONS = {"edit": "ask", "bash": "ask", "webfetch": "ask", "task": "deny"}
_KNOWN = (
    Program(
        "claude",
        "Claude Code",
        "claude-agent-acp",
        options={"claudeCode": {"options": _CLAUDE_OPTIONS}},
        asking_mode="default",
        package="@agentclientprotocol/claude-agent-acp",
        oldest_version="0.117",
        sign_in="Run `claude` and sign in",
        logins=(".claude/.credentials.json",),
        files=(".claude.json", ".claude/settings.json"),
        guides=_under(".claude", "CLAUDE.md hooks rules skills"),
        variables=("CLAUDE_CODE_OAUTH_TOKEN",),
        project_config=(".claude/settings*.json", ".mcp.json"),
        untrusted_options={"claudeCode": {"options": _CLAUDE_UNTRUSTED}},
        priced_like="anthropic",
    ),
    Program(
        "codex",
        "Codex",
        "codex-acp",
        env={"CODEX_CONFIG": json.dumps(_CODEX_CONFIG), "INITIAL_AGENT_MODE": "read-only"},
        asking_mode="read-only",
        free_mode="agent-full-access",
        advice=(
            "If your sandbox is read-only or cannot start, run each command that needs more with "
            "escalated permissions. That asks the user."
        ),
        package="@agentclientprotocol/codex-acp",
        oldest_version="2.14",
        sign_in="Run `codex login`",
        logins=(".codex/auth.json",),
        files=(".codex/config.toml",),
        guides=_under(".codex", "AGENTS.md rules"),
        variables=("CODEX_API_KEY",),
        project_config=(".codex/*.toml", ".codex/*.json", ".codex/rules/*"),
        untrusted_covers=(".codex",),
        priced_like="openai",
    ),
    Program(
        "opencode",
        "opencode",
        "opencode",
        ("acp",),
        env={
            "OPENCODE_PERMISSION": json.dumps(_OPENCODE_PERMISSIONS),
            # It opens a port of its own, through which any other member could drive it.
            "OPENCODE_SERVER_PASSWORD": RANDOM,
        },
        package="opencode-ai",
        oldest_version="1.19",
        sign_in="Run `opencode auth login`",
        files=(
            # An entry in its login can name a server whose config it then obeys.
            ".local/share/opencode/auth.json",
            ".local/state/opencode/model.json",
            *_under(".config/opencode", "opencode.json opencode.jsonc"),
        ),
        guides=_under(".config/opencode", "AGENTS.md skills"),
        variables=("OPENCODE_API_KEY",),
        project_config=("opencode.json*", ".opencode/*.json*", ".opencode/*/*.[jt]s"),
        untrusted_env={"OPENCODE_DISABLE_PROJECT_CONFIG": "1"},
        second_prompt_joins=True,
        counts_whole_turn=False,
    ),
    Program(
        "gemini",
        "Gemini CLI",
        "gemini",
        ("--acp", "--allowed-mcp-server-names", SERVER, "--allowed-tools", "write_todos"),
        # In a folder that it does not trust, it would not connect to the board.
        env={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
        asking_mode="default",
        package="@google/gemini-cli",
        oldest_version="0.72",
        sign_in="Run `gemini` and sign in",
        logins=(".gemini/oauth_creds.json",),
        files=_under(".gemini", "settings.json google_accounts.json gemini-credentials.json .env"),
        guides=(".gemini/GEMINI.md",),
        variables=("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"),
        project_config=(".gemini/*.json", ".gemini/.env", ".gemini/policies/*"),
        untrusted_covers=(".gemini", ".env"),
        priced_like="gemini",
    ),
)
KNOWN = {program.name: program for program in _KNOWN}


def is_program(model: str | None) -> bool:
    return (model or "").startswith(PREFIX)


def all_programs(settings: Settings) -> dict[str, Program]:
    """Return the known programs as the setting `programs` changes them, and those that it adds."""
    programs = dict(KNOWN)
    for given, entry in settings.programs.items():
        name = slug(given) or "program"
        program = programs.get(name) or Program(name, given, given)
        if entry.command:
            # Another command has a source and version numbers of its own.
            program = replace(program, command=entry.command, package="", oldest_version="")
        env = {variable: os.path.expandvars(value) for variable, value in entry.env.items()}
        # A key that is not set is left out, so that the program falls back on its login.
        env = {variable: value for variable, value in env.items() if not _UNSET.fullmatch(value)}
        programs[name] = replace(
            program,
            args=(*program.args, *entry.args),
            env={**program.env, **env},
            files=(*program.files, *entry.files),
        )
    return programs


def program_of(model: str, settings: Settings) -> Program:
    name, programs = slug(model.removeprefix(PREFIX)), all_programs(settings)
    if name not in programs:
        raise UsageError(
            f"There is no agent program {name!r}.{did_you_mean(name, programs)} "
            f"There are {', '.join(programs)}, and the setting programs adds others."
        )
    return programs[name]


def as_agent_type(program: Program, worker: AgentType) -> AgentType:
    description = f"A worker that is the program {program.title}. Use it only if the user names it."
    return AgentType(program.name, worker.prompt, description, worker.tools, PREFIX + program.name)


def find_command(program: Program) -> Path | None:
    # A relative entry of the PATH would let a repository bring a program of its own.
    folders = filter(os.path.isabs, os.get_exec_path())
    command = str(Path(program.command).expanduser())
    found = shutil.which(command, path=os.pathsep.join(folders))
    return Path(found).absolute() if found else None


def installed(settings: Settings) -> list[Program]:
    return [program for program in all_programs(settings).values() if find_command(program)]


def about_programs(settings: Settings) -> str:
    """Return a sentence on the programs that are installed, or nothing."""
    programs = installed(settings)
    if not programs:
        return ""
    titles = ", ".join(program.title for program in programs)
    names = ",".join(program.name for program in programs)
    return f"{titles} can be members, and need no model here: /swarm --agent {names} GOAL"


def own_variables(program: Program) -> dict[str, str]:
    inherited = {name: os.environ[name] for name in program.variables if name in os.environ}
    return {**inherited, **program.env}


def program_keys(settings: Settings) -> set[str]:
    """Return the keys that programs are given, which their shells can print."""
    return {
        value
        for program in all_programs(settings).values()
        for name, value in own_variables(program).items()
        if _SECRET_VARIABLE.search(name) and not value.isdigit() and value != RANDOM
    }


def users_file(place: str) -> Path:
    """Return where the user really keeps what is usually at this path from the home."""
    # Claude Code moves this file along with its folder.
    inside = f".claude/{place}" if place == ".claude.json" else place
    for folder, variable in _MOVED_BY.items():
        if inside.startswith(folder) and os.getenv(variable):
            return Path(os.environ[variable], inside.removeprefix(folder))
    return Path.home() / place
