"""The commands that are running, and keeping them from changing a path under a call's feet."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from assistant.core.messages import ToolCall
from assistant.permissions.bindings import Bindings
from assistant.permissions.needs import Reads, Writes
from assistant.permissions.secrets import Stream
from assistant.processes import Finished, Output, suspend_trees

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session

MAX_PINS = 256  # some calls are judged and never run


class Background(Struct):
    session: int
    task: asyncio.Task[Finished]
    output: Output
    masks: dict[int, Stream]  # by descriptor


class Running:
    def __init__(self, runtime: Runtime) -> None:
        self.background: dict[str, Background] = {}
        self.confined: set[int] = set()  # the process of each live sandbox
        self._pins: dict[tuple[int, str], tuple[ToolCall, list[Reads | Writes]]] = {}
        self._holders, self._suspended = 0, contextlib.ExitStack()

    def end(self, session: Session) -> None:
        for command in self.background.values():
            if command.session == session.id:
                command.task.cancel()

    def pin(self, session: Session, call: ToolCall, files: list[Reads | Writes]) -> None:
        self._pins[session.id, call.id] = call, files
        if len(self._pins) > MAX_PINS:
            del self._pins[next(iter(self._pins))]

    @contextlib.contextmanager
    def steady(self, session: Session, call: ToolCall) -> Iterator[bool]:
        """A sandboxed command could swap a file in scratch/ for a link once it has been judged.

        So while a call works on files, such commands stand still and its paths are checked again.
        Gives whether one has moved.
        """
        judged, files = self._pins.pop((session.id, call.id), (call, []))
        if not files or judged != call:
            yield False
            return
        self._holders += 1
        try:
            if self.confined:
                self._suspended.enter_context(suspend_trees(self.confined))
            written = (need.real for need in files if isinstance(need, Writes))
            session.runtime.part(Bindings).note_changes(written)
            yield any(replace(need).real != need.real for need in files)
        finally:
            self._holders -= 1
            if not self._holders:
                self._suspended.close()
