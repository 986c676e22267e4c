"""The runtime's end of the socket."""

from __future__ import annotations

import asyncio
import logging
import socket
import sqlite3
from typing import TYPE_CHECKING, Any

import msgspec

from assistant.core.errors import YabbyError
from assistant.core.events import Event
from assistant.core.messages import Json, encode
from assistant.daemon.protocol import MAX_LINE
from assistant.rpc.connection import ConnectionApi
from assistant.runtime import dispatch
from assistant.runtime.presence import Presence
from assistant.runtime.runtime import Runtime

if TYPE_CHECKING:
    from assistant.runtime.session import Session

log = logging.getLogger(__name__)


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
            _send(writer, {"id": None, "error": f"Bad request: {error}", "exit_code": 2})
        except (ConnectionError, asyncio.CancelledError):
            pass
        finally:
            self.writers.discard(writer)
            self.watchers.pop(writer, None)
            self.presence.forget(writer)
            writer.close()

    async def hang_up(self) -> None:
        """Close every connection once what was written to it has left."""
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
        _send(writer, {"id": request.id, **answer})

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
                _send(writer, {"session": session, "parent": None, **entry})

    def _broadcast(self, session: Session | None, event: Event, seq: int | None) -> None:
        name = session.name if session else None
        parent = session.stored_profile.parent if session else None
        family = [member.name for member in session.lineage] if session and self.watchers else []
        for writer, wanted in list(self.watchers.items()):
            if wanted is None or wanted in family:
                where = {"session": name, "parent": parent, "seq": seq, "time": self.runtime.now()}
                _send(writer, {**where, "event": event})


def _send(writer: asyncio.StreamWriter, message: Json) -> None:
    if writer.transport.get_write_buffer_size() > MAX_LINE:
        writer.transport.abort()  # it has stopped reading; it can catch up from the journal
    if not writer.is_closing():
        writer.write(encode(message) + b"\n")
