"""Holding each attempt at a model call against every limit that it counts towards."""

import sqlite3
from collections.abc import Hashable
from contextlib import nullcontext, suppress
from functools import partial
from typing import NoReturn

from assistant.core.errors import EndTurn
from assistant.core.messages import ModelRequest, Reply
from assistant.core.middleware import Middleware, ModelHandler
from assistant.core.text import dollars
from assistant.features.cost.approval import CapApproval
from assistant.features.cost.pauses import Pauses
from assistant.features.cost.reservations import Room
from assistant.features.cost.spending import Cap, Spending, is_attended
from assistant.providers.catalog import price
from assistant.providers.models import ASSUMED, prices
from assistant.runtime.session import Session

WARN_AT = 0.8


class Meter(Middleware):
    def __init__(self, session: Session, spending: Spending, approval: CapApproval) -> None:
        self.session = session
        self.spending = spending
        self.approval = approval
        self.pauses = session.runtime.service(Pauses)
        self.lineage = session.lineage
        jobs = (member.profile.job for member in self.lineage)
        self.job = next(filter(None, jobs), None)

    async def wrap_model_call(self, request: ModelRequest, handler: ModelHandler) -> Reply:
        spending = self.spending
        request = self.pauses.with_lifetime(request)
        if spending.may_be_relay(request.model):
            async with spending.first_call:
                if spending.may_be_relay(request.model):  # no other call has tried it meanwhile
                    try:
                        return await self._call(request, handler)
                    finally:
                        spending.mark_tried(request.model)
        return await self._call(request, handler)

    async def _call(self, request: ModelRequest, handler: ModelHandler) -> Reply:
        free = self.spending.is_free(request.model)

        def likely() -> float:
            return 0 if free else self.spending.likely_cost(request)

        async with self.spending.reservations.hold(likely, partial(self._room, free)):
            # A subagent on a free model says nothing about whether its siblings may go on.
            if not (free and self.session.parent):
                self.approval.withdraw(self.lineage[-1])
            with nullcontext() if free else self.spending.under_way(self.session, request):
                reply = await handler(request)
        if reply.usage.cost:
            self._warn(reply)
        return reply

    def _room(self, free: bool) -> Room:
        """What is left under each limit. At one, the turn ends or waits for the owner."""
        self.spending.save_counts()
        room = self._room_in_runs()
        root = self.lineage[-1]
        attended = is_attended(root)
        for cap in () if free else self.spending.caps(self.job):
            ceiling = self.approval.ceiling(cap, root) if attended else cap.limit
            if cap.spent >= ceiling:
                if attended:
                    self.approval.ask(self.session, cap)
                self._stop(cap)
            room[cap.setting] = ceiling - cap.spent
        return room

    def _room_in_runs(self) -> dict[Hashable, float]:
        room: dict[Hashable, float] = {}
        for member in self.lineage:
            limit = member.profile.max_cost
            if limit is not None:
                spent = member.total_cost()
                if spent >= limit and spent:
                    reason = f"{dollars(spent)} is spent, and its limit is {dollars(limit)}."
                    raise EndTurn(f"Stopped: {reason}", "budget")
                room[member] = limit - spent
        return room

    def _stop(self, cap: Cap) -> NoReturn:
        text = f"{cap}. {cap.consequence}"
        self.spending.tell(f"cap:{cap.key}", f"{text} To go on, raise {cap.setting}.")
        private = "The assistant cannot answer right now."
        raise EndTurn(private if self.session.profile.guest else text, "budget")

    def _warn(self, reply: Reply) -> None:
        # The reply is paid for, so a full disk may cost a warning but never the reply.
        with suppress(sqlite3.OperationalError):
            for cap in self.spending.caps(self.job):
                if cap.spent >= WARN_AT * cap.limit:
                    text = f"{cap}. `/cost` shows on what."
                    self.spending.tell(f"near:{cap.key}", text, self.session)
            model = reply.model
            guessed = reply.usage.cost == price(ASSUMED, reply.usage)  # rather than reported
            if guessed and prices(self.session.runtime.settings, model) is ASSUMED:
                text = (
                    f"No price is known for {model}. It "
                    "counts as $5 for a million tokens in and $25 out. Set it under `prices` in "
                    "config.yaml, with 0 for a model that runs on your own machine."
                )
                self.spending.tell(f"unpriced:{model}", text, self.session)
