"""The models that could be used on this machine right now."""

from contextlib import suppress
from dataclasses import dataclass

from swarm_tui.errors import UsageError
from swarm_tui.models.addresses import get_json
from swarm_tui.models.local.fetch import stored_path
from swarm_tui.models.names import (
    DEFAULT_LOCAL_MODEL,
    LOCAL,
    LOCAL_WRITER,
    LOCAL_WRITER_DOWNLOAD,
    PROVIDERS,
)
from swarm_tui.models.ollama import ollama_url
from swarm_tui.settings import Settings


@dataclass(frozen=True)
class Offer:
    model: str
    why: str


def find_models(settings: Settings) -> list[Offer]:
    """Asks servers, so call it off the event loop."""
    embedded = _embedded_offers()
    if url := settings.base_url:
        key = settings.api_key.get_secret_value() if settings.api_key else ""
        return [
            *(Offer(name, f"served at {url}") for name in served_models(url, key) or ()),
            *embedded,
        ]
    hosted = [
        Offer(f"{name}:{provider.suggested}", f"{provider.key_variables[0]} is set")
        for name, provider in PROVIDERS.items()
        if provider.key
    ]
    pulled: list[str] = []
    with suppress(UsageError):  # A wrong OLLAMA_HOST must not hide the other models.
        pulled = served_models(ollama_url()) or []
    return [*hosted, *(Offer(f"ollama:{name}", "Ollama has it") for name in pulled), *embedded]


def _embedded_offers() -> list[Offer]:
    def cost(hub_id: str, size: str) -> str:
        return "downloaded" if stored_path(hub_id).exists() else f"{size} download"

    return [
        Offer(LOCAL, f"no key, {cost(DEFAULT_LOCAL_MODEL, '724 MB')}: for trying"),
        Offer(
            f"{LOCAL}:{LOCAL_WRITER}",
            f"no key, {cost(LOCAL_WRITER, LOCAL_WRITER_DOWNLOAD)}: mends bugs",
        ),
    ]


def served_models(base_url: str, key: str = "") -> list[str] | None:
    """None if the server does not say."""
    try:
        return [str(model["id"]) for model in get_json(base_url, "/models", key)["data"] or ()][:30]
    except (KeyError, TypeError):
        return None
