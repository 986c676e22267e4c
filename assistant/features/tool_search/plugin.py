"""Tools that are not in the prompt: what there is to find, and other programs' names for ours."""

from assistant.core.messages import ToolCall
from assistant.core.tools import Tool
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session


def install(runtime: Runtime) -> None:
    runtime.prompt_sources.append(_prompt)
    runtime.tools.redirects.append(_unwrap)
    runtime.tools.resolvers.append(_alias)


def _prompt(session: Session) -> dict[str, str]:
    from assistant.features.tool_search.tools import overview

    return {"tools": overview(session)} if session.profile.offers("ToolSearch") else {}


async def _unwrap(session: Session, call: ToolCall) -> tuple[Tool, ToolCall] | None:
    if call.name != "CallTool":
        return None
    from assistant.features.tool_search.tools import unwrap

    return await unwrap(session, call)


async def _alias(session: Session, call: ToolCall) -> tuple[Tool, ToolCall] | None:
    from assistant.features.skills.aliases import translate

    return await session.resolve(ours) if (ours := translate(session, call)) else None
