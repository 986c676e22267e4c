"""The owner's git settings, without those that may hold a token or need a key."""

import os
import re
import subprocess
from hashlib import sha256
from pathlib import Path

from assistant.files import Stamp, stamp

MAX_INCLUDES = 20
_KEPT = re.compile(
    r"(user|author|committer)\.(name|email)|init\.defaultbranch|core\.(autocrlf|eol)"
    r"|pull\.(rebase|ff)|merge\.(ff|conflictstyle)|filter\.lfs\.\w+"
)
_INCLUDE = re.compile(r"(include|includeif\..+)\.path")


class GitConfig:
    """A copy in `folder`. It keeps conditional includes, which give work projects their address."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.file = folder / "gitconfig"
        self._stamps: dict[Path, Stamp] = {}

    def refresh(self) -> None:
        if self._stamps and all(stamp(path) == was for path, was in self._stamps.items()):
            return
        self._stamps = {}
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
        text = self._ignore_list(settings / "ignore")
        text += self._filtered(settings / "config") + self._filtered(Path.home() / ".gitconfig")
        self.file.write_bytes(os.fsencode(text))
        self._stamps[self.file] = stamp(self.file)

    def _filtered(self, source: Path) -> str:
        self._stamps[source] = stamp(source)
        text = ""
        for key, value in _read(source):
            if _KEPT.fullmatch(key):
                text += _entry(key, value)
            elif key == "core.excludesfile":
                text += self._ignore_list(Path(os.path.expanduser(value)))
            elif _INCLUDE.fullmatch(key) and len(self._stamps) < MAX_INCLUDES:
                included = source.parent / os.path.expanduser(value)
                if included != source:
                    text += _entry(key, self._keep(os.fsencode(self._filtered(included))))
        return text

    def _ignore_list(self, source: Path) -> str:
        self._stamps[source] = stamp(source)
        if not (os.path.isfile(source) and os.access(source, os.R_OK)):
            return ""
        return _entry("core.excludesfile", self._keep(source.read_bytes()))

    def _keep(self, content: bytes) -> str:
        copy = self.folder / f"git-{sha256(content).hexdigest()[:16]}"
        copy.write_bytes(content)
        return str(copy)


def _read(file: Path) -> list[tuple[str, str]]:
    if not os.path.isfile(file):
        return []
    command = ["git", "config", "--file", str(file), "--list", "--null"]
    try:
        listed = subprocess.run(command, cwd="/", capture_output=True, timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired):  # no git, so nothing needs its settings
        return []
    entries = (entry.partition("\n") for entry in os.fsdecode(listed).split("\0") if entry)
    return [(key, value if has_value else "true") for key, has_value, value in entries]


def _entry(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    head = f"{section} {_quoted(subsection)}" if subsection else section
    return f"[{head}]\n{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'
