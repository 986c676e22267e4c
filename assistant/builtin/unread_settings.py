"""Plugs in the watch on settings that the owner has typed but that have not taken effect."""

from assistant.config.file_names import lookalikes
from assistant.core.messages import Json, ToolCall, ToolResult
from assistant.core.middleware import Middleware, ToolHandler
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session


class HoldTools(Middleware):
    """The last good settings are not enough while a newer guard cannot be read."""

    def __init__(self, session: Session) -> None:
        self.runtime = session.runtime

    async def wrap_tool_call(self, call: ToolCall, handler: ToolHandler) -> ToolResult:
        if fault := _unread_guard(self.runtime):
            return ToolResult(f"No tool runs until the owner fixes this: {fault}", is_error=True)
        return await handler(call)


def install(runtime: Runtime) -> None:
    runtime.middleware.append(HoldTools)
    runtime.health.append(lambda: _idle_settings(runtime))


def _idle_settings(runtime: Runtime) -> list[Json]:
    row = {"kind": "config", "name": "config.yaml", "ok": False}
    return [row | {"detail": text} for text in runtime.settings.idle()]


def _unread_guard(runtime: Runtime) -> str | None:
    """The fault that keeps a guard from taking effect, if there is one."""
    settings = runtime.settings
    if runtime.config_error and settings.lacks_guards_of(runtime.home.config):
        return runtime.config_error
    strays = lookalikes(runtime.home.config).items()
    return next((why for path, why in strays if settings.lacks_guards_of(path)), None)
