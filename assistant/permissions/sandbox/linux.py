"""The arguments for bubblewrap."""

import os
import shutil
import socket
import sys
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from assistant.permissions.places import within
from assistant.permissions.sandbox import seccomp
from assistant.permissions.sandbox.jail import (
    SYSTEM,
    Confined,
    SandboxView,
    environment,
    through_proxy,
)

_ISOLATE = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
PROXY_PORT = 3128
# The sandbox has a network of its own. This listens on it, hands the socket to the proxy outside,
# and becomes the command.
_BRIDGE = f"""import _signal, _socket as s, os, sys
out, own = s.socket(fileno=int(sys.argv[1])), s.socket()
own.bind(("127.0.0.1", {PROXY_PORT})); own.listen(64)
out.sendmsg([b"."], [(s.SOL_SOCKET, s.SCM_RIGHTS, own.fileno().to_bytes(4, sys.byteorder))])
out.close(); _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL); os.execvp(sys.argv[2], sys.argv[2:])
"""


@cache
def _system() -> list[str]:
    arguments = [shutil.which("bwrap") or "bwrap", *_ISOLATE]
    arguments += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for folder in SYSTEM:
        if os.path.islink(folder):
            arguments += ["--symlink", os.readlink(folder), folder]
        elif os.path.isdir(folder):
            arguments += ["--ro-bind", folder, folder]
    return arguments


def confine(view: SandboxView, scratch: Path, cleanup: ExitStack) -> Confined:
    filters, feed = os.pipe()
    cleanup.callback(os.close, filters)
    os.write(feed, seccomp.program())
    os.close(feed)
    jail = Confined([*_system(), "--seccomp", str(filters)], environment(), [filters])
    if layer := view.layer:
        info = os.open(layer.info, os.O_WRONLY | os.O_CREAT)
        cleanup.callback(os.close, info)
        jail.fds.append(info)
        # Whoever mounts the layer is root in its namespace, and the command is the owner again.
        owner = ["--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid())]
        jail.prefix = [*layer.prefix(), *jail.prefix, *owner, "--info-fd", str(info)]
        jail.prefix += ["--unsetenv", "OLDPWD"]
    python = os.path.realpath(sys.executable)
    readable = list(view.readable)
    if view.networked:
        readable += [Path(python), Path(sys.base_prefix, "lib").resolve()]
    # Outer folders first, so that the workspace shows again inside the hidden home folder.
    mounts = [(p, "show") for p in readable if p != Path("/")]
    mounts += [(p, "show") for p in view.read_only]
    mounts += [(p, "hide") for p in view.hidden]
    if Path("/") in readable:
        mounts += [(p, "show") for p in Path("/").iterdir() if _is_ordinary(p)]
    if not view.frozen:
        mounts += [(p, "write") for p in (scratch, *view.in_place)]
    seal = ["--remount-ro", "/"]
    for path, how in sorted(mounts, key=lambda mount: len(mount[0].parts)):
        name = str(path)
        merged = layer.merged(path) if layer and how == "show" else None
        if merged and _may_change(path, view):
            jail.prefix += ["--bind-try", merged, name]
        elif how != "hide":
            jail.prefix += ["--bind" if how == "write" else "--ro-bind-try", name, name]
        elif path.is_dir():
            jail.prefix += ["--tmpfs", name]
            if not name.startswith("/etc/"):  # each costs time
                seal += ["--remount-ro", name]
        else:
            jail.prefix += ["--ro-bind", "/dev/null", name]
    if view.copies:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory())
        for number, (path, text) in enumerate(view.copies.items()):
            copy = Path(folder, str(number))
            copy.write_text(text, encoding="utf-8")
            jail.prefix += ["--ro-bind", str(copy), str(path)]
    jail.prefix += [*seal, "--chdir", str(view.workspace)]
    if view.networked:
        jail.door, inner = map(cleanup.enter_context, socket.socketpair())
        jail.prefix += [python, "-ISc", _BRIDGE, str(inner.fileno())]
        jail.fds.append(inner.fileno())
        jail.env |= through_proxy(PROXY_PORT)
    return jail


def _may_change(path: Path, view: SandboxView) -> bool:
    """Not what shows again inside a hidden folder, such as the installed packages."""
    if within(path, view.read_only):
        return False
    return within(path, [view.workspace]) or not within(path, view.hidden)


def _is_ordinary(top: Path) -> bool:
    return top.name not in ("proc", "dev", "sys", "run", "tmp") and not top.is_symlink()
