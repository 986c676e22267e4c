"""Erasing a fact from everywhere that Yabby keeps it. This cannot be undone.

The phrase goes from the notes and from history. The codes that stood beside it go from history
alone: a note that has one in another sentence is named, and left for the owner.
"""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct

from assistant.changes.files import Files
from assistant.core.authorship import without_bullet
from assistant.core.text import counted, shorten, valid_unicode
from assistant.features.memory import forget_files as files
from assistant.features.memory.api import NOT_WHOLLY_FORGOTTEN
from assistant.features.memory.eraser import Eraser
from assistant.features.memory.progress import Progress, Step
from assistant.features.memory.recall import Recall
from assistant.features.memory.related_values import (
    RelatedValues,
    means_something_else,
    related_values,
)
from assistant.features.memory.word_forms import Likeness
from assistant.files import write_atomically
from assistant.home import Home
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from assistant.store import erasing
from assistant.store.rewriting import rewrite

MAX_SHOWN = 20  # lines of one list
Write = Callable[[Path, bytes], object]


class Erased(Struct):
    notes: int  # files
    messages: int
    records: int  # rows of the database, the messages among them
    others: list[str]  # the other kinds of file that changed, such as "undo copies"
    left: list[str]  # a sentence for each place that still holds it, or may
    related: RelatedValues

    @property
    def anything(self) -> bool:
        return bool(self.notes or self.records or self.others)

    def summary(self) -> str:
        """Holds no part of the fact, so that the model may read it."""
        places = [counted(self.notes, "note"), counted(self.messages, "message")]
        if self.records > self.messages:
            places.append("the rest of history")
        places += self.others
        counts = f"{', '.join(places[:-1])} and {places[-1]}"
        if self.left:
            return f"{NOT_WHOLLY_FORGOTTEN} It was taken out of {counts}."
        if not self.anything:
            return "Nothing was erased, since nothing has those words. Try another wording."
        return f"Erased from {counts}."

    def __str__(self) -> str:
        head = self.summary()
        if self.related.codes:
            head += f" These went from history with it: {', '.join(self.related.codes)}."
        return "\n".join([head, *_first(self.left, "more place"), *_offer(self.related.words)])


