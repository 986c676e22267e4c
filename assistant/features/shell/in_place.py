"""On macOS: a command writes in place, and a clone from before it gives the undo.

Its writes cannot be told from those that the owner made meanwhile, so nothing is ever rolled back
unasked, and undo keeps the version that gives way.
"""

from __future__ import annotations

import asyncio
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from assistant.changes import disk, git
from assistant.changes.differences import Difference
from assistant.changes.files import Files
from assistant.changes.paths import Paths
from assistant.changes.record import Record
from assistant.changes.swap import FileStep
from assistant.core.messages import ToolCall
from assistant.core.turn import new_id
from assistant.features.shell import summary, write_rules
from assistant.features.shell.capture import Capture
from assistant.features.shell.clones import Clone
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Runs
from assistant.permissions.places import within
from assistant.permissions.sandbox.jail import SandboxView, WriteRule
from assistant.processes import Finished
from assistant.runtime.session import Session


class InPlaceCapture(Capture):
    def __init__(self, session: Session, gate: Gate, call: ToolCall, runs: Runs) -> None:
        super().__init__(session, gate, call, runs)
        self.runtime = session.runtime
        self.record = self.runtime.service(Record)
        self.paths = Paths(self.runtime)
        self.show = self.runtime.workspace.show
        self.folder = self.runtime.home.root / "clones" / f"{os.getpid()}-{new_id()}"
        self.clones: list[Clone] = []
        self.rules: list[WriteRule] = []
        self._settling: asyncio.Task[str | None] | None = None

    def prepare(self, view: SandboxView) -> None:
        named = set(self.runs.folders)
        for folder in sorted(own for own in named if not within(own, named - {own})):
            if cause := self._clone(folder, view):
                self.notes.append(f"{folder} is read-only here: {cause}.")
        view.in_place = [clone.folder for clone in self.clones]
        view.write_rules = self.rules

    def _clone(self, folder: Path, view: SandboxView) -> str | None:
        """Gives the cause, if the folder cannot be opened to writing."""
        places = self.gate.places
        if not within(folder, view.readable) or within(folder, view.hidden):
            return "it is closed to commands"
        if within(places.workspace, [folder]) or places.instructs(folder / "any file"):
            return "it holds instructions or settings"
        if cause := write_rules.obstacle(self.gate, folder):
            return cause
        try:
            # Under its full path, so that the owner can find it after a kill.
            copy = self.folder / folder.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            self.clones.append(clone := Clone(folder, copy))
        except OSError as error:
            return f"it cannot be cloned for undo ({error.strerror})"
        self.rules += write_rules.for_folder(self.gate, folder, clone.before)
        return None

    async def settle(self, done: Finished) -> None:
        if self.clones:
            self._settling = self.runtime.spawn(self._record())
            done.change = await asyncio.shield(self._settling)

    def close(self) -> None:
        if self._settling:
            return
        if self.clones:  # it was stopped, and what it had written stays
            self.runtime.spawn(self._record())
        else:
            disk.remove(self.folder)

    async def _record(self) -> str | None:
        differences, steps = await asyncio.to_thread(self._compare)
        label = summary.line(differences, self.show) if steps else None
        if label:
            self.record.add(Files.name, steps, label, self.session)
            self.notes.append(f"What differs from before the command: {label}.")
            self._warn(differences)
        await asyncio.to_thread(disk.remove, self.folder)
        return label

    def _warn(self, differences: list[Difference]) -> None:
        """The sandbox judges a folder that is moved in by its own name alone."""
        paths = [own.path for own in differences if not write_rules.permit(self.rules, own.path)]
        if paths:
            text = (
                f"{summary.names(paths, self.show)} changed while a command ran, which would have "
                "needed your approval. If that was not you, undo the turn."
            )
            self.runtime.notify_owner(text, "command")

    def _compare(self) -> tuple[list[Difference], list[FileStep]]:
        differences = []
        steps = []
        for clone in self.clones:
            differences += (own := clone.differences())
            steps += self._steps(clone, own)
        return differences, steps

    def _steps(self, clone: Clone, differences: list[Difference]) -> list[FileStep]:
        """In an order in which they could have been made. The old versions leave the clone."""
        new = {found.path for found in differences if found.verb in ("add", "move")}
        for found in (found for found in differences if found.origin):
            disk.remove(clone.old_version(found.origin))
        first: list[FileStep] = []
        middle: list[FileStep] = []
        last: list[FileStep] = []
        for found in differences:
            # What is replaced goes first, and a folder only once files have left it.
            place = middle if found.verb != "delete" else first if found.path in new else last
            place += self._steps_for(clone, found)
        return [*first, *middle, *last]

    def _steps_for(self, clone: Clone, found: Difference) -> Iterator[FileStep]:
        path = Path(found.path)
        name = self.paths.stored(path)
        old_mode = found.old.st_mode if found.old else None
        if found.verb == "delete":
            if found.path == found.top:
                yield FileStep(name, kept=self._keep(clone, found))
        elif found.verb == "move":
            yield FileStep(name, source=self.paths.stored(Path(found.origin)))
        elif found.old:
            if found.verb == "change":
                yield FileStep(name, disk.state(path), kept=self._keep(clone, found))
            if old_mode != found.mode:
                yield FileStep(name, modes=(old_mode, found.mode))
        elif git.OBJECT.fullmatch(found.path.partition("/.git/")[2]):
            return  # it stays, since later commits may come to share it
        elif stat.S_ISDIR(found.mode):
            yield FileStep(name, modes=(None, found.mode))
        else:
            yield FileStep(name, disk.state(path))

    def _keep(self, clone: Clone, found: Difference) -> str:
        disk.move(clone.old_version(found.path), copy := self.record.new_copy())
        return copy.name
