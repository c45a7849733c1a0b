"""What a program spends: estimated while it works, and put right when it reports."""

import asyncio
import math
from collections.abc import Callable, Mapping
from time import monotonic
from typing import Any

from acp import schema
from msgspec.structs import replace

from swarm_tui.agents.programs.link import dig
from swarm_tui.messages import Usage
from swarm_tui.models.dialect import Counts
from swarm_tui.models.names import PROVIDERS
from swarm_tui.models.prices import Listing, look_up
from swarm_tui.models.protocol import Cost
from swarm_tui.settings.programs import Program
from swarm_tui.text import CHARS_PER_TOKEN

OWN_PROMPT_TOKENS = 8000
"""A guess at a program's own instructions and tools, until it states the size of its context."""
BOOK_EVERY_SECONDS = 10
_MAX_UNSEEN_TOKENS = 2000
"""Of one call. Where the context grows by more, that is likelier a file that it has read."""
_TOO_MANY = 2**48
_STEPS_OF_MARGIN = 20


class Spending:
    """Programs report only when a prompt ends, and a stopped one not at all."""

    def __init__(
        self, program: Program, spent: Callable[[Usage], None], has_room: Callable[[Cost], bool]
    ) -> None:
        self._program = program
        self._spent = spent
        self._has_room = has_room
        self._listing = Listing()
        self._model: str | None = None
        self._context = self._cached = self._reply_chars = 0
        self._has_stated_size = False
        self._unseen = 0
        """Tokens by which the context has outgrown all that we saw go in: mostly thinking."""
        self._last_step = Usage()
        self._unbooked = self._booked = Usage()
        self._booked_at = monotonic()
        self._total_usd: float | None = None
        """The program's own running total, if it has stated one during this prompt."""
        self._settled_usd: float | None = None
        """That total when this prompt began, if it is known."""
        self.named_model = ""

    def begin_session(self, model: str, *, earlier_chars: int | None) -> None:
        """`earlier_chars` is the size of a session that is taken up again, or None for a new one."""
        self.named_model = model
        self._context = OWN_PROMPT_TOKENS + (earlier_chars or 0) // CHARS_PER_TOKEN
        self._cached, self._unseen, self._has_stated_size = 0, 0, False
        # Some programs carry their total over from the earlier process, and some start again.
        self._settled_usd = 0 if earlier_chars is None else None

    async def learn_prices(self) -> None:
        if self.named_model != self._model:
            self._model = self.named_model
            self._listing = await asyncio.to_thread(_listing_for, self._model, self._program)

    def read(self, text: str) -> None:
        self._context += len(text) // CHARS_PER_TOKEN

    def wrote(self, text: str) -> None:
        self._reply_chars += len(text)

    def updated(self, update: schema.UsageUpdate) -> None:
        if 0 < update.used < _TOO_MANY:
            self._unseen += max(0, update.used - self._context) if self._has_stated_size else 0
            self._context, self._has_stated_size = update.used, True
        self.named_model = str(dig(update.field_meta, "_claude/model") or self.named_model)
        cost = update.cost
        if cost and cost.currency == "USD" and 0 <= cost.amount < math.inf:
            self._total_usd = cost.amount

    def count_step(self) -> None:
        """Count one model call, taking it that all of the one before is in the provider's cache."""
        seen, unseen = (
            self._reply_chars // CHARS_PER_TOKEN,
            min(self._unseen, _MAX_UNSEEN_TOKENS, self._context),
        )
        # A stated size takes the reply in already.
        sent = self._context - unseen
        output = max(seen, unseen)
        self._last_step = self._priced(Counts(sent, output, cache_read=min(self._cached, sent)))
        self._unbooked += self._last_step
        self._cached, self._context = sent, sent + output
        self._reply_chars = self._unseen = 0

    @property
    def next_step(self) -> Cost:
        return _cost_of(self._last_step)

    def can_go_on(self) -> bool:
        """Near the limit every step is booked at once, since other members draw on it too."""
        soon = _cost_of(self._unbooked + self._last_step)
        is_far = self._has_room(Cost(soon.usd * _STEPS_OF_MARGIN, soon.tokens * _STEPS_OF_MARGIN))
        if not is_far or monotonic() - self._booked_at > BOOK_EVERY_SECONDS:
            self._book()
        return is_far or self._has_room(self.next_step)

    def settle(self, response: Mapping[str, Any]) -> None:
        """End a prompt's account with the program's own figures, as far as it has given any."""
        counts = _counts_in(response) if self._program.counts_whole_turn else None
        usage = self._priced(counts) if counts else self._booked + self._unbooked
        before, after = self._settled_usd, self._total_usd
        if before is not None and after is not None and after >= before:
            usage = replace(usage, cost_usd=after - before, estimated=not counts, unpriced_tokens=0)
        self._unbooked = _minus(usage, self._booked)
        self._book()
        self._booked, self._settled_usd, self._total_usd = Usage(), after, None

    def _book(self) -> None:
        if self._unbooked.total_tokens or self._unbooked.cost_usd:
            self._spent(self._unbooked)
        self._booked += self._unbooked
        self._unbooked, self._booked_at = Usage(), monotonic()

    def _priced(self, counts: Counts) -> Usage:
        usd = self._listing.cost(counts)
        unpriced = counts.input + counts.output if usd is None else 0
        return Usage(counts.input, counts.output, counts.cache_read, usd, True, unpriced)


def model_in(response: Mapping[str, Any]) -> str:
    return str(dig(response, "_meta", "quota", "model_usage", 0, "model") or "")


def _listing_for(model: str, program: Program) -> Listing:
    listing = look_up(model.rpartition("/")[2], None, "") if model else Listing()
    if listing.cost(Counts(1)) is None and program.priced_like:
        provider = PROVIDERS[program.priced_like]
        return look_up(provider.suggested, provider.price_list, "")
    return listing


def _counts_in(response: Mapping[str, Any]) -> Counts | None:
    """Programs differ on whether cached input and thoughts are a part of input and output."""

    def count(name: str) -> int:
        value = dig(response, "usage", f"{name}Tokens")
        return value if isinstance(value, int) and 0 < value < _TOO_MANY else 0

    read, written, output = count("cachedRead"), count("cachedWrite"), count("output")
    total = max(count("total"), count("input") + output)
    all_input = min(total - output, count("input") + read + written)
    return Counts(all_input, total - all_input, min(read, all_input), written) if total else None


def _cost_of(usage: Usage) -> Cost:
    return Cost(usage.cost_usd or 0, usage.budget_tokens)


def _minus(usage: Usage, booked: Usage) -> Usage:
    """Where the estimates were too high, the difference is negative."""
    is_priced = usage.cost_usd is not None or booked.cost_usd is not None
    return Usage(
        usage.input_tokens - booked.input_tokens,
        usage.output_tokens - booked.output_tokens,
        usage.cached_tokens - booked.cached_tokens,
        (usage.cost_usd or 0) - (booked.cost_usd or 0) if is_priced else None,
        usage.estimated,
        usage.unpriced_tokens - booked.unpriced_tokens,
    )