class Forgetting:
    def __init__(
        self, runtime: Runtime, changes: Files, recall: Recall, progress: Progress
    ) -> None:
        self.runtime = runtime
        self.changes = changes
        self.recall = recall
        self.progress = progress

    async def preview(self, phrase: str, values: bool = True) -> str:
        """The count of messages shows when a phrase is too common to mean one fact."""
        eraser = Eraser(phrase)
        with self.progress.steps() as step:
            step("Searching history.")
            related, messages, notes = await self._look_up(eraser, values)
        count = counted(messages, "message")
        places = f"notes, undo copies and history ({count})"
        lines = [f"Erase each statement with {phrase!r} from {places}."]
        if related.codes:
            codes = ", ".join(related.codes)
            lines.append(f"Erase from history, too, each sentence with: {codes}.")
        lines.append("Backups, and what chat services and model providers hold, are out of reach.")
        in_notes = [
            f"{self.runtime.workspace.show(path)}: {_quote(line)}"
            for path, text in notes
            for line in text.splitlines()
            if eraser.finds(line)
        ]
        return "\n".join([*lines, *_offer(related.words), *_first(in_notes, "more line")])

    async def forget(
        self, phrase: str, values: bool = True, session: Session | None = None
    ) -> Erased:
        """With `values`, the codes that stood beside the phrase go from history too.

        If it takes long, `session` is told how far it is.
        """
        with self.progress.steps(session) as step:
            return await self._forget(phrase, values, step)

    async def _forget(self, phrase: str, values: bool, step: Step) -> Erased:
        in_notes = Eraser(phrase)
        step("Forgetting, 1 of 5: searching history.")
        related, count, _ = await self._look_up(in_notes, values)
        in_history = Eraser(phrase, related.codes)
        sweep = _Sweep(self.runtime, in_notes, in_history)

        # The open database goes last, since the codes are found from it: so a repeat finishes a
        # run that was cut off.
        step("Forgetting, 2 of 5: erasing from files.")
        for home in self.runtime.home.set_aside():
            await sweep.set_aside_home(home)
        await sweep.home(self.runtime.home, self.runtime.workspace.root, self.changes.amend)
        step("Forgetting, 3 of 5: erasing from history.")
        found = await self.runtime.db.scan(partial(erasing.survey, eraser=in_history))
        rows = self._erase_rows(in_history, found)
        await self.recall.erase(rows.events, in_history)

        step("Forgetting, 4 of 5: checking what is left.")
        sweep.visited += await self.recall.files()
        left = await asyncio.to_thread(sweep.what_is_left)
        for path in await self.recall.documents_holding(in_history):
            if (line := f"It is still in {self.runtime.workspace.show(path)}.") not in left:
                left.append(line)
        database = self.runtime.home.database
        if rows.left:
            tables = ", ".join(sorted(rows.left))
            left.append(f"It is still in names or paths that {database} has ({tables}).")
        step("Forgetting, 5 of 5: writing the database anew.")
        if not await self._rewrite(in_history, found):
            left.append(f"Old bytes of it may be in {database}. Forget it once more.")
        for topic in ("memory", "sessions", "inbox"):
            self.runtime.changed(topic)
        # Only now, or the index would be reading during the rewrite.
        for session in list(self.runtime.sessions.loaded.values()):
            if session.id in rows.sessions:
                self.runtime.changed("history", session)
        return Erased(sweep.notes, count, len(rows.rows), sweep.others, left, related)

    def _erase_rows(self, eraser: Eraser, found: erasing.Survey) -> erasing.ErasedRows:
        db = self.runtime.db
        with db.atomic():
            rows = erasing.erase_rows(db.connection, eraser, found)
        for session in list(self.runtime.sessions.loaded.values()):
            if session.id in rows.sessions:
                session.reload()
        return rows

    async def _rewrite(self, eraser: Eraser, found: erasing.Survey) -> bool:
        """Other turns go on meanwhile, and one that had read the fact may store it again."""
        is_rewritten = await rewrite(self.runtime.db)
        late = self._erase_rows(eraser, found)
        if not late.rows:
            return is_rewritten
        await self.recall.erase(late.events, eraser)
        return await rewrite(self.runtime.db)

    async def _look_up(
        self, eraser: Eraser, values: bool
    ) -> tuple[RelatedValues, int, list[tuple[Path, str]]]:
        """What stands beside the phrase, how many messages would change, and each note's text."""
        workspace = self.runtime.workspace.root

        def read(db: sqlite3.Connection) -> tuple[RelatedValues, int, list[tuple[Path, str]]]:
            notes = list(_note_texts(workspace))
            messages = erasing.messages_holding(db, eraser)
            related = _related(db, eraser, [text for _, text in notes], messages, values)
            if related.codes:
                messages = erasing.messages_holding(db, Eraser(eraser.phrase, related.codes))
            return related, len(messages), notes

        return await self.runtime.db.scan(read)


def _related(
    db: sqlite3.Connection,
    eraser: Eraser,
    notes: list[str],
    messages: list[tuple[int, str]],
    values: bool,
) -> RelatedValues:
    """A code that another conversation uses for something else is offered, not erased.

    Without `values`, every code is only offered.
    """
    events = [event for event, _ in messages]
    texts = notes + [text for _, text in messages]
    found = related_values(eraser, texts, erasing.answers_to(db, events))

    def is_shared(value: str) -> bool:
        code = Eraser(value)
        elsewhere = erasing.messages_apart_from(db, events, code)
        return means_something_else(code, eraser.phrase, elsewhere)

    offered = [code for code in found.codes if not values or is_shared(code)]
    erased = [code for code in found.codes if code not in offered]
    return RelatedValues(erased, offered + found.words)


