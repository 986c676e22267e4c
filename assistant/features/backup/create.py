"""Making a backup. It is whole and checked, or there is none and the error names the file."""

import io
import os
import shutil
import sqlite3
import stat
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from assistant.config.mounts import check_workspace
from assistant.config.settings import Settings
from assistant.core.errors import UsageError, YabbyError
from assistant.features.backup import attributes
from assistant.features.backup.archive import names_in
from assistant.features.backup.config_copy import without_secrets
from assistant.features.backup.undo_copies import safe_copies
from assistant.home import Home
from assistant.permissions.envfiles import is_env_file
from assistant.store.catalog import place_of
from assistant.store.declarations import Place
from assistant.store.faults import find_damage, is_truncated

ATTEMPTS = 3  # at reading a file that is being changed
MAX_IN_MEMORY = 16 * 2**20  # bytes of one file


def back_up(home: Home, target: Path, with_secrets: bool) -> list[str]:
    """Returns what the owner should know. It is safe while the daemon runs."""
    settings = Settings(home)
    if not home.database.exists():
        raise UsageError(f"There is nothing to back up in {home.root} yet.")
    if any(map(target.resolve().is_relative_to, (home.root, settings.workspace))):
        raise UsageError("Put the backup outside the home folder and the workspace.")
    check_workspace(settings)  # one on a drive that is not mounted would be saved as empty
    if os.path.lexists(target):
        raise YabbyError(f"{target} exists already. Give another name.")
    # Under another name until it is checked, so that a kill leaves nothing that passes for one.
    with _naming(target), tempfile.TemporaryDirectory(".tmp", ".yabby-", target.parent) as folder:
        draft = Path(folder, "backup")
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive:
                writer = _Writer(archive, settings, with_secrets, Path(folder))
                writer.add_everything()
                written = archive.getnames()
            file.flush()
            os.fsync(file.fileno())
        if names_in(draft) != written:
            raise YabbyError(f"No backup was made: {target} did not read back as it was written.")
        draft.rename(target)
    notes = [f"{link} is saved as a link. What it leads to is not saved." for link in writer.links]
    if writer.left_out_copies:
        notes.append("Undo copies of .env files are left out. `--secrets` saves them too.")
    return notes


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise YabbyError(f"No backup was made. {path}: {cause}.") from None


