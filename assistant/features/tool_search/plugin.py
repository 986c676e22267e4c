"""Tools that are not in the prompt: saying what there is to find, and calling it."""

import json

from msgspec.structs import replace

from assistant.core.errors import ToolError
from assistant.core.messages import Json, ToolCall
from assistant.features.tool_search.search import ToolFinder
from assistant.runtime.plugin import Plugin, ResolvedCall
from assistant.runtime.session import Session


class ToolSearchPlugin(Plugin):
    def prompt_sections(self, session: Session) -> dict[str, str]:
        if not session.profile.offers("ToolSearch"):
            return {}
        return {"tools": ToolFinder(session).overview()}

    async def redirect_call(self, session: Session, call: ToolCall) -> ResolvedCall | None:
        """Unwraps CallTool, so that hooks, rules, approvals and the journal see the real tool."""
        if call.name != "CallTool":
            return None
        fields = dict(call.input)
        name = fields.pop("name", None)
        if not isinstance(name, str) or name == call.name:
            return None
        return await session.resolve(replace(call, name=name, input=_inner_input(fields)))


def _inner_input(fields: Json) -> Json:
    """Models also put the input under another key, beside the name, or in a string of JSON."""
    keys = ["input", "arguments"]
    if len(fields) == 1:  # beside other fields, these are more likely the tool's own
        keys += ["args", "parameters"]
    input = next((fields[key] for key in keys if key in fields), fields) or {}
    if isinstance(input, str):
        try:
            input = json.loads(input)
        except (ValueError, RecursionError):
            input = None
    if not isinstance(input, dict):
        raise ToolError("The input must be a JSON object.")
    return input
