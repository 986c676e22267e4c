"""Keeping a reply that was paid for in memory until the disk takes it."""

import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from assistant.core.messages import ModelRequest, Reply
from assistant.core.middleware import Middleware, ModelHandler
from assistant.runtime.ledger import Ledger

MAX_KEPT = 32  # replies; one step may need several, as for a summary in pieces


class Replay(Middleware):
    """Gives a reply again, for free, to work that is repeated because it could not be stored."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._received: deque[tuple[ModelRequest, Reply]] = deque(maxlen=MAX_KEPT)
        self._unstored: list[tuple[ModelRequest, Reply]] = []

    async def wrap_model_call(self, request: ModelRequest, handler: ModelHandler) -> Reply:
        self._ledger.save()
        asked = replace(
            request, messages=list(request.messages)
        )  # the conversation's own list grows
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
