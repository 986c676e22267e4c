"""Due times that lie between a backup and its restore. They may have run, so they are not run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from assistant.features.jobs import heartbeat, times
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.tables import NOT_REPEATED
from assistant.store.restoring import restored_at

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime


def pass_over(runtime: Runtime, now: float) -> list[str]:
    """Move each job on to its first time after the restore. Gives the names of those moved."""
    db, jobs = runtime.db, runtime.service(Jobs).all
    if not (restored := restored_at(db, now)):
        return []
    rows = db.run("select name, next from jobs where next <= ?", restored).fetchall()
    due = {name: first for name, first in rows if name in jobs and name != heartbeat.NAME}
    if not due:
        return []
    lines = ["These jobs fell due between the backup and its restore, and were not run again:"]
    with db.atomic():
        for name, first in due.items():
            update = "update jobs set next = ?, last = ? where name = ?"
            db.run(update, jobs[name].after(restored), first, name)
            db.run(
                """insert into job_runs (job, cause, due, status, ended, output)
                values (?, 'schedule', ?, 'missed', ?, ?)""",
                *(name, first, now, NOT_REPEATED),
            )
            lines.append(f"- {name}, first due {times.local(first, jobs[name].zone)}")
        lines.append("If one did not run then, `yabby jobs run NAME` runs it now.")
        runtime.notify_owner("\n".join(lines), "scheduler")
    return list(due)
