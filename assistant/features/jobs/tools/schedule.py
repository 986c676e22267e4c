"""Making jobs by talking."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from assistant.core.errors import ToolError
from assistant.core.events import Notice
from assistant.core.messages import Json, ToolResult
from assistant.core.rule_words import allowed_by
from assistant.core.tools import Effect, Undo, tool
from assistant.features.jobs.api import IN_QUEUE
from assistant.permissions.needs import Asks, Free, Need
from assistant.runtime.audience import audience_of
from assistant.runtime.toolbox import Context

if TYPE_CHECKING:
    from assistant.features.jobs.api import JobRun, RunStatus
    from assistant.features.jobs.jobfile import Job
    from assistant.features.jobs.jobs import Jobs
    from assistant.features.jobs.methods import JobsMethods
    from assistant.runtime.session import Session

ACTIONS = ("add", "update", "list", "show", "try", "skip", "pause", "resume", "remove")
_OTHER_WORDS = {"run": "try", "delete": "remove", "history": "show", "create": "add"}
_READS = ("list", "show")
_TEXTS = (
    "name text cron every at until mail match watch calendar gate timezone deliver session missed "
    "model timeout description"
)
_FLAGS = "once webhook voice paused keep"
_TEXT = {"type": "string"}
_SCHEMA = {  # with every key of a job's file
    "type": "object",
    "properties": {
        "action": _TEXT | {"enum": list(ACTIONS)},
        "kind": _TEXT | {"enum": ["reminder", "prompt", "command"]},
        **dict.fromkeys(_TEXTS.split(), _TEXT),
        **{key: {"type": "boolean"} for key in _FLAGS.split()},
        "max_steps": {"type": "integer"},
        "max_cost": {"type": "number"},
        "allow": {"type": "array", "items": _TEXT},
        "inputs": {"type": "object"},
    },
    "required": ["action"],
}
_ABOUT = (
    "prompt (default) runs text without this chat; NO_REPLY is silent. "
    "at: Fri 6pm, 10m. every: 2h. Alert: reminder, mail: ACCOUNT, match: from:x, once. "
    "calendar: 15m ahead. gate: shell, no output no run. allow: [WebFetch(domain:x)]"
)
_UNDOABLE = "It can be undone, and stands first in the receipt."
_OUTCOMES: dict[RunStatus, str] = {
    "queued": "is queued.",
    "running": "is still running.",
    "waiting": "is waiting:",
    "ok": "succeeded:",
    "quiet": "had nothing to report, so nothing was sent.",
    "failed": "failed:",
    "missed": "was missed:",
}
_BEING_ASKED = 'The owner is being asked; "always" adds it to the job\'s grants.'


def _jobs(ctx: Context) -> Jobs:
    from assistant.features.jobs.jobs import Jobs

    return ctx.runtime.service(Jobs)


def _actions(ctx: Context) -> JobsMethods:
    from assistant.features.jobs.methods import JobsMethods

    return ctx.runtime.service(JobsMethods)


def _action(input: Json) -> str:
    action = str(input.get("action")).lower()
    return _OTHER_WORDS.get(action, action)


def origin_of(ctx: Context) -> Json:
    """Where the owner is talking now, as a job's `deliver` and `session`."""
    session = ctx.session.root
    if job := session.profile.job and _jobs(ctx).all.get(session.profile.job):
        if audience_of(ctx.runtime, job.keys.deliver) == "others":  # only its result goes there
            return {"deliver": None, "session": None}
        return {"deliver": job.keys.deliver, "session": job.keys.session}
    if chat_id := session.profile.started_by:  # a task stands in for the chat that asked
        name = ctx.runtime.session_store.name_of(chat_id)
        chat = ctx.runtime.sessions.find(name) if name else None
        address = None if session.profile.asked_in == "inbox" else session.profile.asked_in
        return {"deliver": address, "session": _name_if_lasting(chat) if chat else None}
    messages = session.conversation.turn.messages if session.conversation.turn else []
    address = messages[-1].reply_to if messages else None
    if not messages:  # a call that was allowed after the talk had moved on
        address = ctx.runtime.events.reply_address_before(session.id, ctx.call.id)
    return {"deliver": address, "session": _name_if_lasting(session)}


def _name_if_lasting(session: Session) -> str | None:
    """None if the owner will not come back to it, or if it is `main`, the default."""
    profile = session.profile
    lasts = profile.kind == "chat" and not profile.auto_named and session.name != "main"
    return session.name if lasts else None


def _is_given(value: Any) -> bool:
    """Some models fill every key, with an empty value or zero for those that they do not mean."""
    return bool(value) or value is False


