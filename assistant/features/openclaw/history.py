"""OpenClaw's conversations as sessions of ours: what was said, without the tool calls."""

import asyncio
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from itertools import count
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

import zstandard

from assistant.core import events as e
from assistant.core.messages import Reply, Text
from assistant.features.openclaw.importer import Importer
from assistant.features.openclaw.install import dig, read_json, section
from assistant.features.openclaw.store import reading, rows_of_session, session_ids, session_keys
from assistant.runtime.runtime import Runtime
from assistant.store.journal import decode
from assistant.store.sessions import SessionStore

SOURCE = "openclaw"
# Never "owner": what the owner wrote may become a memory, and other people and OpenClaw itself
# wrote as the user too.
AUTHOR = "OpenClaw user"

_BACKGROUND = re.compile(r"(^|:)(cron|hook|subagent):")
_NOISE = re.compile(
    r"<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>.*?(<<<END_OPENCLAW_INTERNAL_CONTEXT>>>|\Z)"
    r"|^[^\n]{0,40}\(untrusted metadata\):\n```json\n.*?\n```"
    r"|\[\[\s*(reply_to_current|reply_to:[^\]\n]*|audio_as_voice)\s*\]\]"
    r"|<think>.*?</think>|</?final>|^\[message_id: [^\]\n]*\]$"
    r"|\A\W*(NO_REPLY|HEARTBEAT_OK)\b\W*|\b(NO_REPLY|HEARTBEAT_OK)\W*\Z",
    re.DOTALL | re.MULTILINE,
)
_POLL = re.compile(r"\[OpenClaw heartbeat poll\]|Read HEARTBEAT\.md if it exists")
Loader = Callable[[], Iterable[str | bytes]]  # gives events as JSON


class ChatLine(NamedTuple):
    time: float
    role: str
    text: str


async def bring_history(importer: Importer, runtime: Runtime) -> None:
    counts: Counter[str] = Counter()
    for agent in sorted(importer.install.root.glob("agents/*/")):
        with ExitStack() as stack:
            keys: dict[str, str] = {}
            loaders: dict[str, list[Loader]] = defaultdict(list)
            with importer.attempt("history", f"{agent.name}/sessions"):
                _find_files(agent / "sessions", keys, loaders)
            with importer.attempt("history", f"{agent.name}/agent"), ExitStack() as opening:
                db = opening.enter_context(reading(agent / "agent/openclaw-agent.sqlite"))
                _find_rows(db, agent / "sessions/cold", keys, loaders)
                stack.push(opening.pop_all())
            for id, sources in loaders.items():
                if _BACKGROUND.search(key := keys.get(id, "")):
                    counts["background"] += 1
                    continue
                with importer.attempt("conversation", key or id):
                    lines = await asyncio.to_thread(_conversation, sources, counts)
                    label = key.removeprefix(f"agent:{importer.install.agent_id}:")
                    _store(importer, runtime, f"{agent.name}/{id}", label or "chat", lines, counts)
    if counts["messages"]:
        detail = f"messages: {counts['messages']:,}, conversations: {counts['conversations']:,}"
        importer.note("brought", "history", "conversations", detail)
    if counts["kept"]:
        importer.note("kept", "history", "conversations", f"messages: {counts['kept']:,}")
    for name, what in [("background", "runs of jobs and subagents"), ("damaged", "damaged lines")]:
        if counts[name]:
            importer.note("left", "history", what, f"{counts[name]:,}")


def _find_files(folder: Path, keys: dict[str, str], loaders: dict[str, list[Loader]]) -> None:
    for file in sorted(folder.glob("*.jsonl*")):  # a reset renames it to NAME.jsonl.reset.TIME
        if not re.search(r"\.deleted|\.lock|\.trajectory", file.name):
            loaders[file.name.partition(".")[0]].append(partial(_file, file))
    if (index := folder / "sessions.json").exists():
        keys |= {dig(row, "sessionId"): key for key, row in section(read_json(index)).items()}


