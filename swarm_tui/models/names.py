"""From a model's name to its protocol, server and key."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from swarm_tui.errors import UsageError, did_you_mean
from swarm_tui.models.ollama import ollama_url
from swarm_tui.settings import Settings

LOCAL = "local"
DEFAULT_LOCAL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
LOCAL_WRITER = "HuggingFaceTB/SmolLM3-3B"
LOCAL_WRITER_DOWNLOAD = "6.2 GB"
OWN_KEY_VARIABLE = "SWARM_TUI_API_KEY"

Api = Literal["chat", "responses", "anthropic"]


@dataclass(frozen=True)
class Provider:
    api: Api
    url: str
    key_variables: tuple[str, ...] = ()
    url_variable: str = ""
    price_list: str | None = None
    suggested: str = ""

    @property
    def key(self) -> str:
        return next(filter(None, (os.getenv(name, "").strip() for name in self.key_variables)), "")


PROVIDERS = {
    "anthropic": Provider(
        "anthropic",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        "ANTHROPIC_BASE_URL",
        "anthropic",
        "claude-sonnet-5-6",
    ),
    "openai": Provider(
        "responses",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        "OPENAI_BASE_URL",
        "openai",
        "gpt-6.2-sol",
    ),
    "gemini": Provider(
        "chat",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        price_list="google",
        suggested="gemini-3.8-flash",
    ),
    "openrouter": Provider(
        "chat",
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_API_KEY",),
        price_list="openrouter",
        suggested="openrouter/auto",
    ),
    "ollama": Provider("chat", "http://127.0.0.1:11434/v1"),
}


@dataclass(frozen=True)
class Server:
    url: str
    key: str = field(repr=False)
    key_variable: str = OWN_KEY_VARIABLE
    is_vendor: bool = False
    """It is OpenAI or Anthropic, so the headers of the user's account there may be sent."""


@dataclass(frozen=True)
class Remote:
    model: str
    api: Api
    server: Server
    price_list: str | None = None
    is_free: bool = False
    """It is Ollama, which bills nothing."""


@dataclass(frozen=True)
class Embedded:
    source: str
    """A Hugging Face id, or the path of a GGUF file."""


def locate(name: str, settings: Settings) -> Remote | Embedded:
    """Raises `UsageError` for a name that cannot work, without asking any server."""
    name = settings.model_aliases.get(name, name)
    prefix, colon, model = name.partition(":")
    if prefix.lower() == LOCAL:
        return _embedded(model or DEFAULT_LOCAL_MODEL)
    provider = PROVIDERS.get(prefix.lower()) if colon else None
    if provider and not model:
        raise UsageError(f"The model {name!r} has no name after the colon.")
    if settings.base_url:
        key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
        server = Server(settings.base_url, key)
        if provider is None:
            return Remote(name, "chat", server)
        return Remote(model, provider.api, server, provider.price_list, not provider.key_variables)
    if provider is None:
        raise UsageError(
            f"Unknown model {name!r}.{did_you_mean(prefix, [*PROVIDERS, LOCAL])} Write local, or "
            f"PROVIDER:NAME with one of {', '.join(PROVIDERS)}, or give --base-url."
        )
    if not provider.key_variables:
        return Remote(model, provider.api, Server(ollama_url(), ""), is_free=True)
    if not provider.key:
        raise UsageError(f"The model {name} needs an API key. Set {provider.key_variables[0]}.")
    url = os.getenv(provider.url_variable) or provider.url
    server = Server(url, provider.key, provider.key_variables[0], bool(provider.url_variable))
    return Remote(model, provider.api, server, provider.price_list)


def _embedded(source: str) -> Embedded:
    if source.lower().endswith(".gguf"):
        path = Path(source).expanduser().resolve()
        if not path.is_file():
            raise UsageError(f"There is no model file at {path}.")
        return Embedded(str(path))
    if source.count("/") != 1:
        raise UsageError(f"local:{source} is neither a Hugging Face OWNER/NAME nor a .gguf file.")
    return Embedded(source)


def api_keys(settings: Settings) -> set[str]:
    """Every key that this process knows, so that none is ever stored or shown."""
    names = [name for provider in PROVIDERS.values() for name in provider.key_variables]
    keys = {os.getenv(name, "") for name in (*names, OWN_KEY_VARIABLE, "ANTHROPIC_AUTH_TOKEN")}
    if settings.api_key:
        keys.add(settings.api_key.get_secret_value())
    return {key.strip() for key in keys}
