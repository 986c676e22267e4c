"""The tables `jobs` and `job_runs`."""

import re
from typing import TypedDict, Unpack

import msgspec
from msgspec import Struct

from assistant.core.clock import Now
from assistant.features.jobs.api import RunCause, RunStatus
from assistant.store.database import Database

Files = dict[str, list[int]]  # size and time of change, by path


class JobState(Struct):
    """What is known about a job beyond its file."""

    name: str
    schedule: str = ""  # what `next` was worked out for
    next: float | None = None  # the first due time that has no run yet
    last: float | None = None  # the newest due time that has one
    note: str = ""  # what a run left for the next
    trouble: str | None = None  # the failures that the owner has been told of, one on each line
    failures: int = 0  # in a row
    ended: str | None = None  # the job's `terms` when `once` or `until` ended it

    @property
    def reported_failures(self) -> list[str]:
        return (self.trouble or "").splitlines()


class JobStore:
    _SELECT = "select name, schedule, next, last, note, trouble, failures, ended from jobs"

    def __init__(self, db: Database) -> None:
        self.db = db

    def _select(self, rest: str, *values: object) -> list[JobState]:
        return [JobState(*row) for row in self.db.run(f"{self._SELECT} {rest}", *values)]

    def find(self, name: str) -> JobState | None:
        return next(iter(self._select("where name = ?", name)), None)

    def get(self, name: str) -> JobState:
        """A blank state if there is no row."""
        return self.find(name) or JobState(name)

    def all(self) -> list[JobState]:
        return self._select("")

    def due_by(self, time: float) -> list[JobState]:
        """The earliest first."""
        return self._select("where next <= ? order by next", time)

    def last_due_after(self, time: float) -> list[JobState]:
        return self._select("where last > ?", time)

    def is_empty(self) -> bool:
        return not self.db.value("select 1 from jobs limit 1")

    def has_due_times(self) -> bool:
        return bool(self.db.value("select 1 from jobs where next is not null limit 1"))

    def set_schedule(
        self, name: str, schedule: str, next: float | None, last: float | None
    ) -> None:
        upsert = """insert into jobs (name, schedule, next, last) values (?1, ?2, ?3, ?4)
            on conflict do update set schedule = ?2, next = ?3, last = ?4"""
        self.db.run(upsert, name, schedule, next, last)

    def clear_schedule(self, name: str) -> None:
        self.db.run("update jobs set schedule = '', next = null, ended = null where name = ?", name)

    def advance(self, name: str, next: float | None, last: float | None) -> None:
        self.db.run("update jobs set next = ?, last = ? where name = ?", next, last, name)

    def set_next(self, name: str, next: float | None) -> None:
        self.db.run("update jobs set next = ? where name = ?", next, name)

    def set_ended(self, name: str, terms: str | None) -> None:
        self.db.run("update jobs set ended = ? where name = ?", terms, name)

    def set_note(self, name: str, note: str) -> None:
        self.db.run("update jobs set note = ? where name = ?", note, name)

    def restore_note(self, name: str, note: str) -> None:
        """Unless a run has left another since."""
        upsert = """insert into jobs (name, note) values (?1, ?2)
            on conflict do update set note = ?2 where note = ''"""
        self.db.run(upsert, name, note)

    def set_failures(self, name: str, count: int, reported: list[str]) -> None:
        update = "update jobs set trouble = ?, failures = ? where name = ?"
        self.db.run(update, "\n".join(reported) or None, count, name)

    def seen_files(self, name: str) -> Files | None:
        """The watched files as last seen. None before the first look."""
        stored = self.db.value("select files from jobs where name = ?", name)
        return None if stored is None else msgspec.json.decode(stored, type=Files)

    def set_seen_files(self, name: str, files: Files | None) -> None:
        stored = None if files is None else msgspec.json.encode(files).decode()
        self.db.run("update jobs set files = ? where name = ?", stored, name)

    def delete(self, name: str) -> None:
        self.db.run("delete from jobs where name = ?", name)


