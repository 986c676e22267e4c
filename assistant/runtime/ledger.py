"""What a provider has charged for is kept in memory until the disk takes it."""

from __future__ import annotations

import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from assistant.core.messages import ModelRequest, Reply, Usage
from assistant.core.middleware import Middleware, ModelHandler
from assistant.store.usage import UsageRow, UsageStore

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime

MAX_KEPT = 32  # replies; one step may need several, as for a summary in pieces


class Ledger:
    """Writes down what each model call used."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.also: Ledger | None = None  # the owner's, when this runtime is a trial copy
        self._store = UsageStore(runtime.db)
        self._unsaved: deque[UsageRow] = deque()

    def count(
        self,
        session: str,
        job: str | None,
        model: str,
        purpose: str,
        usage: Usage,
        time: float | None = None,
    ) -> None:
        """Never fails, so that the reply is not lost with it. `save` makes up for a full disk."""
        time = time or self.runtime.now()
        self._unsaved.append(UsageRow(time, session, job, model, purpose, replace(usage)))
        with suppress(sqlite3.OperationalError):
            self.save()
        if self.also:
            self.also.count("(evals)", job, model, purpose, usage)

    def save(self) -> None:
        """Raises while the disk refuses. No call may start until all earlier ones are counted."""
        while self._unsaved:
            self._store.add(self._unsaved[0])
            self._unsaved.popleft()


class Replay(Middleware):
    """Gives a reply again, for free, to work that is repeated because it could not be stored."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._received: deque[tuple[ModelRequest, Reply]] = deque(maxlen=MAX_KEPT)
        self._unstored: list[tuple[ModelRequest, Reply]] = []

    async def wrap_model_call(self, request: ModelRequest, handler: ModelHandler) -> Reply:
        self._ledger.save()
        asked = replace(request, messages=list(request.messages))  # the chat's own list grows
        requests = [earlier for earlier, _ in self._unstored]
        if asked in requests:
            _, reply = self._unstored.pop(requests.index(asked))
        else:
            reply = await handler(request)
        self._received.append((asked, reply))
        return reply

    @contextmanager
    def storing(self) -> Iterator[None]:
        """Around work that calls a model and stores the result, and is repeated if that fails."""
        try:
            yield
        except (sqlite3.OperationalError, OSError):
            self._unstored = [*self._unstored, *self._received][-MAX_KEPT:]
            raise
        else:
            self._unstored.clear()
        finally:
            self._received.clear()
