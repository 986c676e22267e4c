"""What jobs store."""

from assistant.store.declarations import (
    BackgroundSessions,
    Expires,
    Limited,
    Place,
    StateKeys,
    Store,
    Table,
)

NOT_REPEATED = "It was not run after the restore, since it may have run before."

STORES: list[Store] = [
    Table(
        "jobs",
        text=["note", "trouble"],
        no_text=["name", "schedule", "files", "ended"],
        bound=Limited("one row for each job file"),
        on_restore=["update jobs set files = null"],
    ),
    Table(
        "job_runs",
        text=["input", "gated", "inherited", "output"],
        no_text=["job", "cause", "key", "status", "session", "reminded", "joined"],
        # `History.trim` also bounds their number. A job's last report is given to its next run.
        bound=Expires(
            400,
            time="ended",
            only="id not in (select max(id) from job_runs where status = 'ok' group by job)",
        ),
        on_restore=[
            f"""update job_runs set status = 'missed', ended = :now, in_command = 0,
            output = '{NOT_REPEATED}' where status in ('queued', 'running')
            returning 'a run of the job ' || job"""
        ],
    ),
    StateKeys("jobs.told_of_service", bound=Limited("one row")),
    BackgroundSessions("job", names="job:*", days=30, newest=300),
    Place("jobs", holds="owners", bound=Limited("the owner")),
]
