"""Workflows: a run is a session whose turn the runner advances, in place of a model."""

from collections.abc import Awaitable, Callable

from assistant.core.tools import Tool
from assistant.runtime.plugin import Plugin
from assistant.runtime.session import Session


class WorkflowsPlugin(Plugin):
    def driver(self, session: Session) -> Callable[[], Awaitable[None]] | None:
        if session.stored_profile.kind != "workflow":
            return None
        from assistant.features.workflows.runner import Runner

        return Runner(session).drive

    def tools(self, session: Session) -> list[Tool]:
        if session.stored_profile.kind != "workflow":
            return []
        from assistant.features.workflows.command import BASH

        return [BASH]
