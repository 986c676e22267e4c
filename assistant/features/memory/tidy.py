"""The nightly tidy. It reads the owner's own messages and MEMORY.md, and nothing else."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from assistant.changes.undo import Undo
from assistant.core.authorship import unquoted, without_bullet
from assistant.core.errors import EndTurn, UsageError, YabbyError
from assistant.core.messages import Json, Message, ModelRequest, Text
from assistant.features.memory import notes, review
from assistant.features.memory.pastes import Sources
from assistant.providers.endpoint import background_model
from assistant.providers.models import context_window
from assistant.runtime.profile import Profile
from assistant.runtime.structured import find_json

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session

LABEL = "tidied MEMORY.md"
MAX_MESSAGE = 2000  # characters; a longer one is mostly pasted, and so not the owner's words
MAX_DAYS = 7
MAX_ADDED = 20
MAX_FACT = 400
SYSTEM = """You keep a personal assistant's list of lasting facts about its owner short and true.
You get the numbered list and the owner's latest messages. Answer with only JSON:
{"add": ["a fact in one short line"], "retire": [numbers of lines]}
Add only what will matter in a month: people, places, preferences, standing instructions. Add \
no tasks, questions, text that the owner quotes from others or asks you not to keep. \
Write dates in full.
Retire a line only if it is outdated or repeats another. To merge lines, retire them and add one.
Most days both lists are empty."""


class Plan(Struct):
    add: list[str] = []
    retire: list[int] = []


class Said(Struct):
    """One of the owner's messages."""

    seq: int
    day: str
    text: str

    def __str__(self) -> str:
        return f"[{self.day}] {' '.join(self.text.split())}\n"


async def tidy(runtime: Runtime) -> Json:
    """Gives the lines `added` and `retired`. With nothing new, no model is called."""
    done: Json = {"added": [], "retired": []}
    end = runtime.journal.last_seq()
    if said := _new_messages(runtime):
        profile = Profile(kind="memory", label="memory", job="memory-tidy")
        session = runtime.sessions.open("memory:tidy", profile)
        model = background_model(runtime.settings, session.model)
        most = min(60_000, context_window(runtime.settings, model) or 8000)
        for piece in _pieces(said, most):
            # A full disk is waited out here. A later tidy would ask, and pay, afresh.
            added, retired = await runtime.db.retrying(partial(_tidy_stored, session, model, piece))
            await runtime.db.save(partial(runtime.db.put, "memory.tidied", piece[-1].seq))
            done = {"added": done["added"] + added, "retired": done["retired"] + retired}
    runtime.db.put("memory.tidied", end)
    return done


async def undo(runtime: Runtime) -> str:
    query = "select max(id) from changes where label = ? and not undone"
    if not (id := runtime.db.value(query, LABEL)):
        raise UsageError("There is no tidy to undo.")
    return str(await runtime.service(Undo).revert([id]))


def _new_messages(runtime: Runtime) -> list[Said]:
    since = runtime.now() - timedelta(MAX_DAYS).total_seconds()
    rows = runtime.journal.owner_chat_messages(runtime.db.get("memory.tidied", 0), since)
    zone = runtime.settings.zone
    return [
        Said(seq, f"{datetime.fromtimestamp(time, zone):%a %Y-%m-%d}", own)
        for seq, time, text in rows
        if 0 < len(own := unquoted(text).strip()) <= MAX_MESSAGE
    ]


def _pieces(said: list[Said], most: int) -> Iterator[list[Said]]:
    """Runs of messages, of about `most` characters each."""
    piece: list[Said] = []
    size = 0
    for message in said:
        piece.append(message)
        size += len(str(message))
        if size >= most or message is said[-1]:
            yield piece
            piece = []
            size = 0


def _numbered(note: notes.Note) -> tuple[str, dict[int, str]]:
    """The list and its entries by number. It keeps its headings, since "Never" changes a line."""
    listed, entries = [], dict[int, str]()
    for line in note.visible():
        if not notes.heading(line):
            entries[number := len(entries) + 1] = line
            line = f"{number}. {line}"
        listed.append(line)
    return "\n".join(listed), entries


async def _tidy_stored(
    session: Session, model: str, piece: list[Said]
) -> tuple[list[str], list[str]]:
    with session.replay.storing():
        return await _tidy_once(session, model, piece)


async def _tidy_once(
    session: Session, model: str, piece: list[Said]
) -> tuple[list[str], list[str]]:
    runtime = session.runtime
    said = "".join(map(str, piece))
    listed, shown = _numbered(notes.Note(notes.lasting(runtime)))
    prompt = runtime.secrets.mask(f"<list>\n{listed}\n</list>\n<messages>\n{said}</messages>")
    request = ModelRequest(model, SYSTEM, [Message("user", [Text(prompt)])], purpose="tidy")
    try:
        plan = msgspec.convert(
            find_json((await session.complete(request)).text), Plan, strict=False
        )
    except EndTurn as stop:
        raise YabbyError(str(stop)) from None
    except (ValueError, msgspec.ValidationError):
        raise YabbyError(f"{model} gave no usable answer.") from None
    olds = [shown[number] for number in dict.fromkeys(plan.retire) if number in shown]
    if len(olds) > max(5, len(shown) // 2):
        raise YabbyError(f"{model} wanted to retire {len(olds)} of {len(shown)} lines at once.")
    facts = [without_bullet(fact) for fact in plan.add[:MAX_ADDED] if len(fact) <= MAX_FACT]
    sources = Sources([message.text for message in piece])
    doubtful = [fact for fact in facts if not sources.may_add(fact, olds)]
    facts = [fact for fact in facts if fact not in doubtful]
    olds = [old for old in olds if sources.may_retire(old, facts)]
    for fact in doubtful:
        if fact not in shown.values():
            review.hold(session, runtime.mask_secrets(fact), "", "")
    # Read afresh: a line that the owner has edited meanwhile no longer matches, and so stays.
    memory, today = notes.Note(notes.lasting(runtime)), notes.Note(notes.daily(runtime))
    retired = notes.retire(memory, [old for old in olds if old not in facts], today)
    added = memory.add("\n".join(facts), "")
    await notes.save(runtime, [today, memory], LABEL)
    return added, retired
