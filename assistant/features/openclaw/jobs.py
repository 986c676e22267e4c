"""OpenClaw's jobs and heartbeat. Jobs arrive paused, so that none fires in both programs."""

import json
import re
import shlex
from datetime import UTC, datetime

from tzlocal import get_localzone

from assistant.config.document import Duration
from assistant.core.errors import ConfigError
from assistant.core.messages import Json
from assistant.features.jobs import heartbeat, jobfile
from assistant.features.jobs.config import JobsConfig
from assistant.features.openclaw.channels import SERVICES, owners
from assistant.features.openclaw.importer import Importer
from assistant.features.openclaw.install import dig, read_json, section
from assistant.features.openclaw.settings import model_name
from assistant.files import read_owner_file

_DAY_MS = 86_400_000
_UPKEEP = ("heartbeat:", "skill-collection-review:", "memory-core:")  # OpenClaw's own jobs


def bring_jobs(importer: Importer, now: float) -> None:
    install = importer.install
    found = {}
    with importer.attempt("jobs", "cron/jobs.json"):
        store = dig(install.config, "cron", "store") or "cron/jobs.json"
        if (file := install.path(store)).exists():
            old = read_json(file)
            for number, job in enumerate(old if isinstance(old, list) else old["jobs"], 1):
                id = dig(job, "id") or dig(job, "jobId") or dig(job, "name") or number
                found[str(id)] = section(job)
    with importer.attempt("jobs", install.database.name):
        for row in install.rows("cron_jobs"):
            with importer.attempt("job", row["job_id"]):
                own = {"declarationKey": row.get("declaration_key")}
                found[row["job_id"]] = own | json.loads(row["job_json"])
    for id, job in found.items():
        name = str(job.get("name") or id)
        managed = "[managed-by=" in str(job.get("description"))
        if not managed and not str(job.get("declarationKey")).startswith(_UPKEEP):
            with importer.attempt("job", name):
                on = job.get("enabled") is not False
                _save(importer, str(id), name, *_translate(importer, job, now), on=on)


def _translate(importer: Importer, job: Json, now: float) -> tuple[Json, str, list[str]]:
    """Its keys, its text, and how it differs from the original."""
    payload = section(job, "payload")
    notes = []
    kind = str(payload.get("kind", "")).lower()
    if kind == "script" or job.get("trigger"):
        raise ConfigError("It runs JavaScript inside OpenClaw.")
    keys = _schedule(job["schedule"], now)
    if kind == "command":
        keys["kind"] = "command"
        argv = payload["argv"]
        text = argv[2] if argv[:2] in (["sh", "-lc"], ["sh", "-c"]) else shlex.join(argv)
        if payload.get("cwd"):
            text = f"cd {shlex.quote(payload['cwd'])} || exit\n{text}"
        if payload.get("env"):
            notes.append(f"Its variables were left out: {', '.join(payload['env'])}.")
    else:
        text = payload.get("message") or payload["text"]
    if payload.get("model"):
        try:
            keys["model"] = model_name(importer, payload["model"])
        except ConfigError:
            notes.append(f"It uses the usual model, not {payload['model']}.")
    if payload.get("timeoutSeconds"):
        keys["timeout"] = _duration(payload["timeoutSeconds"])
    if payload.get("toolsAllow") not in (None, ["*"]):
        notes.append("Its list of tools was left out.")
    if job.get("agentId") not in (None, importer.install.agent_id):
        notes.append(f"It was the agent {job['agentId']}'s.")
    if job.get("enabled") is False:
        notes.append("It was off in OpenClaw too.")
    if dig(importer.install.config, "cron", "skipMissedJobs"):
        keys["missed"] = "skip"
    delivery = section(job, "delivery") or {
        "mode": "none" if payload.get("deliver") is False else "announce",
        "channel": payload.get("channel") or payload.get("provider"),
        "to": payload.get("to"),
    }
    keys["deliver"] = _destination(importer, delivery, notes)
    return keys, text, notes


def _schedule(schedule: Json, now: float) -> Json:
    if schedule.get("expr"):  # with no zone of its own it follows the machine's, not the owner's
        return {"cron": schedule["expr"], "timezone": schedule.get("tz") or str(get_localzone())}
    if schedule.get("anchorMs") and schedule.get("everyMs") in (_DAY_MS, 7 * _DAY_MS):
        # As an interval, a morning's job would move to whenever it was resumed.
        anchor = datetime.fromtimestamp(schedule["anchorMs"] / 1000, UTC)
        weekday = "*" if schedule["everyMs"] == _DAY_MS else f"{anchor:%w}"
        return {"cron": f"{anchor.minute} {anchor.hour} * * {weekday}", "timezone": "UTC"}
    if schedule.get("everyMs"):
        return {"every": _duration(schedule["everyMs"] / 1000)}
    if not (at := schedule.get("at") or schedule.get("atMs")):
        raise ConfigError(f"Yabby has no trigger of the kind {schedule.get('kind')}.")
    if str(at).isdigit():
        moment = datetime.fromtimestamp(int(at) / 1000, UTC)
    elif not (moment := datetime.fromisoformat(at)).tzinfo:
        moment = moment.replace(tzinfo=UTC)
    if moment.timestamp() < now:
        raise ConfigError(f"Its time, {moment:%F %H:%M %Z}, has passed.")
    return {"at": moment.isoformat()}


