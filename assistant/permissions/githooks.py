"""The hooks that git runs from a project's ordinary files, outside its `.git` folder."""

import os
import re
from contextlib import suppress
from pathlib import Path

_HOOKS_PATH = re.compile(rb'(?im)^\s*hookspath\s*=\s*"?([^"#;\r\n]*[^"#;\s])')


def of(tree: Path) -> list[Path]:
    """The folder that `core.hooksPath` names, and the files to which hooks are links."""
    config = tree / ".git/config"
    if not (os.path.isfile(config) and os.access(config, os.R_OK)):
        return []
    names = map(os.fsdecode, _HOOKS_PATH.findall(config.read_bytes()))
    folders = [tree / ".git/hooks", *(tree / os.path.expanduser(name) for name in names)]
    found = list(folders)
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            found += (Path(entry) for entry in entries if entry.is_symlink())
    return [Path(os.path.realpath(path)) for path in found]
