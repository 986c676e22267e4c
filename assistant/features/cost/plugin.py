"""The cap on spending."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

from assistant.core import events as e
from assistant.core.middleware import Middleware
from assistant.features.cost.approval import KIND, CapApproval
from assistant.features.cost.meter import Meter
from assistant.features.cost.spending import Spending
from assistant.rpc.health import Health
from assistant.runtime.plugin import Plugin, Stage
from assistant.runtime.session import Session


class CostPlugin(Plugin):
    def __init__(self, spending: Spending, approval: CapApproval) -> None:
        self.spending = spending
        self.approval = approval

    def middleware(self, session: Session) -> Iterator[tuple[Stage, Middleware]]:
        yield Stage.METER, Meter(session, self.spending, self.approval)

    @asynccontextmanager
    async def reserve_spending(self, model: str, usd: float) -> AsyncIterator[bool]:
        charges = not self.spending.is_free(model)
        async with self.spending.reserve(model, usd if charges else 0):
            yield charges

    def on_event_stored(self, session: Session, event: e.Fact, seq: int) -> None:
        if isinstance(event, e.ApprovalAnswered) and event.approval.kind == KIND:
            self.approval.answered(session.root, event)

    def on_settings_changed(self) -> None:
        self.approval.resume()  # a cap may have been raised

    def health(self) -> Iterator[Health]:
        for cap in self.spending.reached_caps():
            detail = f"{cap}. {cap.consequence} To go on, raise {cap.setting}."
            yield Health(kind="budget", name=cap.name, ok=False, detail=detail)
