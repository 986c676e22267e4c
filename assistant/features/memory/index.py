"""The search index: single lines from files and conversations, in a database of its own.

Nothing in it is original, so it is rebuilt whenever it is damaged or of another version.
"""

import os
import re
import sqlite3
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, tzinfo
from pathlib import Path

import msgspec

from assistant.context.workspace import without_comments
from assistant.core import events as e
from assistant.features.memory import words
from assistant.files import read_note
from assistant.store.journal import decode

VERSION = 3
SHIFT = 20  # a line's id is its document's id, then this many bits for its place there
MAX_LINE = 700  # characters; a longer line is indexed in pieces
MAX_FILE_BYTES = 5 * 2**20
MAX_MESSAGE_CHARS = 50_000
BATCH = 5000  # events in one write
SUFFIXES = (".md", ".markdown", ".txt", ".org", ".rst")
SKIPPED = ("scratch", "skills", "agents")  # of the workspace: working files and instructions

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
_SAID = """select events.id, session, time, body, profile ->> 'guest' from journal.events
    cross join journal.sessions on sessions.id = session
    where not rewound and profile ->> 'kind' is null
    and type in ('message_received', 'model_replied', 'delivered')"""


class Sources(msgspec.Struct):
    workspace: Path
    folders: list[Path]
    home: Path  # left out, even where a folder holds it
    zone: tzinfo
    mask: Callable[[str], str]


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
        self.db.execute("attach ? as journal", [f"{journal.as_uri()}?mode=ro"])
        known = self.db.execute("select path, stamp from documents where path is not null")
        self._stamps: dict[str, str] = dict(known)

    def value(self, sql: str, *values: object) -> int:
        row = self.db.execute(sql, values).fetchone()
        return (row and row[0]) or 0

    def mark(self, name: str) -> int:
        return self.value("select value from marks where name = ?", name)

    def set_mark(self, name: str, value: float) -> None:
        self.db.execute("replace into marks values (?, ?)", [name, value])

    def update(self, sources: Sources, stopping: Callable[[], bool] = bool) -> None:
        """Catch up with the journal and the files. Only what has changed is read."""
        while not stopping() and self._read_events(sources):
            pass
        found = dict(walk(sources))
        if found == self._stamps:
            return
        with self.db:
            for path in self._stamps.keys() - found.keys():
                self._drop("path = ?", path)
            for path, stamp in sorted(found.items() - self._stamps.items()):
                self._read_file(path, stamp, sources)
        self._stamps = found

    def prune(self, session: int) -> None:
        """Drop what has been deleted or rewound from a conversation."""
        with self.db:
            self.db.execute(
                f"""delete from lines where id in (select lines.id from documents join lines
                on lines.id >= documents.id << {SHIFT} and lines.id < (documents.id + 1) << {SHIFT}
                where session = ? and not exists
                (select 1 from journal.events where events.id = event and not rewound))""",
                [session],
            )

    def reread(self, events: Iterable[int]) -> None:
        """Follow events whose text has changed, and leave no trace of any line that is gone."""
        places: dict[int, list[int]] = {}
        find = "select id, event from lines where event in (select value from json_each(?))"
        for id, event in self.db.execute(find, [msgspec.json.encode(list(events)).decode()]):
            places.setdefault(event, []).append(id)
        with self.db:
            for event, ids in places.items():
                self.db.executemany("delete from lines where id = ?", [[id] for id in ids])
                for *_, body, guest in self.db.execute(f"{_SAID} and events.id = ?", [event]):
                    lines = zip(ids, _speech(decode(body), guest), strict=False)
                    self._add((id, event, line) for id, line in lines)
            self.db.execute("insert into words (words) values ('optimize')")
        self.db.execute("vacuum")
        self.db.execute("pragma main.wal_checkpoint(truncate)")

    def _drop(self, where: str, *values: object) -> None:
        delete = f"delete from documents where {where} returning id"
        for (id,) in self.db.execute(delete, values).fetchall():
            self.db.execute("delete from lines where id between ? and ?", span(id))

    def _read_file(self, path: str, stamp: str, sources: Sources) -> None:
        try:
            text = read_note(path, MAX_FILE_BYTES)
            changed = datetime.fromtimestamp(os.stat(path).st_mtime, sources.zone)
        except OSError:
            text, changed = "", datetime.now(sources.zone)
        lines = searchable_lines(sources.mask(without_comments(text)))[: 1 << SHIFT]
        id = self.value(
            """insert into documents (path, stamp, day, size) values (?1, ?2, ?3, ?4)
            on conflict (path) do update set stamp = ?2, day = ?3, size = ?4 returning id""",
            *(path, stamp, str(_day_in(path) or changed.date()), len(lines)),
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

    def _read_events(self, sources: Sources) -> bool:
        """Index the next batch. Returns whether there may be more."""
        after = self.mark("event")
        end = self.value("select seq from journal.sqlite_sequence where name = 'events'")
        time = self.value("select time from journal.events where id = ?", after)
        if end < after or (time and time != self.mark("time")):  # a backup was restored
            with self.db:
                self._drop("path is null")
                self.set_mark("event", after := 0)
        if end == after:
            return False
        last = min(end, after + BATCH)
        rows = self.db.execute(f"{_SAID} and events.id > ? and events.id <= ?", [after, last])
        days: dict[tuple[int, str], list[tuple[int, str]]] = {}
        for seq, session, at, body, guest in rows.fetchall():
            day = str(datetime.fromtimestamp(at, sources.zone).date())
            lines = [(seq, line) for line in _speech(decode(body), guest)]
            days.setdefault((session, day), []).extend(lines)
        with self.db:
            self._add([line for key, said in days.items() for line in self._place(*key, said)])
            self.set_mark("event", last)
            self.set_mark("time", self.value("select time from journal.events where id = ?", last))
        return True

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


def _speech(event: e.Fact, guest: bool) -> list[str]:
    """Every line gets its speaker's name, so that no one can write another's."""
    assert isinstance(event, e.ModelReplied | e.Delivered | e.MessageReceived)
    text = event.reply.text if isinstance(event, e.ModelReplied) else event.text
    who = _speaker(event, guest)
    return [f"{who}: {line}" for line in searchable_lines(text[:MAX_MESSAGE_CHARS])]


def _speaker(event: e.ModelReplied | e.Delivered | e.MessageReceived, guest: bool) -> str:
    if isinstance(event, e.ModelReplied):
        return "assistant to others" if guest else "assistant"
    if isinstance(event, e.Delivered):
        return "background message"
    if event.source == "openclaw":  # most likely the owner, but its history does not say
        return "user (in OpenClaw)"
    name = re.sub(r"[^\w@. -]", "", event.author)[:40]
    return "owner" if event.author == "owner" else f"someone else ({name})"


def searchable_lines(text: str) -> list[str]:
    pieces = []
    for line in text.replace("\0", "").splitlines():
        line = re.sub(r"^[-*+] ", "", line.strip())
        if len(line) > MAX_LINE:
            for at in range(0, len(line), 50_000):  # wrapping is slow on one endless word
                pieces += textwrap.wrap(line[at : at + 50_000], MAX_LINE, break_on_hyphens=False)
        elif line.strip("-=*_`#|: "):
            pieces.append(line)
    return pieces


def _day_in(path: str) -> date | None:
    found = re.search(r"(\d{4})[-_.]?(\d\d)[-_.]?(\d\d)", os.path.basename(path))
    try:
        return date(*map(int, found.groups())) if found else None
    except ValueError:
        return None


def walk(sources: Sources) -> Iterator[tuple[str, str]]:
    """Each note's path, and a stamp that changes with it. Links are followed only within reach."""
    roots = [sources.workspace, *sources.folders]
    skipped = {str(sources.workspace / name) for name in SKIPPED} | {str(sources.home)}
    folders = list(map(str, roots))
    if (daily := sources.workspace / "memory").is_symlink():  # as to a folder in a vault
        target = Path(os.path.realpath(daily))
        if not any(map(target.is_relative_to, roots)):
            roots.append(target)
            folders.append(str(daily))
    while folders:
        try:
            entries = list(os.scandir(folders.pop()))
        except OSError:
            continue
        for entry in entries:
            name = entry.name
            if name[0] == "." or not name.isprintable():
                continue
            try:
                if entry.is_dir(follow_symlinks=False):
                    if entry.path not in skipped and name != "node_modules":
                        folders.append(entry.path)
                elif name.lower().endswith(SUFFIXES) and entry.is_file():
                    real = entry.is_symlink() and Path(entry.path).resolve()
                    if not real or any(map(real.is_relative_to, roots)):
                        status = entry.stat()
                        yield entry.path, f"{status.st_size} {status.st_ctime_ns}"
            except OSError:  # gone meanwhile, or a loop of links
                continue
