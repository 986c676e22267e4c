"""All the sessions: finding, making, forking, rewinding and deleting them."""

from __future__ import annotations

import shutil
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import msgspec

from assistant.core.conversation import Conversation
from assistant.core.errors import UsageError
from assistant.core.events import ApprovalCancelled, MessageDropped
from assistant.core.loop import end_turn
from assistant.core.messages import encode
from assistant.core.turn import new_id
from assistant.runtime.profile import Profile
from assistant.store.journal import DamagedSession

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session

MAX_NAME = 200


class Sessions:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.db = runtime.db
        self.store = runtime.session_store
        # There is one object for a session while anything uses it; a few more stay loaded.
        self.loaded: WeakValueDictionary[str, Session] = WeakValueDictionary()
        self._recent: deque[Session] = deque(maxlen=8)

    def find(self, name: str) -> Session | None:
        session = self.loaded.get(name)
        if not session and (row := self.store.find(name)):
            # This loads the gate and the rest of a turn, which a daemon need not wait for.
            from assistant.runtime.session import Session

            profile = msgspec.json.decode(row.profile, type=Profile)
            session = self.loaded[name] = Session(self.runtime, row.id, name, profile)
        if session and session not in self._recent:
            self._recent.append(session)
        return session

    def get(self, name: str) -> Session:
        if session := self.find(name):
            return session
        raise UsageError(f"There is no session {name}. `yabby sessions list` shows them.")

    def open(self, name: str | None = None, profile: Profile | None = None) -> Session:
        """The session of that name, made with `profile` if it is new."""
        auto_named = not name
        name = name or self._fresh_name()
        if not self.find(name):
            profile = msgspec.structs.replace(profile or Profile(), auto_named=auto_named)
            self._check_name(name)
            self.store.add(name, encode(profile or Profile()).decode())
            self.runtime.changed("sessions")
        return self.get(name)

    def latest(self) -> str | None:
        """The owner's own conversation that was used last, of those that are not empty."""
        return self.store.last_used()

    def children(self, session: Session) -> list[Session]:
        return [self.get(row.name) for row in self.store.children(session.name)]

    def rename(self, session: Session, name: str) -> None:
        self._check_name(name)
        if session.busy:  # whoever follows the turn knows it by its name
            raise UsageError(f"{session.name} is at work. Rename it when its turn has ended.")
        with self.db.atomic():
            for child in self.children(session):
                child.update_profile(parent=name)
            session.update_profile(auto_named=False)
            self.store.rename(session.name, name)
        self.loaded[name] = self.loaded.pop(session.name)
        session.name = name
        self.runtime.changed("sessions")

    def fork(self, source: Session, name: str | None = None, before: int | None = None) -> Session:
        """A copy of the conversation, up to the turn that holds the event `before`."""
        if name:
            self._check_name(name)
        journal = self.runtime.journal
        end = journal.turn_start(source.id, before + 1) if before else None
        with self.db.atomic():
            fork = self.open(name, source.stored_profile)
            journal.copy(source.id, fork.id, end)
            self.store.note_fork(source.id, fork.id)
            if fork.conversation.turn:  # the original goes on with it
                end_turn(fork, "stopped", "Forked in the middle of this turn.")
        return fork

    async def rewind(self, session: Session, first: int) -> None:
        """Take back the turn that starts at the event `first`, and all after it."""
        await session.stop("Rewound.", then=lambda: self._take_back(session, first))

    def _take_back(self, session: Session, first: int) -> None:
        journal = self.runtime.journal
        with self.db.atomic():
            journal.rewind(session.id, first)
            # The call that used an earlier yes may be rewound too. That yes must not count again.
            for asked in journal.load(session.id).approvals.values():
                event = ApprovalCancelled(asked.approval.id)
                journal.append(session.id, event, encode(event), self.runtime.now())
        session.reload()
        self.runtime.changed("sessions")
        self.runtime.changed("history", session)

    async def delete(self, session: Session) -> None:
        self._blank_if_damaged(session)
        await session.stop("Deleted.", then=lambda: self._erase(session))

    def _blank_if_damaged(self, session: Session) -> None:
        """Stopping a session reads its conversation, so replace a damaged one with an empty one."""
        try:
            session.load()
        except DamagedSession:
            session.conversation = Conversation()
        for child in self.children(session):
            self._blank_if_damaged(child)

    def _erase(self, session: Session) -> None:
        for child in self.children(session):
            self._erase(child)
        late = self.runtime.queue.waiting(session.id)  # their senders wait for an outcome
        session.record(*(MessageDropped(message.item, message.text) for message in late))
        ancestors = self.store.ancestors(session.id)
        with self.db.atomic():
            for plugin in self.runtime.plugins:
                plugin.on_session_deleted(session)
            self.store.delete(session.id)
        self.loaded.pop(session.name, None)
        session.reload()  # a compaction under way sees that, and gives up
        for id in (session.id, *ancestors):
            folder = self.runtime.workspace.kept / str(id)
            if folder.exists() and not self.store.exists_or_has_forks(id):
                self._remove_files(folder)
        self.runtime.changed("sessions")
        self.runtime.changed("history", session)

    def _remove_files(self, folder: Path) -> None:
        from assistant.documents.reader import Reader

        for attachment in folder.iterdir():
            self.runtime.service(Reader).cache.drop(attachment)
        shutil.rmtree(folder)

    def _fresh_name(self) -> str:
        while self.find(name := new_id()):
            pass
        return name

    def _check_name(self, name: str) -> None:
        if not name.strip() or len(name) > MAX_NAME or not name.isprintable():
            raise UsageError(f"A session's name is 1 to {MAX_NAME} printable characters.")
        if self.find(name):
            raise UsageError(f"There is already a session {name}.")
