"""Telling a workspace that is new from one whose drive is not mounted."""

import os
from contextlib import suppress
from pathlib import Path

from assistant.config.settings import Settings
from assistant.core.errors import ConfigError

_MOUNT_FOLDERS = ("/mnt", "/media", "/run/media", "/Volumes")


def check_workspace(settings: Settings) -> None:
    """Raises ConfigError where a blank workspace would be made in place of the owner's."""
    root = settings.workspace
    if root == settings.home.root / "workspace":
        return
    last_used = settings.home.root / "last-workspace"
    used_before = last_used.is_file() and last_used.read_bytes() == bytes(root)
    if not _is_blank(root):
        if not used_before:
            with suppress(OSError):  # a full disk must not keep Yabby from starting
                last_used.write_bytes(bytes(root))
        return
    if used_before:
        anew = f"delete {last_used}"
    elif _is_blank(root.parent) and not root.exists():
        anew = "make the folder"
    elif _is_unmounted(root):
        anew = "make the folder and put an AGENTS.md in it"
    else:
        return
    raise ConfigError(
        f"{settings.place_of('workspace')}: {root} is missing or empty. "
        f"If its drive is not mounted, mount it. To start a new workspace there, {anew}."
    )


def may_be_unmounted(root: Path) -> bool:
    """For a folder that is missing: whether its drive may be all that is missing."""
    return _is_blank(root.parent) or _is_unmounted(root)


def _is_blank(folder: Path) -> bool:
    try:
        return not os.listdir(folder)
    except OSError:
        return not os.path.exists(folder)


def _is_unmounted(path: Path) -> bool:
    """Whether it lies where drives appear, but on none."""
    tops = [top for top in _MOUNT_FOLDERS if path.is_relative_to(top)]
    above = (folder for folder in (path, *path.parents) if tops and folder.is_relative_to(tops[0]))
    return bool(tops) and not any(map(os.path.ismount, above))
