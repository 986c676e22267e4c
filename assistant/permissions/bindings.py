"""What holds a granted rule to what its card showed: a folder and its code, or a use of a site.

The rule itself stands in config.yaml or a job's file, where the owner can revoke it. Its bindings
are kept beside them, in a file of their own, so that losing the database widens no rule. A rule
with none is one that the owner wrote, and means all that it says.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from assistant.core.digest import digest
from assistant.core.errors import ConfigError
from assistant.core.events import Approval, Binding
from assistant.files import stamp, write_atomically
from assistant.home import Home

CONFIG = "config"
MAX_FOR_TURNS = 200  # the newest are kept; without its binding, a turn's grant covers nothing


class Saved(Struct):
    holder: str  # CONFIG, or what `for_job` or `for_turn` gives
    binding: Binding
    changed: str = ""  # the file whose change ended it


def for_job(name: str) -> str:
    return f"job:{name}"


def for_turn(approval: Approval) -> str:
    return f"turn:{approval.id}"


class Bindings:
    def __init__(self, home: Home) -> None:
        self.path = home.root / "grants.json"
        self._saved: list[Saved] = []
        self._stamp = stamp("")

    @property
    def saved(self) -> list[Saved]:
        if (now := stamp(self.path)) != self._stamp:
            try:
                content = self.path.read_bytes() if now else b"[]"
                self._saved = msgspec.json.decode(content, type=list[Saved])
            except msgspec.DecodeError as error:
                advice = "Restore it, or revoke the rules that `always` saved and delete it."
                raise ConfigError(f"{self.path} is damaged ({error}). {advice}") from None
            self._stamp = now
        return self._saved

    def of(self, holder: str, rule: str) -> list[Saved]:
        key = digest(rule)
        return [own for own in self.saved if own.holder == holder and own.binding.rule == key]

    def add(self, holder: str, bindings: Iterable[Binding]) -> None:
        """One whose files are no longer as its card showed them has lapsed from the start."""
        new = [Saved(holder, binding, _first_changed(binding)) for binding in bindings]
        if not new:
            return
        renewed = set(map(_identity, new))
        kept = [own for own in self.saved if _identity(own) not in renewed]
        old = [own for own in kept if own.holder.startswith("turn:")][:-MAX_FOR_TURNS]
        self._write([*(own for own in kept if own not in old), *new])

    def drop(self, holder: str, rule: str) -> None:
        if gone := self.of(holder, rule):
            self._write([own for own in self.saved if own not in gone])

    def note_changes(self, paths: Iterable[Path]) -> None:
        """Call this before the model changes files: the grants that would load them lapse."""
        live = [own for own in self.saved if not own.changed and own.binding.folders]
        if not live:
            return
        paths = list(paths)
        for own in live:
            own.changed = next((str(path) for path in paths if _loads(own.binding, path)), "")
        if any(own.changed for own in live):
            self._write(self._saved)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Around a command outside the sandbox, which may change files that it does not name."""
        before = {name: stamp(name) for own in self.saved for name in own.binding.files}
        try:
            yield
        finally:
            self.note_changes(Path(name) for name, was in before.items() if stamp(name) != was)

    def _write(self, saved: list[Saved]) -> None:
        write_atomically(self.path, msgspec.json.format(msgspec.json.encode(saved)), 0o600)
        self._saved = saved
        self._stamp = stamp(self.path)


def _identity(saved: Saved) -> tuple[str, str, str]:
    return saved.holder, saved.binding.rule, saved.binding.use


def _first_changed(binding: Binding) -> str:
    return next((name for name, shown in binding.files.items() if str(stamp(name)) != shown), "")


def _loads(binding: Binding, path: Path) -> bool:
    """Whether the command may load it. Which code a build or a test loads cannot be told, so all
    in its folders counts, and the settings in the folders above."""
    from assistant.permissions.shell.loads import is_document

    if str(path) in binding.files:
        return True
    if is_document(path.name) or os.path.isdir(path):
        return False
    folders = map(Path, binding.folders)
    return any(path.is_relative_to(own) or own.is_relative_to(path.parent) for own in folders)
