"""The owner's own programs, and the folders that they need to run in the sandbox.

A tool's folder often holds its keys beside its programs, as ~/.cargo does. So only the parts that
hold code are shown.
"""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from msgspec import Struct

from assistant.files import stamp
from assistant.permissions import credentials, envfiles
from assistant.permissions.places import within
from assistant.permissions.sandbox.jail import MAC, SYSTEM, environment

_LINUXBREW = "/home/linuxbrew/.linuxbrew"
# Searched even if they are not on the PATH, which is short for a service.
_USUAL = ("~/.local/bin", "~/bin", "~/.cargo/bin", f"{_LINUXBREW}/bin")
_BESIDE_BIN = ("lib", "lib64", "libexec", "Cellar", "opt")
_BESIDE_SHIMS = ("libexec", "versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d")
_HOMEBREW_DATA = ("/opt/homebrew/var", "/usr/local/var")  # the owner's databases and logs
# Where the links and launchers in those folders lead, below the home folder.
_INSTALLED = (
    *(".local/share/uv/python", ".local/share/uv/tools", ".local/share/pipx/venvs"),
    *(".local/pipx/venvs", ".rustup/toolchains", ".rustup/settings.toml", ".volta/tools"),
    *(".bun/install/global", ".tool-versions"),
)


class Programs(Struct):
    path: list[str]  # the sandbox's PATH
    bins: list[Path]  # its folders that are not the system's
    support: list[Path]  # the libraries and interpreters that their programs load
    keys: list[Path]  # credentials and private data that lie among the programs


def find() -> Programs:
    """Cheap enough for every command: it looks again only when a folder has changed."""
    home = os.path.expanduser("~")
    named = (*os.environ.get("PATH", "").split(":"), *map(os.path.expanduser, _USUAL))
    return _find(home, named, tuple(map(stamp, named)))


@lru_cache(maxsize=1)
def _find(home_name: str, named: tuple[str, ...], stamps: object) -> Programs:
    """`stamps` only renews the cache."""
    home = Path(home_name).resolve()
    system = list(map(Path, SYSTEM))
    searched = [Path(name).resolve() for name in named if os.path.isabs(name)]
    roots = [home, Path("/opt"), Path(_LINUXBREW)]
    searched = [p for p in searched if within(p, system) or (within(p, roots) and _is_bin(p))]
    path = [*map(str, searched), *environment()["PATH"].split(":")]
    developer = _developer_folder() if MAC else None
    if developer:  # ahead of Apple's launchers, which need a cache that they cannot write here
        path.insert(path.index("/usr/bin"), f"{developer}/usr/bin")
    if not shutil.which("python3", path=":".join(path)):
        searched.append(Path(sys.base_prefix, "bin").resolve())
        path.append(str(searched[-1]))
    bins = [folder for folder in dict.fromkeys(searched) if not within(folder, system)]
    support = [home / name for name in _INSTALLED]
    support += (app for app in (developer.parents if developer else ()) if app.suffix == ".app")
    for folder in bins:
        if folder.parent != home:
            beside = _BESIDE_SHIMS if folder.name == "shims" else _BESIDE_BIN
            support += (folder.parent / name for name in beside)
    support = [p for p in dict.fromkeys(support) if os.path.exists(p) and not p.is_symlink()]
    keys = [key for folder in bins for key in _keys_in(folder)]
    keys += filter(os.path.isdir, map(Path, _HOMEBREW_DATA if MAC else ()))
    return Programs(list(dict.fromkeys(path)), bins, support, keys)


@cache
def _developer_folder() -> Path | None:
    """Where a Mac's python3 and git really are: in Xcode, or in the command line tools."""
    with suppress(OSError, subprocess.SubprocessError):
        printed = subprocess.check_output(
            ["xcode-select", "-p"], stderr=subprocess.DEVNULL, text=True, timeout=10
        )
        return Path(printed.strip()).resolve()
    return None


def _is_bin(folder: Path) -> bool:
    """Not a folder of documents that happens to be on the PATH, nor one project's environment."""
    if folder.name not in ("bin", "sbin", "shims") or not os.path.isdir(folder):
        return False
    return not os.path.exists(folder.with_name("pyvenv.cfg")) and not (
        credentials.usual_place_of(folder) or credentials.recognise(folder)
    )


def _keys_in(folder: Path) -> list[Path]:
    with suppress(OSError):
        files = (Path(entry) for entry in os.scandir(folder) if not entry.is_symlink())
        return [p for p in files if envfiles.is_env_file(p.name) or credentials.recognise(p)]
    return []
