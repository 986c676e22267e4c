"""Settings for spending."""

from typing import Annotated, ClassVar

from msgspec import field

from assistant.config.document import FeatureConfig, Section
from assistant.config.forms import JOB_NAME
from assistant.config.prices import Dollars


class Budget(Section):
    strict = True
    guards: ClassVar = ("daily_usd", "monthly_usd")

    daily_usd: Dollars = 5  # for everything together, from midnight to midnight
    monthly_usd: Dollars | None = None  # for a calendar month
    jobs: dict[Annotated[str, JOB_NAME], Dollars] = {}  # a day's cap for a job, by its name


class CostConfig(FeatureConfig):
    guards: ClassVar = ("budget",)

    budget: Budget = field(default_factory=Budget)
