"""A model behind HTTP. Every provider fault is handled here, and only here."""

import asyncio
import random
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial

from swarm_tui import wire_json
from swarm_tui.messages import Usage
from swarm_tui.models import ollama
from swarm_tui.models.connection import Connection, Unreachable
from swarm_tui.models.dialect import Body, Counts, Dialect, StreamReader
from swarm_tui.models.forecast import Forecaster, Prompt
from swarm_tui.models.gate import Gate
from swarm_tui.models.images import Sight, images_in, size_as_text
from swarm_tui.models.prices import Listing
from swarm_tui.models.protocol import ModelError, Reply, Request, Watcher
from swarm_tui.settings.schema import Requests
from swarm_tui.text import CHARS_PER_TOKEN, short_duration

LONGEST_BACKOFF = 60
LONGEST_RETRY_AFTER = 900
RATE_LIMITS_PER_RETRY = 3
"""A rate limit is sure to pass, so it uses up the retries more slowly than a failure does."""
_NAMES_THE_LIMIT = re.compile(r"max\w*tokens", re.IGNORECASE)
_MINUTES_ALLOWANCE = re.compile(r"request too large.*\blimit (\d+)")
SMALL_WINDOW = 16_000
"""In fewer tokens than this, an agent's tools and instructions leave little room for its work."""
_ASKING_AGAIN = "The reply outgrew what the budget had reserved for it, so it is asked for again."


