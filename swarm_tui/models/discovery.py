"""The models that could be used on this machine right now."""

import json
from dataclasses import dataclass
from urllib.request import ProxyHandler, Request, build_opener

from swarm_tui.models.names import LOCAL, PROVIDERS, ollama_url
from swarm_tui.settings import Settings


@dataclass(frozen=True)
class Offer:
    model: str
    why: str


def find_models(settings: Settings) -> list[Offer]:
    """Asks servers, so call it off the event loop."""
    embedded = Offer(LOCAL, "no key: a small, guided model, 724 MB to download")
    if url := settings.base_url:
        key = settings.api_key.get_secret_value() if settings.api_key else ""
        return [
            *(Offer(name, f"served at {url}") for name in served_models(url, key) or ()),
            embedded,
        ]
    hosted = [
        Offer(f"{name}:{provider.suggested}", f"{provider.key_variables[0]} is set")
        for name, provider in PROVIDERS.items()
        if provider.key
    ]
    ollama = [
        Offer(f"ollama:{name}", "Ollama has it") for name in served_models(ollama_url()) or ()
    ]
    return [*hosted, *ollama, embedded]


def served_models(base_url: str, key: str = "") -> list[str] | None:
    """None if the server does not say."""
    request = Request(f"{base_url.rstrip('/')}/models")
    if key:
        request.add_unredirected_header("Authorization", f"Bearer {key}")
    try:
        with build_opener(ProxyHandler({})).open(request, timeout=1) as response:
            return [str(model["id"]) for model in json.load(response)["data"] or ()][:30]
    except Exception:  # Whatever answers there need not be a model server.
        return None