def _draft(ctx: Context, input: Json) -> tuple[Job, str]:
    keys = {key: value for key, value in input.items() if _is_given(value)}
    name = keys.pop("name", "")
    text = str(keys.pop("text", ""))
    update = _action(keys) == "update"
    del keys["action"]
    if update:  # a model may leave any other key empty and mean nothing by it
        keys |= {key: input[key] for key in ("gate", "allow") if key in input}
    else:
        ends = ("at" in keys and "every" not in keys) or keys.get("once") or "until" in keys
        keys = origin_of(ctx) | keys | ({"keep": False} if ends else {})
    return _jobs(ctx).draft(str(name), text, keys, update)


def is_the_owner(ctx: Context, address: str) -> bool:
    return address == origin_of(ctx)["deliver"] or audience_of(ctx.runtime, address) == "owner"


def _is_reminder(job: Job) -> bool:
    keys = job.keys
    by_the_clock = job.timed or keys.calendar is not None
    return keys.is_mail_alert or (keys.kind == "reminder" and by_the_clock and not keys.gate)


def _reminds_the_owner(ctx: Context, old: Job | None, job: Job) -> bool:
    """Whether it is a reminder, and tells other people nothing that they were not to be told."""
    if not _is_reminder(job) or (old and not _is_reminder(old)):
        return False
    keys = job.keys
    here = keys.session in ("main", origin_of(ctx)["session"])
    as_before = old is not None and (old.keys.deliver, old.keys.session) == (
        keys.deliver,
        keys.session,
    )
    if not job.timed:  # it quotes the owner's mail or events
        return (here or as_before) and audience_of(ctx.runtime, keys.deliver) == "owner"
    return as_before or (here and is_the_owner(ctx, keys.deliver))


def _only_narrows(ctx: Context, old: Job, new: Job) -> bool:
    from assistant.features.jobs.moving import only_narrows

    planned = _jobs(ctx).states.get(old.name).next
    return only_narrows(old, new, planned, ctx.runtime.local_now())


def _schedule_needs(ctx: Context, input: Json) -> list[Need]:
    action = _action(input)
    name = str(input.get("name") or "")
    jobs = _jobs(ctx)
    if action not in ACTIONS:
        raise ToolError(f"The action is one of {', '.join(ACTIONS)}.")
    if action in _READS:
        return [Free("It only looks at the jobs.")]
    if ctx.session.root.profile.job:
        raise ToolError(
            "This is a job or reminder that is falling due now, and jobs cannot schedule or change "
            "jobs. Give your message as your reply."
        )
    if action != "add" and not name:
        raise ToolError("Give the job's name; `list` shows them.")
    if action == "remove" and name in jobs.faults:
        return [Free(_UNDOABLE)]
    old = None if action == "add" else jobs.get(name)
    if action in ("skip", "pause", "remove"):
        return [Free(_UNDOABLE)]
    job = _draft(ctx, input)[0] if not old or action == "update" else old
    if _reminds_the_owner(ctx, old, job):
        return [Free("It is a reminder for you.")]
    if action == "update" and old and _only_narrows(ctx, old, job):
        return [Free(_UNDOABLE)]
    if action == "try" and job.keys.kind == "prompt" and not job.keys.gate:
        if not job.keys.allow and is_the_owner(ctx, job.keys.deliver):
            return [Free("The job has no grants, so each of its calls is judged as usual.")]
        if not job.keys.paused:  # an import, for one, leaves a job paused until it has been read
            return [Free("It runs as you approved it, with no input.")]
    return [Asks(_why_it_asks(action, job), always=False)]


def _why_it_asks(action: str, job: Job) -> str:
    if action == "try":
        does = f"This runs the job {job.name} once, now."
    else:
        verb = "changes" if action == "update" else f"{action}s"
        does = f"This {verb} the job {job.name}, which runs by itself."
    return f"It runs a command with all your access. {does}" if job.runs_command else does


def _schedule_preview(ctx: Context, input: Json) -> tuple[str, str]:
    from assistant.features.jobs.card import JobCard

    card = ctx.runtime.service(JobCard)
    if _action(input) in ("add", "update"):
        return card.text(_draft(ctx, input)[0]), "text"
    if not (name := str(input.get("name") or "")):
        return "", "text"
    jobs = _jobs(ctx)
    source = jobs.source(name)
    if name in jobs.faults:
        return source, "markdown"
    job = jobs.get(name)
    if _action(input) == "resume":
        job = replace(job, keys=replace(job.keys, paused=False))
    return card.text(job), "text"


def _schedule_effect(input: Json) -> Effect:
    return "read" if _action(input) in _READS else "local"


