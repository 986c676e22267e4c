"""The owner's own programs, and the folders that they need to run in the sandbox.

A tool's folder often holds its keys beside its programs, as ~/.cargo does. So only the parts that
hold code are shown.
"""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct

from assistant.files import Stamp, stamp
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

# Installers note there which index a program came from, at times with its password.
_RECEIPTS = ("*/uv-receipt.toml", "*/pipx_metadata.json", "*/pip.conf", "node_modules/npm/npmrc")
_LOGIN = re.compile(rb"://[^/\s@]+@|_auth|_password")
_GLOBAL_NPMRC = ("/opt/homebrew/etc/npmrc", "/usr/local/etc/npmrc")
MAX_SUBFOLDERS = 20  # of a bin folder, those that are searched for keys; any more are hidden


class Programs(Struct):
    path: list[str]  # the sandbox's PATH
    bins: list[Path]  # its folders that are not the system's
    support: list[Path]  # the libraries and interpreters that their programs load
    keys: list[Path]  # credentials and private data that lie among the programs
    stamps: dict[str, Stamp]  # of the folders that were searched


_found: dict[tuple[str, ...], Programs] = {}


def find() -> Programs:
    """Cheap enough for every command: it looks again only when a folder has changed."""
    home = os.path.expanduser("~")
    named = (*os.environ.get("PATH", "").split(":"), *map(os.path.expanduser, _USUAL))
    known = _found.get((home, *named))
    if not known or any(stamp(folder) != was for folder, was in known.stamps.items()):
        known = _found[home, *named] = _find(home, named)
    return known


def _find(home_name: str, named: tuple[str, ...]) -> Programs:
    stamps = {name: stamp(name) for name in named}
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
    keys = [key for folder in bins for key in _keys_below(folder, stamps)]
    keys += (key for folder in support for key in _keys_in(folder))
    receipts = [file for folder in support for name in _RECEIPTS for file in folder.glob(name)]
    keys += filter(_holds_login, (*receipts, *map(Path, _GLOBAL_NPMRC)))
    keys += filter(os.path.isdir, map(Path, _HOMEBREW_DATA if MAC else ()))
    return Programs(list(dict.fromkeys(path)), bins, support, keys, stamps)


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


def _keys_below(bin_folder: Path, stamps: dict[str, Stamp]) -> list[Path]:
    """A folder of scripts often has subfolders, and a `.git` whose history holds anything."""
    keys = []
    for number, (folder, subfolders, _) in enumerate(os.walk(bin_folder)):
        if number > MAX_SUBFOLDERS or os.path.basename(folder).startswith("."):
            keys.append(Path(folder))
            subfolders.clear()
        else:
            stamps[folder] = stamp(folder)
            keys += _keys_in(Path(folder))
    return keys


def _holds_login(file: Path) -> bool:
    with suppress(OSError):
        return not file.is_symlink() and bool(_LOGIN.search(file.read_bytes()))
    return False


def _keys_in(folder: Path) -> list[Path]:
    with suppress(OSError):
        files = (Path(entry) for entry in os.scandir(folder) if not entry.is_symlink())
        return [p for p in files if envfiles.is_env_file(p.name) or credentials.recognise(p)]
    return []
