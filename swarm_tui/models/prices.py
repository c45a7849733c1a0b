"""What a model costs and how much it can read, where that is published."""

from collections.abc import Callable
from dataclasses import dataclass

from swarm_tui.models.dialect import Counts


@dataclass(frozen=True)
class Listing:
    cost: Callable[[Counts], float | None] = lambda counts: None
    context_window: int | None = None
    is_billed_by_reply: bool = False
    """No price is listed, but each reply will state its cost."""


def look_up(model: str, price_list: str | None) -> Listing:
    """The price list is slow to load, so call this off the event loop."""
    from genai_prices import Usage, calc_price

    try:
        found = calc_price(Usage(input_tokens=1), model, provider_id=price_list)
    except LookupError:
        return Listing(is_billed_by_reply=price_list == "openrouter")

    def cost(counts: Counts) -> float:
        usage = Usage(
            input_tokens=max(counts.input, counts.cache_read + counts.cache_write),
            output_tokens=counts.output,
            cache_read_tokens=counts.cache_read,
            cache_write_tokens=counts.cache_write,
        )
        return float(found.model.calc_price(usage, found.provider).total_price)

    return Listing(cost, found.model.context_window)
