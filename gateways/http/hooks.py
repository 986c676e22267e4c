"""`POST /hooks/JOB` starts a job that has `webhook: true`, with the body as its input."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.runner import MAX_INPUT, Busy, Runner
from gateways.http import wire

PER_MINUTE = 60  # for each job
_DELIVERY_IDS = ("idempotency-key", "webhook-id", "x-github-delivery")


def routes() -> list[Route]:
    rate = wire.Rate(PER_MINUTE)

    async def hook(request: Request) -> Response:
        runtime, name = wire.runtime_of(request), request.path_params["job"]
        jobs = runtime.service(Jobs)
        if name not in jobs.all:  # its file may be newer than the watcher knows
            jobs.refresh()
        if name in jobs.faults:
            raise HTTPException(503, f"The job {name} cannot run until its owner has fixed it.")
        if not (job := jobs.all.get(name)) or not job.keys.webhook:
            raise HTTPException(404, f"There is no job {name} with `webhook: true`.")
        if job.keys.paused:
            raise HTTPException(409, f"The job {name} is paused.")
        rate.take(name)
        body = (await request.body()).decode("utf-8-sig", errors="replace")
        key = next(filter(None, map(request.headers.get, _DELIVERY_IDS)), None)
        try:
            run = runtime.service(Runner).add(name, "webhook", body, key)
        except Busy as error:
            raise HTTPException(429, str(error), {"Retry-After": "60"}) from None
        await runtime.db.sync()
        return wire.json({"job": name, "run": run}, 202)

    return [Route("/hooks/{job}", hook, methods=["POST"], max_body_size=MAX_INPUT)]
