"""The owner's own prices for models."""

from typing import Annotated

from msgspec import Meta

from assistant.config.document import Section

Dollars = Annotated[float, Meta(ge=0)]


class Price(Section):
    """US dollars for a million tokens."""

    strict = True

    input: Dollars  # US dollars for a million tokens, like the others
    output: Dollars  # thinking included
    cache_read: Dollars | None = None  # default: as input
    cache_write: Dollars | None = None  # default: as input
