"""The models of a session, each loaded once, on first use and off the event loop."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from swarm_tui.models.anthropic import AnthropicMessages
from swarm_tui.models.chat_completions import ChatCompletions
from swarm_tui.models.dialect import Dialect, Vendor
from swarm_tui.models.gate import Gate
from swarm_tui.models.guided import GuidedModel
from swarm_tui.models.images import Sight
from swarm_tui.models.local.process import EmbeddedServer, Progress
from swarm_tui.models.names import Api, Embedded, Remote, Server, locate
from swarm_tui.models.prices import Listing, look_up
from swarm_tui.models.protocol import Model
from swarm_tui.models.responses import Responses
from swarm_tui.settings import Settings

if TYPE_CHECKING:
    from swarm_tui.models.connection import Connection

T = TypeVar("T")
DIALECTS: dict[Api, type[Dialect]] = {
    "chat": ChatCompletions,
    "responses": Responses,
    "anthropic": AnthropicMessages,
}


class ModelPool:
    def __init__(self, settings: Settings, progress: Progress) -> None:
        self._settings = settings
        self._progress = progress
        self._loads: dict[Hashable, asyncio.Task[Any]] = {}
        self._gates: dict[str, Gate] = {}
        self._closers: list[Callable[[], Awaitable[None]]] = []
        self._notices: list[str] = []

    def take_notices(self) -> list[str]:
        """Returns what the models have found out that the user should know, each thing once."""
        notices, self._notices = self._notices, []
        return notices

    def _warn(self, text: str) -> None:
        self._notices.append(text)

    def check(self, name: str) -> Remote | Embedded:
        return locate(name, self._settings)

    async def get(self, name: str) -> Model:
        return await self._once(name, lambda: self._load(self.check(name)))

    async def _once(self, key: Hashable, load: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Share one load among all callers. Stopping one of them does not stop it."""
        task = self._loads.get(key)
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = self._loads[key] = asyncio.create_task(load())
        loaded: T = await asyncio.shield(task)
        return loaded

    async def _load(self, place: Remote | Embedded) -> Model:
        await asyncio.to_thread(import_module, "swarm_tui.models.http_model")
        if isinstance(place, Embedded):
            return await self._once(place, lambda: self._load_embedded(place))
        return await self._load_remote(place)

    async def _load_remote(self, place: Remote) -> Model:
        from swarm_tui.models.http_model import HttpModel

        connection = await self._connection(DIALECTS[place.api].vendor, place.server)

        async def connect() -> "Connection":
            return connection

        listing = Listing()
        if not place.is_free:
            url = place.server.url
            listing = await asyncio.to_thread(look_up, place.model, place.price_list, url)
        dialect = DIALECTS[place.api](place.model, listing.seller)
        gate = self._gates.setdefault(place.server.url, Gate())
        model = HttpModel(
            dialect,
            connect,
            gate,
            listing,
            self._settings.requests,
            self._warn,
            is_ollama=place.is_free,
        )
        return GuidedModel(model) if self._settings.guided else model

    async def _load_embedded(self, place: Embedded) -> Model:
        from swarm_tui.models.http_model import HttpModel

        requests = self._settings.requests
        server = EmbeddedServer(place.source, requests.context_window, self._progress)
        self._closers.append(server.stop)

        async def connect() -> "Connection":
            return await self._connection("openai", (await server.running()).server)

        ready = await server.running()
        listing = Listing(context_window=ready.context_window)
        model = HttpModel(
            ChatCompletions("local"),
            connect,
            Gate(ready.slots),
            listing,
            requests,
            self._warn,
            has_answered=True,
            sight=Sight(is_blind=True),
        )
        if not ready.calls_tools:
            return GuidedModel(model, is_tiny=True)
        return GuidedModel(model) if self._settings.guided else model

    async def _connection(self, vendor: Vendor, server: Server) -> "Connection":
        from swarm_tui.models.connection import Connection

        async def connect() -> Connection:
            stall_seconds = self._settings.requests.stall_seconds
            connection = await asyncio.to_thread(Connection, vendor, server, stall_seconds)
            self._closers.append(connection.close)
            return connection

        return await self._once((vendor, server), connect)

    async def close(self) -> None:
        for task in self._loads.values():
            task.cancel()
        await asyncio.gather(*self._loads.values(), return_exceptions=True)
        await asyncio.gather(*(close() for close in self._closers))
