"""Which of a workspace's settings, agent files and MCP servers count only once the user has trusted them."""

import json
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from swarm_tui.settings.agent_file import AgentFile, AgentFolders, names_in
from swarm_tui.settings.mcp_files import FoundServer
from swarm_tui.settings.schema import MODES, Settings
from swarm_tui.settings.user_state import recall, remember

Values = dict[str, Any]
_ALWAYS_RISKY = (
    "base_url",
    "api_key",
    "mcp_servers",
    "programs",
    "allow",
    "sandbox",
    "model_aliases",
    "check",
    "gate",
    "cluster",
    "setup",
)
_CAPS = ("budget", "limits")
AGENT_FILES = "agent_files"
"""Among the values that need trust, this one is no setting but a list of `UntrustedFile`."""
MCP_FILES = "mcp_files"
"""Nor is this one: it is a list of the `FoundServer`s of `.mcp.json` files."""


@dataclass(frozen=True)
class UntrustedFile:
    """An agent file of the workspace that asks for something that needs trust."""

    file: AgentFile
    replaces: str
    """The type that it would replace, in words, or nothing."""
    picks_model: bool
    fingerprint: str

    @property
    def wish(self) -> str:
        wishes = []
        if self.replaces:
            wishes.append(f"replace {self.replaces}")
        if self.picks_model:
            wishes.append(f"use the model {self.file.model}")
        return " and ".join(wishes)

    def __str__(self) -> str:
        tools = ", ".join(names_in(self.file.fields.get("tools", "")))
        with_tools = f", with the tools {tools}" if tools else ""
        return f"{self.file.source}: {self.wish}{with_tools}"


def split_risky(asked: Values, own: Settings) -> tuple[Values, Values]:
    """Split a workspace's settings into the harmless and those that go past the user's own."""
    risky = {name: asked[name] for name in _ALWAYS_RISKY if asked.get(name)}
    if "mode" in asked and MODES.index(asked["mode"].strip().lower()) > MODES.index(own.mode):
        risky["mode"] = asked["mode"]
    if _names_provider(asked.get("model") or "") and asked["model"] != own.model:
        risky["model"] = asked["model"]
    harmless = {name: value for name, value in asked.items() if name not in risky}
    for section in _CAPS:
        caps, own_caps = asked.get(section, {}), getattr(own, section)
        if higher := {k: v for k, v in caps.items() if float(v) > getattr(own_caps, k)}:
            risky[section] = higher
            harmless[section] = {k: v for k, v in caps.items() if k not in higher}
    return harmless, risky


def _names_provider(model: str) -> bool:
    """Such a name picks the provider that gets the code, or a model file to load."""
    return ":" in model


def untrusted_files(workspace: Path, folders: AgentFolders) -> list[UntrustedFile]:
    # Where the user has a type of the same name, it already wins over one in .claude/agents.
    in_claude = [
        file
        for name, file in folders.foreign.files.items()
        if name not in folders.user.files or folders.user.files[name].parent == name
    ]
    files = [*in_claude, *folders.project.files.values()]
    trusted = recall(AGENT_FILES, workspace) or {}
    untrusted = []
    for file in files:
        replaces = ""
        if file.name in folders.user.files or file.name in folders.users_foreign.files:
            replaces = f"your own type {file.name}"
        elif file.name in folders.built_in.files:
            replaces = f"the built-in type {file.name}"
        picks_model = _names_provider(file.model)
        if replaces or picks_model:
            fingerprint = _fingerprint(_with_ancestors(file, files))
            if trusted.get(file.source) != fingerprint:
                untrusted.append(UntrustedFile(file, replaces, picks_model, fingerprint))
    return untrusted


def _with_ancestors(file: AgentFile, files: list[AgentFile]) -> Values:
    """Returns the content of a file and of all that it extends, since each of them shapes it."""
    contents: Values = {}
    pending = [file]
    while pending:
        current = pending.pop()
        if current.source not in contents:
            contents[current.source] = current.text
            pending += [other for other in files if other.name == current.parent]
    return contents


def _fingerprint(risky: Values) -> str:
    return sha256(json.dumps(risky, sort_keys=True).encode()).hexdigest()


def is_trusted(workspace: Path, risky: Values) -> bool:
    """Trust is for these exact values: a pull that changes them needs it again."""
    return bool(recall("trust", workspace) == _fingerprint(risky))


def is_trusted_server(found: FoundServer) -> bool:
    """Each entry is trusted by itself, for the folder of its file and so for all below it."""
    trusted = recall(MCP_FILES, found.file.parent) or {}
    return bool(trusted.get(found.name) == _fingerprint(found.written))


def trust(workspace: Path, risky: Values) -> None:
    """Trusts what `Loaded.untrusted` holds. Settings and files that it leaves out keep their trust."""
    settings = {
        name: value for name, value in risky.items() if name not in (AGENT_FILES, MCP_FILES)
    }
    if settings:
        remember("trust", workspace, _fingerprint(settings))
    files = {found.file.source: found.fingerprint for found in risky.get(AGENT_FILES, ())}
    if files:
        earlier = recall(AGENT_FILES, workspace) or {}
        remember(AGENT_FILES, workspace, earlier | files)
    for found in risky.get(MCP_FILES, ()):
        earlier = recall(MCP_FILES, found.file.parent) or {}
        remember(MCP_FILES, found.file.parent, earlier | {found.name: _fingerprint(found.written)})
