"""Questions that a server puts to the owner in the middle of a call (MCP's elicitation).

The call stays open in the background while its tool returns the question, which the owner sees
too. The model gathers the answer and gives it to `McpAnswer`, whose card shows the owner all that
would be sent. So it works wherever cards do. That tool's result is the rest of the first call.
"""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from assistant.core.errors import ToolError
from assistant.core.events import ApprovalAnswered, Fact, Notice
from assistant.core.messages import Json, ToolResult, encode
from assistant.core.text import shorten
from assistant.core.tools import tool
from assistant.core.turn import new_id
from assistant.features.mcp.arguments import fit
from assistant.permissions.needs import Asks, Need
from assistant.runtime.plugin import Plugin
from assistant.runtime.runtime import Runtime
from assistant.runtime.toolbox import Context

if TYPE_CHECKING:
    from assistant.runtime.session import Session

WAIT_SECONDS = 3600
MAX_QUESTION = 2000  # characters


class Unanswered(Exception):
    """Nobody could be asked, or nobody answered in time."""


@dataclass(eq=False)
class OpenCall:
    server: str
    session: Session
    task: asyncio.Task[ToolResult]
    asked: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class Question:
    call: OpenCall
    text: str
    schema: Json  # of the answer
    answer: asyncio.Future[Json | None]  # None declines

    def checked(self, values: Json) -> Json:
        """The values as the server will get them. Raises ToolError if they do not fit."""
        import jsonschema
        import referencing

        values = fit(values, self.schema)
        validator = jsonschema.Draft202012Validator(self.schema, registry=referencing.Registry())
        try:
            faults = [f"{one.json_path}: {one.message}" for one in validator.iter_errors(values)]
        except Exception:  # a faulty schema, so the server must judge
            return values
        if faults:
            raise ToolError(f"That does not answer the question. {shorten('; '.join(faults), 500)}")
        return values


class Questions(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._calls: list[OpenCall] = []
        self._open: dict[str, Question] = {}
        runtime.plugins.add(self)

    async def run(
        self, server: str, session: Session, work: Coroutine[Any, Any, ToolResult]
    ) -> ToolResult:
        """The result of a call to a server, or else its first question."""
        call = OpenCall(server, session, asyncio.create_task(work))
        self._calls.append(call)
        call.task.add_done_callback(lambda _: self._calls.remove(call))
        return await self._follow(call)

    async def _follow(self, call: OpenCall) -> ToolResult:
        asked = asyncio.create_task(call.asked.wait())
        try:
            await asyncio.wait([call.task, asked], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            call.task.cancel()
            raise
        finally:
            asked.cancel()
        waiting = self._asked_by(call)
        if call.task.done() or not waiting:
            return await call.task
        question = self._open[waiting[0]]
        call.session.record(Notice(f"{call.server} asks: {question.text}", "warning"))
        return ToolResult(
            f"The call is not finished. {call.server} asks the owner: {question.text}\n"
            f"The answer's schema: {encode(question.schema).decode()}\n"
            "Ask the owner for what they have not said; never guess. Then call McpAnswer with "
            f'{{"id": "{waiting[0]}", "values": {{...}}}}, or with "decline": true. They confirm '
            "it on a card, and the call goes on.",
            outside=True,
        )

    def _asked_by(self, call: OpenCall) -> list[str]:
        return [id for id, question in self._open.items() if question.call is call]

    async def ask(self, server: str, text: str, schema: Json) -> Json | None:
        """The owner's answer, or None if they decline."""
        # The protocol does not say which call a question is about, so take the latest,
        # and if possible one that is not waiting for an answer already.
        calls = [call for call in self._calls if call.server == server]
        calls.sort(key=lambda call: not call.asked.is_set())
        text = shorten(text, MAX_QUESTION)
        if not calls or not calls[-1].session.profile.offers(answer.name):
            self._tell_unanswered(server, text, "It could not be put to you from there.")
            raise Unanswered
        call = calls[-1]
        id = new_id()
        question = Question(call, text, schema, asyncio.get_running_loop().create_future())
        self._open[id] = question
        call.asked.set()
        try:
            return await asyncio.wait_for(question.answer, WAIT_SECONDS)
        except TimeoutError:
            self._tell_unanswered(server, text, "It got no answer in an hour, and was cancelled.")
            raise Unanswered from None
        finally:
            self._open.pop(id, None)

    def _tell_unanswered(self, server: str, text: str, why: str) -> None:
        self.runtime.notify_owner(f"The MCP server {server} asked: {text} {why}", "mcp")

    def get(self, id: str) -> Question:
        question = self._open.get(id)
        if not question or question.call.task.done():
            raise ToolError(
                "The server no longer waits for this answer. Check whether the call had its "
                "effect before you make it again."
            )
        return question

    async def answer(self, id: str, values: Json | None) -> ToolResult:
        question = self.get(id)
        question.answer.set_result(None if values is None else question.checked(values))
        del self._open[id]
        if not self._asked_by(question.call):
            question.call.asked.clear()
        return await self._follow(question.call)

    def on_event_stored(self, session: Session, event: Fact, seq: int) -> None:
        """A no on the card is a no to the server."""
        if isinstance(event, ApprovalAnswered) and not event.answer.allow:
            call = event.approval.call
            if call.name == answer.name and (question := self._open.pop(call.input["id"], None)):
                question.answer.set_result(None)


def _needs(ctx: Context, input: Json) -> list[Need]:
    question = ctx.runtime.service(Questions).get(input["id"])
    if not input["decline"]:
        question.checked(input["values"] or {})
    return [Asks(f"It answers the MCP server {question.call.server} for you.", always=False)]


def _preview(ctx: Context, input: Json) -> tuple[str, str]:
    question = ctx.runtime.service(Questions).get(input["id"])
    values = {} if input["decline"] else question.checked(input["values"] or {})
    lines = [f"  {name}: {encode(value).decode()}" for name, value in values.items()]
    verdict = "You decline." if input["decline"] else "You answer:" if values else "You agree."
    return "\n".join([f"{question.call.server} asks: {question.text}", verdict, *lines]), "text"


@tool(
    "McpAnswer",
    question="Give the server this answer?",
    needs=_needs,
    preview=_preview,
    listed=False,
)
async def answer(
    ctx: Context, id: str, values: Json | None = None, decline: bool = False
) -> ToolResult:
    """Give an MCP server the owner's answer to its question."""
    return await ctx.runtime.service(Questions).answer(id, None if decline else values or {})
