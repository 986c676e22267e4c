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
from assistant.core.text import how_to_install
from assistant.features.memory.config import MemoryConfig
from assistant.features.memory.index import SHIFT, Index, Sources, walk
from assistant.features.memory.provenance import labelled
from assistant.features.memory.ranking import rank
from assistant.permissions.gate import Gate
from assistant.permissions.privacy import may_use_memory

if TYPE_CHECKING:
    from assistant.features.memory.embeddings import Vectors
    from assistant.features.memory.eraser import Eraser
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session

T = TypeVar("T")
BUDGET = 4000  # characters
_OUTDATED = "memory.outdated:"


class Passage(Struct):
    source: str  # a file's path, or "conversation NAME"
    date: str
    lines: list[str] = []

    @property
    def heading(self) -> str:
        return f"# {self.source}" + ("" if self.date in self.source else f" ({self.date})")


class Found(Struct):
    passages: list[Passage]
    remark: str = ""  # what kept the search from being complete

    def __str__(self) -> str:
        text = "\n".join(line for p in self.passages for line in (p.heading, *p.lines))
        return f"{text or 'Nothing in memory matches.'}\n{self.remark}".rstrip()


class Recall:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.path = runtime, runtime.home.root / "index.db"
        self._index: Index | None = None
        self._vectors: Vectors | None = None
        self._lock = threading.Lock()  # not asyncio's: a stopped turn leaves its thread running

    async def search(self, session: Session, query: str) -> Found:
        if session.profile.guest or not may_use_memory(session):
            raise UsageError("The owner's memory is private.")
        if not query.strip():
            raise UsageError("There is nothing to search for.")
        runtime, sources, can_read = self.runtime, self._sources(), Gate(session).can_read
        today = runtime.local_now().date()
        # The question that is being answered would be its own best match.
        live = runtime.journal.turn_start(session.id) if session.conversation.turn else None
        vectors, query = self._embeddings(), query.encode(errors="replace").decode()
        remarks = [f"(There is no folder {f}.)" for f in sources.folders if not f.is_dir()]

        def work(index: Index) -> list[Passage]:
            index.update(sources, self._stopping)
            similar = {}
            try:
                if vectors:
                    if left := vectors.update(index, self._stopping, seconds=20):
                        remarks.append(f"({left:,} lines are not yet searchable by meaning.)")
                    similar = vectors.similar(index, query)
            except YabbyError as error:
                remarks.append(f"(Searched by words alone. {error})")
            ranked = rank(index, query, today, similar)
            return self._pack(index, ranked, can_read, (session.id, live))

        await self._prune()
        passages = await self._run(work)
        for passage in passages:
            passage.lines = labelled(runtime, passage.lines)
        return Found(passages, " ".join(remarks))

    async def refresh(self) -> None:
        """Catch up ahead of time, so that no search has much to do."""
        sources, vectors = self._sources(), self._embeddings()
        await self._prune()
        await self._run(lambda index: index.update(sources, self._stopping))
        while vectors:  # a little at a time, so that a search can come between
            if not await self._run(partial(vectors.update, stopping=self._stopping)):
                break

    async def files(self) -> list[Path]:
        """Those that are searched."""
        found = await asyncio.to_thread(sorted, walk(self._sources()))
        return [Path(path) for path, _ in found]

    async def erase(self, events: list[int], eraser: Eraser) -> None:
        """Follow the notes and `events`, out of which a phrase has been taken."""
        sources = self._sources()

        def work(index: Index) -> None:
            index.update(sources)
            # Lines of what has been deleted since, or that an earlier attempt did not reach.
            find = "select event, text from lines where text like ?"
            rows = index.db.execute(find, [eraser.hint])
            index.reread([*events, *(seq for seq, text in rows if seq and eraser.finds(text))])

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
        for row in db.rows(f"select * from state where key glob '{_OUTDATED}*'"):
            await self._amend(partial(Index.prune, session=int(row["value"])))
            db.drop(row["key"])

    def _stopping(self) -> bool:
        return self.runtime.closing

    def _sources(self) -> Sources:
        settings = self.runtime.settings
        root, home = settings.workspace, settings.home.root
        names = settings.of(MemoryConfig).memory.folders
        folders = [(root / Path(name).expanduser()).resolve() for name in names]
        return Sources(root, folders, home, settings.zone, self.runtime.secrets.mask)

    def _embeddings(self) -> Vectors | None:
        if not (name := self.runtime.settings.of(MemoryConfig).memory.embeddings):
            return None
        try:
            from assistant.features.memory.embeddings import Vectors
        except ImportError:
            raise UsageError(f"For memory.embeddings, {how_to_install('embeddings')}.") from None
        if not self._vectors or self._vectors.name != name:
            self._vectors = Vectors(name, self.runtime)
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
            self._index.db.close()
        self._index = None
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    def _pack(
        self,
        index: Index,
        ranked: list[tuple[int, int | None, str]],
        can_read: Callable[[Path], bool],
        live: tuple[int, int | None],
    ) -> list[Passage]:
        """The best lines that fit: the best source first, and its lines in their own order."""
        about = """select path, day, session, name from documents
            left join journal.sessions on sessions.id = session where documents.id = ?"""
        stands = "select 1 from journal.events where id = ? and not rewound"
        chosen: dict[int, tuple[Passage, dict[int, str]]] = {}
        live_session, turn_start = live
        room, seen, misses = BUDGET, set[str](), 0
        for id, event, text in ranked:
            if misses > 30:
                break
            if text in seen or len(text) >= room:
                misses += text not in seen
                continue
            path, day, session, name = index.db.execute(about, [id >> SHIFT]).fetchone()
            if event:
                in_this_turn = session == live_session and turn_start and event > turn_start
                if in_this_turn or not index.value(stands, event):
                    continue
            elif id >> SHIFT not in chosen and not can_read(Path(path)):
                continue
            cost = len(text) + 1
            if not (entry := chosen.get(id >> SHIFT)):
                source = self.runtime.workspace.show(Path(path)) if path else f"conversation {name}"
                entry = Passage(source, day), {}
                cost += len(entry[0].heading) + 1
            if cost <= room:
                room -= cost
                seen.add(text)
                chosen.setdefault(id >> SHIFT, entry)[1][id] = text
        for passage, lines in chosen.values():
            # So that no line can pass for a heading, and its followers for another source's.
            passage.lines = [lines[id].lstrip("# ") for id in sorted(lines)]
        return [passage for passage, _ in chosen.values()]
