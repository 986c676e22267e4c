"""One chat request as one turn.

A client sends the whole conversation each time. If that is what Yabby last answered, the session
goes on, with its tool results and its cached prompt. Otherwise a new one starts from the text.
"""

from starlette.exceptions import HTTPException
from starlette.requests import Request

from assistant.core import events as e
from assistant.core.errors import Waiting
from assistant.core.messages import Json, encode
from assistant.core.text import headline
from assistant.core.turn import new_id
from assistant.rpc.approvals import Card, grouped, how_to_answer
from assistant.runtime import slash
from assistant.runtime.profile import Profile
from assistant.runtime.session import Session
from assistant.runtime.structured import checker
from gateways.http import attachments, wire
from gateways.http.chat_request import ChatRequest, ContentPart

_SYSTEM = ("system", "developer")


class Exchange:
    def __init__(self, request: Request, body: ChatRequest) -> None:
        self.runtime = wire.runtime_of(request)
        self.headers = request.headers
        self.body = body
        self.messages = [message for message in body.messages if message.role not in _SYSTEM]
        self.history = [(message.role, message.text) for message in self.messages]
        instructions = [message.text for message in body.messages if message.role in _SYSTEM]
        self.system = "\n\n".join(instructions)
        self.schema = body.response_format.schema if body.response_format else None
        self.session: Session
        self.item = 0
        self.id = f"chatcmpl-{new_id()}"
        self.command_reply: str | None = None

    async def submit(self) -> None:
        runtime = self.runtime
        key = self._key()
        if not (item := runtime.queue.find(key)):
            message = self._message()
            self.session = self._open(message, key)
            self.command_reply = await self._command(message, key)
            if self.command_reply is not None:
                return
            async with attachments.saved(self._attachments(message)) as files:
                item = await self.session.submit(message, files=files, key=key, steers=False)
        self.item = item
        self.session = wire.session_of(runtime, item)
        self.id = f"chatcmpl-{item}"

    async def _command(self, message: e.MessageReceived, key: str | None) -> str | None:
        """It leaves no queue item, so its reply is what shows a repeat: /undo must run once."""
        db = self.runtime.db
        reply: str | None = db.get(key) if key else None
        if reply is None:
            reply = await slash.run(self.session, message)
            if key and reply is not None:
                db.put(key, self.runtime.secrets.mask(reply))
        return reply

    def _key(self) -> str | None:
        if not (given := self.headers.get("idempotency-key")):
            return None
        prefix = f"http:{wire.digest(given)}"
        key = f"{prefix}:{wire.digest(self.body.messages)}"
        if self.runtime.queue.key_under(prefix) not in (None, key):
            raise HTTPException(422, "This Idempotency-Key was used for other messages.")
        return key

    def _message(self) -> e.MessageReceived:
        last = self.messages[-1] if self.messages else None
        if not last or last.role != "user":
            raise HTTPException(400, "The last message must be the user's.")
        attachments.check(last.attachments)
        if not (last.text or last.attachments):
            raise HTTPException(400, "The message is empty.")
        if self.schema is not None:
            checker(self.schema)  # a bad one is the request's fault, not the turn's
        options: Json = {} if self.schema is None else {"output_schema": self.schema}
        return e.MessageReceived(last.text, source="http", options=options)

    def _attachments(self, message: e.MessageReceived) -> list[ContentPart]:
        """A session that starts from the earlier messages gets their newest files too."""
        messages = self.messages if message.attached else self.messages[-1:]
        parts = [part for one in messages for part in one.attachments]
        return list(filter(attachments.is_readable, parts))[-attachments.MAX_FILES :]

    def _open(self, message: e.MessageReceived, key: str | None) -> Session:
        sessions = self.runtime.sessions
        before = self.history[:-1]
        if named := self.headers.get("x-yabby-session"):
            return sessions.open(named)
        known = self.runtime.db.get(_thread(before))
        if not (session := known and sessions.find(known)):
            name = f"http-{wire.digest(key)[:12] if key else new_id(6)}"
            session = sessions.open(name, Profile(kind="http", label="an HTTP request"))
            if before:
                lines = "\n\n".join(f"{role}: {text}" for role, text in before)
                message.attached = f"<earlier-messages>\n{lines}\n</earlier-messages>"
                message.outside = True
        if self.system:
            message.options["instructions"] = self.system
        return session

    async def finish(self) -> tuple[str, Json]:
        """The answer, and the response's fields beside it. Raises if the turn failed."""
        about: Json = {"session": self.session.name, "status": "done"}
        if self.command_reply is not None:
            return self.command_reply, {"yabby": about}
        try:
            ended = await self.session.outcome(self.item)
        except Waiting:
            cards = self.session.waiting_approvals()
            lines = [
                f"Waiting for your approval of {_headlines(group)}. "
                f"Answer in the app, or with {how_to_answer(group)}."
                for group in grouped(cards)
            ]
            about |= {"status": "waiting", "approvals": [card["id"] for card in cards]}
            return "\n".join(lines), {"yabby": about}
        if ended.status == "failed":
            raise HTTPException(502, ended.reason)
        used = ended.usage
        usage = {"prompt_tokens": used.prompt, "completion_tokens": used.output}
        usage["total_tokens"] = used.prompt + used.output
        about |= {"status": ended.status, "changes": ended.changes}
        if self.schema is not None and ended.status == "done":  # without a fence around it
            return encode(ended.output).decode(), {"yabby": about, "usage": usage}
        return ended.text or ended.reason, {"yabby": about, "usage": usage}

    def remember(self, answer: str) -> None:
        """So that the request which follows on from this answer finds the session."""
        if not self.headers.get("x-yabby-session"):
            db = self.runtime.db
            with db.atomic():
                db.drop(_thread(self.history[:-1]))
                db.put(_thread([*self.history, ("assistant", answer.strip())]), self.session.name)

    def envelope(self, kind: str, choices: list[Json], **more: object) -> Json:
        about = {"id": self.id, "created": int(self.runtime.now()), "model": self.body.model}
        return {**about, "object": kind, "choices": choices, **more}


def _thread(history: list[tuple[str, str]]) -> str:
    return f"http-thread:{wire.digest(history)}"


def _headlines(group: list[Card]) -> str:
    return ", ".join(headline(card["tool"], card["input"]) for card in group)
