"""Keeping each prompt within its model's window, and cheap."""

from collections.abc import Iterator

from assistant.core.middleware import Middleware
from assistant.features.compaction.window import Window
from assistant.runtime.plugin import Plugin, Stage
from assistant.runtime.session import Session


class CompactionPlugin(Plugin):
    def middleware(self, session: Session) -> Iterator[tuple[Stage, Middleware]]:
        yield Stage.COMPACT, Window(session)
