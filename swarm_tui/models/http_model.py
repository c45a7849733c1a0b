"""A model behind HTTP. Every provider fault is handled here, and only here."""

import asyncio
import random
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial

from swarm_tui import wire_json
from swarm_tui.messages import Usage
from swarm_tui.models.connection import Connection, Unreachable
from swarm_tui.models.dialect import Body, Counts, Dialect, StreamReader
from swarm_tui.models.forecast import Forecaster, Prompt
from swarm_tui.models.gate import Gate
from swarm_tui.models.prices import Listing
from swarm_tui.models.protocol import ModelError, Reply, Request, Watcher
from swarm_tui.settings.schema import Requests
from swarm_tui.text import CHARS_PER_TOKEN, short_duration

LONGEST_BACKOFF = 60
LONGEST_RETRY_AFTER = 900
RATE_LIMITS_PER_RETRY = 3
"""A rate limit is sure to pass, so it uses up the retries more slowly than a failure does."""
_NAMES_THE_LIMIT = re.compile(r"max\w*tokens", re.IGNORECASE)
_ASKING_AGAIN = "The reply outgrew what the budget had reserved for it, so it is asked for again."


@dataclass
class HttpModel:
    dialect: Dialect
    connect: Callable[[], Awaitable[Connection]]
    gate: Gate
    listing: Listing
    settings: Requests
    has_answered: bool = False
    _forecaster: Forecaster = field(init=False)

    def __post_init__(self) -> None:
        self._forecaster = Forecaster(self.listing, self.dialect.longest_reply)

    @property
    def context_window(self) -> int | None:
        return self.settings.context_window or self.listing.context_window

    async def complete(self, request: Request, watcher: Watcher) -> Reply:
        if request.max_tokens is None and self.settings.max_output_tokens:
            request = replace(request, max_tokens=self.settings.max_output_tokens)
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
                    if error.fault == "rejected" and self.dialect.adapt(body, str(error).lower()):
                        continue
                    if is_limited and _refuses_limit(error, reserved):
                        self._forecaster.learn_refused_limit(reserved)
                        continue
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
        try:
            await connection.stream(self.dialect.path, encoded, prompt.request, reader.read)
        finally:
            if reader.is_whole or reader.counts.input or reader.output_chars:
                counts = _filled_in(reader, len(encoded))
                watcher.spent(self._usage(counts, is_estimated=counts != reader.counts))
                if reader.is_whole:
                    self._forecaster.learn(prompt, counts)
        self.has_answered = True
        reply = reader.reply()
        self.gate.succeeded()
        return reply, _filled_in(reader, len(encoded)).output

    def _usage(self, counts: Counts, *, is_estimated: bool) -> Usage:
        cost = self.listing.cost(counts) if counts.cost_usd is None else counts.cost_usd
        unpriced = counts.input + counts.output if cost is None else 0
        return Usage(counts.input, counts.output, counts.cache_read, cost, is_estimated, unpriced)


def _refuses_limit(error: ModelError, tokens: int) -> bool:
    """Say whether the server's complaint is about an output limit of so many tokens."""
    if error.fault not in ("rejected", "overflow"):
        return False
    complaint = str(error)
    return bool(_NAMES_THE_LIMIT.search(complaint) or re.search(rf"\b{tokens}\b", complaint))


def _filled_in(reader: StreamReader, request_bytes: int) -> Counts:
    """Returns the counts that the server stated, with estimates for those that it did not."""
    stated = reader.counts
    return replace(
        stated,
        input=stated.input or request_bytes // CHARS_PER_TOKEN,
        output=stated.output or -(-reader.output_chars // CHARS_PER_TOKEN),
    )
