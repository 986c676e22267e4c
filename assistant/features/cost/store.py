"""Queries about what was spent."""

from datetime import datetime

from assistant.store.database import Database

QUARTER = 900  # seconds in a row of the table `spending`
RECENT_CALLS = 50


def spent(db: Database, start: datetime, end: datetime, job: str | None = None) -> float:
    """The end matters too: a clock that was wrong leaves rows in the future."""
    query = """select total(cost) from spending
        where quarter >= ?1 and quarter < ?2 and (?3 is null or job = ?3)"""
    return float(db.value(query, start.timestamp() // QUARTER, end.timestamp() // QUARTER, job))


def has_charged(db: Database, model: str, start: datetime, end: datetime) -> bool:
    query = "select 1 from usage where time >= ? and time < ? and model = ? and cost > 0 limit 1"
    return bool(db.value(query, start.timestamp(), end.timestamp(), model))


def dearest_recent_call(db: Database, model: str) -> float:
    query = """select max(cost) from (select model, cost from usage order by rowid desc limit ?)
        where model = ?"""
    return float(db.value(query, RECENT_CALLS, model) or 0)


def was_told(db: Database, key: str) -> bool:
    return bool(db.value("select 1 from inbox where key = ?", key))


def mark_running(db: Database, session: int, time: float) -> None:
    """So that recovery resumes the session if the process is killed before it wakes."""
    db.run("update sessions set state = 'running', updated = ? where id = ?", time, session)
