"""The jobs in words: their list, what is confirmed on saving one, and what is wrong."""

from __future__ import annotations

from typing import TYPE_CHECKING

from assistant.core.errors import ToolError
from assistant.core.messages import Json
from assistant.core.text import shorten
from assistant.features.accounts.book import Book
from assistant.features.jobs import service, times
from assistant.features.jobs.history import STATUS
from assistant.features.jobs.jobfile import Job
from assistant.features.jobs.jobs import Jobs
from assistant.rpc.health import Health
from assistant.runtime.audience import is_set_up

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime


class Overview:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.db, self.jobs = runtime, runtime.db, runtime.service(Jobs)

    def listing(self) -> list[Json]:
        self.jobs.refresh()
        newest = f"select {STATUS} from job_runs where job = name order by id desc limit 1"
        states = {
            row["name"]: row
            for row in self.db.rows(f"select name, next, ({newest}) as last from jobs")
        }
        rows = []
        for name in sorted([*self.jobs.all, *self.jobs.faults]):
            job, state = self.jobs.all.get(name), states.get(name, {})
            rows.append(
                {
                    "name": name,
                    "kind": job and job.keys.kind,
                    "schedule": job and job.when(),
                    "timezone": job and str(job.zone),
                    "paused": bool(job and job.keys.paused),
                    "next": job and state["next"] and times.iso(state["next"], job.zone),
                    "last": state.get("last"),
                    "deliver": job and job.keys.deliver,
                    "text": job and job.text,
                    "fault": self.jobs.faults.get(name),
                }
            )
        return rows

    def summary(self) -> str:
        """The listing in Markdown."""

        def line(row: Json) -> str:
            if row["fault"]:
                return f"- **{row['name']}** cannot run: {row['fault']}"
            state = "paused" if row["paused"] else row["next"] and f"next {row['next'][:16]}"
            facts = [row["kind"], row["schedule"], state, row["last"] and f"last {row['last']}"]
            return f"- **{row['name']}**: {', '.join(filter(None, facts))}. {shorten(row['text'])}"

        return "\n".join(map(line, self.listing())) or "There are no jobs."

    def confirmation(self, job: Job) -> str:
        """What the owner is told of a job that was saved. Code writes it, so it is true."""
        due = self.jobs.state(job.name)["next"]
        ahead = f" Next: {times.local(due, job.zone)} ({job.zone})." if due and not job.once else ""
        ahead = " It is paused." if job.keys.paused else ahead
        said = f"{job.name}: {job.when()}.{ahead} Delivered to {self.destination(job)}."
        return f"{said} {self.lack(job)}".rstrip()

    def lack(self, job: Job) -> str:
        """What its trigger needs and the config does not have."""
        keys = job.keys
        if keys.webhook and not any(plugin.takes_webhooks() for plugin in self.runtime.plugins):
            return "Nothing can call it until `gateways.http` is set up."
        try:
            if keys.mail:
                self.runtime.service(Book).mailbox(keys.mail)
            elif keys.calendar:
                self.runtime.service(Book).names("calendar")
        except ToolError as error:
            return f"It cannot run yet. {error}"
        return ""

    def health(self) -> list[Health]:
        self.jobs.refresh()
        failing = self.db.run("select name, failures from jobs where failures")
        faults = self.jobs.faults | {
            name: f"{count} failed in a row; see `yabby jobs history {name}`."
            for name, count in failing
            if name in self.jobs.all
        }
        for name, job in self.jobs.all.items():
            if not job.keys.paused and (lack := self.lack(job)):
                faults[name] = lack
        rows = [
            Health(kind="job", name=name, ok=False, detail=fault) for name, fault in faults.items()
        ]
        if warning := self.warning():  # while the daemon runs, it is advice and nothing is broken
            rows.append(
                Health(kind="job", name="service", ok=self.runtime.is_daemon, detail=warning)
            )
        return rows

    def warning(self) -> str | None:
        """Why jobs would not run when they are due."""
        ahead = self.db.value("select 1 from jobs where next is not null")
        if not ahead and all(job.timed or job.keys.paused for job in self.jobs.all.values()):
            return None
        state = [] if self.runtime.is_daemon else ["The daemon is not running, so jobs wait."]
        if not service.installed(self.runtime.home):
            state.append("`yabby service install` keeps jobs running, also after a reboot.")
        return " ".join(state) or None

    def destination(self, job: Job) -> str:
        to = job.keys.deliver
        named = {"inbox": "the inbox", "owner": "the inbox and your chat, if one is linked"}
        known = is_set_up(self.runtime, to)
        remark = "" if known else ", which is not set up"
        return named.get(to, f"the inbox and {to}{remark}")
