"""What model calls have used."""

from typing import Literal, TypedDict

Grouping = Literal["job", "model", "session", "purpose"]


class UsageTotals(TypedDict):
    name: str  # of the day, job, model, session or purpose
    cost: float  # US dollars
    calls: int
    input: int  # tokens, like the next three
    output: int
    cache_read: int
    cache_write: int
    cache_hit_rate: float  # from 0 to 1
