"""A turn's text as it is written, in the chunks of OpenAI's chat protocol."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack

from starlette.exceptions import HTTPException
from starlette.responses import Response

from assistant.core import events as e
from assistant.core.messages import Json
from assistant.runtime.session import Session
from gateways.http import wire
from gateways.http.exchange import Exchange


class ChatStream:
    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self.runtime = exchange.runtime
        self.early: list[tuple[Session | None, e.Event]] = []  # from before the item was known
        self.frames: asyncio.Queue[bytes | None] = asyncio.Queue()
        self.sent = self.draft = ""  # all that was streamed, and that of the current step
        self.live = False

    async def start(self) -> Response:
        """Listens before the message is queued, since its turn may begin at once."""
        with ExitStack() as stack:
            stack.enter_context(self.runtime.listening(self._on_event))
            await self.exchange.submit()
            early = self.early
            self.early = []
            for session, event in early:
                self._on_event(session, event, None)
            self.runtime.spawn(self._to_the_end(stack.pop_all()))
        return wire.stream(self._chunks())

    def _on_event(self, session: Session | None, event: e.Event, seq: int | None) -> None:
        if not self.exchange.item:
            self.early.append((session, event))
        elif session is self.exchange.session:
            match event:
                case e.MessageReceived(item=self.exchange.item):
                    self.live = self.exchange.schema is None  # JSON is checked, then sent whole
                case e.TurnEnded() | e.TurnPaused():
                    self.live = False
                case e.TextDelta(text) if self.live:
                    self._say(text)
                case e.ModelReplied(reply) if self.live and reply.calls:
                    self.draft = ""
                case e.DraftDiscarded() if self.live and self.draft:  # it cannot be taken back
                    self._say(" [broke off]")
                    self.draft = ""

    def _say(self, text: str) -> None:
        gap = "\n\n" if self.sent and not self.draft else ""
        self.sent += gap + text
        self.draft += text
        self._chunk({"content": gap + text})

    def _chunk(self, delta: Json, finish: str | None = None, **more: object) -> None:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        self.frames.put_nowait(
            wire.frame(self.exchange.envelope("chat.completion.chunk", [choice], **more))
        )

    async def _to_the_end(self, listening: ExitStack) -> None:
        """It goes on if the client hangs up: an accepted message is always answered."""
        try:
            with listening:
                answer, more = await self.exchange.finish()
            if answer.strip() != self.draft.strip():
                self.draft = ""
                self._say(answer)
            self.exchange.remember(self.sent)
            self._chunk({}, "stop", yabby=more["yabby"])
            if (self.exchange.body.stream_options or {}).get("include_usage"):
                last = self.exchange.envelope("chat.completion.chunk", [], usage=more.get("usage"))
                self.frames.put_nowait(wire.frame(last))
            self.frames.put_nowait(b"data: [DONE]\n\n")
        except HTTPException as error:
            self.frames.put_nowait(wire.frame(wire.error_body(error.status_code, error.detail)))
        except BaseException:
            self.frames.put_nowait(
                wire.frame(wire.error_body(503, "Yabby stopped before the end."))
            )
            raise
        finally:
            self.frames.put_nowait(None)

    async def _chunks(self) -> AsyncIterator[bytes]:
        opening = {"index": 0, "delta": {"role": "assistant", "content": ""}, "finish_reason": None}
        yield wire.frame(self.exchange.envelope("chat.completion.chunk", [opening]))
        async for frame in wire.kept_alive(self.frames):
            yield frame
