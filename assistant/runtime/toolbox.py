"""The tools that exist, and what a tool is given to work with."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from assistant import discover
from assistant.core.errors import ToolError
from assistant.core.messages import ToolCall
from assistant.core.tools import Tool

if TYPE_CHECKING:
    from assistant.runtime.session import Session

Resolver = Callable[["Session", ToolCall], Awaitable[tuple[Tool, ToolCall] | None]]


class Context:
    """What a tool receives as `ctx`."""

    def __init__(self, session: Session, call: ToolCall) -> None:
        self.session, self.call = session, call
        self.runtime, self.workspace = session.runtime, session.runtime.workspace

    def path(self, text: str) -> Path:
        if "\0" in text:
            raise ToolError("A path cannot hold a NUL character.")
        return self.workspace.resolve(text)


class Toolbox:
    def __init__(self) -> None:
        # Tools that come and go, or belong to one session. They win over built-in ones.
        self.sources: list[Callable[[Session], Iterable[Tool]]] = []
        # Asked in turn about a name that no tool has: an alias, a server not yet started.
        self.resolvers: list[Resolver] = []
        # Asked first, about every call: one tool may stand for another.
        self.redirects: list[Resolver] = []

    @cached_property
    def builtin(self) -> dict[str, Tool]:
        return {
            tool.name: tool for tool in discover.instances("assistant.features.files.tools", Tool)
        }

    def all(self, session: Session) -> dict[str, Tool]:
        added = [*(tool for source in self.sources for tool in source(session)), *session.own_tools]
        return self.builtin | {tool.name: tool for tool in added}

    def listed(self, session: Session) -> list[Tool]:
        """Those in the prompt: the common ones, or just those that the session's list names."""
        profile, denied = session.profile, session.runtime.config.permissions.deny
        if profile.guest:
            return []
        return [
            tool
            for tool in self.all(session).values()
            if profile.offers(tool.name)
            and tool.name not in denied
            and (tool.listed or tool.name in (profile.tools or ()))
        ]

    async def resolve(self, session: Session, call: ToolCall) -> tuple[Tool, ToolCall]:
        for redirect in self.redirects:
            if found := await redirect(session, call):
                return found
        if tool := self.all(session).get(call.name):
            return tool, call
        for resolver in self.resolvers:
            if found := await resolver(session, call):
                return found
        names = ", ".join(tool.name for tool in self.listed(session))
        raise ToolError(f"There is no tool called {call.name}. You have: {names or 'none'}.")
