"""Scheduled jobs and their runs."""

from datetime import datetime

from rich.console import Group as Stack
from rich.console import RenderableType

from assistant.core.errors import UsageError
from assistant.features.jobs.api import JobGrant, JobInfo, JobsApi
from assistant.rpc.inbox import InboxApi, InboxItem
from assistant.tui.dialogs import Editor, Field, FormDialog
from assistant.tui.draw import Line, facts, joined, mark, text
from assistant.tui.prose import code, formatted, gist
from assistant.tui.views.base import Details, Group, Row, View, act, heading, tiles
from assistant.tui.views.sections import News, Openable, PermissionsSection, Removable, TodaySection

EXAMPLE = """---
cron: "30 7 * * 1-5"   # or every: 2h, or at: 2027-03-01T09:00
kind: prompt           # or reminder, command, workflow
---
Give me today's calendar and anything urgent in my mail.
"""
RUNS_SHOWN = 12


class JobRow(Row[JobInfo], Openable):
    async def details(self, view: View) -> Details:
        return await job_details(view, self.data)

    async def open(self, view: View) -> None:
        await view.yabby.show("jobs", (JobRow, self.data["name"]))


def next_run(view: View, job: JobInfo) -> str:
    if job["ended"]:
        return "ended"
    return "paused" if job["paused"] else view.when(job["next"])


def job_row(view: View, job: JobInfo) -> JobRow:
    state: str = job["last"] or "pending"
    if job["fault"]:
        state = "failed"
    elif job["paused"]:
        state = "paused"
    note = (view.brief(job["fault"]), "bad") if job["fault"] else job["schedule"] or ""
    return JobRow(job["name"], job, job["name"], note, next_run(view, job), state)


async def job_details(view: View, job: JobInfo) -> Details:
    name = text((job["name"], "title"))
    if job["fault"]:
        return name, text((job["fault"], "bad")), text(("Edit it under Jobs to mend it.", "muted"))
    runs = await view.call(JobsApi.history, name=job["name"], limit=RUNS_SHOWN)
    about = facts(
        ("When", job["schedule"]),
        ("Next", next_run(view, job)),
        ("Kind", job["kind"]),
        ("Goes to", "you" if job["deliver"] == "owner" else job["destination"]),
    )
    lines: list[RenderableType] = []
    for run in runs:
        flags = [
            "late" if run["late"] else "",
            f"undelivered: {run['delivery_reason']}" if run["delivery_reason"] else "",
        ]
        status = joined([run["status"], *flags], style=mark(run["status"])[1])
        said = (gist(run["output"] or "", 200), "muted")
        lines.append(
            Line(
                text(mark(run["status"]), " ", status, "  ", said),
                (view.when(run["time"]), "muted"),
            )
        )
    task = job["text"] or ""
    newest = next((run["output"] for run in runs if run["output"]), "")
    return (
        Stack(name, code(task, "bash") if job["kind"] == "command" else text(task)),
        about,
        Stack(heading("History"), *(lines or [text(("It has not run yet.", "muted"))])),
        Stack(heading("Latest output"), formatted(newest)) if newest else None,
    )


