"""Installing the peers, and starting each contender with a clean home against the load server."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

PEERS = Path(os.getenv("BENCHMARK_PEERS") or Path(__file__).parent / ".peers")
PEER_PYTHON = PEERS / "python/bin/python"
SWARM_TUI = str(Path(sys.executable).with_name("swarm-tui"))
OURS = "swarm-tui"
PYTHON_PEERS = {
    "openai-agents": "0.30.0",
    "autogen-agentchat": "0.7.5",
    "autogen-ext[openai]": "0.7.5",
}
NODE_PEERS = {
    "@openai/codex": "0.177.4",
    "opencode-ai": "1.19.5",
    "@mariozechner/pi-coding-agent": "0.73.1",
}
CODEX_KEPT_QUIET = """
[analytics]
enabled = false
[feedback]
enabled = false
[otel]
exporter = "none"
metrics_exporter = "none"
[features]
apps = false
plugins = false
"""


def install_peers():
    if not (PEERS / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS / "python"], check=True)
        pins = [f"{name}=={version}" for name, version in PYTHON_PEERS.items()]
        subprocess.run([PEER_PYTHON, "-m", "pip", "install", "-q", *pins], check=True)
        pins = [f"{name}@{version}" for name, version in NODE_PEERS.items()]
        subprocess.run(
            ["npm", "install", "--silent", "--prefix", PEERS / "node", *pins], check=True
        )
        (PEERS / "installed").touch()


def clean_environment(home):
    path = f"{Path(shutil.which('node') or '/usr/bin/node').parent}:/usr/bin:/bin"
    terminal = {"TERM": "tmux-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
    return {"HOME": str(home), "PATH": path, "DUMMY_KEY": "dummy", **terminal}


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _ours(home, project, url):
    # Like Codex's `max_threads`, these let all members, and all their commands, run at once.
    room = {"SWARM_TUI_SWARM__MAX_TEAM_SIZE": "32", "SWARM_TUI_SANDBOX__CORES": "4"}
    # Nor do the peers ask before a member may edit and run commands.
    allowed = ["--allow", "write,edit,bash"]
    return [SWARM_TUI, "--base-url", url, "--model", "scripted", *allowed], room


def _codex(home, project, url):
    config = f"""
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
[model_providers.scripted]
name = "scripted"
base_url = "{url}"
env_key = "DUMMY_KEY"
wire_api = "responses"
[agents]
max_threads = 32
[projects."{project}"]
trust_level = "trusted"
{CODEX_KEPT_QUIET}"""
    _write(home / ".codex/config.toml", config)
    # The binary itself: its Node launcher would count against it.
    binary = next(
        p for p in PEERS.glob("node/node_modules/@openai/codex-*/vendor/**/codex") if p.is_file()
    )
    return [str(binary), "--no-daemon"], {}


def _opencode(home, project, url):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": url, "apiKey": "dummy"},
        "models": {"scripted": {}},
    }
    config = {
        "provider": {"load": provider},
        "model": "load/scripted",
        "small_model": "load/scripted",
    }
    _write(
        home / ".config/opencode/opencode.json",
        json.dumps(config | {"share": "disabled", "autoupdate": False}),
    )
    switches = (
        "OPENCODE_PURE",
        "OPENCODE_DISABLE_MODELS_FETCH",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS",
    )
    binary = min(
        PEERS.glob("node/node_modules/opencode-linux-*/bin/opencode"), key=lambda p: len(str(p))
    )
    return [str(binary)], dict.fromkeys(switches, "1") | {"npm_config_offline": "true"}


def _pi(home, project, url):
    provider = {
        "baseUrl": url,
        "api": "openai-completions",
        "apiKey": "dummy",
        "models": [{"id": "scripted"}],
    }
    _write(home / ".pi/agent/models.json", json.dumps({"providers": {"load": provider}}))
    command = [
        str(PEERS / "node/node_modules/.bin/pi"),
        "--provider",
        "load",
        "--model",
        "scripted",
    ]
    return command, {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}


def terminal_command(name, home, project, url):
    command, more = {OURS: _ours, "Codex": _codex, "opencode": _opencode, "pi": _pi}[name](
        home, project, url
    )
    return [
        "env",
        "-i",
        *(f"{k}={v}" for k, v in (clean_environment(home) | more).items()),
        *command,
    ]
