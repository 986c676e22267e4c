"""Removing the rows that their declarations say have expired, and giving the space back."""

import asyncio

from assistant.store.catalog import declared
from assistant.store.database import Database
from assistant.store.declarations import BackgroundSessions, Expires, StateKeys, Table, WithSession
from assistant.store.rewriting import rewrite

DAY = 86400
BATCH = 500  # rows or pages at a time, so that the daemon goes on in between
LEAP = 14 * DAY
DISTRUST = 3 * DAY
_INCREMENTAL = 2  # SQLite's number for that kind of auto_vacuum


def trusts_clock(db: Database, now: float) -> bool:
    """Not for some days after it has leapt ahead: a wrong date would make everything old."""
    last_seen, leapt = db.get("pruned", [now, 0])
    if now - last_seen > LEAP:
        leapt = now
    db.put("pruned", [now, leapt])
    return not 0 <= now - leapt < DISTRUST


async def prune_rows(db: Database, now: float) -> None:
    for table in declared(Table):
        if isinstance(table.bound, Expires):
            await _prune_table(db, table.name, table.bound, now)
    for keys in declared(StateKeys):
        if isinstance(keys.bound, Expires):
            _prune_keys(db, keys.prefix, keys.bound, now)
    drop_keys_of_deleted_sessions(db)


async def _prune_table(db: Database, table: str, bound: Expires, now: float) -> None:
    columns = db.run("select name from pragma_table_info(?) where pk", table)
    key = ", ".join(f'"{name}"' for (name,) in columns) or "rowid"
    delete = f"""delete from {table} where ({key}) in
        (select {key} from {table} where {bound.time} < ? and ({bound.only}) limit {BATCH})"""
    while db.run(delete, now - bound.days * DAY).rowcount:
        await asyncio.sleep(0)


def _prune_keys(db: Database, prefix: str, bound: Expires, now: float) -> None:
    note = "insert or ignore into state_ages select key, ? from state where key glob ?"
    db.run(note, now, f"{prefix}*")
    old = "select key from state_ages where key glob ? and time < ?"
    db.run(f"delete from state where key in ({old})", f"{prefix}*", now - bound.days * DAY)


def drop_keys_of_deleted_sessions(db: Database, deleting: int = 0) -> None:
    """`deleting` is a session whose own row is about to go."""
    for keys in declared(StateKeys):
        session = keys.session
        if isinstance(keys.bound, WithSession):
            session = f"cast(substr(key, {len(keys.prefix) + 1}) as integer)"
        if session:
            db.run(
                f"""delete from state where key glob '{keys.prefix}*' and {session} is not null
                and not exists (select 1 from sessions where id = {session} and id != ?)""",
                deleting,
            )


def expired_sessions(db: Database, now: float) -> list[str]:
    """One that the owner has written in, renamed or forked is theirs, and stays."""
    query = """select name from (
            select *, row_number() over (partition by profile ->> 'job' order by id desc) as number
            from sessions where name glob ?2 and json_valid(profile) and profile ->> 'kind' = ?1
            and profile ->> 'parent' is null) as old
        where state = 'idle' and (updated < ?3 or number > ?4)
        and not exists (select 1 from ancestors where session = old.id)
        and not exists (select 1 from drafts where session = old.id and text != '')
        and not exists (select 1 from approvals where session = old.id and state = 'waiting')
        and not exists (select 1 from queue where session = old.id and state = 'waiting')
        and not exists (select 1 from events where session = old.id and type = 'message_received'
            and json_valid(body) and coalesce(body ->> 'author', 'owner') = 'owner')"""
    return [
        name
        for kept in declared(BackgroundSessions)
        for (name,) in db.run(query, kept.kind, kept.names, now - kept.days * DAY, kept.newest)
    ]


async def give_space_back(db: Database) -> None:
    """Shrink the file by its free pages.

    The first time it is written anew, which waits until a tenth of it is free. From then on
    SQLite can give pages back a few at a time.
    """
    free = db.value("pragma freelist_count")  # first, since it reads the file's header again
    if db.value("pragma auto_vacuum") != _INCREMENTAL:
        if free * 10 >= db.value("pragma page_count"):
            await rewrite(db, incremental=True)
        return
    if not free:
        return
    for _ in range(0, free, BATCH):
        db.connection.executescript(f"pragma incremental_vacuum({BATCH})")
        await asyncio.sleep(0)
    db.value("pragma wal_checkpoint(truncate)")
