"""Settings for spending."""

from typing import Annotated, ClassVar

from msgspec import Meta

from assistant.config.document import Section
from assistant.config.forms import Form

Dollars = Annotated[float, Meta(ge=0)]
JOB_NAME = Form("job", parse=lambda name: name.removesuffix(".md"))


class Budget(Section):
    strict = True
    guards: ClassVar = ("daily_usd", "monthly_usd")

    daily_usd: Dollars = 5  # for everything together, from midnight to midnight
    monthly_usd: Dollars | None = None  # for a calendar month
    jobs: dict[Annotated[str, JOB_NAME], Dollars] = {}  # a day's cap for a job, by its name


class Price(Section):
    """US dollars for a million tokens."""

    strict = True

    input: Dollars  # US dollars for a million tokens, like the others
    output: Dollars  # thinking included
    cache_read: Dollars | None = None  # default: as input
    cache_write: Dollars | None = None  # default: as input
