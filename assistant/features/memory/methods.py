"""Answers to the `memory` calls."""

import hashlib
import os
from pathlib import Path

from assistant.changes.files import Files
from assistant.changes.store import ChangeStore
from assistant.changes.undo import Undo
from assistant.context.workspace import PROMPT_FILES
from assistant.core.errors import UsageError, YabbyError
from assistant.features.memory.api import (
    FileText,
    FileVersion,
    MemoryApi,
    MemoryChange,
    MemoryFile,
    SearchResult,
    Tidied,
    UnreviewedNote,
)
from assistant.features.memory.changes import RecentChanges
from assistant.features.memory.forget import Forgetting
from assistant.features.memory.progress import Progress
from assistant.features.memory.recall import Recall
from assistant.features.memory.review import Review
from assistant.features.memory.tidy import LABEL, Tidy
from assistant.files import as_saved, read_owner_file
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session


class MemoryMethods(MemoryApi):
    def __init__(
        self,
        runtime: Runtime,
        files: Files,
        recall: Recall,
        review: Review,
        recent: RecentChanges,
        change_store: ChangeStore,
        undo: Undo,
        tidy: Tidy,
        forgetting: Forgetting,
    ) -> None:
        self.runtime = runtime
        self._files = files
        self._recall = recall
        self._review = review
        self._recent = recent
        self._change_store = change_store
        self._undo = undo
        self._tidy = tidy
        self._forgetting = forgetting

    async def files(self) -> list[MemoryFile]:
        workspace = self.runtime.workspace
        root = workspace.root
        workspace.prompt_parts()  # which finds what is oversized
        paths = [
            *(root / name for name in PROMPT_FILES),
            *sorted(root.glob("*.md")),
            *sorted(root.glob("memory/**/*.md"), reverse=True),
        ]
        return [self._describe(path) for path in dict.fromkeys(paths) if path.is_file()]

    async def read(self, path: str) -> FileText:
        file = self._inside(path)
        text = read_owner_file(file) if file.exists() else ""
        return FileText(path=path, text=text, version=_version(file))

    async def save(self, path: str, text: str, version: str = "") -> FileVersion:
        file = self._inside(path)
        if _version(file) != version:
            raise YabbyError(f"{path} has changed since it was opened, so it was not saved.")
        await self._files.write(file, as_saved(file, text), f"edited {path}")
        self.runtime.changed("memory")
        return FileVersion(path=path, version=_version(file))

    async def search(self, query: str, wait: bool = False) -> SearchResult:
        # This session is never stored: searching starts no conversation.
        owner = Session(self.runtime, 0, "", Profile())
        found = await self._recall.search(owner, query, wait)
        text = self.runtime.secrets.mask(str(found))
        return SearchResult(text=text, passages=found.passages, remark=found.remark)

    async def unreviewed(self) -> list[UnreviewedNote]:
        await self._review.write_accepted()
        return [note.shown() for note in self._review.waiting()]

    async def accept(self, ids: list[int]) -> None:
        await self._review.decide(ids, accept=True)

    async def reject(self, ids: list[int]) -> None:
        await self._review.decide(ids, accept=False)

    async def changes(self, limit: int = 50) -> list[MemoryChange]:
        return self._recent.newest(limit)

    async def undo(self, id: int | None = None) -> str:
        id = id or self._change_store.newest_standing(LABEL)
        if not id:
            raise UsageError("There is no tidy to undo.")
        report = await self._undo.revert([id])
        self.runtime.changed("memory")
        return str(report)

    async def tidy(self) -> Tidied:
        return await self._tidy.run()

    async def forget(self, text: str, dry_run: bool = False, values: bool = True) -> str:
        if dry_run:
            return await self._forgetting.preview(text, values)
        return str(await self._forgetting.forget(text, values))

    async def progress(self) -> str:
        return self.runtime.service(Progress).latest

    def _describe(self, path: Path) -> MemoryFile:
        workspace = self.runtime.workspace
        name = workspace.show(path)
        status = path.stat()
        return MemoryFile(
            path=name,
            size=status.st_size,
            time=status.st_mtime,
            in_prompt=name in PROMPT_FILES,
            oversized=name in workspace.oversized,
        )

    def _inside(self, path: str) -> Path:
        root = self.runtime.workspace.root
        file = Path(os.path.normpath(root / path))
        if "\0" in path or not file.is_relative_to(root) or file.is_dir():
            raise UsageError(f"{path!r} is not a file of the workspace.")
        return file


def _version(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.exists() else ""
