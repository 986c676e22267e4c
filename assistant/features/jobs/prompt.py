"""A run that calls the model: what it is told, and how its reply is read."""

import math
import re

from assistant.core.events import MessageReceived
from assistant.core.messages import Json
from assistant.features.jobs import heartbeat, times
from assistant.features.jobs.jobfile import Job
from assistant.features.jobs.store import StoredRun
from assistant.providers.endpoint import background_model
from assistant.runtime.audience import audience_of
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime

MAX_NOTE = 2000  # characters
INSTRUCTIONS = """This is a background run, and the owner is not here. {what}
Your last reply is delivered to {reader}. If there is nothing worth saying, reply {token}.
To leave the next run a short note, such as what you saw, end with <keep>the note</keep>."""
READERS = {"owner": "the owner", "others": "a chat that other people read"}
JOB = """The message is a job or a reminder that is falling due now. Do it, or say the reminder; \
do not schedule it again."""
CHECKLIST = (
    "The message is the owner's checklist. Go through it, and repeat nothing already reported."
)


def profile(runtime: Runtime, job: Job, run: StoredRun) -> Profile:
    keys = job.keys
    is_heartbeat = job.name == heartbeat.NAME
    model = keys.model or runtime.default_model
    if is_heartbeat and model and not keys.model:
        model = background_model(runtime.settings, model)
    what, token = (CHECKLIST, "HEARTBEAT_OK") if is_heartbeat else (JOB, "NO_REPLY")
    about: Json = {"run": run.id}
    if run.cause != "manual":  # a run by hand waits for its model as long as a message does
        about["waits_until"] = run.due + job.grace if job.grace < math.inf else None
    audience = audience_of(runtime, keys.deliver)
    chat = runtime.sessions.find(keys.session)
    own = Profile(
        kind="job",
        label=f"job {job.name}",
        job=job.name,
        model=model,
        max_steps=keys.max_steps,
        grants=list(keys.allow),
        audience=audience,
        instructions=INSTRUCTIONS.format(what=what, token=token, reader=READERS[audience]),
        max_cost=keys.max_cost,
        data={"job": about},
    )
    return own.on_behalf_of(chat.stored_profile) if chat else own


def message(job: Job, run: StoredRun, note: str, last: StoredRun | None) -> MessageReceived:
    """`note` is what an earlier run left, and `last` the newest run that delivered a result."""
    report = ""
    if last and last.ended:
        report = f"{times.local(last.ended, job.zone)}: {last.output[:MAX_NOTE]}"
    parts = {"kept": note, "last-report": report, run.cause: run.input, "gate": run.precheck_output}
    attached = "\n".join(f"<{tag}>\n{text}\n</{tag}>" for tag, text in parts.items() if text)
    late = f" It is late: it was due {times.local(run.due, job.zone)}." if run.late else ""
    return MessageReceived(
        job.text,
        source=f"job:{job.name}",
        author="job",
        header=f"The job {job.name} is due.{late}",
        attached=attached,
        outside=bool(attached),
    )


def read_reply(reply: str) -> tuple[str, str | None]:
    """What there is to deliver, which may be nothing, and the new note if it left one."""
    kept = re.compile(r"<keep>(.*?)(?:</keep>|\Z)", re.DOTALL | re.IGNORECASE)
    notes = kept.findall(reply)
    text = kept.sub("", reply).strip()
    note = notes[-1].strip()[:MAX_NOTE] if notes else None
    bare = re.sub(r"[\W_]", "", text).upper()
    if re.fullmatch("(ACTION)?(NOREPLY|HEARTBEATOK)+", bare):
        return "", note
    token = r"[*`\"]{0,3}\b(?:NO_REPLY|HEARTBEAT_OK)\b[*`\".!]{0,4}"
    return re.sub(rf"\A{token}|{token}\Z", "", text).strip(), note
