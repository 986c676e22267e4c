"""The profile for sandbox-exec."""

import json
import os
import shutil
import socket
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from assistant.permissions.places import within
from assistant.permissions.sandbox.jail import (
    SYSTEM,
    Confined,
    SandboxView,
    environment,
    through_proxy,
)

# By name, since the one that gives another process's arguments and environment has none to deny.
_SYSCTLS = (
    *("kern.argmax", "kern.boottime", "kern.hostname", "kern.iossupportversion", "kern.ngroups"),
    *("kern.maxfilesperproc", "kern.maxproc", "kern.secure_kernel", "kern.usrstack64"),
    *("kern.version", "security.mac.lockdown_mode_state", "vm.loadavg"),
)
_SYSCTL_FAMILIES = ("hw.", "kern.os", "machdep.cpu.", "sysctl.")
# A rule on the narrow name beats one on `file-read*` wherever it stands, so every rule has it.
_READ = "file-read* file-read-data"
# Apple's bash ignores TMPDIR for here-documents. It first asks whether the folder is writable.
_HERE_DOCUMENTS = (
    '(allow file-write-data (literal "/private/var/tmp"))',
    f'(allow {_READ} file-write* (regex #"^/private/var/tmp/sh-thd[^/]*$"))',
)
# sandbox-exec ends nothing by itself. This waits beside the command, outside the sandbox, for a
# pipe that closes when the command is over or Yabby dies, and then kills their process group.
_WATCHDOG = '( (read -r _ </dev/fd/"$1"; kill -9 0) & ) >/dev/null 2>&1; shift; exec "$@"'


def confine(view: SandboxView, scratch: Path, cleanup: ExitStack) -> Confined:
    temporary = os.path.realpath(cleanup.enter_context(tempfile.TemporaryDirectory()))
    jail = watched(environment(temporary), cleanup)
    port = None
    if view.networked:
        jail.door = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        jail.env |= through_proxy(port := jail.door.getsockname()[1])
    writable = [Path(temporary)] if view.frozen else [scratch, Path(temporary), *view.in_place]
    jail.prefix += ["/usr/bin/sandbox-exec", "-p", profile(view, writable, port)]
    return jail


def watched(env: dict[str, str], cleanup: ExitStack) -> Confined:
    """What it starts dies when `cleanup` closes. Start it in a session of its own."""
    waiting, lifeline = os.pipe()
    cleanup.callback(os.close, waiting)
    cleanup.callback(os.close, lifeline)
    return Confined(["/bin/sh", "-c", _WATCHDOG, "sh", str(waiting)], env, [waiting])


def profile(view: SandboxView, writable: list[Path], port: int | None) -> str:
    """Of two rules for the same operation, the later wins."""
    sysctls = [_filters("sysctl-name", _SYSCTLS), _filters("sysctl-name-prefix", _SYSCTL_FAMILIES)]
    lines = [
        "(version 1) (deny default) (allow process-exec process-fork ipc-posix-sem)",
        f"(allow sysctl-read {' '.join(sysctls)})",
        "(deny process-info*) (allow signal process-info* (target same-sandbox))",
        f'(allow file-read-metadata) (allow {_READ} (literal "/"))',
        '(allow file-write-data (literal "/dev/null") (subpath "/dev/fd"))',
        '(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))',
        *_file_rules(view, writable),
        # /dev holds the owner's terminals too, and a reader would get what they type.
        '(deny file-read-data (regex #"^/dev/(tty|pty|cu[.])"))',
        *(_write_rules(view) if view.write_rules else ()),
    ]
    if shutil.which("bash", path=view.env.get("PATH") or environment()["PATH"]) == "/bin/bash":
        lines += _HERE_DOCUMENTS
    if port:
        lines.append(f'(allow network-outbound (remote ip "localhost:{port}"))')
        # Programs in Go and Rust have the system check certificates.
        lines.append('(allow mach-lookup (global-name "com.apple.trustd.agent"))')
    return "\n".join(lines)


def _file_rules(view: SandboxView, writable: list[Path]) -> Iterator[str]:
    system = map(Path, (*SYSTEM, "/private/var/db/timezone"))
    entries = [(path, f"allow {_READ}") for path in (*system, *view.readable)]
    entries += [(path, f"allow {_READ} file-write*") for path in writable]
    # It cannot swap one file for another, so those with masked copies are hidden too.
    entries += [(path, "deny file-read-data file-write*") for path in (*view.hidden, *view.copies)]
    for path, rule in sorted(entries, key=lambda entry: len(entry[0].parts)):
        yield f"({rule} {_filters('subpath', [path])})"


def _write_rules(view: SandboxView) -> Iterator[str]:
    for rule in view.write_rules:
        where = _filters("subpath", [rule.folder])
        if rule.pattern:  # it skips the folder's names by their number, so none needs escaping
            pattern = "^" + "/[^/]+" * (len(rule.folder.parts) - 1) + "/" + rule.pattern
            where = f"(require-all {where} {_filters('regex', [pattern])})"
        yield f"({'allow' if rule.allows else 'deny'} file-write* {where})"
    for path in (*view.hidden, *view.copies):
        if within(path, view.in_place):
            yield f"(deny file-write* {_filters('subpath', [path])})"
    # Moving a folder would carry all that is in it past these rules.
    for folder in ((view.workspace / "scratch").resolve(), *view.in_place):
        where = f"(require-all {_filters('subpath', [folder])} (vnode-type DIRECTORY))"
        yield f"(deny file-write-unlink {where})"


def _filters(kind: str, values: Iterable[object]) -> str:
    return " ".join(f"({kind} {json.dumps(str(value), ensure_ascii=False)})" for value in values)
