"""What a command has left in its layer: it is applied whole, waits for the owner, or is refused."""

from __future__ import annotations

import asyncio
import os
import stat
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from assistant.changes import databases, differences, disk
from assistant.changes.applying import edits_for
from assistant.changes.differences import Baseline, Difference
from assistant.changes.edits import ChangedMeanwhile
from assistant.changes.files import Files
from assistant.changes.seen import SeenFiles, version_of
from assistant.core.calls import ask_together
from assistant.core.errors import ToolError, Waiting
from assistant.core.events import Approval, Decision
from assistant.features.shell import summary
from assistant.features.shell.capture import Capture
from assistant.features.shell.layers import Layers
from assistant.features.shell.review import Review
from assistant.permissions.sandbox.overlay import Layer
from assistant.processes import Finished

MAX_SEEN = 100  # of the files that a command made, so many count as read by the model
_HELD = "held.json"


class Held(Struct):
    """All that it takes to finish a call whose changes wait, even after a restart."""

    roots: list[str]
    bases: list[str]
    baseline: Baseline
    done: Finished


class DatabaseInUse(Exception):
    """The rest of the change cannot be applied without it."""


async def resume(capture: Capture, approval: Approval) -> Finished:
    """Apply what the owner has allowed, and give what the command printed when it ran."""
    layers = capture.session.runtime.service(Layers)
    folder = layers.folder / approval.id
    if not (folder / _HELD).exists():
        raise ToolError("The command ran, but its changes are no longer kept. None was applied.")
    held = msgspec.json.decode((folder / _HELD).read_bytes(), type=Held)
    layer = Layer(folder, list(map(Path, held.roots)), list(map(Path, held.bases)))
    pending = Pending(capture, layer, held.baseline)
    await pending.settle(held.done, approved=approval.decision.fingerprint)
    if not pending.is_kept:
        await asyncio.to_thread(disk.remove, folder)
    return held.done


