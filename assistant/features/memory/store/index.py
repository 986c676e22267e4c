"""The search index: single lines from files and conversations, in a database of its own.

Nothing in it is original, so it is rebuilt whenever it is damaged or of another version.
"""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from assistant.context.workspace import without_comments
from assistant.features.memory import words
from assistant.features.memory.sources import (
    Sources,
    day_in_name,
    searchable_lines,
    spoken_lines,
    text_of,
    walk,
)
from assistant.store.journal_reader import JournalReader

VERSION = 4
SHIFT = 20  # a line's id is its document's id, then this many bits for its place there
DOCUMENT_SECONDS = 3  # that one update may spend on parsing
HISTORY_SECONDS = 2  # that one update may spend on a backlog of events
BATCH = 5000  # events in one write

_SCHEMA = f"""
create table documents (  -- a file, or one day of a conversation
    id integer primary key, path text unique, stamp text, session integer, day text not null,
    size integer not null default 0
);
create index documents_by_day on documents (day);
create index documents_by_session on documents (session, day);
create table lines (id integer primary key, event integer, text text not null);
create table vectors (id integer primary key references lines on delete cascade, vector blob);
create virtual table words using fts5 (text, content = '', detail = none, columnsize = 0,
    tokenize = "porter unicode61 remove_diacritics 0 categories 'L* N* M* So'");
create trigger line_added after insert on lines begin
    insert into words (rowid, text) values (new.id, indexed(new.text));
end;
create trigger line_removed after delete on lines begin
    insert into words (words, rowid, text) values ('delete', old.id, indexed(old.text));
end;
create table marks (name text primary key, value);
pragma user_version = {VERSION};
"""


class IndexedLine(NamedTuple):
    id: int
    event: int | None  # None for a line of a file
    text: str


class Document(NamedTuple):
    path: str | None  # None for a day of a conversation
    day: str
    session: int | None


