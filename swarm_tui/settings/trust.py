"""Which of a workspace's own settings count only once the user has trusted them."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

from swarm_tui.settings.schema import MODES, Settings
from swarm_tui.settings.user_state import recall, remember

Values = dict[str, Any]
_ALWAYS_RISKY = (
    "base_url",
    "api_key",
    "mcp_servers",
    "allow",
    "sandbox",
    "model_aliases",
    "check",
    "gate",
)
_CAPS = ("budget", "limits")


def split_risky(asked: Values, own: Settings) -> tuple[Values, Values]:
    """Split a workspace's settings into the harmless and those that go past the user's own."""
    risky = {name: asked[name] for name in _ALWAYS_RISKY if asked.get(name)}
    if "mode" in asked and MODES.index(asked["mode"].strip().lower()) > MODES.index(own.mode):
        risky["mode"] = asked["mode"]
    if ":" in (asked.get("model") or "") and asked["model"] != own.model:
        # It picks the provider that gets the code, or a model file to load.
        risky["model"] = asked["model"]
    harmless = {name: value for name, value in asked.items() if name not in risky}
    for section in _CAPS:
        caps, own_caps = asked.get(section, {}), getattr(own, section)
        if higher := {k: v for k, v in caps.items() if float(v) > getattr(own_caps, k)}:
            risky[section] = higher
            harmless[section] = {k: v for k, v in caps.items() if k not in higher}
    return harmless, risky


def _fingerprint(risky: Values) -> str:
    return sha256(json.dumps(risky, sort_keys=True).encode()).hexdigest()


def is_trusted(workspace: Path, risky: Values) -> bool:
    """Trust is for these exact values: a pull that changes them needs it again."""
    return bool(recall("trust", workspace) == _fingerprint(risky))


def trust(workspace: Path, risky: Values) -> None:
    remember("trust", workspace, _fingerprint(risky))
