"""Sessions and their history."""

from assistant.config.document import Duration
from assistant.core import events as e
from assistant.core.errors import UsageError
from assistant.core.text import counted
from assistant.providers.models import context_window
from assistant.rpc.sessions import (
    ChosenSession,
    HistoryEntry,
    SearchHit,
    SessionsApi,
    SessionStatus,
    SessionSummary,
)
from assistant.runtime.runtime import Runtime
from assistant.runtime.sessions import Sessions
from assistant.store.events import Events
from assistant.store.journal import Journal
from assistant.store.sessions import SessionStore

EXCERPT_LENGTH = 200
EXCERPT_LEAD = 60  # characters shown ahead of the first word


class SessionsMethods(SessionsApi):
    def __init__(
        self,
        runtime: Runtime,
        sessions: Sessions,
        store: SessionStore,
        journal: Journal,
        events: Events,
    ) -> None:
        self.runtime = runtime
        self.sessions = sessions
        self.store = store
        self.journal = journal
        self.events = events

    async def list_(self, all: bool = False, limit: int = -1) -> list[SessionSummary]:
        return self.store.newest(limit, only_chats=not all)

    async def choose(
        self, name: str | None = None, latest: bool = False, fork: bool = False
    ) -> ChosenSession:
        if latest and not name:
            name = self.sessions.latest()
            if not name:
                raise UsageError("There is no conversation to continue.")
        if not fork:
            session = self.sessions.open(name)
        elif name:
            session = self.sessions.fork(self.sessions.get(name))
        else:
            raise UsageError("--fork needs --session or --continue.")
        self.runtime.reload_settings()
        return ChosenSession(
            name=session.name, after=self.journal.last_seq(), fault=self.runtime.config_error
        )

    async def status(self, name: str) -> SessionStatus:
        runtime = self.runtime
        session = self.sessions.open(name)
        usage = session.conversation.last_usage
        model = session.profile.model or runtime.default_model
        row = self.store.find(name)
        return SessionStatus(
            state=row.state if row else "idle",
            cost=row.cost if row else 0,
            name=name,
            model=model,
            mode=session.mode,
            tokens=usage.prompt + usage.output,
            window=context_window(runtime.settings, model) if model else None,
            outside=session.conversation.outside,
            queued=[message.text for message in runtime.queue.waiting(session.id)],
            draft="".join(session.draft),
        )

    async def history(
        self, name: str, after: int | None = None, limit: int = 2000
    ) -> list[HistoryEntry]:
        return self.journal.page(self.sessions.get(name).id, after, limit)

    async def export(self, name: str, after: int, types: list[str]) -> list[HistoryEntry]:
        return self.events.for_export(self.sessions.get(name).id, after, types)

    async def search(self, query: str, limit: int = 50) -> list[SearchHit]:
        words = query.casefold().split()
        if not words:
            raise UsageError("There is nothing to search for.")
        # SQLite narrows by the plain words, whose case it can ignore. Python checks the rest.
        plain = tuple(word for word in words if word.isascii() and word.isalnum())

        def wanted(event: e.Event) -> bool:
            text = _text_of(event).casefold()
            return all(word in text for word in words)

        said = e.MessageReceived, e.ModelReplied, e.Delivered
        found = await self.events.search(*said, wanted=wanted, holding=plain, limit=limit)
        hits: list[SearchHit] = []
        for name, (seq, time, event) in found:
            text = _text_of(event)
            start = max(0, text.casefold().find(words[0]) - EXCERPT_LEAD)
            excerpt = text[start : start + EXCERPT_LENGTH]
            hits.append(SearchHit(session=name, seq=seq, time=time, text=excerpt))
        return hits

    async def rename(self, name: str, to: str) -> None:
        self.sessions.rename(self.sessions.get(name), to)

    async def fork(self, name: str, to: str | None = None, before: int | None = None) -> str:
        return self.sessions.fork(self.sessions.get(name), to, before).name

    async def rewind(self, name: str, turns: int = 1, before: int | None = None) -> int:
        session = self.sessions.get(name)
        first = self.journal.turn_start(session.id, before and before + 1, turns)
        if first is None or turns < 1:
            raise UsageError(f"{name} does not have {counted(turns, 'turn')} to take back.")
        await self.sessions.rewind(session, first)
        return first

    async def delete(self, name: str) -> None:
        await self.sessions.delete(self.sessions.get(name))

    async def prune(self, older_than: str, dry_run: bool = False) -> list[str]:
        from assistant.store.pruning import give_space_back

        try:
            cutoff = self.runtime.now() - Duration.parse(older_than)
        except ValueError as error:
            raise UsageError(f"--older-than: {error}") from None
        names = self.store.unused_since(cutoff)
        if not dry_run:
            for name in names:
                await self.delete(name)
            await give_space_back(self.runtime.db)
        return names


def _text_of(event: e.Event) -> str:
    if isinstance(event, e.ModelReplied):
        return event.reply.text
    return event.text if isinstance(event, e.MessageReceived | e.Delivered) else ""
