"""The commands that are running, and keeping them from changing a path while a call uses it."""

from __future__ import annotations

import asyncio
import contextlib
import sqlite3
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from assistant.core.messages import ToolCall
from assistant.core.text import shorten
from assistant.permissions.needs import Writes
from assistant.permissions.secrets import Stream
from assistant.processes import Finished, Output, suspend_trees

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session

_STARTED = "background.started"


class BackgroundCommand(Struct):
    session: int
    task: asyncio.Task[Finished]
    output: Output
    masks: dict[int, Stream]  # by descriptor
    end_was_read: bool = False


class Started(Struct):
    """What it takes to tell the owner of a background command, even after a restart."""

    line: str
    job: str | None
    joins: str  # the conversation that hears of it


def _failure(task: asyncio.Task[Finished]) -> str | None:
    if error := task.exception():
        return f"could not run: {error}"
    code = task.result().code
    if code is None:
        return "passed its time limit and was stopped."
    return f"exited with code {code}." if code else None


class Running:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.background: dict[str, BackgroundCommand] = {}
        self._started: dict[asyncio.Task[Finished], Started] = {}
        self.confined: set[int] = set()  # the process of each live sandbox
        self._holders = 0  # the calls for which the sandboxes are suspended
        self._suspended = contextlib.ExitStack()

    async def report_failure(self, session: Session, line: str, command: BackgroundCommand) -> None:
        """Tell the owner if a background command fails, unless the model saw that in its turn."""
        runtime = self.runtime
        profile = session.root.stored_profile
        joins = session.root.name if profile.kind == "chat" else "main"
        started = Started(shorten(runtime.mask_secrets(line), 200), profile.job, joins)
        self._started[command.task] = started
        self._save_started()
        await asyncio.wait([command.task])  # a shutdown cancels this, and so leaves the note
        self._drop_started(command)
        if command.task.cancelled() or not (how := _failure(command.task)):
            return
        await session.settled()
        if command.end_was_read:
            return
        printed = command.output.text(2).strip() or command.output.text(1).strip()
        await runtime.db.save(
            lambda: self._tell(started, how, runtime.mask_secrets(printed)[-500:])
        )

    def report_cut_off(self) -> None:
        """On starting: tell the owner of the background commands that the last process left."""
        db = self.runtime.db
        if commands := msgspec.convert(db.get(_STARTED, []), list[Started]):
            with db.atomic():
                for started in commands:
                    self._tell(started, "was cut off when Yabby stopped, and is not started again.")
                db.drop(_STARTED)

    def _save_started(self) -> None:
        with contextlib.suppress(sqlite3.DatabaseError):  # a full disk must not end the command
            self.runtime.db.put(_STARTED, list(self._started.values()))

    def _drop_started(self, command: BackgroundCommand) -> None:
        if self._started.pop(command.task, None):
            self._save_started()

    def _tell(self, started: Started, how: str, printed: str = "") -> None:
        job = started.job
        what = f"The background command `{started.line}`"
        text = f"{what} of the job {job} {how}" if job else f"{what} {how}"
        # A job would start the same command in every run.
        key = f"background:{job}:{zlib.crc32(what.encode())}:{how}" if job else None
        self.runtime.notify_owner(
            f"{text}\n{printed}".rstrip(), "command", key=key, session=started.joins
        )

    def end(self, session: Session) -> None:
        for command in self.background.values():
            if command.session == session.id:
                command.task.cancel()
                self._drop_started(command)  # now, or a shutdown would be blamed for its end

    @contextlib.contextmanager
    def holding_paths(self, session: Session, call: ToolCall) -> Iterator[bool]:
        """A sandboxed command could swap a file in scratch/ for a link once it has been judged.

        So while a call works on files, such commands are suspended and its paths are checked again.
        Yields whether one has moved.
        """
        state = self.runtime.gate_state
        files = state.pins.of(session.id, call)
        if not files:
            yield False
            return
        self._holders += 1
        try:
            if self.confined:
                self._suspended.enter_context(suspend_trees(self.confined))
            written = (need.real for need in files if isinstance(need, Writes))
            state.bindings.note_changes(written)
            yield any(replace(need).real != need.real for need in files)
        finally:
            state.pins.drop(session.id, call)
            self._holders -= 1
            if not self._holders:
                self._suspended.close()