# The fields of `StoredRun` whose columns have older names.
_MAIL_ID = re.compile(r"Id: (\w+)\n")
_COLUMNS = {"precheck_output": "gated", "inherited_output": "inherited", "unreported": "untold"}


class StoredRun(Struct, rename=_COLUMNS):
    id: int
    job: str
    cause: RunCause
    status: RunStatus
    due: float
    count: int  # how many due times a missed run stands for
    late: bool
    input: str  # the event, for the model or a command's standard input
    precheck_output: str | None  # None until the job's `gate` command has run
    inherited_output: str  # the precheck's output in the run that this one replaced
    in_command: bool  # a command is running, which must not start twice
    session: str | None
    disposable: bool  # its session changed nothing, so it may be deleted
    unreported: bool  # a miss that the owner has yet to hear of
    silent: bool  # it changed something or left a remark, but delivered no result
    started: float | None
    ended: float | None
    output: str  # for a queued run: why it is held
    reminded: str | None  # for a reminder that the owner got: the job's `deliver`
    joined: str | None  # and its `session`

    @property
    def mail_id(self) -> str:
        """Of the message that set it off, if any."""
        found = _MAIL_ID.match(self.input) if self.cause == "mail" else None
        return found[1] if found else ""

    @property
    def input_for_owner(self) -> str:
        """Ids are for tools only."""
        return self.input.partition("\n")[2] if self.mail_id else self.input

    @property
    def is_held(self) -> bool:
        """Whether it waits for a spending cap to lift, or for its job to be resumed."""
        return self.status == "queued" and bool(self.output)

    @property
    def shown_status(self) -> RunStatus:
        return "waiting" if self.is_held else self.status


class OpenRun(Struct):
    """A run that has not ended, without its input, which may be large."""

    id: int
    status: RunStatus
    cause: RunCause

    @property
    def may_be_held(self) -> bool:
        return self.status == "queued" and self.cause != "manual"


class RunUpdate(TypedDict, total=False):
    status: RunStatus
    late: bool
    input: str
    precheck_output: str | None
    inherited_output: str
    in_command: bool
    session: str | None
    disposable: bool
    unreported: bool
    silent: bool
    started: float
    ended: float
    output: str
    reminded: str
    joined: str


# A failed run keeps what it was given, since nothing would bring that a second time.
_RETRIABLE = "(status = 'failed' and (input != '' or gated is not null or inherited != ''))"
_DELIVERED = "status = 'ok' and not silent"


