"""What a model costs and how much it can read, where that is published."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from swarm_tui.models.addresses import is_loopback
from swarm_tui.models.dialect import Counts

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_ONLY_HOSTED = re.compile(r"gpt-(?!oss)|chatgpt|codex|o\d|claude|gemini|grok", re.IGNORECASE)
"""Nobody can run these models, so an unknown server that has one is a gateway to its maker."""


@dataclass(frozen=True)
class Listing:
    cost: Callable[[Counts], float | None] = lambda counts: None
    context_window: int | None = None
    is_billed_by_reply: bool = False
    """No price is listed, but each reply will state its cost."""
    seller: str | None = None
    """The provider that serves the model, by its name in the price list."""


def look_up(model: str, price_list: str | None, url: str) -> Listing:
    """The price list is slow to load, so call this off the event loop.

    An open model's price and window depend on who runs it, so its name alone gives neither.
    """
    seller = _seller_at(url) or (price_list if price_list == "openrouter" else None)
    found = _entry(model, seller) if seller else None
    if found is None and seller != "openrouter" and _ONLY_HOSTED.match(model):
        found = _entry(model, price_list)
    if found is None:
        return Listing(is_billed_by_reply=seller == "openrouter", seller=seller)

    def cost(counts: Counts) -> float:
        from genai_prices import Usage

        usage = Usage(
            input_tokens=max(counts.input, counts.cache_read + counts.cache_write),
            output_tokens=counts.output,
            cache_read_tokens=counts.cache_read,
            cache_write_tokens=counts.cache_write,
        )
        return float(found.model.calc_price(usage, found.provider).total_price)

    return Listing(cost, found.model.context_window, seller=seller)


def _seller_at(url: str) -> str | None:
    if is_loopback(url):
        return None  # That is known without loading the list.
    from genai_prices.data_snapshot import get_snapshot

    sellers = get_snapshot().providers
    return next((seller.id for seller in sellers if re.match(seller.api_pattern, url)), None)


def _entry(model: str, seller: str | None) -> "PriceCalculation | None":
    from genai_prices import Usage, calc_price

    with suppress(LookupError):
        return calc_price(Usage(input_tokens=1), model, provider_id=seller)
    return None
