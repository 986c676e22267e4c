"""Saying, among the rows of health, that turns are waiting for a model."""

from collections.abc import Iterator

from assistant.rpc.health import Health
from assistant.runtime.outage import Outages
from assistant.runtime.plugin import Plugin
from assistant.runtime.runtime import Runtime


class OutagePlugin(Plugin):
    def __init__(self, runtime: Runtime, outages: Outages) -> None:
        self.runtime = runtime
        self.outages = outages

    def health(self) -> Iterator[Health]:
        if detail := self.outages.describe():
            yield Health(
                kind="model", name="outage", ok=False, detail=self.runtime.mask_secrets(detail)
            )
