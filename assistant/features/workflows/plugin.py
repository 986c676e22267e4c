"""Workflows: a run is a session whose turn the runner advances, in place of a model."""

from collections.abc import Awaitable, Callable

from assistant.core.messages import Json
from assistant.core.tools import Tool
from assistant.runtime.plugin import Plugin
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session


class WorkflowsPlugin(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def driver(self, session: Session) -> Callable[[], Awaitable[None]] | None:
        if session.stored_profile.kind != "workflow":
            return None
        from assistant.features.workflows.runner import Engine

        return self.runtime.service(Engine).runner_for(session).drive

    def open_workflow(self, name: str, inputs: Json, profile: Profile, session: str) -> bool:
        from assistant.features.workflows.runs import WorkflowRuns

        self.runtime.service(WorkflowRuns).open(name, inputs, profile, session=session)
        return True

    def tools(self, session: Session) -> list[Tool]:
        if session.stored_profile.kind != "workflow":
            return []
        from assistant.features.workflows.command import BASH

        return [BASH]
