"""Keeping the undo copies of projects' `.env` files out of a backup without secrets."""

import os
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec import Struct

from assistant.changes.store import ChangeStore
from assistant.permissions.envfiles import is_env_file
from assistant.store.database import Database


class _Step(Struct):
    """The fields of any kind's step that tell what a copy is of."""

    kept: str | None = None
    path: str | None = None
    source: str | None = None


def safe_copies(database: Path, made_before: set[str]) -> set[str]:
    """The names in `undo/` that hold no `.env`, by a snapshot of the database.

    `made_before` are those that were there before the snapshot. One that came later, and that the
    snapshot does not mention, could be of anything.
    """
    with closing(Database(database)) as db:
        changes = ChangeStore(db).newest(None, -1)
    safe = set(made_before)
    secret = set()
    for change in changes:
        for step in msgspec.json.decode(change.steps, type=list[_Step]):
            names = [os.path.basename(path) for path in (step.path, step.source) if path]
            if step.kept and any(map(is_env_file, names)):
                secret.add(step.kept)
            elif step.kept:
                safe.add(step.kept)
    return safe - secret