class RunStore:
    def __init__(self, db: Database, now: Now) -> None:
        self.db = db
        self.now = now

    def _select(self, rest: str, *values: object) -> list[StoredRun]:
        rows = self.db.rows(f"select * from job_runs {rest}", *values)
        return msgspec.convert(rows, list[StoredRun], strict=False)  # SQLite's booleans are numbers

    def _first(self, rest: str, *values: object) -> StoredRun | None:
        return next(iter(self._select(f"{rest} limit 1", *values)), None)

    # Reading

    def find(self, id: int) -> StoredRun | None:
        return self._first("where id = ?", id)

    def get(self, id: int) -> StoredRun:
        [run] = self._select("where id = ?", id)
        return run

    def id_of(self, key: str | None) -> int | None:
        id: int | None = self.db.value("select id from job_runs where key = ?", key)
        return id

    def newest(self, job: str, limit: int) -> list[StoredRun]:
        return self._select("where job = ? order by id desc limit ?", job, limit)

    def latest(self, job: str) -> StoredRun | None:
        return self._first("where job = ? order by id desc", job)

    def last_delivered(self, job: str) -> StoredRun | None:
        return self._first(f"where job = ? and {_DELIVERED} order by id desc", job)

    def last_reminders(self, session: str, limit: int) -> list[StoredRun]:
        """Those that joined a conversation, newest first."""
        return self._select("where joined = ? order by ended desc, id desc limit ?", session, limit)

    def last_success_id(self, job: str) -> int | None:
        query = "select max(id) from job_runs where job = ? and status in ('ok', 'quiet')"
        id: int | None = self.db.value(query, job)
        return id

    def open(self, job: str) -> list[OpenRun]:
        """The one that has begun comes first."""
        query = """select id, status, cause from job_runs indexed by job_runs_open
            where ended is null and job = ? order by status = 'queued', id"""
        return [OpenRun(*row) for row in self.db.run(query, job)]

    def jobs_with_open_runs(self) -> list[str]:
        query = "select job from job_runs where ended is null"
        return [job for (job,) in self.db.run(query)]

    def queued_by_schedule(self, job: str) -> list[StoredRun]:
        rest = """indexed by job_runs_open
            where job = ? and ended is null and status = 'queued' and cause = 'schedule'"""
        return self._select(rest, job)

    def retriable(self, job: str) -> list[int]:
        """The failed runs that still hold an event or a precheck's output, oldest first."""
        query = f"select id from job_runs where job = ? and {_RETRIABLE} order by id"
        return [id for (id,) in self.db.run(query, job)]

    def unreported_misses(self) -> list[StoredRun]:
        """Ordered by job."""
        return self._select("indexed by job_runs_untold where untold")

    def disposable(self, job: str, keep: int) -> list[StoredRun]:
        """Those whose sessions changed nothing, but for the newest few."""
        rest = "where job = ? and disposable order by id desc limit -1 offset ?"
        return self._select(rest, job, keep)

    # Writing

    def add(self, job: str, cause: RunCause, key: str | None, due: float, input: str) -> int:
        insert = """insert into job_runs (job, cause, key, due, status, input)
            values (?, ?, ?, ?, 'queued', ?)"""
        return self.db.run(insert, job, cause, key, due, input).lastrowid or 0

    def add_miss(
        self, job: str, due: float, output: str, *, count: int = 1, unreported: bool
    ) -> None:
        insert = """insert into job_runs (job, cause, due, count, status, untold, ended, output)
            values (?, 'schedule', ?, ?, 'missed', ?, ?, ?)"""
        self.db.run(insert, job, due, count, unreported, self.now(), output)

    def update(self, id: int, **values: Unpack[RunUpdate]) -> None:
        columns = ", ".join(f"{_COLUMNS.get(name, name)} = ?" for name in values)
        self.db.run(f"update job_runs set {columns} where id = ?", *values.values(), id)

    def clear_input(self, id: int) -> None:
        """Drop all that it was given, so that it cannot be retried."""
        self.update(id, input="", precheck_output=None, inherited_output="")

    def hold(self, job: str, reason: str) -> bool:
        """Say why its queued runs wait. Returns whether that changed any."""
        update = """update job_runs indexed by job_runs_open set output = ?2 where ended is null
            and job = ?1 and status = 'queued' and cause != 'manual' and output != ?2"""
        return self.db.run(update, job, reason).rowcount > 0

    def set_precheck_output(self, run: StoredRun, output: str) -> None:
        """Failed runs need no retry for what the precheck has now printed again."""
        update = """update job_runs set gated = null, inherited = '' where job = ?
            and status = 'failed' and input = '' and instr(?, char(10) || gated || char(10))"""
        with self.db.atomic():
            self.update(run.id, precheck_output=output, in_command=False)
            if output:
                self.db.run(update, run.job, f"\n{output}\n")

    def mark_misses_reported(self) -> None:
        self.db.run("update job_runs set untold = 0 where untold")

    def trim(self, job: str, keep: int) -> None:
        """Delete all but the newest runs, and those that are still needed."""
        delete = f"""delete from job_runs where job = ?1 and ended is not null
            and not untold and not disposable and not {_RETRIABLE}
            and id < (select id from job_runs where job = ?1 order by id desc limit 1 offset ?2)
            and id is not (select max(id) from job_runs where job = ?1 and {_DELIVERED})"""
        self.db.run(delete, job, keep)
