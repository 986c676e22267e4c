"""The tools that exist, and what a tool is given to work with."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from assistant.core.errors import ToolError
from assistant.core.messages import ToolCall
from assistant.core.tools import Tool
from assistant.manifest import Feature

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session


class Context:
    """What a tool receives as `ctx`."""

    def __init__(self, session: Session, call: ToolCall) -> None:
        self.session = session
        self.call = call
        self.runtime = session.runtime
        self.workspace = session.runtime.workspace

    def path(self, text: str) -> Path:
        if "\0" in text:
            raise ToolError("A path cannot hold a NUL character.")
        return self.workspace.resolve(text)


@cache
def tools_of(features: tuple[Feature, ...]) -> dict[str, Tool]:
    """The tools in these features' `tools` modules, by name."""
    return {tool.name: tool for feature in features for tool in feature.instances("tools", Tool)}


class Toolbox:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    @property
    def builtin(self) -> dict[str, Tool]:
        return tools_of(self.runtime.features)

    def all(self, session: Session) -> dict[str, Tool]:
        added = [tool for plugin in self.runtime.plugins for tool in plugin.tools(session)]
        return self.builtin | {tool.name: tool for tool in [*added, *session.own_tools]}

    def listed(self, session: Session) -> list[Tool]:
        """Those in the prompt: the common ones, and those that the session's profile names."""
        profile = session.profile
        denied = session.runtime.config.permissions.deny
        if profile.guest:
            return []
        return [
            tool
            for tool in self.all(session).values()
            if profile.offers(tool.name)
            and tool.name not in denied
            and (tool.listed or profile.names(tool.name))
        ]

    async def resolve(self, session: Session, call: ToolCall) -> tuple[Tool, ToolCall]:
        for plugin in self.runtime.plugins:
            if found := await plugin.redirect_call(session, call):
                return found
        if tool := self.all(session).get(call.name):
            return tool, call
        for plugin in self.runtime.plugins:
            if found := await plugin.resolve_unknown_tool(session, call):
                return found
        names = ", ".join(tool.name for tool in self.listed(session))
        raise ToolError(f"There is no tool called {call.name}. You have: {names or 'none'}.")
