"""Firing the owner's hooks. Their code is loaded only if config.yaml has one."""

from collections.abc import Iterator

from assistant.core import events as e
from assistant.core.middleware import Middleware
from assistant.runtime.plugin import Plugin, Stage
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

_HOOKED_EVENTS = (e.ApprovalRequested, e.Delivered, e.EpochStarted)


class HooksPlugin(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    async def before_message(self, session: Session, message: e.MessageReceived) -> None:
        if self.runtime.config.hooks:
            from assistant.runtime.hooks import lifecycle

            await lifecycle.on_message(session, message)

    def middleware(self, session: Session) -> Iterator[tuple[Stage, Middleware]]:
        if self.runtime.config.hooks:
            from assistant.runtime.hooks import lifecycle

            yield Stage.HOOKS, lifecycle.HooksMiddleware(session)

    def on_event(self, session: Session | None, event: e.Event, seq: int | None) -> None:
        if session and isinstance(event, _HOOKED_EVENTS) and self.runtime.config.hooks:
            from assistant.runtime.hooks import lifecycle

            lifecycle.on_event(session, event)

    def on_session_deleted(self, session: Session) -> None:
        if self.runtime.config.hooks:
            from assistant.runtime.hooks import lifecycle

            lifecycle.on_delete(session)
