"""Jobs, from any chat."""

from __future__ import annotations

from typing import TYPE_CHECKING

from assistant.core.errors import UsageError
from assistant.core.events import MessageReceived
from assistant.core.text import counted
from assistant.runtime.slash import command

if TYPE_CHECKING:
    from assistant.runtime.session import Session


@command("jobs", "[run|retry|pause|resume NAME]")
async def jobs(session: Session, text: str, message: MessageReceived) -> str:
    """List the jobs, or run, retry, pause or resume one."""
    from assistant.features.jobs.jobs import Jobs
    from assistant.features.jobs.overview import Overview
    from assistant.features.jobs.runner import Runner

    runtime, runner = session.runtime, session.runtime.service(Runner)
    known, overview = runtime.service(Jobs), runtime.service(Overview)
    # A daemon answers at once, as the chat's next messages wait. Without one, nothing would go on.
    match text.split(maxsplit=1):
        case [] | ["list"]:
            return overview.summary()
        case ["run", name] if runtime.is_daemon:
            runner.add(known.get(name).name, "manual")
            return f"Running {name}. You will hear only if it has something to say, or fails."
        case ["run", name]:
            run = await runner.run_now(name)
            return f"{name}: {run['status']}. {run['output']}"
        case ["retry", name]:
            count = len(runner.history.unhandled(known.get(name).name))
            if runtime.is_daemon and count and not known.get(name).keys.paused:
                runtime.spawn(runner.retry(name))
                return f"Trying {counted(count, 'run')} of {name} again."
            statuses = ", ".join(run["status"] for run in await runner.retry(name))
            return f"{name}: {statuses or 'nothing to try again'}."
        case [("pause" | "resume") as action, name]:
            return overview.confirmation(known.pause(name, action == "pause"))
    raise UsageError("Use /jobs, or /jobs run, retry, pause or resume and a job's name.")