def _note_texts(workspace: Path) -> Iterator[tuple[Path, str]]:
    for path in files.notes(workspace):
        with suppress(OSError):
            yield from ((path, text) for text, _ in files.readings(path))


class _Sweep:
    """One pass over the files. Searching is done in threads, so that the daemon goes on."""

    def __init__(self, runtime: Runtime, in_notes: Eraser, in_history: Eraser) -> None:
        self.runtime = runtime
        self.in_notes = in_notes
        self.in_history = in_history
        self.notes = 0  # how many changed
        self.others: list[str] = []
        self.visited: list[Path] = []
        self._all_notes: set[Path] = set()
        self._failed: list[Path] = []

    async def set_aside_home(self, home: Home) -> None:
        for index in home.root.glob("index.db*"):  # it is made again if the home is ever used
            index.unlink()
        await self.home(home, home.root / "workspace", write_atomically)

    async def home(self, home: Home, workspace: Path, write: Write) -> None:
        found = await asyncio.to_thread(files.by_content, home, workspace)
        for path in found["cache"]:
            path.unlink(missing_ok=True)
        logs = [path for path in found["text"] if path.parent == home.root]
        # Work in scratch/ is not history, and a number in it may mean anything.
        work = [path for path in found["text"] if path.is_relative_to(workspace / "scratch")]
        texts = sorted(set(found["text"]) - {*logs, *work})
        others: list[tuple[str, list[Path], Callable[[str], str], Write]] = [
            # A log may be open, so it is written in place.
            ("the log", logs, self.in_history.text, Path.write_bytes),
            ("attachments or saved results", texts, self.in_history.text, write),
            ("files in scratch/", work, self.in_notes.text, write),
            ("undo copies", found["copies"], self.in_notes.note, write),
        ]
        for kind, paths, edit, writer in others:
            if await self._erase(paths, edit, writer) and kind not in self.others:
                self.others.append(kind)
        self.notes += await self._erase(found["notes"], self.in_notes.note, write)
        for path in found["database"]:
            if path == self.runtime.home.database:
                continue
            if not await asyncio.to_thread(erasing.erase_in_copy, path, self.in_history):
                self._failed.append(path)
        self._all_notes.update(found["notes"])
        for kind in ("notes", "owners", "text", "copies"):
            self.visited += found[kind]

    async def _erase(self, paths: list[Path], edit: Callable[[str], str], write: Write) -> int:
        """Returns how many changed. One that fails is named by `what_is_left`."""

        def holding() -> Iterator[Path]:
            for path in paths:
                with suppress(OSError):
                    if files.holds(path, self.in_history):
                        yield path

        changed = 0
        for path in await asyncio.to_thread(list, holding()):
            with suppress(OSError):
                if (content := files.edited(path, edit)) is not None:
                    write(path, content)
                    changed += 1
        return changed

    def what_is_left(self) -> list[str]:
        """Reads every file again, so that the report rests on what is there."""
        show = self.runtime.workspace.show
        likeness = Likeness(self.in_notes.phrase)
        left = []
        for path in dict.fromkeys(self.visited):
            try:
                if files.holds(path, self.in_history):
                    left.append(f"It is still in {show(path)}.")
                elif path in self._all_notes:
                    texts = (text for text, _ in files.readings(path))
                    lines = [line for text in texts for line in likeness.lines(text)]
                    left += [f"{show(path)} still says: {_quote(line)}" for line in lines]
            except OSError as error:
                left.append(f"{show(path)} was not searched: {error.strerror or error}.")
        return left + [f"It may still be in {show(path)}." for path in self._failed]


def _offer(words: list[str]) -> list[str]:
    if not words:
        return []
    return [f"These may tell it too, and stay until you forget them: {', '.join(words)}."]


def _quote(line: str) -> str:
    return shorten(without_bullet(valid_unicode(line)), 300)


def _first(lines: list[str], noun: str) -> list[str]:
    if len(lines) <= MAX_SHOWN:
        return lines
    return [*lines[:MAX_SHOWN], f"And {counted(len(lines) - MAX_SHOWN, noun)}."]
