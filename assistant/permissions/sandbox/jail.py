"""What a confined command sees and gets, on either system."""

from __future__ import annotations

import os
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from assistant.permissions.sandbox.overlay import Layer

MAC = sys.platform == "darwin"
SYSTEM = (
    ("/usr", "/bin", "/sbin", "/System", "/Library", "/private/etc", "/opt/homebrew", "/dev")
    if MAC
    else ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
)
_PATH = ("/opt/homebrew/bin:" if MAC else "") + "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
# After a commit, git may tidy up in the background. That would be cut off, and leave its locks.
_NO_GIT_HOUSEKEEPING = {"GIT_CONFIG_PARAMETERS": "'gc.auto=0' 'maintenance.auto=false'"}


class WriteRule(Struct):
    allows: bool
    folder: Path
    pattern: str = ""  # a regular expression for the start of a path below it; empty for all


class SandboxView(Struct):
    """What a command sees, besides the system's folders."""

    workspace: Path
    readable: list[Path]
    hidden: list[Path]
    copies: dict[Path, str] = {}  # files that show this text in place of their own
    env: dict[str, str] = {}  # variables besides those that every command gets
    in_place: list[Path] = []  # folders that it writes to directly, as it does to scratch/
    write_rules: list[WriteRule] = []  # on macOS: which paths in those it may write
    layer: Layer | None = None  # on Linux: where what it writes to shared folders goes
    read_only: list[Path] = []  # folders under the layer that it may not change
    repositories: list[Path] = []  # the git directories that it is known to see
    networked: bool = False
    frozen: bool = False  # even scratch/ is read-only


class Confined(Struct):
    prefix: list[str]  # the arguments to put in front of the command
    env: dict[str, str]
    fds: list[int] = []  # it inherits these
    door: socket.socket | None = None  # for the proxy: a listener, or a pair that will bring one


def environment(temporary: str = "/tmp") -> dict[str, str]:
    home = os.path.expanduser("~")  # so that `~/Notes` means what the owner means by it
    own = {"HOME": home, "TMPDIR": temporary, "XDG_CACHE_HOME": f"{temporary}/.cache"}
    return {"PATH": _PATH, "LANG": "en_US.UTF-8" if MAC else "C.UTF-8"} | own | _NO_GIT_HOUSEKEEPING


def through_proxy(port: int) -> dict[str, str]:
    names = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
    return dict.fromkeys(names, f"http://127.0.0.1:{port}") | {"NODE_USE_ENV_PROXY": "1"}