class Index:
    """For one thread at a time."""

    def __init__(self, path: Path, journal: Path) -> None:
        self.db = sqlite3.connect(path.as_uri(), uri=True, check_same_thread=False)
        self.db.create_function("indexed", 1, words.indexed, deterministic=True)
        self.db.executescript(
            "pragma journal_mode = wal; pragma synchronous = normal;"
            "pragma foreign_keys = on; pragma secure_delete = on; pragma cache_size = -8000;"
        )
        if (version := self.value("pragma user_version")) == 0:
            self.db.executescript(f"begin; {_SCHEMA} commit;")
        elif version != VERSION:
            raise sqlite3.DatabaseError("the index is of another version")
        self.journal = JournalReader(self.db, journal)
        known = self.db.execute("select path, stamp from documents where path is not null")
        self._stamps: dict[str, str] = dict(known)
        self.unread = 0  # documents for which the last update had no time
        self.behind = 0.0  # the share of history for which it had none

    def value(self, sql: str, *values: object) -> int:
        row = self.db.execute(sql, values).fetchone()
        return (row and row[0]) or 0

    def mark(self, name: str) -> int:
        return self.value("select value from marks where name = ?", name)

    def set_mark(self, name: str, value: float) -> None:
        self.db.execute("replace into marks values (?, ?)", [name, value])

    def close(self) -> None:
        self.db.close()

    # Searching

    def line_count(self) -> int:
        return self.value("select sum(size) from documents")

    def count_matches(self, match: str) -> int:
        return self.value("select count(*) from words(?)", match)

    def newest_matches(self, match: str, limit: int) -> list[int]:
        """The ids of the lines that match an FTS5 query."""
        query = """select json_group_array(rowid)
            from (select rowid from words(?) order by rowid desc limit ?)"""
        (ids,) = self.db.execute(query, [match, limit]).fetchone()
        return msgspec.json.decode(ids, type=list[int])

    def lines(self, ids: Iterable[int]) -> list[IndexedLine]:
        query = "select lines.* from json_each(?) cross join lines on lines.id = value"
        rows = self.db.execute(query, [msgspec.json.encode(sorted(ids)).decode()])
        return [IndexedLine(*row) for row in rows]

    def lines_like(self, pattern: str) -> list[IndexedLine]:
        rows = self.db.execute("select * from lines where text like ?", [pattern])
        return [IndexedLine(*row) for row in rows]

    def document(self, id: int) -> Document:
        query = "select path, day, session from documents where id = ?"
        return Document(*self.db.execute(query, [id]).fetchone())

    def days_between(self, first: date, last: date) -> dict[int, str]:
        """The day of each document in that period, by the document's id."""
        query = "select id, day from documents where day between ? and ?"
        return dict(self.db.execute(query, [str(first), str(last)]))

    # Embeddings

    def use_embedding_model(self, digest: int) -> None:
        """Drop the vectors if another model made them."""
        if self.mark("embeddings") != digest:
            with self.db:
                self.db.execute("delete from vectors")
                self.set_mark("embeddings", digest)

    def without_vectors(self, among_newest: int) -> list[tuple[int, str]]:
        query = """select id, text from (select id, text from lines order by id desc limit ?)
            where id not in (select id from vectors)"""
        return self.db.execute(query, [among_newest]).fetchall()

    def add_vectors(self, vectors: Iterable[tuple[int, bytes]]) -> None:
        with self.db:
            self.db.executemany("insert into vectors values (?, ?)", vectors)

    def newest_vectors(self, limit: int) -> dict[int, bytes]:
        query = "select id, vector from vectors order by id desc limit ?"
        return dict(self.db.execute(query, [limit]))

    # Keeping up

    def update(self, sources: Sources, stopping: Callable[[], bool] = bool) -> None:
        """Catch up with the journal and the files, or some way. Only what has changed is read."""
        deadline = time.monotonic() + HISTORY_SECONDS
        for read in (self._read_newer_events, self._read_older_events):
            while not stopping() and read(sources) and time.monotonic() < deadline:
                pass
        end = self.journal.last_seq()
        self.behind = 0
        if self.mark("older") or end - self.mark("event") > BATCH:  # not just the latest few
            self.behind = (self.mark("older") + end - self.mark("event")) / end
        self._read_files(sources)

    def _read_files(self, sources: Sources) -> None:
        found = dict(walk(sources))
        self.unread = 0
        deadline = time.monotonic() + DOCUMENT_SECONDS
        if found == self._stamps:
            return
        with self.db:
            for path in self._stamps.keys() - found.keys():
                self._drop("path = ?", path)
            for path, stamp in sorted(found.items() - self._stamps.items()):
                try:
                    self._read_file(path, stamp, sources, deadline)
                except TimeoutError:
                    self._drop("path = ?", path)
                    del found[path]
                    self.unread += 1
        self._stamps = found

    def prune(self, session: int) -> None:
        """Drop what has been deleted or rewound from a conversation."""
        query = f"""select lines.id, event from documents join lines
            on lines.id >= documents.id << {SHIFT} and lines.id < (documents.id + 1) << {SHIFT}
            where session = ?"""
        lines = self.db.execute(query, [session]).fetchall()
        gone = [[id] for id, event in lines if not self.journal.stands(event)]
        with self.db:
            self.db.executemany("delete from lines where id = ?", gone)

    def reread(self, events: Iterable[int]) -> None:
        """Follow events whose text has changed, and leave no trace of any line that is gone."""
        places: dict[int, list[int]] = {}
        find = "select id, event from lines where event in (select value from json_each(?))"
        for id, event in self.db.execute(find, [msgspec.json.encode(list(events)).decode()]):
            places.setdefault(event, []).append(id)
        with self.db:
            for event, ids in places.items():
                self.db.executemany("delete from lines where id = ?", [[id] for id in ids])
                for said in self.journal.chat_events(event, event):
                    lines = zip(ids, spoken_lines(said), strict=False)
                    self._add((id, event, line) for id, line in lines)
            self.db.execute("insert into words (words) values ('optimize')")
        self.db.execute("vacuum")
        self.db.execute("pragma main.wal_checkpoint(truncate)")

    def _drop(self, where: str, *values: object) -> None:
        delete = f"delete from documents where {where} returning id"
        for (id,) in self.db.execute(delete, values).fetchall():
            self.db.execute("delete from lines where id between ? and ?", span(id))

    def _read_file(self, path: str, stamp: str, sources: Sources, deadline: float) -> None:
        text = text_of(path, sources, deadline)
        try:
            changed = datetime.fromtimestamp(os.stat(path).st_mtime, sources.zone)
        except OSError:
            changed = datetime.now(sources.zone)
        lines = searchable_lines(sources.mask(without_comments(text)))[: 1 << SHIFT]
        id = self.value(
            """insert into documents (path, stamp, day, size) values (?1, ?2, ?3, ?4)
            on conflict (path) do update set stamp = ?2, day = ?3, size = ?4 returning id""",
            path,
            stamp,
            str(day_in_name(path) or changed.date()),
            len(lines),
        )
        old = set(self.db.execute("select id, text from lines where id between ? and ?", span(id)))
        new = set(enumerate(lines, id << SHIFT))
        self.db.executemany("delete from lines where id = ?", [[at] for at, _ in sorted(old - new)])
        self._add((at, None, line) for at, line in sorted(new - old))

    def _add(self, lines: Iterable[tuple[int, int | None, str]]) -> None:
        # One statement, since FTS5 writes out what it has gathered after each.
        self.db.execute(
            "insert into lines select value ->> 0, value ->> 1, value ->> 2 from json_each(?)",
            [msgspec.json.encode(list(lines)).decode()],
        )

    def _read_newer_events(self, sources: Sources) -> bool:
        """Index the next batch. Returns whether there may be more."""
        after = self.mark("event")
        end = self.journal.last_seq()
        time = self.journal.time_of(after)
        restored = end < after or (time and time != self.mark("time"))  # from a backup
        if restored or (not after and end > BATCH):
            after = max(0, end - BATCH)  # what was said lately is wanted first
            with self.db:
                self._drop("path is null")
                self.set_mark("older", after)
                self._mark_read(after)
        if end == after:
            return False
        last = min(end, after + BATCH)
        days = self._lines_by_day(after + 1, last, sources)
        with self.db:
            self._add([line for key, lines in days.items() for line in self._place(*key, lines)])
            self._mark_read(last)
        return True

    def _mark_read(self, event: int) -> None:
        self.set_mark("event", event)
        self.set_mark("time", self.journal.time_of(event))

    def _read_older_events(self, sources: Sources) -> bool:
        """Index the batch that ends at the mark "older". Returns whether there was one.

        Its documents get ids below all others, since a higher id means newer to a search.
        """
        if not (last := self.mark("older")):
            return False
        after = max(0, last - BATCH)
        days = self._lines_by_day(after + 1, last, sources)
        first = min(0, self.value("select min(id) from documents")) - len(days)
        make = "insert into documents (id, session, day, size) values (?, ?, ?, ?)"
        lines: list[tuple[int, int, str]] = []
        with self.db:
            for id, (key, said) in enumerate(days.items(), first):
                kept = said[: 1 << SHIFT]
                self.db.execute(make, [id, *key, len(kept)])
                lines += [(at, seq, line) for at, (seq, line) in enumerate(kept, id << SHIFT)]
            self._add(lines)
            self.set_mark("older", after)
        return True

    def _lines_by_day(
        self, first: int, last: int, sources: Sources
    ) -> dict[tuple[int, str], list[tuple[int, str]]]:
        """What was said in those events: for each session and day, each line with its event."""
        days: dict[tuple[int, str], list[tuple[int, str]]] = {}
        for said in self.journal.chat_events(first, last):
            day = str(datetime.fromtimestamp(said.time, sources.zone).date())
            lines = [(said.seq, line) for line in spoken_lines(said)]
            days.setdefault((said.session, day), []).extend(lines)
        return days

    def _place(
        self, session: int, day: str, said: Sequence[tuple[int, str]]
    ) -> list[tuple[int, int, str]]:
        """Give lines their ids, after those that the day already has."""
        find = "select max(id) from documents where session = ? and day = ? and size < ?"
        make = "insert into documents (session, day) values (?, ?) returning id"
        id = self.value(find, session, day, (1 << SHIFT) - len(said))
        id = id or self.value(make, session, day)
        grow = "update documents set size = size + ? where id = ? returning size"
        first = (id << SHIFT) + self.value(grow, len(said), id) - len(said)
        return [(at, seq, line) for at, (seq, line) in enumerate(said, first)]


def span(document: int) -> tuple[int, int]:
    """The first and last id that its lines can have."""
    return document << SHIFT, ((document + 1) << SHIFT) - 1
