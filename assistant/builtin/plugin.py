"""Plugs in what surrounds the gate: hooks and running commands."""

from assistant.core import events as e
from assistant.core.messages import Json, ToolCall, ToolResult
from assistant.core.middleware import Middleware, ToolHandler
from assistant.permissions.running import Running
from assistant.permissions.state import Extras
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

_FOR_HOOKS = (e.ApprovalRequested, e.Delivered, e.EpochStarted)


class Steady(Middleware):
    def __init__(self, session: Session) -> None:
        self.session = session

    async def wrap_tool_call(self, call: ToolCall, handler: ToolHandler) -> ToolResult:
        runtime = self.session.runtime
        with runtime.part(Running).steady(self.session, call) as moved:
            if moved:
                return ToolResult("A path changed while this call was checked.", is_error=True)
            result = await handler(call)
        if call.name == "Skill" and not result.is_error:
            runtime.part(Extras).use_skill(self.session, str(call.input.get("skill")))
        return result


def install(runtime: Runtime) -> None:
    def hooks(session: Session) -> Middleware | None:
        if not runtime.config.hooks:
            return None
        from assistant.permissions.hooks.lifecycle import Hooks

        return Hooks(session)

    async def on_message(session: Session, message: e.MessageReceived) -> None:
        if runtime.config.hooks:
            from assistant.permissions.hooks import lifecycle

            await lifecycle.on_message(session, message)

    def on_event(session: Session | None, event: e.Event, seq: int | None) -> None:
        if session and isinstance(event, e.TurnEnded) and event.status == "stopped":
            runtime.part(Running).end(session)
        elif session and isinstance(event, _FOR_HOOKS) and runtime.config.hooks:
            from assistant.permissions.hooks import lifecycle

            lifecycle.on_event(session, event)

    def on_delete(session: Session) -> None:
        runtime.part(Running).end(session)
        if runtime.config.hooks:
            from assistant.permissions.hooks import lifecycle

            lifecycle.on_delete(session)

    def health() -> list[Json]:
        from assistant.permissions import sandbox

        # Trying it takes a moment, so the first command does that; `yabby doctor` does too.
        problem = sandbox.problem() if sandbox.problem.cache_info().currsize else None
        row = {"kind": "sandbox", "name": "sandbox", "ok": False, "detail": problem}
        return [row] if problem else []

    def folders(session: Session) -> dict[str, str]:
        """So that "my notes" or "the project" can be found."""
        own = runtime.config.permissions
        read_only = (folder for folder in own.directories if folder not in own.writable)
        shared = [*own.writable, *(f"{folder} (read-only)" for folder in read_only)]
        return {"folders": f"The owner shares: {', '.join(shared)}"} if shared else {}

    runtime.prompt_sources.append(folders)
    runtime.middleware += [hooks, Steady]
    runtime.on_message.append(on_message)
    runtime.on_event.append(on_event)
    runtime.on_delete.append(on_delete)
    runtime.health.append(health)
