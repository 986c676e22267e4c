"""The runtime's end of the socket."""

from __future__ import annotations

import asyncio
import logging
import socket
import sqlite3
from typing import TYPE_CHECKING, Any

import msgspec

from assistant.core.errors import YabbyError
from assistant.core.events import Event, TurnEnded, TurnPaused
from assistant.core.messages import Json, encode
from assistant.daemon.protocol import MAX_LINE
from assistant.rpc.connection import ConnectionApi
from assistant.runtime import dispatch
from assistant.runtime.presence import Presence
from assistant.runtime.runtime import Runtime

if TYPE_CHECKING:
    from assistant.runtime.session import Session

log = logging.getLogger(__name__)

GATHER_SECONDS = 0.005  # waking a client for each event would slow every step
_AWAITED = (TurnEnded, TurnPaused)


class Request(msgspec.Struct):
    id: int
    method: str
    params: Json = {}


class Server:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.leave: asyncio.Future[float | None] = asyncio.Future()  # gives the grace period
        self.writers: set[asyncio.StreamWriter] = set()
        self.watchers: dict[asyncio.StreamWriter, str | None] = {}
        self._unsent: dict[asyncio.StreamWriter, list[bytes]] = {}
        self.presence = runtime.service(Presence)
        runtime.subscribe(self._broadcast)

    def stop(self, grace: float | None) -> None:
        if not self.leave.done():
            self.leave.set_result(grace)

    async def adopt(self, link: socket.socket) -> None:
        await self.serve(*await asyncio.open_unix_connection(sock=link, limit=MAX_LINE))

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.writers.add(writer)
        try:
            while line := await reader.readline():
                request = msgspec.json.decode(line, type=Request)
                if not self.runtime.closing:  # else the client asks the next runtime
                    self.runtime.spawn(self._answer(request, writer))
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            self._send(writer, {"id": None, "error": f"Bad request: {error}", "exit_code": 2})
        except (ConnectionError, asyncio.CancelledError):
            pass
        finally:
            self.writers.discard(writer)
            self.watchers.pop(writer, None)
            self.presence.forget(writer)
            writer.close()

    async def hang_up(self) -> None:
        """Close every connection once what was written to it has left."""
        self._flush()
        writers = list(self.writers)
        for writer in writers:
            writer.close()
        closings = asyncio.gather(*(each.wait_closed() for each in writers), return_exceptions=True)
        await asyncio.wait([closings], timeout=2)

    async def _answer(self, request: Request, writer: asyncio.StreamWriter) -> None:
        try:
            zone = self.runtime.settings.zone_name
            answer = {"result": await self._dispatch(request, writer), "zone": zone}
        except YabbyError as error:
            answer = {"error": self.runtime.secrets.mask(str(error)), "exit_code": error.exit_code}
        except (OSError, sqlite3.OperationalError) as error:
            cause = self.runtime.db.report(error) or error
            answer = {"error": f"{request.method} failed: {cause}", "exit_code": 1}
        except Exception as error:
            log.exception("%s crashed", request.method)
            text = self.runtime.explain_crash(error)
            answer = {"error": self.runtime.secrets.mask(text), "exit_code": 1}
        self._send(writer, {"id": request.id, **answer})

    async def _dispatch(self, request: Request, writer: asyncio.StreamWriter) -> Any:
        match request.method:
            case "watch":
                dispatch.check("watch", ConnectionApi.watch, request.params)
                return self._watch(writer, **request.params)
            case "in_use":
                return self.presence.note_use(writer)
            case "leave":
                dispatch.check("leave", ConnectionApi.leave, request.params)
                return self.stop(request.params.get("patience"))
        return await dispatch.call(self.runtime, request.method, request.params)

    def _watch(
        self, writer: asyncio.StreamWriter, session: str | None = None, after: int | None = None
    ) -> None:
        self.watchers[writer] = session
        if session and after is not None:
            for entry in self.runtime.journal.page(self.runtime.sessions.open(session).id, after):
                self._send(writer, {"session": session, "parent": None, **entry})

    def _broadcast(self, session: Session | None, event: Event, seq: int | None) -> None:
        name = session.name if session else None
        parent = session.stored_profile.parent if session else None
        family = [member.name for member in session.lineage] if session and self.watchers else []
        for writer, wanted in list(self.watchers.items()):
            if wanted is None or wanted in family:
                where = {"session": name, "parent": parent, "seq": seq, "time": self.runtime.now()}
                self._send(writer, {**where, "event": event}, at_once=isinstance(event, _AWAITED))

    def _send(self, writer: asyncio.StreamWriter, message: Json, at_once: bool = True) -> None:
        """What is not sent at once goes with whatever follows it in the next few milliseconds."""
        if not at_once and not self._unsent:
            asyncio.get_running_loop().call_later(GATHER_SECONDS, self._flush)
        self._unsent.setdefault(writer, []).append(encode(message) + b"\n")
        if at_once:
            self._flush()

    def _flush(self) -> None:
        while self._unsent:
            writer, lines = self._unsent.popitem()
            if writer.transport.get_write_buffer_size() > MAX_LINE:
                writer.transport.abort()  # it has stopped reading; it can catch up from the journal
            if not writer.is_closing():
                writer.write(b"".join(lines))
