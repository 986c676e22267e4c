"""Files that the owner may take for settings, a job or a skill, but whose names rule that out."""

import os
import re
from pathlib import Path

from assistant.core.patterns import lazy_pattern

_LEFT_BY_EDITORS = lazy_pattern(
    r"^[.#]|^~\$|~$|\.(bak|backup|orig|old|save|tmp|sw[a-p])\d*$", re.IGNORECASE
)
# Dropbox, Nextcloud, Syncthing, Seafile, ownCloud and Resilio Sync say so in the name.
_CONFLICT = lazy_pattern(
    r"\([^()]*(conflict|konflikt|conflit)[^()]*\)|\.sync-conflict-|_conflict-\d|\.conflict\d*\.",
    re.IGNORECASE,
)
# iCloud, Google Drive, OneDrive and file managers only add to the original's name.
_COPY = lazy_pattern(
    r"Copy of (.+)|(.+?)(?: \d| ?\(\d+\)|(?: -)? \(?(?i:copy|kopie|copie)(?: \d+)?\)?"
    r"|\.(?:bak|backup|orig|old)"
    r"|-(?:DESKTOP|LAPTOP)-\w+(?:-\d+)?|-\S+[ -]i?Mac(?:Book)?\b.*)"
)


def left_by_editor(name: str) -> bool:
    """A backup, a lock or a hidden file, which nobody expects to take effect."""
    return bool(_LEFT_BY_EDITORS.search(name))


def why_a_copy(path: Path) -> str | None:
    """What to tell the owner, if a sync tool or a file manager made this file from another."""
    if _CONFLICT.search(path.name):
        return f"{path} is not used: it is a sync tool's conflict copy. Merge it, then delete it."
    found = _COPY.fullmatch(path.stem)
    if found and (original := path.with_name((found[1] or found[2]) + path.suffix)).exists():
        return f"{path} is not used: it looks like a copy of {original.name}. Delete or rename it."
    return None


def lookalikes(wanted: Path) -> dict[Path, str]:
    """The files beside `wanted` that could be taken for it, with what to tell the owner of each."""
    try:
        names = sorted(os.listdir(wanted.parent))
    except OSError:
        return {}
    stem = wanted.stem.lstrip(".").lower()
    near = rf"\s*\.?{re.escape(stem)}s?\s*(\.(ya?ml|json|toml|md|txt|rtf))*\s*"
    found = {}
    for name in names:
        if name == wanted.name or stem not in name.lower():
            continue
        path = wanted.with_name(name)
        if not path.is_file() or (wanted.exists() and path.samefile(wanted)):
            continue
        if re.fullmatch(near, name, re.IGNORECASE):
            found[path] = f"{path} is not read: the name must be {wanted.name}. Rename or merge it."
        elif not left_by_editor(name.lstrip(".")) and (why := why_a_copy(path)):
            found[path] = why
    return found
