"""Subagents: their list in the prompt, and answers that come late."""

from __future__ import annotations

from typing import TYPE_CHECKING

from assistant.core.events import Fact, ToolFinished, TurnEnded
from assistant.core.messages import ToolCall
from assistant.core.tools import Tool
from assistant.permissions.state import Extras
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

if TYPE_CHECKING:
    from assistant.features.agents.roster import Roster


def install(runtime: Runtime) -> None:
    runtime.prompt_sources.append(_prompt)
    runtime.tools.redirects.append(_redirect)
    runtime.on_record.append(_follow)
    runtime.part(Extras).instructions.append(lambda: (a.body for a in _roster(runtime).entries))


def _roster(runtime: Runtime) -> Roster:
    from assistant.features.agents.roster import Roster

    return runtime.part(Roster)


def _prompt(session: Session) -> dict[str, str]:
    offered = session.profile.offers("Agent")
    return {"subagents": _roster(session.runtime).listing} if offered else {}


async def _redirect(session: Session, call: ToolCall) -> tuple[Tool, ToolCall] | None:
    if call.name != "Agent" or session.profile.guest:
        return None
    from assistant.features.agents.tools import choose

    return await choose(session, call)


def _follow(session: Session, event: Fact, seq: int) -> None:
    ended = isinstance(event, TurnEnded) and session.stored_profile.kind == "subagent"
    if ended or (isinstance(event, ToolFinished) and event.outcome == "awaiting"):
        from assistant.features.agents.delegate import follow

        assert isinstance(event, TurnEnded | ToolFinished)
        follow(session, event)