class Jobs(View):
    about = """What Yabby does by itself, on a schedule or when something happens. Each job is a
        Markdown file. Asking in the chat is the easiest way to make one."""
    topics = {"jobs"}

    async def load(self, query: str) -> list[Group]:
        jobs = await self.call(JobsApi.list_)
        warning = await self.call(JobsApi.warning)
        rows = sorted((job_row(self, job) for job in jobs), key=lambda row: due_time(row.data))
        failing = sum(row.state in ("failed", "missed") for row in rows)
        upcoming = [job for job in jobs if job["next"] and not job["paused"]]
        self.summary.show(
            tiles(
                ("active", str(sum(not (job["paused"] or job["fault"]) for job in jobs))),
                ("paused", str(sum(bool(job["paused"]) for job in jobs))),
                ("failing", (str(failing), "bad" if failing else "")),
                (
                    "next run",
                    self.when(min(upcoming, key=due_time)["next"]) if upcoming else "none",
                ),
            ),
            text((warning, "warn")) if warning and jobs else None,
        )
        empty = 'None yet. Press n, or say "every weekday at 7:30, brief me" in the chat.'
        return [Group("Jobs", rows, empty)]

    @act("enter", "Edit", JobRow)
    async def edit(self, row: JobRow) -> None:
        name = row.data["name"]
        await self._write(name, await self.call(JobsApi.source, name=name))

    @act("r", "Run", JobRow)
    async def run(self, row: JobRow) -> None:
        self.yabby.say(f"Running {row.data['name']}.")
        await self.call(JobsApi.run, name=row.data["name"])

    @act("p", "Pause/resume", JobRow)
    async def pause(self, row: JobRow) -> None:
        action = JobsApi.resume if row.data["paused"] else JobsApi.pause
        await self.call(action, row.data["name"])

    @act("s", "Skip", JobRow)
    async def skip(self, row: JobRow) -> None:
        self.yabby.say((await self.call(JobsApi.skip, name=row.data["name"]))["confirmation"])

    @act("n", "New")
    async def new(self) -> None:
        async def check(name: str) -> None:
            if not name or any(job["name"] == name for job in await self.call(JobsApi.list_)):
                raise UsageError("Give a name that no other job has.")

        if given := await self.yabby.ask(FormDialog("New job", [Field("name", "Name")], check)):
            await self._write(given["name"], EXAMPLE)

    @act("d", "Delete", JobRow)
    async def delete(self, row: JobRow) -> None:
        if await self.confirm(f"Delete {row.data['name']}?", "Pausing it would keep its file."):
            await self.call(JobsApi.remove, name=row.data["name"])

    async def _write(self, name: str, source: str) -> None:
        async def save(edited: str) -> None:
            self.yabby.say(
                (await self.call(JobsApi.save, name=name, source=edited))["confirmation"]
            )

        await self.yabby.ask(Editor(f"jobs/{name}.md", source, save))


class JobsToday(TodaySection):
    """The jobs that are broken, and those that run next."""

    topics = {"jobs"}

    async def load(self) -> News:
        jobs = await self.view.call(JobsApi.list_)
        broken = [job for job in jobs if job["fault"] or job["last"] in ("failed", "missed")]
        upcoming = sorted((job for job in jobs if job["next"] and not job["paused"]), key=due_time)
        return News(
            broken=[await self._broken(job) for job in broken],
            explained={("job", job["name"]) for job in broken},
            upcoming=[self._upcoming(job) for job in upcoming],
        )

    async def snooze(self, item: InboxItem) -> bool:
        if not item["source"].startswith("job:"):
            return False
        view = self.view

        async def snooze(when: str) -> None:
            view.yabby.say(await view.call(JobsApi.snooze, item=item["id"], when=when))
            await view.call(InboxApi.mark_seen, ids=[item["id"]])

        field = Field("when", "Such as 2h, tonight 9pm or tomorrow", "10m")
        await view.yabby.ask(FormDialog("Snooze", [field], snooze))
        return True

    async def _broken(self, job: JobInfo) -> JobRow:
        cause = job["fault"]
        if not cause:
            runs = await self.view.call(JobsApi.history, name=job["name"], limit=1)
            cause = runs[0]["output"] if runs else None
        row = job_row(self.view, job)
        row.note = self.view.brief(cause or job["last"] or "")[:300]
        row.right = "job"
        return row

    def _upcoming(self, job: JobInfo) -> JobRow:
        row = job_row(self.view, job)
        row.key = ("next", row.key)  # the job may also be listed as broken
        row.state = "pending"
        return row


class GrantRow(Row[JobGrant], Removable):
    async def details(self, view: View) -> Details:
        meaning = f"The job {self.data['job']} may do this without asking."
        return text(self.title, style="title"), text(meaning)

    async def remove(self, view: View) -> None:
        await view.call(JobsApi.revoke_grant, job=self.data["job"], rule=self.data["rule"])
        view.yabby.say(f"Revoked {self.data['rule']}.")


class GrantsSection(PermissionsSection):
    topics = {"jobs"}
    heading = "Granted to jobs"

    async def load(self) -> list[GrantRow]:
        rows = []
        for grant in await self.view.call(JobsApi.grants):
            key = grant["job"], grant["rule"]
            rows.append(GrantRow(key, grant, grant["rule"], "", f"job {grant['job']}", "allow"))
        return rows


def due_time(job: JobInfo) -> float:
    return datetime.fromisoformat(job["next"]).timestamp() if job["next"] else float("inf")
