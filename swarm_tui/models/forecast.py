"""What a request will cost, judged before it is sent from what earlier ones did cost."""

from collections import deque
from dataclasses import dataclass
from functools import cache, cached_property
from math import ceil
from statistics import fmean
from time import monotonic

from swarm_tui import wire_json
from swarm_tui.models.dialect import Counts
from swarm_tui.models.images import size_as_text
from swarm_tui.models.prices import Listing
from swarm_tui.models.protocol import Cost, Forecast, Request
from swarm_tui.text import CHARS_PER_TOKEN

FIRST_REPLY_TOKENS = 32_000
"""Reserved for a reply until the model has given one."""
LONG_REPLY_TOKENS = 16_000
"""Reserved even after short replies, because members tend to start long ones all together."""
LEAST_REPLY_TOKENS = 1000
DENSE_BYTES_PER_TOKEN = 2
"""Numbers, and scripts other than Latin, take many more tokens than English does."""
CACHE_SECONDS = 300
REPLIES_REMEMBERED = 32
DEAR_USD_PER_TOKEN = 5e-6
"""The price of input that is reserved for a model that has yet to state its own."""


@dataclass
class Prompt:
    """A request, with the measures of it that are worked out only once."""

    request: Request
    cut_at: int = 0
    """The length at which the budget's limit cut an earlier reply to it."""

    @cached_property
    def size(self) -> int:
        request = self.request
        encoded = wire_json.encode((request.system, request.messages, request.tools))
        return size_as_text(encoded, request)

    @cached_property
    def opening(self) -> int:
        """Requests with the same opening can be served from the same cache entry."""
        shared = self.request.messages[: self.request.shared_messages]
        return hash((self.request.system, *(message.text for message in shared)))


@dataclass(frozen=True)
class _Sample:
    size: int
    counts: Counts
    at: float


class Forecaster:
    """Learns from the replies of one model."""

    def __init__(self, listing: Listing, longest_reply: int) -> None:
        self._listing = listing
        self._longest_reply = longest_reply
        self._refused_limit: int | None = None
        """The model cannot write this much, so a limit of this or more need not be sent."""
        self._latest: dict[tuple[int, str], _Sample] = {}
        """Each agent's last request, by opening and agent."""
        self._first: dict[int, _Sample] = {}
        """By opening, the first request of the agent that started last."""
        self._reply_tokens: deque[int] = deque(maxlen=REPLIES_REMEMBERED)
        self._stated_rates: deque[float] = deque(maxlen=REPLIES_REMEMBERED)

    def learn(self, prompt: Prompt, counts: Counts) -> None:
        sample = _Sample(prompt.size, counts, monotonic())
        own = (prompt.opening, prompt.request.agent)
        if own not in self._latest:
            self._first[prompt.opening] = sample
        self._latest[own] = sample
        self._reply_tokens.append(counts.output)
        if self._refused_limit and counts.output > self._refused_limit:
            self._refused_limit = None
        if counts.cost_usd is not None:
            self._stated_rates.append(counts.cost_usd / max(1, _weight(counts)))

    def learn_refused_limit(self, tokens: int) -> None:
        self._refused_limit = min(tokens, self._refused_limit or tokens)

    def longest_reply(self, request: Request) -> int:
        """Returns the most tokens that the reply can have if the budget does not limit it."""
        longest = request.max_tokens or self._longest_reply
        return min(longest, self._refused_limit or longest)

    def forecast(self, prompt: Prompt) -> Forecast:
        usual_reply, long_reply = 0, FIRST_REPLY_TOKENS
        if self._reply_tokens:
            usual_reply = round(fmean(self._reply_tokens))
            long_reply = max(self._reply_tokens)
        longest = self.longest_reply(prompt.request)
        usual_reply = min(longest, max(usual_reply, prompt.cut_at))
        assumed_rate = DEAR_USD_PER_TOKEN if self._listing.is_billed_by_reply else 0

        @cache  # The budget asks twice for the limit that it picks, and pricing is slow.
        def high(reply: int) -> Cost:
            return self._cost(self._counts(prompt, DENSE_BYTES_PER_TOKEN, reply), assumed_rate)

        return Forecast(
            likely=self._cost(self._counts(prompt, CHARS_PER_TOKEN, usual_reply), 0),
            high=high,
            reply_limits=_reply_limits(max(long_reply, prompt.cut_at + 1), longest),
            least_reply=min(longest, max(LEAST_REPLY_TOKENS, usual_reply, prompt.cut_at + 1)),
        )

    def _counts(self, prompt: Prompt, bytes_per_token: int, reply: int) -> Counts:
        """Takes the part that was sent before at its real count, and estimates the rest."""
        own = self._latest.get((prompt.opening, prompt.request.agent))
        sample = own or self._first.get(prompt.opening)
        tokens = ceil(prompt.size / bytes_per_token)
        cached = 0
        if sample:
            known = min(prompt.size, sample.size)
            added = (prompt.size - known) / bytes_per_token
            tokens = ceil(sample.counts.input * known / sample.size + added)
            was_compacted = sample is own and prompt.size < sample.size
            if not was_compacted and monotonic() - sample.at < CACHE_SECONDS:
                cached = min(tokens, sample.counts.cache_read)
        return Counts(tokens, reply, cache_read=cached, cache_write=tokens - cached)

    def _cost(self, counts: Counts, assumed_rate: float) -> Cost:
        usd = self._listing.cost(counts)
        if usd is None or self._stated_rates:
            usd = _weight(counts) * max(self._stated_rates, default=assumed_rate)
        return Cost(usd, counts.input - counts.cache_read + counts.output)


def _reply_limits(least: int, most: int) -> list[int]:
    """Each is twice the one before, so that a long reply is asked for again only a few times."""
    limits = []
    limit = LONG_REPLY_TOKENS
    while limit < most:
        if limit >= least:
            limits.append(limit)
        limit *= 2
    return [*limits, most]


def _weight(counts: Counts) -> float:
    """Returns the input tokens that cost as much, at the proportions of most price lists."""
    fresh = counts.input - counts.cache_read
    return fresh + counts.cache_read / 10 + counts.output * 5
