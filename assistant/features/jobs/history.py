"""How each run ended, and what the owner hears of it: results, misses, and each failure once."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from assistant.core.messages import Json
from assistant.core.text import counted
from assistant.features.jobs import heartbeat, times
from assistant.features.jobs.jobs import Jobs
from assistant.runtime.storage import Storage

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime

KEPT_RUNS = 1000  # of each job
KEPT_SESSIONS = 20  # of each job's runs that changed nothing
KEPT_FOR_RETRY = 500  # of each job's failed runs
KEPT_CAUSES = 20  # of each job's failures that the owner has been told of
MAX_OUTPUT = 50_000  # characters
# A queued run with an output is held, and the output says why.
STATUS = "iif(status = 'queued' and output != '', 'waiting', status)"
# What a run was given. One that failed keeps it, since nothing would bring it a second time.
NOTHING_GIVEN = {"input": "", "gated": None, "inherited": ""}
UNHANDLED = "(status = 'failed' and (input != '' or gated is not null or inherited != ''))"
ASLEEP = "Yabby was asleep or not running"
SUPERSEDED = "a later run took its place."
TOO_LATE = "`missed` does not let it run this late."


class History:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.db, self.jobs = runtime, runtime.db, runtime.service(Jobs)
        self.storage = runtime.service(Storage)
        self._done: set[str] = set()  # one-offs whose files are to go

    def get(self, id: int) -> Json:
        return self.db.row("select * from job_runs where id = ?", id) or {}

    def last_delivered(self, name: str) -> Json:
        query = """select * from job_runs where job = ? and status = 'ok' and not silent
            order by id desc limit 1"""
        return self.db.row(query, name) or {}

    def set(self, id: int, **values: object) -> None:
        columns = ", ".join(f"{name} = ?" for name in values)
        self.db.run(f"update job_runs set {columns} where id = ?", *values.values(), id)
        if "status" in values:
            self.runtime.changed("jobs")

    def hold(self, name: str, why: str) -> None:
        update = """update job_runs indexed by job_runs_open set output = ?2 where ended is null
            and job = ?1 and status = 'queued' and cause != 'manual' and output != ?2"""
        if self.db.run(update, name, why).rowcount:
            self.runtime.changed("jobs")

    def of(self, name: str, limit: int, id: int | None = None) -> list[Json]:
        """Newest first, as clients get them."""
        rows = self.db.rows(
            f"""select job_runs.id, job, {STATUS} as status, output, cause, due, started, ended,
            late, count, session, outbox.state as delivery, outbox.error as delivery_error
            from job_runs left join inbox on inbox.key = 'run:' || job_runs.id
            left join outbox on outbox.key = 'inbox:' || inbox.id
            where job = ?1 and (?3 is null or job_runs.id = ?3)
            order by job_runs.id desc limit ?2""",
            *(name, limit, id),
        )
        for row in rows:
            delivered = row["status"] == "ok" and row["delivery"] in (None, "sent")
            delivery = "delivered" if delivered else row["delivery"] and "undelivered"
            row |= {"late": bool(row["late"]), "time": row["due"], "delivery": delivery}
        return rows

    def close(self, run: Json, status: str, output: str, keep: bool = False, **more: Any) -> None:
        more |= {"status": status, "ended": self.runtime.now(), "in_command": 0}
        more |= {} if keep else NOTHING_GIVEN
        self.set(run["id"], output=self.runtime.mask_secrets(output), **more)

    def succeed(self, run: Json, text: str) -> None:
        self.finish(run, text, [])

    def pass_over(self, run: Json) -> None:
        """The gate found nothing. That shows the gate to work, but not the rest of the job."""
        told = (self.jobs.state(run["job"]).get("trouble") or "").splitlines()
        with self.db.atomic():
            self.close(run, "quiet", "")
            if all(gist.startswith("Its gate") for gist in told):
                self._recover(run["job"])
            self._retire_if_done(run)

    def finish(
        self, run: Json, text: str, causes: list[str], remark: str = "", changes: Sequence[str] = ()
    ) -> None:
        """End a run that came to its end, and deliver its text in the same write.

        `causes` are what failed on the way. A `remark` is for the inbox alone.
        """
        name = run["job"]
        if len(text := self.runtime.mask_secrets(text)) > MAX_OUTPUT:
            text = f"{text[:MAX_OUTPUT]}\n[Cut at {MAX_OUTPUT:,} characters.]"
        with self.db.atomic():
            if causes and not (text and self._calls_a_model(name)):
                output = "\n".join([*causes, text]).strip()
                self.close(run, "failed", output, keep=not text)
            elif text:
                self.close(run, "ok", text)
            elif remark or changes:
                self.close(run, "ok", remark or _changed(name, changes), silent=1)
            else:
                self.close(run, "quiet", "")
            if causes:
                self.trouble(name, *causes)
            else:
                self._recover(name)
                self._retire_if_done(run)
            if remark:
                self.runtime.notify_owner(remark, _source(name), session=None, silent=True)
            if text:
                self._deliver(run, text)

    def _calls_a_model(self, name: str) -> bool:
        """Whether its result was written in knowledge of what had failed."""
        job = self.jobs.all.get(name)
        return bool(job and job.keys.kind in ("prompt", "workflow"))

    def _deliver(self, run: Json, text: str) -> None:
        job = self.jobs.all.get(run["job"])
        if run["late"]:
            due = times.local(run["due"], job.zone if job else self.runtime.settings.zone)
            text = f"(Late: this was due {due}.)\n\n{text}"
        urgent = bool(job and job.keys.kind == "reminder")
        for_others = is_for_others(self.runtime, run)
        self.tell(run["job"], text, f"run:{run['id']}", urgent=urgent, for_others=for_others)

    def _recover(self, name: str) -> None:
        if failures := self.jobs.state(name).get("failures"):
            news = f"The job {name} works again, after {counted(failures, 'run')} failed."
            self.report(name, f"{news} {self._retry_hint(name)}".rstrip())
        self.db.run("update jobs set trouble = null, failures = 0 where name = ?", name)

    def report_changes(self, name: str, changes: Sequence[str]) -> None:
        """For the inbox alone, and for no conversation, which a frequent job would fill."""
        self.runtime.notify_owner(_changed(name, changes), _source(name), session=None, silent=True)

    def _retire_if_done(self, run: Json) -> None:
        job = self.jobs.all.get(run["job"])
        if job and job.once and not job.keys.keep and run["cause"] == "schedule":
            self.db.after_commit(lambda: self._done.add(job.name))
            self.runtime.spawn(self._retire())

    async def _retire(self) -> None:
        """As a task, so that many one-offs with the same time need one look at the folder."""
        done, self._done = self._done, set()
        if done:
            self.jobs.refresh()
            there = done & self.jobs.all.keys()
            self.jobs.remove(*(n for n in there if not self.jobs.state(n)["next"]))  # unless moved

    def fail(self, run: Json, cause: str, retriable: bool = True) -> None:
        with self.db.atomic():
            self.close(run, "failed", cause, keep=retriable)
            self.trouble(run["job"], cause)

    def trouble(self, name: str, *causes: str) -> None:
        """Count a failed run, and tell the owner each cause that is new since it last worked."""
        state, job = self.jobs.state(name), self.jobs.all.get(name)
        failures = state.get("failures", 0) + 1
        told = (state.get("trouble") or "").splitlines()
        new = {self._gist(cause): cause for cause in causes if self._gist(cause) not in told}
        with self.db.atomic():
            update = "update jobs set trouble = ?, failures = ? where name = ?"
            self.db.run(update, "\n".join([*told, *new][-KEPT_CAUSES:]), failures, name)
            if new:
                what = "\n".join(new.values())
                retry = self._retry_hint(name) or f"`yabby jobs run {name}` tries it again."
                text = f"The job {name} failed. {what}\n\n{retry} Repeats will not be reported."
                self.report(name, text)
            if name == heartbeat.NAME and job and job.keys.every and not job.keys.paused:
                later = self.runtime.now() + heartbeat.pause(job.keys.every, failures)
                self.db.run("update jobs set next = ? where name = ?", later, name)

    def unhandled(self, name: str) -> list[int]:
        """The failed runs that still hold an event or a gate's output, oldest first."""
        query = f"select id from job_runs where job = ? and {UNHANDLED} order by id"
        return [id for (id,) in self.db.run(query, name)]

    def note_gate(self, run: Json) -> None:
        """What a failed run had from the gate needs no retry once the gate has said it again."""
        update = """update job_runs set gated = null, inherited = '' where job = ?
            and status = 'failed' and input = '' and instr(?, char(10) || gated || char(10))"""
        with self.db.atomic():
            self.set(run["id"], gated=run["gated"], in_command=0)
            if run["gated"]:
                self.db.run(update, run["job"], f"\n{run['gated']}\n")

    def _retry_hint(self, name: str) -> str:
        hint = f"`yabby jobs retry {name}` hands it again what its failed runs were given."
        return hint if self.unhandled(name) else ""

    def suspect(self, name: str, sign: str, lasting: bool = False) -> None:
        """Tell once of a sign that a job is broken. Unless `lasting`, a delivery clears it."""
        text = f"The job {name} may not be working. {sign}"
        delivered = None if lasting else self.last_delivered(name).get("id")
        self.report(name, text, f"job-suspect:{name}:{delivered}:{self._gist(sign)}")

    def _gist(self, cause: str) -> str:
        """On one line, and without the times and ids, which differ each time. Error codes stay."""
        line = " ".join(self.runtime.mask_secrets(cause).split())
        return re.sub(r"(?<!code )\b(?![45]\d\d\b(?! ?m?s\b))\w*\d\w*", "#", line)[:200]

    def miss(self, due: float, consequence: str) -> str:
        """The output of a run that Yabby was in no state to start."""
        cause = self.storage.cause_at(due)
        absence = f"Yabby could not save ({cause})" if cause else ASLEEP
        return f"{absence}, and {consequence}"

    def skip(self, run: Json, why: str, topic: str, news: str) -> None:
        """A miss with a cause that lasts: the owner hears of each `topic` once a day."""
        today = self.runtime.local_now().date()
        with self.db.atomic():
            self.close(run, "missed", why)
            self.runtime.notify_owner(news, "scheduler", key=f"{topic}:{today}")

    async def report_misses(self) -> None:
        """One message for all the jobs. As a task, it comes after the runs that have just begun."""
        rows = self.db.rows("select * from job_runs indexed by job_runs_untold where untold")
        if not rows:
            return
        absences: dict[str, list[Json]] = {}
        for row in rows:
            absences.setdefault(row["output"].rpartition(", and ")[0], []).append(row)
        lines = []
        for absence, misses in absences.items():
            lines.append(f"While {absence}:")
            by_job = groupby(misses, lambda row: row["job"])
            lines += [self._missed(name, list(group)) for name, group in by_job]
        # A laptop sleeps every night. If a late run makes up for it, the phone need not ring.
        to = "inbox" if all(row["output"].endswith(SUPERSEDED) for row in rows) else "owner"
        with self.db.atomic():
            self.db.run("update job_runs set untold = 0 where untold")
            self.runtime.notify_owner("\n".join(lines), "scheduler", to=to)

    def _missed(self, name: str, misses: list[Json]) -> str:
        job = self.jobs.all.get(name)
        since = times.local(misses[0]["due"], job.zone if job else self.runtime.settings.zone)
        count = sum(miss["count"] for miss in misses)
        when = f"from {since}" if count > 1 else f"due {since}"
        then = " It runs now, late." if misses[-1]["output"].endswith(SUPERSEDED) else ""
        return f"- {name} missed {counted(count, 'run')}, {when}.{then}"

    def report(self, name: str, text: str, key: str | None = None, to: str = "owner") -> None:
        """Tell the owner about a job. Its own destination may be other people's, so not there."""
        job = self.jobs.all.get(name)
        if job and job.keys.deliver == "inbox":
            to = "inbox"
        self.runtime.notify_owner(text, _source(name), key=key, to=to)

    def tell(self, name: str, text: str, key: str | None = None, **options: object) -> None:
        job = self.jobs.all.get(name)
        to, session = (job.keys.deliver, job.keys.session) if job else ("owner", "main")
        options = {"to": to} | options
        self.runtime.notify_owner(
            text, _source(name), key=key, session=session, outside=True, **options
        )

    def _bound_unhandled(self, name: str) -> None:
        if not (oldest := self.unhandled(name)[:-KEPT_FOR_RETRY]):
            return
        text = (
            f"More than {KEPT_FOR_RETRY} failed runs of the job {name} wait for a retry, "
            f"so what the oldest were given is being dropped. {self._retry_hint(name)}"
        )
        with self.db.atomic():
            for id in oldest:
                self.set(id, **NOTHING_GIVEN)
            self.report(name, text, f"job-unhandled:{name}:{self.last_delivered(name).get('id')}")

    def trim(self, name: str) -> None:
        self._bound_unhandled(name)
        self.db.run(
            f"""delete from job_runs where job = ?1 and ended is not null and not untold
            and not disposable and not {UNHANDLED} and id <
            (select id from job_runs where job = ?1 order by id desc limit 1 offset ?2)
            and id is not (select max(id) from job_runs where job = ?1 and status = 'ok'
                and not silent)""",
            *(name, KEPT_RUNS),
        )

    async def drop_old_sessions(self, name: str) -> None:
        """Those that changed something stay, so that it can be undone."""
        query = "select id, session from job_runs where job = ? and disposable order by id desc"
        for run in self.db.rows(f"{query} limit -1 offset ?", name, KEPT_SESSIONS):
            if session := self.runtime.sessions.find(run["session"]):
                await self.runtime.sessions.delete(session)
            self.set(run["id"], disposable=0, session=None)


def _source(name: str) -> str:
    return name if name == heartbeat.NAME else f"job:{name}"


def _changed(name: str, changes: Sequence[str]) -> str:
    return "\n".join([f"The job {name} made changes:", *(f"- {change}" for change in changes)])


def is_for_others(runtime: Runtime, run: Json) -> bool:
    """Whether a run's result may go to a group: not if a model wrote it for the owner's eyes, as
    when the job's `deliver` changed while the run waited."""
    session = runtime.sessions.find(run["session"]) if run["session"] else None
    return session is None or session.stored_profile.audience == "others"
