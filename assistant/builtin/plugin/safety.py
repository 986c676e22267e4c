"""What surrounds the gate: running commands and the sandbox's health."""

from collections.abc import Iterator

from assistant.core import events as e
from assistant.core.messages import ToolCall, ToolResult
from assistant.core.middleware import Middleware, ToolHandler
from assistant.permissions import sandbox
from assistant.rpc.health import Health
from assistant.runtime.plugin import Plugin, Stage
from assistant.runtime.running import Running
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from assistant.runtime.skills_in_use import SkillsInUse


class PathRaceGuard(Middleware):
    """Runs a call only if its paths still lead where they did when the gate judged it."""

    def __init__(self, session: Session, running: Running, skills: SkillsInUse) -> None:
        self.session = session
        self.running = running
        self.skills = skills

    async def wrap_tool_call(self, call: ToolCall, handler: ToolHandler) -> ToolResult:
        with self.running.holding_paths(self.session, call) as moved:
            if moved:
                return ToolResult("A path changed while this call was checked.", is_error=True)
            result = await handler(call)
        if call.name == "Skill" and not result.is_error:
            self.skills.use_skill(self.session, str(call.input.get("skill")))
        return result


class SafetyPlugin(Plugin):
    def __init__(self, runtime: Runtime, running: Running, skills: SkillsInUse) -> None:
        self.runtime = runtime
        self.running = running
        self.skills = skills

    def middleware(self, session: Session) -> Iterator[tuple[Stage, Middleware]]:
        yield Stage.GUARD, PathRaceGuard(session, self.running, self.skills)

    def on_event(self, session: Session | None, event: e.Event, seq: int | None) -> None:
        if session and isinstance(event, e.TurnEnded) and event.status == "stopped":
            self.running.end(session)

    def on_session_deleted(self, session: Session) -> None:
        self.running.end(session)

    def health(self) -> Iterator[Health]:
        # Trying it takes a moment, so the first command does that; `yabby doctor` does too.
        if sandbox.problem.cache_info().currsize and (problem := sandbox.problem()):
            yield Health(kind="sandbox", name="sandbox", ok=False, detail=problem)
