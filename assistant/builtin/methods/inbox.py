"""Listing the inbox, and marking its items as seen."""

from assistant.rpc.inbox import InboxApi, InboxItem
from assistant.runtime.runtime import Runtime
from assistant.store.inbox import Inbox


class InboxMethods(InboxApi):
    def __init__(self, runtime: Runtime, inbox: Inbox) -> None:
        self.runtime = runtime
        self.inbox = inbox

    async def list_(self, limit: int = 200, unseen: bool = False) -> list[InboxItem]:
        return self.inbox.newest(limit, only_unseen=unseen)

    async def ids(self, limit: int = -1, unseen: bool = False) -> list[int]:
        return self.inbox.newest_ids(limit, only_unseen=unseen)

    async def items(self, ids: list[int]) -> list[InboxItem]:
        return self.inbox.items(ids)

    async def mark_seen(self, ids: list[int] | None = None) -> None:
        if self.inbox.mark_seen(ids):
            self.runtime.changed("inbox")