class Pending:
    def __init__(self, capture: Capture, layer: Layer, baseline: Baseline) -> None:
        self.capture = capture
        self.session = capture.session
        self.runtime = capture.session.runtime
        self.gate = capture.gate
        self.layer = layer
        self.baseline = baseline
        self.show = self.runtime.workspace.show
        self.is_kept = False  # whether the layer is still needed

    async def settle(self, done: Finished, approved: str | None = None) -> None:
        """Raises Waiting to ask. `approved` is the fingerprint of what the owner has allowed."""
        async with self.runtime.service(Layers).lock:
            try:
                refusal = await self._settle(done, approved)
            except (OSError, ChangedMeanwhile, DatabaseInUse) as error:
                refusal = self._keep(str(error).rstrip("."))
        if refusal:
            done.code = done.code or 1
            text = f"None of its changes to files were applied. {refusal}"
            self.capture.notes.append(summary.printable(text))

    async def _settle(self, done: Finished, approved: str | None) -> str | None:
        """Gives the reason if nothing was applied."""
        found = await asyncio.to_thread(self._compare)
        if not found:
            return None
        call = self.capture.call
        review = Review(self.session, self.gate, call.id, self.capture.runs, found)
        decision = await review.decide()
        if decision.verdict == "ask" and not approved:
            decision = await self.gate.unless_answered(call, decision)
        if decision.verdict == "deny":
            return f"Denied: {decision.reason}"
        if changed := await asyncio.to_thread(differences.conflicts, found, self.baseline):
            return self._keep(
                f"Something else changed {summary.names(changed, self.show)} meanwhile"
            )
        if approved and approved != _fingerprint(found):
            return self._keep("The folders have changed since the diff was shown")
        if decision.verdict == "ask" and not approved:
            await self._ask(decision, review, done)
            raise Waiting
        await self._apply(review, done)
        return None

    def _keep(self, cause: str) -> str:
        self.is_kept = True
        return f"{cause}. What it wrote is kept in {self.layer.folder}."

    def _compare(self) -> list[Difference]:
        found: list[Difference] = []
        for root in self.layer.roots:
            if (upper := self.layer.upper(root)).exists():
                found += differences.compare(upper, root, self.baseline)
        return differences.with_moves(self._without_idle_databases(found))

    def _without_idle_databases(self, found: list[Difference]) -> list[Difference]:
        """Even a query rewrites a database's files, and other programs' locks do not reach it."""
        if not (touched := differences.databases_in(found)):
            return found
        in_use = touched & databases.open_files()
        if in_use:
            names = summary.names(sorted(in_use), self.show)
            # What goes may be the database's folder, or a file whose content was put into it.
            if any(own.verb == "delete" and not _is_side_file(own) for own in found):
                raise DatabaseInUse(f"Another program has {names} open")
            self.capture.notes.append(
                f"Another program has {names} open, so it was left as it is. "
                "Nothing that this command wrote to it was saved."
            )
        written = {databases.main_file(own.path) for own in found if _holds_rows(own)}
        left = in_use | (touched - written)
        return [own for own in found if databases.main_file(own.path) not in left]

    async def _ask(self, decision: Decision, review: Review, done: Finished) -> None:
        def rank(found: Difference) -> tuple[bool, bool]:
            """What the question names comes first, and git's own books last."""
            is_named = self.show(Path(found.path)) in decision.reason
            return not is_named, review.is_bookkeeping(found, found.path)

        found = sorted(review.differences, key=rank)
        command = self.capture.runs.command.replace("\n", "\n# ")
        diff = summary.diff(found, self.show, self.gate.can_read)
        decision.reason = summary.printable(
            f"{decision.reason} The command has run; its changes wait."
        )
        decision.preview = f"# $ {command}\n{diff}"
        decision.language = "diff"
        decision.fingerprint = _fingerprint(review.differences)
        decision.held = True
        held = Held(
            list(map(str, self.layer.roots)), list(map(str, self.layer.bases)), self.baseline, done
        )
        (self.layer.folder / _HELD).write_bytes(msgspec.json.encode(held))
        await asyncio.to_thread(disk.sync_drives, [self.layer.folder / _HELD])
        outside = self.session.conversation.outside
        approval = Approval(self.layer.folder.name, self.capture.call, decision, outside=outside)
        await ask_together(self.session, approval)
        self.is_kept = True

    async def _apply(self, review: Review, done: Finished) -> None:
        found = review.differences
        calls = list(review.as_calls()) if self.gate.config.hooks.get("PostToolUse") else []
        own = (each for each in found if not review.is_bookkeeping(each, each.path))
        self.gate.state.bindings.note_changes(Path(path) for each in own for path in each.paths)
        label = summary.line(found, self.show)
        edits = await asyncio.to_thread(edits_for, found)
        self.is_kept = True  # a stop does not end the thread that reads from it
        await self.runtime.service(Files).change_many(edits, label, self.session)
        self.is_kept = False
        done.change = label
        self.capture.notes.append(f"It {label}.")
        made = [each for each in found if each.verb == "add" and stat.S_ISREG(each.mode)]
        for path in (Path(each.path) for each in made) if len(made) <= MAX_SEEN else ():
            self.runtime.service(SeenFiles).note(self.session, path, version_of(path))
        if calls:
            from assistant.runtime.hooks.calls import fire_for_call

            for call in calls:
                response = {"text": label, "success": True}
                await fire_for_call(self.session, "PostToolUse", call, tool_response=response)


def _is_side_file(found: Difference) -> bool:
    return databases.main_file(found.path) != found.path


def _holds_rows(found: Difference) -> bool:
    """Whether it is a database itself, or a log with something new in it."""
    if not _is_side_file(found):
        return True
    return bool(found.new and found.new.st_size and not found.path.endswith("-shm"))


def _fingerprint(found: Sequence[Difference]) -> str:
    def version(own: Difference) -> int:
        """Of the file that gives way. Git renews an index at a mere look."""
        if not own.old or stat.S_ISDIR(own.mode) or own.paths[0].endswith("/index"):
            return 0
        return own.old.st_mtime_ns

    listed = "\0".join(f"{own.verb} {own.origin} {own.path} {version(own)}" for own in found)
    return disk.digest(os.fsencode(listed))
