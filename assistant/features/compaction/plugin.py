"""Keeping each prompt within its model's window, and cheap."""

from collections.abc import Iterator

from assistant.core.middleware import Middleware
from assistant.features.compaction.middleware import AutoCompact, CompactRequests
from assistant.runtime.plugin import Plugin, Stage
from assistant.runtime.session import Session


class CompactionPlugin(Plugin):
    def __init__(self, requests: CompactRequests) -> None:
        self.requests = requests

    def middleware(self, session: Session) -> Iterator[tuple[Stage, Middleware]]:
        yield Stage.COMPACT, AutoCompact(session, self.requests)
