"""Searching notes and past conversations, off the event loop."""

from __future__ import annotations

import asyncio
import sqlite3
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct

from assistant.core.errors import UsageError, YabbyError
from assistant.core.text import counted, how_to_install, valid_unicode
from assistant.documents.reader import Reader
from assistant.features.cost.spending import Spending
from assistant.features.memory.api import Passage
from assistant.features.memory.config import MemoryConfig
from assistant.features.memory.in_prompt import InPrompt
from assistant.features.memory.progress import Progress
from assistant.features.memory.provenance import Provenance
from assistant.features.memory.ranking import rank
from assistant.features.memory.sources import Sources, is_document, walk
from assistant.features.memory.store.index import SHIFT, Document, Index, IndexedLine
from assistant.permissions.gate import Gate
from assistant.permissions.privacy import may_use_memory
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

if TYPE_CHECKING:
    from assistant.features.memory.embeddings import Vectors
    from assistant.features.memory.eraser import Eraser

T = TypeVar("T")
BUDGET = 4000  # characters
MAX_MISSES = 30  # lines that are too long for the room that is left
_OUTDATED = "memory.outdated:"


def _heading(passage: Passage) -> str:
    if passage["date"] in passage["source"]:
        return f"# {passage['source']}"
    return f"# {passage['source']} ({passage['date']})"


def _share_indexed(index: Index) -> str:
    return f"Only {int(100 - 100 * index.behind)} % of past conversations are indexed so far."


class Found(Struct):
    passages: list[Passage]
    remark: str = ""  # what kept the search from being complete

    def __str__(self) -> str:
        text = "\n".join("\n".join([_heading(one), *one["lines"]]) for one in self.passages)
        return f"{text or 'Nothing in memory matches.'}\n{self.remark}".rstrip()


