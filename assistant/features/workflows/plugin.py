"""Workflows: a run is a session whose turn the runner advances, in place of a model."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from assistant.core.tools import Tool
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session


def install(runtime: Runtime) -> None:
    runtime.drivers["workflow"] = _drive
    runtime.tools.sources.append(_tools)


async def serve(runtime: Runtime) -> None:
    """A question's time limit is kept by a timer, which its run sets again when it is woken."""
    query = """select sessions.name from workflow_runs join sessions on sessions.id = session
        where timed and state = 'waiting'"""
    for row in runtime.db.rows(query):
        for waiter in runtime.sessions.get(row["name"]).lineage:  # all that wait for the run
            if waiter.chat.turn:
                waiter.wake()


async def _drive(session: Session) -> None:
    from assistant.features.workflows.runner import Runner

    await Runner(session).drive()


def _tools(session: Session) -> list[Tool]:
    if session.stored_profile.kind != "workflow":
        return []
    from assistant.features.workflows.command import BASH

    return [BASH]