def _duration(seconds: float) -> str:
    units = {"d": 86400, "h": 3600, "m": 60, "s": 1}
    unit = next((unit for unit, size in units.items() if seconds % size == 0), "s")
    return f"{seconds / units[unit]:.12g}{unit}"


def _destination(importer: Importer, delivery: Json, notes: list[str]) -> str | None:
    channel = delivery.get("channel")
    mode = delivery.get("mode")
    to = re.sub(rf"^({channel}:|user:|channel:|group:)+", "", str(delivery.get("to") or ""))
    if mode == "webhook":
        notes.append("It delivers to the inbox, not to its webhook.")
    if mode in ("none", "webhook") or channel == "none":
        return "inbox"
    if channel in SERVICES:
        chat = to.partition(":topic:")[0]
        return (
            str(channel) if not chat or chat in owners(importer, channel) else f"{channel}:{chat}"
        )
    if channel not in (None, "last", "owner"):
        notes.append(f"It delivers to you, not to {channel}.")
    return None


def _save(
    importer: Importer, id: str, title: str, keys: Json, text: str, notes: list[str], *, on: bool
) -> None:
    folder = importer.home.jobs
    origin = f"From OpenClaw [{id}]"
    for file in folder.glob("*.md"):
        if origin in file.read_text(errors="replace"):
            if on and jobfile.read(file, importer.zone).keys.paused:
                importer.held.append(("job", file.stem))
            importer.note("kept", "job", file.stem)
            return
    name = jobfile.free_name(folder, title)
    if name == heartbeat.NAME:
        name = jobfile.free_name(folder, f"openclaw {title}")
    path = jobfile.path_of(folder, name)
    source = jobfile.render(keys | {"paused": True, "description": origin}, text)
    try:
        when = jobfile.parse(source, path, importer.zone).when()
    except ConfigError as error:
        raise ConfigError(re.sub(r"^.*?\.md:\d+: ", "", str(error))) from None
    if not importer.dry_run:
        jobfile.save(path, source)
    if on:
        importer.held.append(("job", name))
    importer.note("brought", "job", name, " ".join([f"Paused; {when}.", *notes]))


def bring_heartbeat(importer: Importer) -> None:
    theirs = section(importer.install.agent, "heartbeat")
    notes = list[str]()
    every = str(theirs.get("every", "30m"))
    every += "m" if every.isdigit() else ""
    with importer.attempt("setting", "heartbeat"):
        hours = section(theirs, "activeHours")
        span = f"{hours.get('start', '00:00')}-{hours.get('end', '24:00')}"
        target = {"channel": theirs.get("target"), "to": theirs.get("to")}
        deliver = _destination(importer, target, notes)
        if hours.get("timezone") not in (None, "user", str(importer.zone)):
            notes.append(f"Its hours are now in {importer.zone}, not {hours['timezone']}.")
        if theirs:
            ours = {"every": every, "active_hours": span if hours else None, "deliver": deliver}
            importer.set(["heartbeat"], ours, " ".join([f"Every {every}.", *notes]))
        for key in sorted(theirs.keys() & {"prompt", "model"}):
            importer.note(
                "left", "setting", f"heartbeat.{key}", "It follows HEARTBEAT.md, cheaply."
            )
        # Writing HEARTBEAT.md would change OpenClaw's workspace, so a stored list becomes a job.
        beats = {
            row["job_id"]
            for row in importer.install.rows("cron_jobs")
            if row.get("payload_kind") == "heartbeat"
            and row.get("agent_id") in (None, importer.install.agent_id)
        }
        for row in importer.install.rows("cron_job_scratch"):
            if row["job_id"] in beats and heartbeat.tasks(row["content"] or ""):
                when = _beat(Duration.parse(every) or heartbeat.USUAL_SECONDS, span, notes)
                text = f"{row['content']}\n\nIf nothing needs the owner, answer NO_REPLY."
                keys = when | {"deliver": deliver, "missed": "skip"}
                on = bool(Duration.parse(every))
                _save(importer, row["job_id"], heartbeat.NAME, keys, text, notes, on=on)
    with importer.attempt("setting", "heartbeat.paused"):
        _hold_checklist(importer)


def _hold_checklist(importer: Importer) -> None:
    """An older workspace's HEARTBEAT.md would be worked through by both programs."""
    folder = importer.install.workspace()
    paused = importer.settings.of(JobsConfig).heartbeat.paused
    file = folder and folder / "HEARTBEAT.md"
    if file and file.exists() and heartbeat.tasks(read_owner_file(file)):
        if folder != importer.settings.workspace:
            paused = importer.set(["heartbeat", "paused"], True, force=True)
        if paused:
            importer.held.append(("heartbeat", file.name))


def _beat(seconds: float, hours: str, notes: list[str]) -> Json:
    """A job has no active hours, but cron can say the usual ones."""
    if hours != "00:00-24:00":
        whole = re.fullmatch(r"(\d+):00-(\d+):00", hours)
        minutes = int(seconds // 60) or 1
        if whole and (first := int(whole[1])) <= (last := int(whole[2]) - 1):
            if 60 % minutes == 0:
                return {"cron": f"*/{minutes} {first}-{last} * * *"}
            if minutes % 60 == 0:
                return {"cron": f"0 {first}-{last}/{minutes // 60} * * *"}
        notes.append(f"It runs all day, not only {hours}.")
    return {"every": _duration(seconds)}
