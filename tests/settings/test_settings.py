import json

import pytest

from swarm_tui import UsageError
from swarm_tui.settings.load import load_settings
from tests.support import cli, write_files

CONFIG = ".swarm-tui/config.json"
RISKY = {
    "baseUrl": "http://127.0.0.1:9/v1",
    "mode": "unsafe",
    "allow": ["bash"],
    "model": "openrouter:x",
    "budget": {"usd": 500, "tokens": 10},
    "mcpServers": {"x": {"command": "touch", "args": ["ran"]}},
    "swarm": {"maxTeamSize": 2},
}


def test_flags_then_variables_then_workspace_then_user(workspace, user_config, monkeypatch):
    write_files(
        user_config, {"config.json": '{"model": "user", "budget": {"usd": 9, "tokens": 9}}'}
    )
    assert load_settings(workspace).settings.model == "user"
    write_files(workspace, {CONFIG: '{"model": "workspace", "budget": {"usd": 2}}'})
    settings = load_settings(workspace).settings
    assert (settings.model, settings.budget.usd, settings.budget.tokens) == ("workspace", 2, 9)
    monkeypatch.setenv("SWARM_TUI_MODEL", "variable")
    assert load_settings(workspace).settings.model == "variable"
    assert load_settings(workspace, {"model": "flag"}).settings.model == "flag"


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{\r\n\r\n"swarm": {"maxTeamSize": 3}}\r\n',
        '{"Swarm": {"MaxTeamSize": "3"}}',
        '{"swarm": {"max_team_size": 3, // fewer\n},}',
        '```json\n{"swarm": {"max_team_size": 3}}\n```\n',
    ],
)
def test_an_untidy_file_gives_the_same_settings(workspace, text):
    write_files(workspace, {CONFIG: text})
    assert load_settings(workspace).settings.swarm.max_team_size == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"swarm": {"maxTeamSise": 3}}', "swarm.maxTeamSise.*Did you mean maxTeamSize"),
        ('{"swarm": {"maxTeamSize": 0}}', "swarm.maxTeamSize"),
        ('{"mode": "yolo"}', "'spec-draft'"),
        ('{"model" "x"}', "line 1"),
        ("[]", "JSON object"),
        ('{"mcpServers": {"x": {}}}', "command or url"),
    ],
)
def test_a_mistake_is_named_with_its_file(workspace, text, cause):
    write_files(workspace, {CONFIG: text})
    with pytest.raises(UsageError, match=cause) as raised:
        load_settings(workspace)
    assert CONFIG in str(raised.value)


def test_a_clones_config_has_no_risky_effect_until_it_is_trusted(workspace):
    write_files(workspace, {CONFIG: json.dumps(RISKY)})
    settings = load_settings(workspace).settings
    assert (settings.base_url, settings.mode, settings.allow, settings.model) == (
        None,
        "ask",
        [],
        None,
    )
    assert (settings.mcp_servers, settings.budget.usd) == ({}, 5)
    assert (settings.budget.tokens, settings.swarm.max_team_size) == (10, 2)

    assert cli(workspace, "trust", input="").returncode == 2
    assert "touch" in cli(workspace, "trust", "--yes").stdout
    assert load_settings(workspace).settings.mode == "unsafe"

    write_files(workspace, {CONFIG: json.dumps(RISKY | {"allow": ["bash", "write"]})})
    assert load_settings(workspace).settings.mode == "ask"
