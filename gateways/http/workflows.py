"""Starting a workflow, following its run and answering its questions."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from msgspec import Struct
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from assistant.core import events as e
from assistant.core.errors import UsageError
from assistant.core.messages import Json
from assistant.runtime import answers, dispatch
from assistant.runtime.session import Session
from gateways.http import wire


class StartBody(Struct, forbid_unknown_fields=True):
    inputs: Json = {}


class AnswerBody(Struct, forbid_unknown_fields=True):
    approval: str  # named, so that an answer sent twice cannot land on the next question
    allow: bool
    message: str = ""


async def _call(request: Request, method: str, **params: Any) -> Any:
    """By its wire name, so that the gateways work without the workflows feature."""
    return await dispatch.call(wire.runtime_of(request), method, params)


async def _run(request: Request, id: str | None = None) -> Json:
    """As it stands, with the questions that it waits on."""
    try:
        run: Json = await _call(request, "workflows.result", id=id or request.path_params["id"])
    except UsageError as error:
        raise HTTPException(404, str(error)) from None
    session = wire.runtime_of(request).sessions.get(run["session"])
    return run | {"approvals": session.waiting_approvals()}


async def listing(request: Request) -> Response:
    return wire.json(await _call(request, "workflows.list"))


async def start(request: Request) -> Response:
    """By name alone: the route admits no slash, so it cannot reach a file elsewhere."""
    name = request.path_params["name"]
    inputs = (await wire.body_of(request, StartBody)).inputs
    key = request.headers.get("idempotency-key")
    key = key and f"http:{name}:{key}"
    run = await _call(request, "workflows.start", source=name, inputs=inputs, key=key, outside=True)
    if run["status"] == "invalid":
        return wire.json(run, 404 if run["reason"] == "not_found" else 422)
    return wire.json(await _run(request, run["id"]), 202, {"Location": f"/v1/runs/{run['id']}"})


async def show(request: Request) -> Response:
    return wire.json(await _run(request))


async def answer(request: Request) -> Response:
    given = await wire.body_of(request, AnswerBody)
    run = await _run(request)
    if given.approval not in (card["id"] for card in run["approvals"]):
        raise HTTPException(409, f"This run does not wait on the approval {given.approval}.")
    runtime = wire.runtime_of(request)
    reply = e.Answer(given.allow, message=given.message, surface="http")
    answers.answer(runtime, given.approval, reply)
    await runtime.db.sync()
    return wire.json(await _run(request), 202)


async def cancel(request: Request) -> Response:
    await _call(request, "workflows.cancel", id=(await _run(request))["id"])
    return await show(request)


async def follow(request: Request) -> Response:
    """The run's stored events after Last-Event-ID, live ones with its nodes' tokens, the result."""
    runtime = wire.runtime_of(request)
    run = await _run(request)
    own = runtime.sessions.get(run["session"])
    after = request.headers.get("last-event-id", "0")
    if not (after.isdecimal() and len(after) < 19):
        raise HTTPException(400, "Last-Event-ID is the number of an event.")
    frames: asyncio.Queue[bytes | None] = asyncio.Queue()

    def send(session: Session, event: e.Event, seq: int | None) -> None:
        head = f"id: {seq}\nevent: {event.type}\n" if seq else f"event: {event.type}\n"
        frames.put_nowait(head.encode() + wire.frame({"session": session.name, "event": event}))

    def on_event(session: Session | None, event: e.Event, seq: int | None) -> None:
        if session is own and seq:
            send(own, event, seq)
        elif (
            isinstance(event, e.TextDelta | e.DraftDiscarded) and session and session.parent is own
        ):
            send(session, event, None)

    async def events() -> AsyncIterator[bytes]:
        with runtime.listening(on_event):
            for seq, event in runtime.journal.events(own.id, int(after)):
                send(own, event, seq)
            stopped = runtime.spawn(_call(request, "workflows.wait", id=run["id"]))
            stopped.add_done_callback(lambda _: frames.put_nowait(None))
            async for frame in wire.kept_alive(frames):
                yield frame
        if not stopped.cancelled():
            yield b"event: result\n" + wire.frame(await _run(request))

    return wire.stream(events())


ROUTES = [
    Route("/v1/workflows", listing),
    Route("/v1/workflows/{name}/runs", start, methods=["POST"]),
    Route("/v1/runs/{id}", show),
    Route("/v1/runs/{id}/events", follow),
    Route("/v1/runs/{id}/answer", answer, methods=["POST"]),
    Route("/v1/runs/{id}/cancel", cancel, methods=["POST"]),
]
