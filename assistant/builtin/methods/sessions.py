"""Conversations and their history."""

import msgspec

from assistant.core import events as e
from assistant.core.errors import UsageError
from assistant.core.messages import Json
from assistant.core.text import counted
from assistant.providers.models import context_window
from assistant.runtime.runtime import Runtime


def list_(runtime: Runtime, all: bool = False, limit: int = -1) -> list[Json]:
    """Newest first. The sessions of jobs, subagents and workflows are listed only with `all`."""
    return runtime.db.rows(
        """select name, coalesce(profile ->> 'kind', 'chat') as kind, title, state, created,
        updated, cost from sessions where ? or profile ->> 'kind' is null
        order by updated desc limit ?""",
        *(all, limit),
    )


def choose(
    runtime: Runtime, name: str | None = None, latest: bool = False, fork: bool = False
) -> Json:
    """The session that a command's flags mean, made if need be, and the journal's end."""
    sessions = runtime.sessions
    if latest and not name and not (name := sessions.latest()):
        raise UsageError("There is no conversation to continue.")
    if fork and not name:
        raise UsageError("--fork needs --session or --continue.")
    session = sessions.fork(sessions.get(name)) if fork and name else sessions.open(name)
    runtime.reload_settings()  # looks at the files again
    return {
        "name": session.name,
        "after": runtime.journal.last_seq(),
        "fault": runtime.config_error,
    }


def status(runtime: Runtime, name: str) -> Json:
    """What a status line shows."""
    session = runtime.sessions.open(name)
    profile, usage = session.profile, session.conversation.last_usage
    model = profile.model or runtime.default_model
    row = runtime.db.row("select state, cost from sessions where name = ?", name)
    return (row or {}) | {
        "name": name,
        "model": model,
        "mode": session.mode,
        "tokens": usage.prompt + usage.output,
        "window": model and context_window(runtime.settings, model),
        "outside": session.conversation.outside,
        "queued": [message.text for message in runtime.queue.waiting(session.id)],
        "draft": "".join(session.draft),
    }


def history(runtime: Runtime, name: str, after: int | None = None, limit: int = 2000) -> list[Json]:
    """The events after a number, or else the newest; oldest first: `seq`, `time` and `event`."""
    return runtime.journal.page(runtime.sessions.get(name).id, after, limit)


def search(runtime: Runtime, query: str, limit: int = 50) -> list[Json]:
    """Messages and replies that hold every word, newest first."""
    words = query.casefold().split()
    if not words:
        raise UsageError("There is nothing to search for.")
    # SQLite narrows by the plain words, whose case it can ignore; Python checks the rest.
    plain = [word for word in words if word.isascii() and word.isalnum()]
    rows = runtime.db.run(
        f"""select name, events.id, time, body from events join sessions on sessions.id = session
        where type in ('message_received', 'model_replied', 'delivered') and not rewound
        {" and body like ?" * len(plain)} order by events.id desc""",
        *(f"%{word}%" for word in plain),
    )
    hits: list[Json] = []
    for name, seq, time, body in rows:
        event = msgspec.json.decode(body, type=e.MessageReceived | e.ModelReplied | e.Delivered)
        text = event.reply.text if isinstance(event, e.ModelReplied) else event.text
        if all(word in text.casefold() for word in words):
            start = max(0, text.casefold().find(words[0]) - 60)
            hits.append({"session": name, "seq": seq, "time": time, "text": text[start:][:200]})
            if len(hits) == limit:
                break
    return hits


def rename(runtime: Runtime, name: str, to: str) -> None:
    runtime.sessions.rename(runtime.sessions.get(name), to)


def fork(runtime: Runtime, name: str, to: str | None = None, before: int | None = None) -> str:
    return runtime.sessions.fork(runtime.sessions.get(name), to, before).name


async def rewind(runtime: Runtime, name: str, turns: int = 1, before: int | None = None) -> int:
    """Take back the last `turns`, or all from the turn that holds the event `before`.

    Gives the number of the first event taken back.
    """
    session = runtime.sessions.get(name)
    first = runtime.journal.turn_start(session.id, before and before + 1, turns)
    if first is None or turns < 1:
        raise UsageError(f"{name} does not have {counted(turns, 'turn')} to take back.")
    await runtime.sessions.rewind(session, first)
    return first


async def delete(runtime: Runtime, name: str) -> None:
    await runtime.sessions.delete(runtime.sessions.get(name))


async def prune(runtime: Runtime, older_than: str, dry_run: bool = False) -> list[str]:
    """Delete idle sessions not used for that long. `main` and any with a question stay."""
    from assistant.config.document import Duration
    from assistant.store.pruning import give_space_back

    try:
        cutoff = runtime.now() - Duration.parse(older_than)
    except ValueError as error:
        raise UsageError(f"--older-than: {error}") from None
    query = """select name from sessions where updated < ? and state = 'idle' and name != 'main'
        and profile ->> 'parent' is null
        and id not in (select session from approvals where state = 'waiting')"""
    names = [row["name"] for row in runtime.db.rows(query, cutoff)]
    if not dry_run:
        for name in names:
            await delete(runtime, name)
        await give_space_back(runtime.db)
    return names
