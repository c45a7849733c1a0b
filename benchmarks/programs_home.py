"""A home folder in which each real program is set up as a user would, with a dummy key.

The programs are pointed at the scripted model, and whatever else they would call is switched off.
"""

import asyncio
import json
import os
import subprocess
from contextlib import asynccontextmanager

from benchmarks.contenders import CODEX_KEPT_QUIET
from swarm_tui.session.session import Session
from tests.support import PROGRAM, write_files

GEMINI_MODEL = "gemini-2.5-pro"
CODEX = """
model = "gpt-6.2-sol"
model_provider = "scripted"
check_for_update_on_startup = false
[model_providers.scripted]
name = "scripted"
base_url = "{url}/codex/v1"
requires_openai_auth = true
wire_api = "responses"
[projects."{project}"]
trust_level = "trusted"
[tools.update_plan]
enabled = true
"""


def dummy_key(program):
    return f"dummy-key-of-{program}"


def furnish(home, project, url):
    """Write the programs' own files, and return the `programs` setting that goes with them."""
    limit = {"context": 128_000, "output": 16_000}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/opencode/v1"},
        "models": {
            "gpt-4o": {"cost": {"input": 2.5, "output": 10, "cache_read": 1.25}, "limit": limit}
        },
    }
    opencode = {"provider": {"scripted": provider}, "share": "disabled", "autoupdate": False}
    opencode |= {"model": "scripted/gpt-4o", "small_model": "scripted/gpt-4o"}
    gemini = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        # After 30 calls it would ask whether it is going round in circles, and wait for JSON.
        "model": {"name": GEMINI_MODEL, "disableLoopDetection": True},
    }
    claude = {
        "ANTHROPIC_BASE_URL": f"{url}/claude",
        "ANTHROPIC_API_KEY": dummy_key("claude"),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1",
    }
    files = {
        ".claude/settings.json": json.dumps({"env": claude}),
        ".claude.json": json.dumps({"hasCompletedOnboarding": True}),
        ".codex/config.toml": CODEX.format(url=url, project=project) + CODEX_KEPT_QUIET,
        ".codex/auth.json": json.dumps({"OPENAI_API_KEY": dummy_key("codex")}),
        ".config/opencode/opencode.json": json.dumps(opencode),
        ".local/share/opencode/auth.json": json.dumps(
            {"scripted": {"type": "api", "key": dummy_key("opencode")}}
        ),
        ".gemini/settings.json": json.dumps(gemini),
    }
    write_files(home, files)
    quiet = ("OPENCODE_PURE", "OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_DEFAULT_PLUGINS")
    to_gemini = {"GEMINI_API_KEY": dummy_key("gemini"), "GOOGLE_GEMINI_BASE_URL": f"{url}/gemini"}
    return {
        "opencode": {"env": dict.fromkeys(quiet, "1") | {"npm_config_offline": "true"}},
        "gemini": {"env": to_gemini},
    }


class Stage:
    """One trial's home and project. It sets this process's HOME."""

    def __init__(self, folder, model):
        self.model = model
        self.home = folder / "home"
        self.project = folder / "project"
        self.project.mkdir()
        self.errors = folder / "errors"
        self.errors.touch()
        model.requests.clear()
        os.environ["HOME"] = str(self.home)
        self.configure()

    def configure(self, **more):
        config = {"programs": furnish(self.home, self.project, self.model.url), **more}
        write_files(self.home, {".config/swarm-tui/config.json": json.dumps(config)})

    @property
    def own_model(self):
        """The settings for a member of our own."""
        return {"baseUrl": f"{self.model.url}/worker/v1", "model": "gpt-4o"}

    def start(self, *arguments):
        command = [*PROGRAM, *arguments, "--json"]
        with self.errors.open("a") as errors:
            return subprocess.Popen(
                command, cwd=self.project, stdout=subprocess.PIPE, stderr=errors, text=True
            )

    async def run(self, *arguments):
        """Run the command line, and return its events, of which the last is the result."""
        with self.start(*arguments) as process:
            try:
                printed = await asyncio.to_thread(process.stdout.read)
            finally:
                process.kill()
        return [json.loads(line) for line in printed.splitlines()]

    @asynccontextmanager
    async def session(self, **flags):
        """Open a session with somebody there to ask, as the app does."""
        session = await Session.open(self.project, flags, can_ask=True)
        try:
            yield session
        finally:
            await session.close()
