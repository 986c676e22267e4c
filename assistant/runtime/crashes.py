"""Telling a server that is down from one that crashes on something in this conversation."""

from collections import Counter

from msgspec.structs import replace

from assistant.core.errors import ModelError
from assistant.core.messages import Message, ModelRequest, Reply, Text
from assistant.core.middleware import ModelHandler

# 502 is how a relay passes on a 500. The others, such as 503 and 529, speak of load.
CRASH_STATUSES = (500, 502)
PROOFS = 3  # one could be chance, on a server that fails now and then


def short_check(request: ModelRequest) -> ModelRequest:
    """The same request without the conversation."""
    return replace(request, purpose="check", messages=[Message("user", [Text("Say OK.")])])


def _is_crash(error: ModelError) -> bool:
    status = getattr(error, "status", None)
    return error.kind == "transient" and status in CRASH_STATUSES and not error.garbled


class Crashes:
    """Once a model keeps answering a short check but not the turn, its crashes are refusals."""

    def __init__(self) -> None:
        self._proofs: Counter[str] = Counter()  # in a row, by model

    async def call(self, request: ModelRequest, handler: ModelHandler, check: bool) -> Reply:
        """One attempt. With `check`, a crash is followed by a short request to the same model."""
        model = request.model
        try:
            reply = await handler(request)
        except ModelError as error:
            if not _is_crash(error):
                raise
            if check and self._proofs[model] < PROOFS:
                await self._check(request, handler)
            if self._proofs[model] >= PROOFS:
                raise ModelError(str(error), "rejected") from None
            raise
        if request.purpose == "turn":
            del self._proofs[model]
        return reply

    async def _check(self, request: ModelRequest, handler: ModelHandler) -> None:
        try:
            await handler(short_check(request))
        except ModelError:
            del self._proofs[request.model]
        else:
            self._proofs[request.model] += 1
