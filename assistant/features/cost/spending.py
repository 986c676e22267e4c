"""The caps on spending, and what has been spent and reserved under each."""

from __future__ import annotations

import asyncio
import math
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from msgspec import Struct

from assistant.core.errors import YabbyError
from assistant.core.events import Notice
from assistant.core.messages import ModelRequest, Usage
from assistant.core.text import dollars
from assistant.features.cost.config import Budget, CostConfig
from assistant.features.cost.reservations import Reservations, Room
from assistant.features.cost.store import CostStore
from assistant.providers import sizes
from assistant.providers.catalog import USUAL_OUTPUT
from assistant.providers.models import ASSUMED, cost_of, is_free, prices
from assistant.runtime.in_flight import Call, CallsInFlight
from assistant.runtime.runtime import Runtime
from assistant.store.usage import UsageStore

if TYPE_CHECKING:  # an idle daemon loads this module, and needs no session
    from assistant.runtime.session import Session


class Cap(Struct):
    name: str  # such as "daily cap"
    setting: str
    period: str  # the day or month
    limit: float
    spent: float

    @property
    def key(self) -> str:
        return f"{self.setting}:{self.period}:{self.limit}"

    @property
    def resets(self) -> str:
        return "next month" if self.setting.endswith("monthly_usd") else "midnight"

    @property
    def consequence(self) -> str:
        who = "That job is" if self.setting.startswith("budget.jobs") else "Jobs are"
        return f"{who} paused until {self.resets}; reminders still arrive."

    def __str__(self) -> str:
        return f"{dollars(self.spent)} of the {self.name} of {dollars(self.limit)} is spent"


class Spending:
    def __init__(self, runtime: Runtime, store: CostStore, usage: UsageStore) -> None:
        self.runtime = runtime
        self.store = store
        self.usage = usage
        self.reservations = Reservations()
        self.first_call = asyncio.Lock()  # held during a call for which `may_be_relay` is true
        self._payer = runtime
        self._tried: set[str] = set()  # models
        self._notified: set[str] = set()  # keys

    @property
    def budget(self) -> Budget:
        settings = self.runtime.settings
        if settings.is_embedded:  # nobody would be there to lift a cap
            return Budget(daily_usd=sys.float_info.max)
        return settings.of(CostConfig).budget

    def charge_to(self, payer: Runtime) -> None:
        """For a trial copy: each of its calls counts at once against the owner's real caps."""
        owners = payer.service(Spending)
        self._payer = payer
        self.store = owners.store
        self.usage = owners.usage
        self.reservations = owners.reservations
        self.runtime.ledger.also = payer.ledger

    def save_counts(self) -> None:
        """Raises if a call that has ended cannot be counted yet, so that no other starts."""
        self._payer.ledger.save()

    def is_free(self, model: str) -> bool:
        """A server on this machine that has charged today is a relay, and so is not free."""
        settings = self.runtime.settings
        return is_free(settings, model) and (
            model in settings.config.prices or not self.usage.has_charged(model, *self._day())
        )

    def may_be_relay(self, model: str) -> bool:
        """Whether it seems free but is untried. Its first reply shows whether it charges."""
        if model in self._tried:
            return False
        settings = self.runtime.settings
        seems_free = is_free(settings, model) and model not in settings.config.prices
        if seems_free and self.usage.dearest_recent_call(model) is None:
            return True
        self.mark_tried(model)
        return False

    def mark_tried(self, model: str) -> None:
        self._tried.add(model)

    def likely_cost(self, request: ModelRequest) -> float:
        """Errs high: nothing cached and the longest reply, or the model's dearest recent call."""
        settings = self.runtime.settings
        model = request.model
        dearest = self.usage.dearest_recent_call(model) or 0
        if not dearest and prices(settings, model) is ASSUMED:
            return math.inf  # so that no other call starts until this one has shown a price
        provider = settings.config.providers.get(model.partition("/")[0])
        longest = request.max_tokens or (provider and provider.max_output) or USUAL_OUTPUT
        prompt = sizes.tokens([request.system, request.tools]) + sizes.size(request.messages)
        long = prompt if request.cache_longer else 0
        usage = Usage(output=longest, cache_write=prompt, long_cache_write=long)
        return max(cost_of(settings, model, usage), dearest)

    def under_way(self, session: Session, request: ModelRequest) -> AbstractContextManager[None]:
        """Around a paid call, so that it is counted by an estimate if the process is killed."""
        usage = sizes.usage(request, 0)
        usage.cost = cost_of(self.runtime.settings, request.model, usage)
        name = session.name if self._payer is self.runtime else "(evals)"
        job = session.profile.job
        call = Call(self._payer.now(), name, job, request.model, request.purpose, usage)
        return self._payer.service(CallsInFlight).noting(call)

    def midnight(self) -> datetime:
        now = self.runtime.local_now()
        return now.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)

    def today(self, job: str | None = None) -> float:
        return self.store.spent(*self._day(), job)

    def this_month(self) -> float:
        first = self.midnight().replace(day=1)
        return self.store.spent(first, (first + timedelta(31)).replace(day=1))

    def caps(self, job: str | None = None) -> Iterator[Cap]:
        budget = self.budget
        day = str(self.midnight().date())
        yield Cap("daily cap", "budget.daily_usd", day, budget.daily_usd, self.today())
        if budget.monthly_usd is not None:
            spent = self.this_month()
            yield Cap("monthly cap", "budget.monthly_usd", day[:7], budget.monthly_usd, spent)
        if job in budget.jobs:
            name = f"daily cap for the job {job}"
            yield Cap(name, f"budget.jobs.{job}", day, budget.jobs[job], self.today(job))

    def reached_caps(self) -> list[Cap]:
        """Those that spending has reached, each job's included."""
        caps = {cap.setting: cap for job in [None, *self.budget.jobs] for cap in self.caps(job)}
        return [cap for cap in caps.values() if cap.spent and cap.spent >= cap.limit]

    def reserve(self, model: str, likely: float) -> AbstractAsyncContextManager[None]:
        """Around a call that belongs to no conversation. At a cap, raises YabbyError."""
        free = self.is_free(model)

        def room() -> Room:
            if free:
                return {}
            try:
                self.save_counts()
            except sqlite3.OperationalError as error:
                raise YabbyError(f"Spending cannot be counted: {error}.") from None
            caps = list(self.caps())
            for cap in caps:
                if cap.spent >= cap.limit:
                    raise YabbyError(f"{cap}. Raise {cap.setting} to go on.")
            return {cap.setting: cap.limit - cap.spent for cap in caps}

        return self.reservations.hold(lambda: likely, room)

    def tell(self, key: str, text: str, session: Session | None = None) -> None:
        """Tell the owner once for each key: in their inbox, and in the session that they use."""
        if key not in self._notified:
            new = not self.runtime.inbox.has(key)
            self.runtime.notify_owner(text, "budget", key=key, outside=False)
            if new and session and session.name != "main" and is_attended(session):
                session.record(Notice(text, "warning"))
            self._notified.add(key)

    def _day(self) -> tuple[datetime, datetime]:
        start = self.midnight()
        return start, start + timedelta(1)


def is_attended(session: Session) -> bool:
    return session.profile.kind == "chat" and not session.profile.guest
