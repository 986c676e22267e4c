"""`POST /hooks/JOB` starts a job that has `webhook: true`, with the body as its input."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from assistant.decoding import to_text
from assistant.runtime.webhooks import MAX_BODY, Refusal, WebhookRefused
from gateways.http import wire

PER_MINUTE = 60  # for each job
_DELIVERY_IDS = ("idempotency-key", "webhook-id", "x-github-delivery")
_STATUS_CODES: dict[Refusal, int] = {"faulty": 503, "paused": 409, "busy": 429}


def routes() -> list[Route]:
    rate = wire.Rate(PER_MINUTE)

    async def accept(request: Request) -> Response:
        runtime = wire.runtime_of(request)
        name = request.path_params["job"]
        receive = next(filter(None, (plugin.webhook(name) for plugin in runtime.plugins)), None)
        if not receive:
            raise HTTPException(404, f"There is no job {name} with `webhook: true`.")
        rate.take(name)
        body = to_text(await request.body())
        delivery_id = next(filter(None, map(request.headers.get, _DELIVERY_IDS)), None)
        run = receive(body, delivery_id)
        await runtime.db.sync()
        return wire.json({"job": name, "run": run}, 202)

    async def hook(request: Request) -> Response:
        try:
            return await accept(request)
        except WebhookRefused as error:
            headers = {"Retry-After": "60"} if error.reason == "busy" else None
            raise HTTPException(_STATUS_CODES[error.reason], str(error), headers) from None

    return [Route("/hooks/{job}", hook, methods=["POST"], max_body_size=MAX_BODY)]
