"""The nightly tidy. It reads the owner's own messages and MEMORY.md, and nothing else."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial

from msgspec import Struct

from assistant.core.authorship import unquoted, without_bullet
from assistant.core.errors import YabbyError
from assistant.features.memory.api import Tidied
from assistant.features.memory.consult import consult, question
from assistant.features.memory.notes import Note, Notebook, numbered, retire
from assistant.features.memory.pastes import OwnerWords
from assistant.features.memory.review import Review
from assistant.providers.endpoint import background_model
from assistant.providers.models import context_window
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

LABEL = "tidied MEMORY.md"
MAX_MESSAGE = 2000  # characters; a longer one is mostly pasted, and so not the owner's words
MAX_DAYS = 7
MAX_ADDED = 20
MAX_FACT = 400
_TIDIED_UP_TO = "memory.tidied"  # an event's number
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


class OwnerMessage(Struct):
    seq: int
    day: str
    text: str

    def __str__(self) -> str:
        return f"[{self.day}] {' '.join(self.text.split())}"


class Tidy:
    def __init__(self, runtime: Runtime, notebook: Notebook, review: Review) -> None:
        self.runtime = runtime
        self.notebook = notebook
        self.review = review

    async def run(self) -> Tidied:
        """With no new message, no model is called."""
        runtime = self.runtime
        done = Tidied(added=[], retired=[])
        end = runtime.journal.last_seq()
        if said := self._new_messages():
            profile = Profile(kind="memory", label="memory", job="memory-tidy")
            session = runtime.sessions.open("memory:tidy", profile)
            model = background_model(runtime.settings, session.model)
            most = min(60_000, context_window(runtime.settings, model) or 8000)
            for piece in _pieces(said, most):
                # A full disk is waited out here, since a later tidy would pay for the reply again.
                part = await runtime.db.retrying(partial(self._tidy, session, model, piece))
                await runtime.db.save(partial(runtime.db.put, _TIDIED_UP_TO, piece[-1].seq))
                done["added"] += part["added"]
                done["retired"] += part["retired"]
        runtime.db.put(_TIDIED_UP_TO, end)
        return done

    def _new_messages(self) -> list[OwnerMessage]:
        runtime = self.runtime
        after = runtime.db.get(_TIDIED_UP_TO, 0)
        since = runtime.now() - timedelta(MAX_DAYS).total_seconds()
        zone = runtime.settings.zone
        messages = []
        for seq, time, message in runtime.events.owner_messages(after, since):
            own = unquoted(message.text).strip()
            if 0 < len(own) <= MAX_MESSAGE:
                day = f"{datetime.fromtimestamp(time, zone):%a %Y-%m-%d}"
                messages.append(OwnerMessage(seq, day, own))
        return messages

    async def _tidy(self, session: Session, model: str, piece: list[OwnerMessage]) -> Tidied:
        with session.replay.storing():
            listed, entries = numbered(Note(self.notebook.lasting))
            prompt = question(listed, map(str, piece))
            plan = await consult(session, model, SYSTEM, prompt, purpose="tidy", answer=Plan)
            olds = [entries[number] for number in dict.fromkeys(plan.retire) if number in entries]
            if len(olds) > max(5, len(entries) // 2):
                raise YabbyError(
                    f"{model} wanted to retire {len(olds)} of {len(entries)} lines at once."
                )
            facts = [without_bullet(fact) for fact in plan.add[:MAX_ADDED] if len(fact) <= MAX_FACT]
            sources = OwnerWords([message.text for message in piece])
            doubtful = [fact for fact in facts if not sources.may_add(fact, olds)]
            facts = [fact for fact in facts if fact not in doubtful]
            olds = [old for old in olds if sources.may_retire(old, facts)]
            for fact in doubtful:
                if fact not in entries.values():
                    self.review.hold(session, self.runtime.mask_secrets(fact))
            return await self._apply(facts, olds)

    async def _apply(self, facts: list[str], olds: list[str]) -> Tidied:
        # Read afresh: a line that the owner has edited meanwhile no longer matches, and so stays.
        memory = Note(self.notebook.lasting)
        today = Note(self.notebook.daily)
        retired = retire(memory, [old for old in olds if old not in facts], today)
        added = memory.add("\n".join(facts), "")
        await self.notebook.save([today, memory], LABEL)
        return Tidied(added=added, retired=retired)


def _pieces(said: list[OwnerMessage], most: int) -> Iterator[list[OwnerMessage]]:
    """Runs of messages, of about `most` characters each."""
    piece: list[OwnerMessage] = []
    size = 0
    for message in said:
        piece.append(message)
        size += len(str(message))
        if size >= most or message is said[-1]:
            yield piece
            piece = []
            size = 0
