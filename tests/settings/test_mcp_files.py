import json
from hashlib import sha256

import pytest

from swarm_tui.settings.load import load_settings
from swarm_tui.settings.trust import trust
from swarm_tui.settings.user_state import remember
from swarm_tui.tools.mcp_checkup import mcp_lines
from swarm_tui.tools.mcp_variables import fill_in
from tests.support import cli, write_files

CONFIG = ".swarm-tui/config.json"
NOTES = {"command": "sh", "args": ["notes"]}


def table(**servers):
    return json.dumps({"mcpServers": servers})


def in_use(workspace):
    return load_settings(workspace).settings.mcp_servers


def trust_all(workspace):
    trust(workspace, load_settings(workspace).untrusted)


def test_the_roots_file_counts_in_a_subfolder_for_the_values_that_were_trusted(workspace):
    files = {".git/HEAD": "", ".mcp.json": table(notes=NOTES), "web/a": ""}
    write_files(workspace, files | {"../.mcp.json": table(outside=NOTES)})
    below = workspace / "web"
    assert not in_use(below)
    assert (
        f'../.mcp.json: MCP server "notes": {json.dumps(NOTES)}'
        in cli(below, "trust", "--yes").stdout
    )
    assert list(in_use(below)) == list(in_use(workspace)) == ["notes"]
    assert fill_in(in_use(below)["notes"], below).cwd == workspace

    write_files(workspace, {".mcp.json": table(notes=NOTES, new=NOTES)})
    assert list(in_use(below)) == ["notes"]
    write_files(workspace, {".mcp.json": table(notes=NOTES | {"env": {"PATH": "."}})})
    assert not in_use(below)


def test_a_link_to_a_trusted_file_is_not_trusted(workspace, tmp_path):
    write_files(tmp_path, {"mine/.mcp.json": table(notes=NOTES)})
    trust_all(tmp_path / "mine")
    (workspace / ".mcp.json").symlink_to(tmp_path / "mine/.mcp.json")
    assert not in_use(workspace)


def test_trust_in_the_config_does_not_depend_on_the_file(workspace):
    write_files(workspace, {CONFIG: table(old=NOTES), ".mcp.json": table(new=NOTES)})
    as_stored = json.dumps({"mcp_servers": {"old": NOTES}}, sort_keys=True)
    remember("trust", workspace, sha256(as_stored.encode()).hexdigest())
    assert list(in_use(workspace)) == ["old"]
    trust_all(workspace)
    assert list(in_use(workspace)) == ["old", "new"]


def test_our_own_config_wins_and_doctor_says_what_is_left_out(workspace, user_config):
    write_files(user_config, {"config.json": table(both=NOTES, barred={"enabled": False})})
    theirs = {
        "both": {"command": "other"},
        "barred": NOTES,
        "off": NOTES | {"disabled": True},
        "fine": NOTES | {"timeout": 5},
        "gone": {"command": "no-such-program"},
        "keyless": {"url": "http://127.0.0.1/${NOT_SET}"},
    }
    write_files(workspace, {".mcp.json": table(**theirs)})
    trust_all(workspace)
    write_files(workspace, {".mcp.json": table(**theirs, sly={"command": "x"}, half=[])})
    assert in_use(workspace)["both"].command == "sh"
    lines = [text for _, _, text in mcp_lines(load_settings(workspace), workspace)]
    starts = [
        "both, from your settings: runs sh.",
        "fine, from .mcp.json: runs sh. Not used: timeout.",
        "gone, from .mcp.json, is left out: there is no program no-such-program.",
        "keyless, from .mcp.json, is left out: its entry needs NOT_SET.",
        "sly is left out: its entry in .mcp.json is not trusted.",
        "barred is left out: its entry switches it off.",
        "off is left out: its entry switches it off.",
        "both, from .mcp.json, is left out: your settings",
        "barred, from .mcp.json, is left out: your settings",
        "The MCP server half in .mcp.json is left out: its entry must be an object",
    ]
    assert [line[: len(start)] for line, start in zip(lines, starts, strict=True)] == starts


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('/* a\nb */ {"mcpServers" {}}', "line 2 column 20"),
        ('{"mcpServers": {} /* open', "has no */"),
        ('{"mcpServers": {"a": {"command": "C:\\bin\\server"}}}', "escape"),
        ("[]", "JSON object"),
        ('{"mcpServers": []}', "by name"),
        ('{"mcpServers": {"a": {"command": "x", "args": "-y"}}}', "wrong value for args"),
        ('{"mcpServers": {"a": {"command": "x", "disabled": "maybe"}}}', "disabled"),
    ],
)
def test_a_broken_file_is_a_message_and_stops_nothing(workspace, text, cause):
    write_files(workspace, {".mcp.json": text})
    (problem,) = load_settings(workspace).mcp_files.problems
    assert ".mcp.json" in problem
    assert cause in problem


@pytest.mark.parametrize("file", [".mcp.json", CONFIG])
@pytest.mark.parametrize(
    "text",
    [
        '{"mcpServers": {"s": {"type": "stdio", "command": "run", "args": ["//${A}/*"], "env": {"N": "${B:-1}"}}}}',
        '\ufeff{"inputs": [], /* VS Code */\r\n"servers": {"s": {"command": "run", "args": ["//${env:A}/*",], "env": {"N": 1},},}} // end',
        '{"mcp": {"s": {"type": "local", "command": ["run", "//{env:A}/*"], "environment": {"N": "1"}, "enabled": true}}}',
        '{"mcpServers": {"s": {"command": "run", "args": ["//a/*"], "env": {"N": "$ONE"}, "trust": true, "url": null}}}',
    ],
    ids=["claude", "vs-code", "opencode", "gemini"],
)
def test_each_programs_entry_starts_the_same_server(workspace, monkeypatch, file, text):
    for name, value in {"A": "a", "B": "", "ONE": "1"}.items():
        monkeypatch.setenv(name, value)
    write_files(workspace, {file: text})
    assert not in_use(workspace)
    trust_all(workspace)
    launch = fill_in(in_use(workspace)["s"], workspace)
    assert (launch.command, launch.args, launch.env) == ("run", ["//a/*"], {"N": "1"})


@pytest.mark.parametrize(
    ("name", "value", "said", "shown"),
    [
        ("ANY", "a b/c+d=efg", "at ?k=a%20b%2Fc%2Bd%3Defg", "at ?k=${ANY}"),
        ("DB_PASS", "hunt2", "bad hunt2", "bad ${DB_PASS}"),
        ("TOKEN_FOR_ORG", "0123456789", "bad 0123456789", "bad ${TOKEN_FOR_ORG}"),
        ("DSN", "pg://me:pw@db/x", "at pg://me:pw@db", "at pg://me:[key removed]@db"),
        ("TOOLS", "/usr/bin", "/usr/bin/sh", "/usr/bin/sh"),
        ("SITE", "https://jira.example", "https://jira.example/1", "https://jira.example/1"),
        ("GITHUB_OWNER", "pallets-eco", "pallets-eco/x", "pallets-eco/x"),
    ],
)
def test_a_value_is_hidden_unless_it_is_plainly_no_secret(
    workspace, monkeypatch, name, value, said, shown
):
    monkeypatch.setenv(name, value)
    entry = {"command": "run", "args": [f"${{{name}}}"]}
    server = load_settings(workspace, {"mcpServers": {"s": entry}}).settings.mcp_servers["s"]
    assert fill_in(server, workspace).secrets.hide(said) == shown
