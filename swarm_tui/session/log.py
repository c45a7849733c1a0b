"""The one stream of events: into the state at once, then to the journal, then to listeners."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from traceback import format_exception

from platformdirs import user_state_path

from swarm_tui import events as ev
from swarm_tui import wire_json
from swarm_tui.files import make_private_folder
from swarm_tui.session.journal import EVENT, Journal
from swarm_tui.session.state import SessionState
from swarm_tui.text import masked, secrets_among

Listener = Callable[[ev.Event], None]
RETRY_SECONDS = 1
SYNC_SECONDS = 2


class EventLog:
    def __init__(self, state: SessionState, journal: Journal, keys: Iterable[str]) -> None:
        self.secrets = secrets_among(keys)
        self.emitted = 0
        self.listeners: list[Listener] = []
        self.failure: str | None = None
        """Why the journal cannot be written, while it cannot."""
        self._encoded_secrets = [wire_json.encode(secret)[1:-1] for secret in self.secrets]
        self._state = state
        self._journal = journal
        self._unannounced: list[ev.Event] = []
        self._writable = asyncio.Event()
        self._syncing: asyncio.Task[None] | None = None

    def emit(self, event: ev.Event) -> None:
        event, line = self._cleaned(event)
        self._state.apply(event)
        self.emitted += 1
        if event.stored:
            self._journal.append(line)
        if not self._unannounced:
            asyncio.get_running_loop().call_soon(self.flush)
        self._unannounced.append(event)

    def _cleaned(self, event: ev.Event) -> tuple[ev.Event, bytes]:
        """The state is given exactly what the journal is: no API key and no lone surrogate."""
        try:
            line, is_changed = wire_json.encode_strictly(event), False
        except UnicodeEncodeError:
            line, is_changed = wire_json.encode(event), True
        for secret in self._encoded_secrets:
            if secret in line:
                return self._masked(event)
        return (EVENT.decode(line) if is_changed else event), line

    def _masked(self, event: ev.Event) -> tuple[ev.Event, bytes]:
        line = wire_json.encode(
            self._mask(wire_json.decode(wire_json.encode(event), wire_json.ANY))
        )
        return EVENT.decode(line), line

    def _mask(self, value: object) -> object:
        # Value by value, so that a key such as `12345678` cannot break the JSON around it.
        if isinstance(value, dict):
            return {k: v if k in ("type", "role") else self._mask(v) for k, v in value.items()}
        if isinstance(value, list):
            return [self._mask(item) for item in value]
        return self.mask(value) if isinstance(value, str) else value

    def mask(self, text: str) -> str:
        return masked(text, self.secrets)

    def describe_fault(self, error: BaseException) -> str:
        path = user_state_path("swarm-tui") / "errors.log"
        entry = (
            f"{time.ctime()}, session {self._journal.session}\n{''.join(format_exception(error))}\n"
        )
        try:
            make_private_folder(path.parent)
            with path.open("a", errors="replace") as file:
                file.write(self.mask(entry))
        except OSError:
            return f"Internal error: {error!r}."
        return f"Internal error: {error!r}. Its traceback is in {path}"

    async def flushed(self) -> None:
        self.flush()
        while self.failure:
            await self._writable.wait()

    def flush(self) -> None:
        try:
            if self._journal.write() and (self._syncing is None or self._syncing.done()):
                self._syncing = asyncio.create_task(self._sync_soon())
        except OSError as error:
            self._pause(error)
            return
        if self.failure:
            self.failure = None
            self._writable.set()
            self.emit(ev.Noticed("The journal can be written again, and the run goes on."))
        events, self._unannounced = self._unannounced, []
        self._announce(events)

    def _announce(self, events: list[ev.Event]) -> None:
        for listener in list(self.listeners):
            try:
                for event in events:
                    listener(event)
            except Exception as error:
                self.listeners.remove(listener)
                self.emit(ev.Noticed(self.describe_fault(error), "error"))

    def _pause(self, error: OSError) -> None:
        if self.failure is None:
            self.failure = (
                f"Paused: cannot write {self._journal.path} ({error.strerror}). "
                "Free some space, and the run goes on by itself."
            )
            self._writable.clear()
            self._announce([ev.Noticed(self.failure, "error")])
            self._retry()

    def _retry(self) -> None:
        self.flush()
        if self.failure and self._journal.is_open:
            asyncio.get_running_loop().call_later(RETRY_SECONDS, self._retry)

    async def _sync_soon(self) -> None:
        """A write survives `kill -9`. Surviving a power cut takes a sync, which is slow."""
        await asyncio.sleep(SYNC_SECONDS)
        with suppress(OSError):
            await asyncio.to_thread(self._journal.sync)

    def close(self) -> None:
        self.flush()
        if self._syncing:
            self._syncing.cancel()
        with suppress(OSError):
            self._journal.sync()
        self._journal.close()