def _find_rows(
    db: Connection, cold: Path, keys: dict[str, str], loaders: dict[str, list[Loader]]
) -> None:
    def live(id: str) -> Iterator[str | bytes]:
        for row in rows_of_session(db, "transcript_events", id):
            yield row["event_json"] or _unpacked(row["event_zstd"])

    def archived(table: str, id: str) -> Iterator[bytes]:
        for row in rows_of_session(db, table, id):
            if row.get("reason") != "deleted":
                packed = row["archive_blob"] or (cold / Path(row["archive_name"]).name).read_bytes()
                yield from _unpacked(packed).splitlines()

    for id in session_ids(db, "transcript_events"):
        loaders[id].append(partial(live, id))
    for table in ("session_transcript_archives", "session_transcript_cold_archives"):
        for id in session_ids(db, table):
            loaders[id].append(partial(archived, table, id))
    keys |= session_keys(db)


def _file(path: Path) -> list[bytes]:
    return _unpacked(path.read_bytes()).splitlines()


def _unpacked(data: bytes) -> bytes:
    if not data.startswith(zstandard.FRAME_HEADER):
        return data
    try:
        reader = zstandard.ZstdDecompressor().stream_reader(
            io.BytesIO(data), read_across_frames=True
        )
        return reader.read()
    except zstandard.ZstdError:
        return data  # counted as a damaged line


def _conversation(sources: list[Loader], counts: Counter[str]) -> list[ChatLine]:
    """In order, and once each, though a message may be in a file, a table and an archive."""
    found: dict[ChatLine, None] = {}
    for load in sources:
        time = 1.0
        for line in load():
            try:
                event = json.loads(line) if line.strip() else {}
                if "event_json" in section(event, "row"):  # a cold archive holds whole rows
                    event = json.loads(event["row"]["event_json"])
                message = section(event, "message")
                time = _time(event.get("timestamp") or message.get("timestamp")) or time
                if message.get("role") in ("user", "assistant") and (text := _text(message)):
                    found[ChatLine(time, message["role"], text)] = None
            except (ValueError, TypeError, AttributeError, KeyError, OverflowError, RecursionError):
                counts["damaged"] += 1
    return sorted(found, key=lambda line: line.time)


def _time(value: Any) -> float | None:
    if isinstance(value, str):
        return datetime.fromisoformat(value).timestamp()
    return value / 1000 if value and 0 < value < 1e14 else None


def _text(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    if not isinstance(content, str):
        content = "\n\n".join(block["text"] for block in content if block.get("type") == "text")
    polled = message["role"] == "user" and _POLL.search(content[:200])
    return "" if polled else _NOISE.sub("", content).strip()


def _store(
    importer: Importer,
    runtime: Runtime,
    id: str,
    label: str,
    lines: list[ChatLine],
    counts: Counter[str],
) -> None:
    """In one write with the mark that says how far it has come, so that none comes twice."""
    db = runtime.db
    mark = f"{SOURCE}:{id}"
    name, last = db.get(mark, ["", 0])
    new = [one for one in lines if one.time > last]
    counts["kept"] += len(lines) - len(new)
    if not new:
        return
    if not importer.dry_run:
        stem = re.sub(r"\W+", "-", f"{SOURCE} {label[:80]} {id.partition('/')[2][:8]}")
        known = runtime.sessions.find(name) if name else None
        if not known or known.conversation.turn:
            names = (f"{stem}-{number}".removesuffix("-1") for number in count(1))
            name = next(name for name in names if not runtime.sessions.find(name))
        with db.atomic():
            session = runtime.sessions.open(name)
            for time, event in _events(new):
                body = runtime.storable(event)
                runtime.journal.append(session.id, decode(body), body, time)
            runtime.service(SessionStore).set_created(session.id, lines[0].time)
            db.put(mark, [name, new[-1].time])
        session.reload()
    counts.update(messages=len(new), conversations=1)


def _events(lines: list[ChatLine]) -> Iterator[tuple[float, e.Fact]]:
    """A turn for each of the user's messages, with all that the assistant said to it."""
    turns: list[list[ChatLine]] = []
    for one in lines:
        if one.role == "user":
            turns.append([one])
        elif turns:
            turns[-1].append(one)
        else:
            yield one.time, e.Delivered(one.text, SOURCE)
    for asked, *replies in turns:
        yield asked.time, e.TurnStarted()
        yield asked.time, e.MessageReceived(asked.text, source=SOURCE, author=AUTHOR, outside=True)
        if replies:
            yield replies[0].time, e.ModelReplied(Reply([Text(one.text) for one in replies]))
        yield (replies or [asked])[-1].time, e.TurnEnded("done")
