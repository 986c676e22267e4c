"""What jobs store."""

from assistant.store.declarations import Expires, Limited, Place, Store, Table

STORES: list[Store] = [
    Table(
        "jobs",
        text=["note", "trouble"],
        no_text=["name", "schedule", "files"],
        bound=Limited("one row for each job file"),
    ),
    Table(
        "job_runs",
        text=["input", "gated", "inherited", "output"],
        no_text=["job", "cause", "key", "status", "session"],
        # `History.trim` bounds the runs of a job that exists.
        bound=Expires(400, time="ended", only="job not in (select name from jobs)"),
    ),
    Place("jobs", holds="owners", bound=Limited("the owner")),
]
