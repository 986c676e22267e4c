"""What the home that a restore sets aside has, and the backup lacks."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from assistant.core.errors import YabbyError
from assistant.files import read_owner_file
from assistant.home import Home

MAX_NAMED = 20


def lost_by_restoring(old: Home, restored: Home) -> list[str]:
    """A line for each kind of thing. Settings are only named, since a value may be a secret."""
    kinds = {
        "Jobs": _newer_files(old.jobs, restored.jobs),
        "Settings": _changed_settings(old.config, restored.config),
        "Workspace files": _newer_files(old.root / "workspace", restored.root / "workspace"),
    }
    return [
        f"{kind} that are new or changed since the backup, and are only there: {_listed(names)}."
        for kind, names in kinds.items()
        if names
    ]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - MAX_NAMED:,} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more


def _newer_files(old: Path, restored: Path) -> list[str]:
    names = []
    for path in sorted(old.rglob("*")):
        name = path.relative_to(old)
        with suppress(OSError):
            if path.is_file() and name.parts[0] != ".yabby" and _differs(path, restored / name):
                names.append(str(name))
    return names


def _differs(path: Path, copy: Path) -> bool:
    if not copy.is_file():
        return True
    ours = path.stat()
    theirs = copy.stat()
    return ours.st_size != theirs.st_size or abs(ours.st_mtime - theirs.st_mtime) > 0.001


def _changed_settings(old: Path, restored: Path) -> list[str]:
    try:
        before = _settings(old)
        after = _settings(restored)
    except (YabbyError, OSError, yaml.YAMLError, RecursionError):
        return [old.name] if _differs(old, restored) else []
    # A backup without secrets has a reference where a secret was written out.
    return [
        key
        for key, value in before.items()
        if after.get(key) != value and not ("${" in str(after.get(key)) and "${" not in str(value))
    ]


def _settings(path: Path) -> dict[str, object]:
    """By dotted key."""
    if not path.exists():
        return {}
    return dict(_flattened(yaml.load(read_owner_file(path), yaml.BaseLoader) or {}, ""))


def _flattened(value: object, key: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flattened(item, f"{key}.{name}" if key else name)
    else:
        yield key, value