@dataclass
class HttpModel:
    dialect: Dialect
    connect: Callable[[], Awaitable[Connection]]
    gate: Gate
    listing: Listing
    settings: Requests
    warn: Callable[[str], None]
    has_answered: bool = False
    is_ollama: bool = False
    sight: Sight = field(default_factory=Sight)
    _ollama_window: int | None = field(default=None, init=False)
    _warned_of: set[str] = field(default_factory=set, init=False)
    _forecaster: Forecaster = field(init=False)

    def __post_init__(self) -> None:
        self._forecaster = Forecaster(self.listing, self.dialect.longest_reply)

    @property
    def context_window(self) -> int | None:
        return self.settings.context_window or self._ollama_window or self.listing.context_window

    async def complete(self, request: Request, watcher: Watcher) -> Reply:
        if request.max_tokens is None and self.settings.max_output_tokens:
            request = replace(request, max_tokens=self.settings.max_output_tokens)
        if self.sight.is_blind and images_in(request):
            self._warn_of_images("It takes only text.")
        suspects: set[int] = set()
        cause = ""
        while True:
            sent = self.sight.fit(request, suspects)
            try:
                reply = await self._complete(sent, watcher)
                break
            except ModelError as error:
                if not (more := self.sight.suspects(sent, error)):
                    raise
                if error.fault == "refused":
                    # A refusal is not retried, but the image must not have each later turn refused.
                    self.sight.decline(more)
                    raise
                suspects |= more
                cause = error.cause
        self.sight.took(sent)
        if suspects:
            self.sight.decline(suspects)
            self._warn_of_images(cause)
        return reply

    async def _complete(self, request: Request, watcher: Watcher) -> Reply:
        """Sends the request until it is answered, adapting it and waiting as the server asks."""
        prompt = Prompt(request)
        forecast = partial(self._forecaster.forecast, prompt)
        failures = 0.0
        while True:
            connection = await self.connect()
            async with self.gate.entered(watcher, forecast) as reserved:
                is_limited = reserved < self._forecaster.longest_reply(request)
                sent = replace(request, max_tokens=reserved) if is_limited else request
                body = self.dialect.body(sent)
                try:
                    reply, length = await self._attempt(connection, body, prompt, watcher)
                    # The length may be an estimate. A much shorter reply met the model's own limit.
                    if not (is_limited and reply.truncated and length > reserved / 2):
                        return reply
                    prompt.cut_at = reserved
                    pause, reason = 0.0, _ASKING_AGAIN
                except ModelError as error:
                    self.has_answered |= not isinstance(error, Unreachable)
                    if _may_be_about_form(error) and self.dialect.adapt(
                        sent, body, error.complaint
                    ):
                        continue
                    if is_limited and _refuses_limit(error, reserved):
                        self._forecaster.learn_refused_limit(reserved)
                        continue
                    if self.sight.suspects(request, error):
                        raise
                    pause = self._pause_after(error, failures)
                    failures += 1 / RATE_LIMITS_PER_RETRY if error.fault == "rate-limit" else 1
                    reason = str(error)
            watcher.waiting(reason, pause)
            await asyncio.sleep(pause)

    def _pause_after(self, error: ModelError, failures: float) -> float:
        """How long to wait before the next try. Raises if there is to be none."""
        if error.fault not in ("transient", "rate-limit"):
            raise error
        if not self.has_answered and failures >= min(1, self.settings.retries):
            raise ModelError(str(error), "fatal")
        pause = min(LONGEST_BACKOFF, self.settings.backoff_seconds * 2**failures)
        if error.retry_after is not None:
            pause = max(0, error.retry_after)
        if pause > LONGEST_RETRY_AFTER:
            raise ModelError(f"{error} It asks for a wait of {short_duration(pause)}.", "fatal")
        if error.fault == "rate-limit" or error.retry_after is not None:
            self.gate.cool_down(pause)
        if failures >= self.settings.retries:
            raise error
        return pause + random.uniform(0, min(1, pause / 4))

    async def _attempt(
        self, connection: Connection, body: Body, prompt: Prompt, watcher: Watcher
    ) -> tuple[Reply, int]:
        """Returns the reply and its length in tokens."""
        encoded = wire_json.encode(body)
        reader = self.dialect.reader(self.dialect.model, watcher)
        watcher.sending()
        is_stopped = False
        try:
            await connection.stream(self.dialect.path, encoded, prompt.request, reader.feed)
        except ModelError as error:
            # What the server said before it hung up is the cause.
            raise (reader.failure or error) from None
        except asyncio.CancelledError:
            is_stopped = True  # Its input may be billed, though no reply has begun.
            raise
        finally:
            counts = _filled_in(reader, size_as_text(encoded, prompt.request))
            if is_stopped or _is_billed(reader):
                watcher.spent(self._usage(counts, is_estimated=counts != reader.counts))
                if reader.is_whole:
                    self._forecaster.learn(prompt, counts)
        self.has_answered = True
        reply = reader.reply()
        self.gate.succeeded()
        if (self.is_ollama or reader.is_from_ollama) and reader.counts.input:
            await self._check_for_cut(connection, prompt.request, reader.counts.input)
        return reply, counts.output

    async def _check_for_cut(self, connection: Connection, request: Request, counted: int) -> None:
        """Raises if Ollama has answered without reading all of the request."""
        model, estimated = self.dialect.model, ollama.estimated_tokens(request)
        # It is asked again before a reply is given up, since it may have been restarted.
        if not self._ollama_window or ollama.was_cut(counted, estimated, self._ollama_window):
            self._ollama_window = await asyncio.to_thread(
                ollama.loaded_window, connection.url, model
            )
        window = self._ollama_window or self.settings.context_window
        if window and window < SMALL_WINDOW:
            self._warn_once(
                "window",
                f"Ollama gives {model} a window of only {window:,} tokens. {ollama.ADVICE}",
            )
        if ollama.was_cut(counted, estimated, window):
            problem = (
                f"A request of about {estimated:,} tokens does not fit the window that Ollama gives "
                f"{model}. It read {counted:,}, so its reply was not used. {ollama.ADVICE}"
            )
            self._warn_once("window", problem)
            raise ModelError(problem, "overflow")

    def _warn_of_images(self, cause: str) -> None:
        text = f"{self.dialect.model} did not take an image, and was told so in its place. {cause}"
        self._warn_once("images", text)

    def _warn_once(self, subject: str, text: str) -> None:
        if subject not in self._warned_of:
            self._warned_of.add(subject)
            self.warn(text)

    def _usage(self, counts: Counts, *, is_estimated: bool) -> Usage:
        cost = self.listing.cost(counts) if counts.cost_usd is None else counts.cost_usd
        unpriced = counts.input + counts.output if cost is None else 0
        return Usage(counts.input, counts.output, counts.cache_read, cost, is_estimated, unpriced)


def _is_billed(reader: StreamReader) -> bool:
    """Says whether the request cost something. One that stalls or is stopped does."""
    if reader.is_whole or reader.counts.input or reader.output_chars:
        return True
    return reader.has_begun and not reader.failure


def _may_be_about_form(error: ModelError) -> bool:
    # OpenAI answers 404 to an item that it does not know.
    return error.fault == "rejected" or "item with id" in error.complaint


def _refuses_limit(error: ModelError, tokens: int) -> bool:
    """Say whether the server's complaint is about an output limit of so many tokens."""
    if error.fault not in ("rejected", "overflow"):
        return False
    complaint = str(error)
    # A limit on the reply counts against the tokens that an account may use in a minute.
    if (allowance := _MINUTES_ALLOWANCE.search(error.complaint)) and int(allowance[1]) <= tokens:
        return True
    return bool(_NAMES_THE_LIMIT.search(complaint) or re.search(rf"\b{tokens}\b", complaint))


def _filled_in(reader: StreamReader, request_bytes: int) -> Counts:
    """Returns the counts that the server stated, with estimates for those that it did not."""
    stated = reader.counts
    return replace(
        stated,
        input=stated.input or request_bytes // CHARS_PER_TOKEN,
        output=stated.output or -(-reader.output_chars // CHARS_PER_TOKEN),
    )
