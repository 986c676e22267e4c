"""Finding a way on when a provider refuses something in the history."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from assistant.core.errors import ModelError
from assistant.core.events import DraftDiscarded, Notice
from assistant.core.messages import Message, ModelRequest, Reply
from assistant.core.middleware import Middleware, ModelHandler
from assistant.providers.sizes import size
from assistant.runtime import omissions
from assistant.runtime.crashes import short_check
from assistant.runtime.omissions import Omission
from assistant.runtime.prompt import start_epoch

if TYPE_CHECKING:
    from assistant.runtime.session import Session

UNEXPLAINED = ("filtered", "rejected")  # the provider does not say which part it minds
MIN_OVERFLOW = 2000  # tokens of history; a shorter one is not refused for its length


class StripRejectedContent(Middleware):
    """Takes out of the history, for good, what a provider refuses, and tells the owner."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.tried_compacting = False

    async def wrap_model_call(self, request: ModelRequest, handler: ModelHandler) -> Reply:
        if request.purpose != "turn":
            return await handler(request)
        stripped = set()
        while True:
            try:
                return await handler(request)
            except ModelError as error:
                if error.kind in UNEXPLAINED:
                    return await self._search(error, request, handler)
                if error.kind in stripped or error.kind not in ("signature", "image"):
                    raise
                stripped.add(error.kind)
                if not self._strip(error):
                    return await self._search(error, request, handler)
            request = replace(self.session.request(), model=request.model)

    def _strip(self, error: ModelError) -> bool:
        """Drop the thinking or the pictures that the error names. False if there are none."""
        messages = self.session.conversation.messages
        if error.kind == "image":
            plain = omissions.without_pictures(messages)
            if plain == messages:
                return False
            messages = plain
            self.session.record(
                Notice(f"{error} Going on without the pictures.", "warning", unresolved=True)
            )
        start_epoch(self.session, error.kind, messages)
        return True

    async def _search(
        self, error: ModelError, request: ModelRequest, handler: ModelHandler
    ) -> Reply:
        """A refusal costs nothing, so try one omission after another.

        The history changes only once one has worked: the cause may lie elsewhere.
        """
        conversation = self.session.conversation
        received = conversation.turn.messages if conversation.turn else []
        tried = [list(conversation.messages)]

        async def first_accepted(candidates: Iterable[Omission]) -> Reply | None:
            for omission in candidates:
                if omission.messages not in tried:
                    tried.append(omission.messages)
                    if reply := await self._ask(request, omission.messages, handler):
                        self._keep(omission, error)
                        return reply
            return None

        if reply := await first_accepted(omissions.small(conversation.messages, received)):
            return reply
        if await self._may_be_overflow(error, request, handler):
            self.tried_compacting = True
            raise ModelError(str(error), "too_long")  # a summary loses less than a cut does
        if reply := await first_accepted(omissions.large(conversation.messages, received)):
            return reply
        if error.kind != "filtered":
            raise error
        advice = "Put it another way. If every message is refused, check the instruction files."
        raise ModelError(f"{str(error).rstrip('.')}. {advice}", error.kind)

    async def _may_be_overflow(
        self, error: ModelError, request: ModelRequest, handler: ModelHandler
    ) -> bool:
        """Whether the history is long, and the same request is accepted with a short one."""
        if error.kind == "filtered" or self.tried_compacting:
            return False
        if size(self.session.conversation.messages) < MIN_OVERFLOW:
            return False
        check = short_check(request)
        return await self._ask(check, check.messages, handler) is not None

    async def _ask(
        self, request: ModelRequest, messages: list[Message], handler: ModelHandler
    ) -> Reply | None:
        """None if that is refused too."""
        self.session.emit(DraftDiscarded())
        try:
            return await handler(replace(request, messages=messages))
        except ModelError as error:
            if error.kind not in (*UNEXPLAINED, "signature", "image"):
                raise
            return None

    def _keep(self, omission: Omission, error: ModelError) -> None:
        session = self.session
        conversation = session.conversation
        assert conversation.epoch
        # The system prompt and the tools stay, since the reply's signatures cover them.
        epoch = replace(
            conversation.epoch,
            reason="rejected",
            messages=omission.messages,
            outside=conversation.outside,
            unknown=sorted(conversation.unknown),
        )
        text = f"{str(error).rstrip('.')}. Going on without {omission.what}."
        with session.runtime.db.atomic():
            session.record(epoch)
            session.root.record(Notice(text, "warning", unresolved=True))
