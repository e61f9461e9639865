"""What a model call costs, by the operator's own prices or the offline list of the `genai-prices` package."""

import re

from agents.llm.dialect import base_url
from agents.types.replace import replace
from agents.types.review import Usage
from config.settings import Settings

_CLOSED_MODEL = re.compile(r"gpt-(?!oss)|o\d|claude|gemini|grok", re.IGNORECASE)
"""Models that nobody can run themselves. Behind a gateway that the list does not know, the maker's price applies."""


def priced(usage: Usage, model: str, settings: Settings) -> Usage:
    """Adds the cost to one call's usage. Calls are priced one by one, because a long prompt can have a higher rate."""
    if own := settings.model_prices.get(model):
        cached = usage.cached_input_tokens
        cached_rate = own.input if own.cached_input is None else own.cached_input
        millionths = (usage.input_tokens - cached) * own.input + cached * cached_rate + usage.output_tokens * own.output
        return replace(usage, cost=millionths / 1_000_000)
    cost = _list_price(usage, model, base_url(settings))
    if cost is None and _CLOSED_MODEL.match(name := model.rpartition("/")[2]):
        cost = _list_price(usage, name, None)
    return replace(usage, cost=cost)


def _list_price(usage: Usage, model: str, server: str | None) -> float | None:
    import genai_prices  # the list takes a third of a second to load

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens, cache_read_tokens=usage.cached_input_tokens, output_tokens=usage.output_tokens
    )
    try:
        total = genai_prices.calc_price(tokens, model, provider_api_url=server).total_price
    except (LookupError, ValueError):
        return None
    return float(total) or None  # the list gives zero for a model that it has no price for
