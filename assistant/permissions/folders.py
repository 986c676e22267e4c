"""The folder that a question is about: a project's root, or else the folder just below `~`."""

import os
from pathlib import Path

from assistant.permissions import credentials

_REPOSITORY = (".git", ".hg", ".jj")
_MANIFEST = ("pyproject.toml", "package.json", "Cargo.toml", "go.mod", "AGENTS.md", "CLAUDE.md")
_CLOUD_DRIVES = {"CloudStorage", "Mobile Documents"}
_KERNEL = ("/proc/", "/sys/", "/dev/", "/run/")
_NOT_THE_OWNERS = (
    *("/bin/", "/boot/", "/etc/", "/lib/", "/sbin/", "/usr/", "/var/", "/home/", "/root/"),
    *("/Library/", "/System/", "/Users/", "/private/"),
)


def home() -> Path:
    return Path(os.path.realpath(os.path.expanduser("~")))


def spelt(path: Path) -> str:
    """As the owner would write it, with `~`."""
    own = home()
    return str("~" / path.relative_to(own) if path.is_relative_to(own) else path)


def is_the_kernels(path: Path) -> bool:
    """Whether it shows processes, devices or sockets. Drives are mounted under /run/media."""
    return f"{path}/".startswith(_KERNEL) and not str(path).startswith("/run/media/")


def project_root(folder: Path) -> Path | None:
    """A repository counts before a package, which may be one of many in it."""
    candidates = _shareable(folder)
    for marks in (_REPOSITORY, _MANIFEST):
        for candidate in candidates:
            if any(os.path.lexists(candidate / mark) for mark in marks):
                return candidate
    return None


def to_share(folder: Path) -> Path | None:
    """The folder to offer for what is in `folder`. Outside `~` and any project, that is itself."""
    if not (candidates := _shareable(folder)):
        return None
    return project_root(folder) or candidates[-1 if folder.is_relative_to(home()) else 0]


def _shareable(folder: Path) -> list[Path]:
    """It and those above it, nearest first: never `~`, a dot-folder or a place for keys."""
    own = home()
    at_home = folder.is_relative_to(own)
    if not at_home and (is_the_kernels(folder) or f"{folder}/".startswith(_NOT_THE_OWNERS)):
        return []
    keys = [f"{place}/" for place in credentials.usual_places()]

    def is_shareable(path: Path) -> bool:
        names = path.relative_to(own).parts if at_home else path.parts[2:]
        if not names or any(name.startswith(".") for name in names):
            return False
        if at_home and names[0] == "Library" and not set(names[1:2]) & _CLOUD_DRIVES:
            return False  # what macOS has in place of dot-folders
        start = f"{path}/"
        return not any(key.startswith(start) or start.startswith(key) for key in keys)

    above = (path for path in (folder, *folder.parents) if not own.is_relative_to(path))
    return list(filter(is_shareable, above))
