"""The watch on settings that the owner has typed but that have not taken effect."""

from collections.abc import Iterator

from assistant.config.file_names import lookalikes
from assistant.core.messages import ToolCall, ToolResult
from assistant.core.middleware import Middleware, ToolHandler
from assistant.rpc.health import Health
from assistant.runtime.plugin import Plugin, Stage
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session


class HoldTools(Middleware):
    """The last good settings are not enough while a newer guard cannot be read."""

    def __init__(self, session: Session) -> None:
        self.runtime = session.runtime

    async def wrap_tool_call(self, call: ToolCall, handler: ToolHandler) -> ToolResult:
        if fault := _unread_guard(self.runtime):
            return ToolResult(f"No tool runs until this is fixed: {fault}", is_error=True)
        return await handler(call)


class SettingsPlugin(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def middleware(self, session: Session) -> Iterator[tuple[Stage, Middleware]]:
        yield Stage.GUARD, HoldTools(session)

    def health(self) -> Iterator[Health]:
        for text in self.runtime.settings.idle():
            yield Health(kind="config", name="config.yaml", ok=False, detail=text)


def _unread_guard(runtime: Runtime) -> str | None:
    """The fault that keeps a guard from taking effect, if there is one."""
    settings = runtime.settings
    if runtime.config_error and settings.lacks_guards_of(runtime.home.config):
        return runtime.config_error
    strays = lookalikes(runtime.home.config).items()
    return next((why for path, why in strays if settings.lacks_guards_of(path)), None)