class Recall:
    def __init__(self, runtime: Runtime, provenance: Provenance, spending: Spending) -> None:
        self.runtime = runtime
        self.provenance = provenance
        self.spending = spending
        self.path = runtime.home.root / "index.db"
        self._index: Index | None = None
        self._vectors: Vectors | None = None
        self._indexing: asyncio.Task[None] | None = None
        self._lock = threading.Lock()  # not asyncio's: a stopped turn leaves its thread running

    async def search(self, session: Session, query: str, wait: bool = False) -> Found:
        """Unless it is to `wait`, it searches what it can index in a few seconds, and says so."""
        if session.profile.guest or not may_use_memory(session):
            raise UsageError("The owner's memory is private.")
        if not query.strip():
            raise UsageError("There is nothing to search for.")
        runtime = self.runtime
        sources = self._sources()
        can_read = Gate(session).can_read
        today = runtime.local_now().date()
        # The question that is being answered would be its own best match.
        turn_start = runtime.journal.turn_start(session.id) if session.conversation.turn else None
        in_prompt = InPrompt(session)
        vectors = self._embeddings()
        query = valid_unicode(query)
        remarks = [f"(There is no folder {f}.)" for f in sources.folders if not f.is_dir()]

        def work(index: Index) -> list[Passage] | None:
            index.update(sources, self._stopping)
            if index.behind and wait and not self._stopping():
                return None
            if index.behind:
                remarks.append(f"({_share_indexed(index)} Search again shortly for the rest.)")
            if index.unread:
                remarks.append(f"({counted(index.unread, 'document')} still to be indexed.)")
            similar = {}
            try:
                if vectors:
                    if left := vectors.update(index, self._stopping, seconds=20):
                        remarks.append(f"({left:,} lines are not yet searchable by meaning.)")
                    similar = vectors.similar(index, query)
            except YabbyError as error:
                remarks.append(f"(Searched by words alone. {error})")
            ranked = rank(index, query, today, similar)
            return self._pack(index, ranked, can_read, in_prompt, session.id, turn_start)

        await self._prune()
        with runtime.service(Progress).steps() as step:
            while (passages := await self._run(work)) is None:
                step(_share_indexed(self._index) if self._index else "")
        is_behind = self._index and (self._index.unread or self._index.behind)
        if is_behind and (not self._indexing or self._indexing.done()):
            self._indexing = runtime.spawn(self.refresh())
        for passage in passages:
            passage["lines"] = self.provenance.labelled(passage["lines"])
        return Found(passages, " ".join(remarks))

    async def refresh(self) -> None:
        """Catch up ahead of time, so that no search has much to do."""
        sources = self._sources()
        vectors = self._embeddings()
        await self._prune()

        def update(index: Index) -> bool:
            index.update(sources, self._stopping)
            return bool(index.unread or index.behind)

        while await self._run(update) and not self._stopping():
            pass  # a search can come between
        while vectors:  # a little at a time, so that a search can come between
            if not await self._run(partial(vectors.update, stopping=self._stopping)):
                break

    async def files(self) -> list[Path]:
        """Those that are searched."""
        found = await asyncio.to_thread(sorted, walk(self._sources()))
        return [Path(path) for path, _ in found]

    async def documents_holding(self, eraser: Eraser) -> list[Path]:
        """Of those that have been indexed. They are the owner's, and are never changed."""

        def work(index: Index) -> list[Path]:
            lines = (line for line in index.lines_like(eraser.hint) if eraser.finds(line.text))
            paths = {index.document(line.id >> SHIFT).path for line in lines}
            return sorted(Path(path) for path in paths if path and is_document(path))

        return await self._run(work) if self.path.exists() else []

    async def erase(self, events: list[int], eraser: Eraser) -> None:
        """Follow the notes and `events`, out of which a phrase has been taken."""
        sources = self._sources()

        def work(index: Index) -> None:
            index.update(sources)
            # Lines of what has been deleted since, or that an earlier attempt did not reach.
            lines = index.lines_like(eraser.hint)
            holding = [line.event for line in lines if line.event and eraser.finds(line.text)]
            index.reread([*events, *holding])

        await self._amend(work)

    async def _amend(self, change: Callable[[Index], None]) -> None:
        """Take something out of the index, if there is one."""
        if self.path.exists():
            await self._run(change)

    def outdate(self, session: Session) -> None:
        """Drop what was rewound or deleted: now or, if the process ends first, next time."""
        self.runtime.db.put(f"{_OUTDATED}{session.id}", session.id)
        self.runtime.spawn(self._prune())

    async def _prune(self) -> None:
        db = self.runtime.db
        for session in db.starting_with(_OUTDATED).values():
            await self._amend(partial(Index.prune, session=session))
            db.drop(f"{_OUTDATED}{session}")

    def _stopping(self) -> bool:
        return self.runtime.closing

    def _sources(self) -> Sources:
        settings = self.runtime.settings
        root = settings.workspace
        names = settings.of(MemoryConfig).memory.folders
        folders = [(root / Path(name).expanduser()).resolve() for name in names]
        mask, reader = self.runtime.secrets.mask, self.runtime.service(Reader)
        return Sources(root, folders, settings.home.root, settings.zone, mask, reader)

    def _embeddings(self) -> Vectors | None:
        if not (name := self.runtime.settings.of(MemoryConfig).memory.embeddings):
            return None
        try:
            from assistant.features.memory.embeddings import Vectors
        except ImportError:
            raise UsageError(f"For memory.embeddings, {how_to_install('embeddings')}.") from None
        if not self._vectors or self._vectors.name != name:
            self._vectors = Vectors(name, self.runtime, self.spending)
        return self._vectors

    async def _run(self, work: Callable[[Index], T]) -> T:
        def attempt() -> T:
            self._index = self._index or Index(self.path, self.runtime.home.database)
            return work(self._index)

        def locked() -> T:
            with self._lock:
                if not self.path.exists():
                    self._discard()
                try:
                    return attempt()
                except sqlite3.DatabaseError:
                    self._discard()
                try:
                    return attempt()
                except sqlite3.DatabaseError as error:
                    raise YabbyError(f"Cannot build the index {self.path}: {error}.") from None

        return await asyncio.to_thread(locked)

    def _discard(self) -> None:
        if self._index:
            self._index.close()
        self._index = None
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    def _pack(
        self,
        index: Index,
        ranked: list[IndexedLine],
        can_read: Callable[[Path], bool],
        in_prompt: InPrompt,
        session: int,
        turn_start: int | None,
    ) -> list[Passage]:
        """The best lines that fit: the best source first, and its lines in their own order."""
        chosen: dict[int, tuple[Passage, dict[int, str]]] = {}  # by document
        room = BUDGET
        seen: set[str] = set()
        misses = 0
        for id, event, text in ranked:
            if misses > MAX_MISSES:
                break
            if text in seen:
                continue
            if len(text) >= room:
                misses += 1
                continue
            document = index.document(id >> SHIFT)
            if in_prompt.holds(text, document.path, document.session):
                continue
            entry = chosen.get(id >> SHIFT)
            if event:
                in_this_turn = document.session == session and turn_start and event > turn_start
                if in_this_turn or not index.journal.stands(event):
                    continue
            elif not entry and not can_read(Path(document.path or "")):
                continue
            cost = len(text) + 1
            if not entry:
                passage = Passage(source=self._name(index, document), date=document.day, lines=[])
                entry = passage, {}
                cost += len(_heading(passage)) + 1
            if cost <= room:
                room -= cost
                seen.add(text)
                chosen.setdefault(id >> SHIFT, entry)[1][id] = text
        for passage, lines in chosen.values():
            # Without its #, a line cannot pose as the heading of another source.
            passage["lines"] = [lines[id].lstrip("# ") for id in sorted(lines)]
        return [passage for passage, _ in chosen.values()]

    def _name(self, index: Index, document: Document) -> str:
        if document.path:
            return self.runtime.workspace.show(Path(document.path))
        return f"conversation {index.journal.session_name(document.session or 0)}"
