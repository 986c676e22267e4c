"""Jobs, from any chat."""

import re

from assistant.core.errors import UsageError
from assistant.core.events import MessageReceived
from assistant.core.text import counted
from assistant.runtime.session import Session
from assistant.runtime.slash import command


@command("jobs", "[run|retry|skip|pause|resume NAME]")
async def jobs(session: Session, text: str, message: MessageReceived) -> str:
    """List the jobs, or run, retry, skip, pause or resume one."""
    from assistant.features.jobs.methods import JobsMethods

    runtime = session.runtime
    actions = runtime.service(JobsMethods)
    # A daemon answers at once, as the chat's next messages wait. Without one, nothing would go on.
    match text.split(maxsplit=1):
        case [] | ["list"]:
            return actions.overview.summary()
        case ["run", name] if runtime.is_daemon:
            actions.runner.start(name)
            return f"Running {name}. You will hear only if it has something to say, or fails."
        case ["run", name]:
            run = await actions.run(name)
            return f"{name}: {run['status']}. {run['output']}"
        case ["retry", name]:
            if runtime.is_daemon and (count := actions.runner.start_retry(name)):
                return f"Trying {counted(count, 'run')} of {name} again."
            statuses = ", ".join(run["status"] for run in await actions.retry(name))
            return f"{name}: {statuses or 'nothing to try again'}."
        case ["skip", name]:
            return (await actions.skip(name))["confirmation"]
        case ["pause", name]:
            return (await actions.pause(name))["confirmation"]
        case ["resume", name]:
            return (await actions.resume(name))["confirmation"]
    raise UsageError("Use /jobs, or /jobs run, retry, skip, pause or resume and a job's name.")


@command("snooze", "[WHEN]")
def snooze(session: Session, text: str, message: MessageReceived) -> str:
    """Get the last reminder again in ten minutes, or at a time such as 1h or tomorrow."""
    from assistant.features.jobs.snooze import Snoozer

    snoozer = session.runtime.service(Snoozer)
    if pressed := re.fullmatch(r"(.*)#(\d{1,15})", text):  # a button names its run
        return snoozer.snooze(snoozer.runs.find(int(pressed[2])), pressed[1], pressed=True)
    return snoozer.snooze(snoozer.in_conversation(session.name, message.attached), text)