def _schedule_undo(ctx: Context, input: Json) -> Undo:
    if _action(input) in _READS:
        return "needless"
    return "reported" if _action(input) == "try" else "recorded"  # a run's calls pass the gate


def _schedule_question(input: Json) -> str:
    action = _action(input)
    if action in _READS:
        return "Look at your jobs?"
    verbs = {"add": "Set up", "update": "Change", "try": "Run", "skip": "Skip the next run of"}
    return f"{verbs.get(action, action.capitalize())} this job?"


@tool(
    "Schedule",
    question=_schedule_question,
    effect=_schedule_effect,
    undo=_schedule_undo,
    needs=_schedule_needs,
    preview=_schedule_preview,
    description=_ABOUT,
    schema=_SCHEMA,
)
async def schedule(ctx: Context, /, **input: Any) -> ToolResult:
    action = _action(input)
    name = str(input.get("name") or "")
    actions = _actions(ctx)
    if action == "list":
        return ToolResult(actions.overview.summary())
    if action == "show":
        source = await actions.source(name)
        runs = [_describe_run(ctx, run) for run in actions.past_runs.of(name, 5)]
        return ToolResult("\n".join([source, *runs]), outside=True)
    if action == "try":
        run = await actions.run(name)
        waits = run["status"] == "waiting"
        after = _BEING_ASKED if waits else actions.past_runs.whereabouts(run["id"])
        text = f"{_outcome(ctx, run)}\n{after}".rstrip()
        return ToolResult(text, change=f"ran the job {name}", outside=True)
    return await _change(ctx, action, name, input)


async def _change(ctx: Context, action: str, name: str, input: Json) -> ToolResult:
    """Make a change that can be undone."""
    from assistant.features.jobs.undo import JobChanges

    actions = _actions(ctx)
    changes = ctx.runtime.service(JobChanges)
    if action == "remove":
        with changes.changing(name, ctx.session, removing=True) as change:
            await actions.remove(name)
        text = f"Removed {name}."
        label = f"removed the job {name}"
    elif action == "skip":
        with changes.changing(name, ctx.session) as change:
            text = (await actions.skip(name))["confirmation"]
        label = f"the job {text}"
    else:
        lost = []
        if action in ("add", "update"):
            draft, source = _draft(ctx, input)
            had = _jobs(ctx).get(name).keys.allow if action == "update" else []
            lost = [rule for rule in had if rule not in draft.keys.allow]
            with changes.changing(draft.name, ctx.session) as change:
                saved = await actions.save(draft.name, source)
        else:
            with changes.changing(name, ctx.session) as change:
                saved = await (actions.pause if action == "pause" else actions.resume)(name)
        confirmation = saved["confirmation"]
        if lost:
            confirmation += f" It loses its permission to {'; '.join(map(allowed_by, lost))}."
        text = f"Saved {confirmation}"
        if action != "pause":
            _warn_if_it_may_not_run(ctx)
        verb = "changed the job" if action == "update" else "scheduled"
        label = f"paused the job {name}" if action == "pause" else f"{verb} {confirmation}"
    label = label.removesuffix(".")  # a receipt joins its lines
    changes.record.relabel(change, label)
    if action != "add":
        _ring_if_unwatched(ctx, label)
    return ToolResult(text, change=label)


def _warn_if_it_may_not_run(ctx: Context) -> None:
    """In a message of its own, since the end of a receipt is easily missed or cut off."""
    session = ctx.session.root
    with ctx.runtime.db.atomic():
        if not (warning := _actions(ctx).overview.new_warning()):
            return
        if session.stored_profile.kind == "chat":
            session.record(Notice(warning, "warning"))
        else:
            ctx.runtime.notify_owner(warning, "scheduler", session=None)


def _ring_if_unwatched(ctx: Context, label: str) -> None:
    """Nobody reads the receipt of background work in time to save a run."""
    profile = ctx.session.root.stored_profile
    if profile.kind != "chat":
        who = profile.label or f"a {profile.kind}"
        text = f"In the background ({who}): {label}. `yabby undo` takes it back."
        ctx.runtime.notify_owner(text, "scheduler")


def _outcome(ctx: Context, run: JobRun) -> str:
    when = datetime.fromtimestamp(run["time"], ctx.runtime.settings.zone)
    outcome = _OUTCOMES[run["status"]]
    return f"The run of {when:%Y-%m-%d %H:%M} {outcome} {run['output'][:2000]}".rstrip()


def _describe_run(ctx: Context, run: JobRun) -> str:
    text = _outcome(ctx, run)
    reason = run["delivery_reason"]
    return text if reason in (None, IN_QUEUE) else f"{text}\nNot in its chat: {reason}"