class _Writer:
    def __init__(
        self, archive: tarfile.TarFile, settings: Settings, with_secrets: bool, staging: Path
    ) -> None:
        self.archive = archive
        self.settings = settings
        self.with_secrets = with_secrets
        self.staging = staging
        self.links: list[Path] = []  # those of the workspace that lead out of it
        self.safe_copies: dict[Path, set[str]] = {}  # the names to save, for each undo folder
        self.left_out_copies = False

    def add_everything(self) -> None:
        home = self.settings.home
        # The journal goes first, so that every file which it mentions is there to be taken.
        self._add_from_home(home.database)
        for path in self._children(home.root):
            if path != home.database:
                self._add_from_home(path)
        workspace = self.settings.workspace
        if not workspace.is_dir():
            raise YabbyError(f"No backup was made: the workspace {workspace} is not there.")
        self._add_from_workspace(workspace)

    def _add_from_home(self, path: Path) -> None:
        home = self.settings.home
        parts = path.relative_to(home.root).parts
        place = _place(parts)
        if os.path.realpath(path) == str(self.settings.workspace) or self._is_left_out(place):
            return
        if self._is_secret_copy(path):
            self.left_out_copies = True
            return
        name = "/".join(parts)
        if parts[0] == "workspace":  # from before the workspace moved; the two must not be merged
            name = f"former-{name}"
        # One of Yabby's own may be a link, as to a folder of dotfiles, and is saved for itself.
        source = Path(os.path.realpath(path)) if place and len(parts) == 1 else path
        if place and place.holds == "database":
            self._add_database(source, name, path.with_name("undo"))
        elif path == home.config and not self.with_secrets:
            content = without_secrets(self.settings).encode()
            self._write(name, source.stat(), io.BytesIO(content))
        elif self._add(source, name):
            for child in self._children(path):
                self._add_from_home(child)

    def _is_secret_copy(self, path: Path) -> bool:
        for folder, safe in self.safe_copies.items():
            if path.parent == folder:
                return path.name not in safe
            if folder in path.parents:  # inside the copy of a whole folder
                return is_env_file(path.name) and not path.is_dir()
        return False

    def _is_left_out(self, place: Place | None) -> bool:
        if not place or place.backup == "always":
            return False
        return place.backup == "never" or not self.with_secrets

    def _add_from_workspace(self, path: Path) -> None:
        workspace = self.settings.workspace
        parts = path.relative_to(workspace).parts
        place = place_of(parts, "workspace")
        if self._is_left_out(place):
            return
        # Deeper links are mostly a project's own, such as those of a virtual environment.
        is_near_top = len(parts) <= 2 and path.is_symlink()
        if is_near_top and not Path(os.path.realpath(path)).is_relative_to(workspace):
            self.links.append(path)
        if self._add(path, "/".join(["workspace", *parts])):
            for child in self._children(path):
                self._add_from_workspace(child)

    def _children(self, folder: Path) -> list[Path]:
        with _naming(folder):
            try:
                return sorted(folder.iterdir())
            except FileNotFoundError:
                return []

    def _add(self, path: Path, name: str) -> bool:
        """Returns whether it is a folder. Sockets and pipes hold nothing, and are passed over."""
        with _naming(path):
            try:
                mode = path.lstat().st_mode
                if stat.S_ISREG(mode):
                    self._add_file(path, name)
                elif stat.S_ISDIR(mode) or stat.S_ISLNK(mode):
                    entry = self.archive.gettarinfo(path, name)
                    entry.pax_headers = attributes.as_headers(path)
                    self.archive.addfile(entry)
            except FileNotFoundError:  # it was deleted meanwhile
                return False
        return stat.S_ISDIR(mode)

    def _add_file(self, path: Path, name: str) -> None:
        """By way of a copy, since an archive states a file's size before its content."""
        for attempt in range(1, ATTEMPTS + 1):
            with (
                path.open("rb") as file,
                tempfile.SpooledTemporaryFile(MAX_IN_MEMORY, dir=str(self.staging)) as copy,
            ):
                before = os.fstat(file.fileno())
                shutil.copyfileobj(file, copy)
                after = os.fstat(file.fileno())
                is_same = (before.st_size, before.st_mtime_ns) == (after.st_size, after.st_mtime_ns)
                keeps_growing = attempt == ATTEMPTS and after.st_size > before.st_size  # a log
                if is_same or keeps_growing:
                    self._write(name, before, copy, attributes.as_headers(path))
                    return
        raise YabbyError(f"No backup was made: {path} kept changing while it was read. Try again.")

    def _add_database(self, path: Path, name: str, undo: Path) -> None:
        """As of one instant."""
        copy = self.staging / "database"
        undo_copies = {child.name for child in self._children(undo)}
        with _naming(path):
            if is_truncated(path):
                raise _damaged(path, "the file was truncated")
            with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(copy)) as target:
                source.backup(target)
            if sign := find_damage(copy):
                raise _damaged(path, sign)
            with copy.open("rb") as file:
                self._write(name, path.stat(), file)
            if undo.exists() and not self.with_secrets:
                self.safe_copies[undo] = safe_copies(copy, undo_copies)
            for file_or_log in self.staging.glob("database*"):
                file_or_log.unlink()

    def _write(
        self,
        name: str,
        status: os.stat_result,
        content: IO[bytes],
        headers: dict[str, str] | None = None,
    ) -> None:
        entry = tarfile.TarInfo(name)
        entry.pax_headers = headers or {}
        entry.mode = stat.S_IMODE(status.st_mode)
        entry.mtime = status.st_mtime
        entry.uid = status.st_uid
        entry.gid = status.st_gid
        entry.size = content.seek(0, os.SEEK_END)
        content.seek(0)
        try:
            self.archive.addfile(entry, content)
        except OSError as error:  # it is the backup's disk that failed, not the file's
            folder = self.staging.parent
            raise YabbyError(f"No backup was made. {folder}: {error.strerror}.") from None


def _place(parts: tuple[str, ...]) -> Place | None:
    """Each folder in `agents/` is a home of its own."""
    return place_of(parts[2:] if parts[0] == "agents" and len(parts) > 2 else parts)


def _damaged(path: Path, sign: str) -> YabbyError:
    return YabbyError(
        f"No backup was made: {path} is damaged ({sign}). Keep your earlier backups. "
        "The notes and jobs are plain files, which you can copy."
    )
