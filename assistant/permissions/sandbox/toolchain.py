"""What a sandboxed command has to work with: programs, git's settings and installed packages."""

import os
import shutil
import threading
from functools import lru_cache
from pathlib import Path

from assistant.home import Home
from assistant.permissions.places import within
from assistant.permissions.sandbox import programs
from assistant.permissions.sandbox.gitconfig import GitConfig
from assistant.permissions.sandbox.jail import SYSTEM

# Many skills call `python`, which Debian and macOS lack.
_PYTHON = '#!/bin/sh\nexec python3 "$@"\n'
_preparing = threading.Lock()


class Packages:
    """Where `Install` puts them. Nothing outside the sandbox is pointed here."""

    def __init__(self, home: Home) -> None:
        self.root = home.root / "packages"
        # As Python's user base: each version has a folder of its own, and a venv ignores them all.
        self.python = self.root / "python"
        self.node = self.root / "node"
        self.bins = [self.python / "bin", self.node / "node_modules/.bin"]

    def python_names(self) -> set[str]:
        """Those that are installed, as wheels spell them: in lower case, with underscores."""
        found = self.python.glob("lib/*/site-packages/*.dist-info")
        return {folder.name.partition("-")[0].lower() for folder in found}

    def variables(self) -> dict[str, str]:
        return {"PYTHONUSERBASE": str(self.python), "NODE_PATH": str(self.node / "node_modules")}


class Toolchain:
    """As it is now: make one for each command, off the event loop."""

    def __init__(self, home: Home, with_packages: bool = True) -> None:
        self.programs = programs.find()
        self.folders = [*self.programs.bins, *self.programs.support]
        self.own = [home.root / "toolchain"]  # the parts of the home folder that it shows
        with _preparing:
            git = _prepare(self.own[0])
        self.env = {"GIT_CONFIG_GLOBAL": str(git.file)}
        path = [*self.programs.path, str(self.own[0])]
        packages = Packages(home)
        if with_packages and packages.root.exists():
            self.own.append(packages.root)
            self.env |= packages.variables()
            path += map(str, packages.bins)  # last, so that none can stand in for `git`
        self.env["PATH"] = ":".join(path)

    def leave_off_path(self, folders: list[Path]) -> None:
        kept = (name for name in self.env["PATH"].split(":") if not within(Path(name), folders))
        self.env["PATH"] = ":".join(kept)


def which(name: str, home: Home) -> str | None:
    """Where a sandboxed command would find a program, if it can run it."""
    tools = Toolchain(home)
    found = shutil.which(name, path=tools.env["PATH"])
    shown = [*map(Path, SYSTEM), *tools.folders, *tools.own]
    return found if found and within(Path(os.path.realpath(found)), shown) else None


def _prepare(folder: Path) -> GitConfig:
    launcher = folder / "python"
    if not os.access(launcher, os.X_OK):
        folder.mkdir(exist_ok=True)
        launcher.write_text(_PYTHON)
        launcher.chmod(0o755)
    git = _git_config(folder)
    git.refresh()
    return git


@lru_cache(maxsize=1)
def _git_config(folder: Path) -> GitConfig:
    return GitConfig(folder)
