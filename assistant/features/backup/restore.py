"""Making a backup the home folder, without doing again what was done after it was made."""

import shutil
import tempfile
import time
from contextlib import closing
from itertools import count
from pathlib import Path

from assistant.config.mounts import may_be_unmounted
from assistant.config.settings import Settings
from assistant.core.errors import UsageError, YabbyError
from assistant.daemon.protocol import try_lock
from assistant.features.backup.archive import unpack
from assistant.features.backup.differences import lost_by_restoring
from assistant.home import Home
from assistant.store import restoring
from assistant.store.catalog import place_of
from assistant.store.database import Database
from assistant.store.faults import find_damage

NOT_REPEATED = (
    "Jobs and chats go on from now. Due times, files, mail and messages from before now"
    " start nothing, since they may have been dealt with."
)
FORGOTTEN = "Whatever you had Yabby forget since the backup is back. Have it forget that again."


def restore(home: Home, source: Path) -> list[str]:
    """Returns what the owner should know. What was there is moved aside, never deleted."""
    home.root.parent.mkdir(parents=True, exist_ok=True)
    if home.root.exists() and try_lock(home.runtime_lock) is None:
        raise YabbyError("Yabby is running. Stop it first, with `yabby stop`.")
    with tempfile.TemporaryDirectory(dir=home.root.parent) as folder:
        fresh = Home(Path(folder, "home"))
        fresh.create()
        unpack(source, fresh.root)
        _check(fresh, source)
        with closing(Database(fresh.database)) as db:  # refuses one from a newer version
            called_off = restoring.call_off(db, time.time())
            kept_usage = restoring.carry_usage(db, home.database)
        remarks = [
            f"On its way when the backup was made, and not sent again: {text}"
            for text in called_off
        ]
        if home.root.exists():
            _carry_secrets(home, fresh)
            lost = lost_by_restoring(home, fresh)
            remarks += [f"What was there before is now in {_set_aside(home)}.", *lost, FORGOTTEN]
        if not kept_usage:
            remarks.append("The old database is unreadable, so spending since the backup is lost.")
        fresh.root.rename(home.root)
    remarks += _place_workspace(home)
    with closing(Database(home.database)) as db:
        restoring.mark(db, time.time())  # again, or a job would take the moved files for new ones
    return [NOT_REPEATED, *remarks]


def _check(fresh: Home, source: Path) -> None:
    if not fresh.database.is_file():
        raise UsageError(f"{source} is not a backup of Yabby: it has no state.db.")
    if sign := find_damage(fresh.database):
        raise UsageError(
            f"Nothing was restored: state.db in {source} is damaged ({sign}). "
            "Take an earlier backup. `tar -xzf` gets the notes and jobs out of this one."
        )


def _carry_secrets(old: Home, fresh: Home) -> None:
    for path in old.root.iterdir():
        place = place_of([path.name])
        target = fresh.root / path.name
        if place and place.backup == "with_secrets" and path.exists() and not target.exists():
            copy = shutil.copytree if path.is_dir() else shutil.copy2
            copy(path, target)


def _set_aside(home: Home) -> Path:
    name = f"{home.root}.before-{time.strftime('%Y%m%d-%H%M%S')}"
    paths = (Path(f"{name}-{number}" if number else name) for number in count())
    return home.root.rename(next(path for path in paths if not path.exists()))


def _place_workspace(home: Home) -> list[str]:
    copy = home.root / "workspace"
    try:
        workspace = Settings(home).workspace
    except UsageError as error:
        return [f"Before Yabby can start: {error}", f"The backup's workspace is in {copy}."]
    if workspace == copy or not copy.exists():
        return []
    if workspace.exists():
        return [f"{workspace} was left as it is. The backup's copy of it is in {copy}."]
    if may_be_unmounted(workspace):  # a copy put there would pass for the real one
        return [
            f"The drive of {workspace} does not seem to be mounted. The backup's workspace is in"
            f" {copy}. Mount the drive, or move that folder there."
        ]
    shutil.move(copy, workspace)
    return []
