"""On Linux: a command writes to a layer, which is applied once the gate or the owner allows it."""

from __future__ import annotations

import asyncio
import os
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from assistant.changes import disk, git
from assistant.changes.differences import Baseline
from assistant.core.messages import ToolCall
from assistant.core.turn import new_id
from assistant.features.shell.capture import Capture
from assistant.features.shell.layers import Layers
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Runs
from assistant.permissions.places import within
from assistant.permissions.sandbox import overlay
from assistant.permissions.sandbox.jail import SandboxView
from assistant.processes import Finished
from assistant.runtime.session import Session

MAX_INDEXES = 100  # that are held open while a command runs
# What a layer cannot do, by the words in which a program complains of it.
_LIMITS = {
    "Invalid cross-device link": "A folder that existed before cannot be renamed in the sandbox "
    "with rename(2), as `git mv` does. Use Move.",
    "Value too large for defined data type": "Files of another user or group are read-only in the "
    "sandbox. Use Write, Edit, Move or Delete.",
}


class LayerCapture(Capture):
    def __init__(self, session: Session, gate: Gate, call: ToolCall, runs: Runs) -> None:
        super().__init__(session, gate, call, runs)
        self.layers = session.runtime.service(Layers)
        self.layer: overlay.Layer | None = None
        self.began = 0
        self.read_only: dict[Path, str] = {}  # with the cause
        self.exposing: dict[Path, Path] = {}  # repositories, each with a hidden file that it tracks
        self._indexes: dict[str, BinaryIO] = {}
        self._open = ExitStack()
        self._is_kept = False

    def prepare(self, view: SandboxView) -> None:
        shared = [p for p in self.gate.places.writable if p in view.readable and os.path.isdir(p)]
        view.read_only = self._guard_repositories(view, shared)
        self.read_only |= {p: why for p in shared if (why := self.layers.obstacle(p))}
        shared = [p for p in shared if p not in self.read_only and not within(p, view.read_only)]
        # The workspace has a layer of its own, since the home folder around it is hidden.
        roots = [
            root
            for root in dict.fromkeys(shared)
            if root == view.workspace or not within(root, set(shared) - {root})
        ]
        if roots:
            self.layer = overlay.Layer(self.layers.folder / new_id(), roots, self._bases(roots))
            view.layer = self.layer
            self.layer.create()
            self._hold_indexes(view, roots)
            self.began = time.time_ns()

    def _bases(self, roots: list[Path]) -> list[Path]:
        """Each mount takes time, so where it can, one over `~` serves all the folders in there."""
        home = Path.home().resolve()
        own = [p for p in roots if within(p, [home]) and p.stat().st_gid == os.getgid()]
        is_nested = any(within(root, set(roots) - {root}) for root in roots)
        if len(own) < 2 or is_nested or self.layers.obstacle(home):
            return roots
        return [home, *(root for root in roots if root not in own)]

    def _guard_repositories(self, view: SandboxView, shared: list[Path]) -> list[Path]:
        """`git commit -a` would record a hidden file as deleted, and a masked one with masks."""
        closed = []
        for path in (*view.hidden, *view.copies):
            tree = git.repository_tracking(path) if within(path, shared) else None
            if tree and within(tree, shared):  # any other cannot be changed, and must not be shown
                closed.append(tree / ".git" if path in view.copies else tree)
                self.read_only[closed[-1]] = f"git tracks {path}, which commands may not see"
                self.exposing[tree] = path
        return closed

    def _hold_indexes(self, view: SandboxView, roots: list[Path]) -> None:
        """Git replaces an index whole, so an open one stays as it was when the command began."""
        for directory in [own for own in view.repositories if within(own, roots)][:MAX_INDEXES]:
            index = directory / "index"
            with suppress(OSError):
                if index.is_file():
                    self._indexes[str(index)] = self._open.enter_context(index.open("rb"))

    async def must_repeat(self, done: Finished) -> bool:
        if not (self.layer and done.code) or self.layer.has_started():
            return False
        has_found = await asyncio.to_thread(self.layers.find_obstacles, self.layer.bases)
        self.close()
        return has_found

    async def settle(self, done: Finished) -> None:
        self._explain(done)
        if not (layer := self.layer):
            return
        if not layer.is_empty():
            await self._settle_changes(layer, done)
        if not self._is_kept:
            # New files are hard links into it. Unlinked later, they would seem changed meanwhile.
            self.layer = None
            await asyncio.to_thread(disk.remove, layer.folder)

    async def _settle_changes(self, layer: overlay.Layer, done: Finished) -> None:
        if done.code is None:
            self.notes.append("It was cut off, so none of its changes to files were applied.")
            return
        if done.code and "No space left on device" in done.stderr[-4000:]:
            self.notes.append("The disk is full, so none of its changes to files were applied.")
            return
        from assistant.features.shell.pending import Pending

        baseline = await asyncio.to_thread(self._baseline, layer)
        pending = Pending(self, layer, baseline)
        try:
            await pending.settle(done)
        finally:
            self._is_kept = pending.is_kept

    def _baseline(self, layer: overlay.Layer) -> Baseline:
        layer.wait_until_still()
        baseline = Baseline(self.began)
        for path, file in self._indexes.items():
            if os.path.lexists(layer.upper(Path(path))) and (staged := git.staged(file.read())):
                baseline.indexes[path] = staged
        return baseline

    def _explain(self, done: Finished) -> None:
        output = done.stderr[-4000:] + (done.stdout[-4000:] if done.code else "")
        self.notes += (note for sign, note in _LIMITS.items() if sign in output)
        if "Read-only file system" not in output:
            return
        self.notes += (f"{path} is read-only here: {why}." for path, why in self.read_only.items())
        for tree, path in self.exposing.items():
            text = (
                f"Commands cannot commit in {tree}, since git tracks {path}, which is hidden from "
                "them. The repository's history still shows that file to any command."
            )
            self.session.runtime.notify_owner(text, "yabby", key=f"tracked:{path}", outside=False)

    def close(self) -> None:
        self._open.close()
        self._indexes = {}
        if self.layer and not self._is_kept:
            self.layers.discard(self.layer.folder.name)
        self.layer = None
