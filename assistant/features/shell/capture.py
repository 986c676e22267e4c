"""Letting a sandboxed command write in the owner's folders, so that it can be undone."""

from __future__ import annotations

from assistant.core.messages import ToolCall
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Runs
from assistant.permissions.sandbox.jail import MAC, SandboxView
from assistant.permissions.shell.parser import parse
from assistant.processes import Finished
from assistant.runtime.session import Session


class Capture:
    """One command's changes. Each system has a subclass; this one leaves the folders read-only."""

    def __init__(self, session: Session, gate: Gate, call: ToolCall, runs: Runs) -> None:
        self.session = session
        self.gate = gate
        self.call = call
        self.runs = runs
        self.notes: list[str] = []  # sentences for the model, added to the command's output

    def prepare(self, view: SandboxView) -> None:
        """Before the command, in a thread: open the view to writing."""

    async def must_repeat(self, done: Finished) -> bool:
        """Whether the command never started, and would with the view prepared anew."""
        return False

    async def settle(self, done: Finished) -> None:
        """After it has ended or timed out: record what it changed, and set `done.change`."""

    def close(self) -> None:
        """Last, on the event loop, even if the command was stopped or could not start."""


def capture_for(session: Session, gate: Gate, call: ToolCall, runs: Runs) -> Capture:
    if parse(runs.command).changes_nothing:  # such as `ls`, which needs no layer
        return Capture(session, gate, call, runs)
    if MAC:
        from assistant.features.shell.in_place import InPlaceCapture

        return InPlaceCapture(session, gate, call, runs)
    from assistant.features.shell.layered import LayerCapture

    return LayerCapture(session, gate, call, runs)
