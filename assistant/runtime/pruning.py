"""Holding every declared store to its bound. The owner's own conversations are never pruned."""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from assistant.changes import disk
from assistant.store import pruning
from assistant.store.catalog import declared
from assistant.store.declarations import Expires, Place

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime


async def prune(runtime: Runtime) -> None:
    db = runtime.db
    now = runtime.now()
    if not pruning.trusts_clock(db, now):
        return
    for name in pruning.expired_sessions(db, now):
        session = runtime.sessions.find(name)
        if session and not session.busy:
            await runtime.sessions.delete(session)
        await asyncio.sleep(0)
    await pruning.prune_rows(db, now)
    roots = {"home": runtime.home.root, "workspace": runtime.workspace.root}
    for place in declared(Place):
        if isinstance(place.bound, Expires):
            before = now - place.bound.days * pruning.DAY
            await asyncio.to_thread(_remove_old, roots[place.inside], place.pattern, before)
    await pruning.give_space_back(db)


def _remove_old(root: Path, pattern: str, before: float) -> None:
    for path in list(root.glob(pattern)):
        is_behind_a_link = path.parent.resolve() != path.parent
        if is_behind_a_link or path.lstat().st_mtime >= before:
            continue
        if path.is_dir() and not path.is_symlink():
            disk.remove(path)
        else:
            path.unlink()
