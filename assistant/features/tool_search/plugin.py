"""Tools that are not in the prompt: what there is to find, and calling it."""

from assistant.core.messages import ToolCall
from assistant.features.tool_search.tools import overview, unwrap
from assistant.runtime.plugin import Plugin, ResolvedCall
from assistant.runtime.session import Session


class ToolSearchPlugin(Plugin):
    def prompt_sections(self, session: Session) -> dict[str, str]:
        return {"tools": overview(session)} if session.profile.offers("ToolSearch") else {}

    async def redirect_call(self, session: Session, call: ToolCall) -> ResolvedCall | None:
        return await unwrap(session, call) if call.name == "CallTool" else None
