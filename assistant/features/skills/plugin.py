"""Skills: their list in the prompt, their slash commands, and what their scripts may reach."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from assistant.core.errors import ToolError
from assistant.core.events import Fact, MessageReceived
from assistant.core.messages import ToolCall
from assistant.core.middleware import Middleware
from assistant.core.tools import Tool
from assistant.permissions.state import Extras
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from assistant.runtime.slash import Command, Extra

if TYPE_CHECKING:
    from assistant.features.skills.library import Library


def install(runtime: Runtime) -> None:
    runtime.on_record.append(_follow)
    runtime.middleware.insert(0, _dispatch)  # outermost: it costs nothing, so no cap applies
    runtime.prompt_sources.append(_prompt)
    runtime.tools.redirects.append(_redirect)
    runtime.part(Extra).sources.append(partial(_commands, runtime))
    runtime.part(Extras).readable.append(lambda: _library(runtime).directories())
    runtime.part(Extras).instructions.append(
        lambda: (skill.body for skill in _library(runtime).entries if not skill.reason)
    )
    runtime.part(Extras).skill_env.append(partial(_variables, runtime))


def _library(runtime: Runtime) -> Library:
    from assistant.features.skills.library import Library

    return runtime.part(Library)


def _prompt(session: Session) -> dict[str, str]:
    return {"skills": _library(session.runtime).listing} if session.profile.offers("Skill") else {}


async def _redirect(session: Session, call: ToolCall) -> tuple[Tool, ToolCall] | None:
    _refuse_if_off(session, call.name)
    if call.name != "Skill" or session.profile.guest:
        return None
    from assistant.features.skills.tools import choose

    return await choose(session, call)


def _refuse_if_off(session: Session, tool: str) -> None:
    """A skill's `disallowed-tools` hold for the rest of its turn, in subagents too."""
    runtime = session.runtime
    for name in runtime.part(Extras).skills_in_use(session):
        for skill in _library(runtime).entries:
            off = [rule.partition("(")[0] for rule in skill.without] if skill.name == name else []
            if off and not Profile(without=off).offers(tool):
                raise ToolError(f"Denied: the skill {name} switches {tool} off.")
    if session.parent:
        _refuse_if_off(session.parent, tool)


def _follow(session: Session, event: Fact, seq: int) -> None:
    """A slash command's skill is in use once a turn takes the message, not while that waits."""
    if isinstance(event, MessageReceived) and event.attached:
        found = _library(session.runtime).started_by(event)
        if found and not found[0].agent:
            session.runtime.part(Extras).use_skill(session, found[0].name)


def _dispatch(session: Session) -> Middleware | None:
    if not session.chat.turn or not any(m.attached for m in session.chat.turn.messages):
        return None
    from assistant.features.skills.dispatch import Dispatch

    return Dispatch(session)


def _commands(runtime: Runtime) -> Iterable[Command]:
    from assistant.features.skills.slash import for_skills

    return for_skills(runtime)


def _variables(runtime: Runtime, name: str) -> dict[str, str]:
    library = _library(runtime)
    try:
        return library.variables(library.get(name))
    except ToolError:
        return {}
