"""The profile for sandbox-exec."""

import json
import os
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path

from assistant.permissions.sandbox.jail import (
    SYSTEM,
    Confined,
    SandboxView,
    environment,
    through_proxy,
)


def confine(view: SandboxView, scratch: Path, cleanup: ExitStack) -> Confined:
    temporary = os.path.realpath(cleanup.enter_context(tempfile.TemporaryDirectory()))
    jail = Confined([], environment(temporary))
    port = None
    if view.networked:
        jail.door = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        jail.env |= through_proxy(port := jail.door.getsockname()[1])
    writable = [Path(temporary)] if view.frozen else [scratch, Path(temporary), *view.in_place]
    jail.prefix = ["/usr/bin/sandbox-exec", "-p", profile(view, writable, port)]
    return jail


def profile(view: SandboxView, writable: list[Path], port: int | None) -> str:
    """A later rule wins."""
    system = map(Path, (*SYSTEM, "/private/var/db/timezone"))
    entries = [(path, "allow file-read*") for path in (*system, *view.readable)]
    entries += [(path, "allow file-read* file-write*") for path in writable]
    entries += [(path, "deny file-read-data file-write*") for path in view.hidden]
    entries += [(path, "deny file-read-data") for path in view.copies]  # it cannot swap a file
    lines = [
        "(version 1) (deny default) (allow process-exec process-fork sysctl-read)",
        "(allow signal process-info* (target same-sandbox))",
        '(allow file-read-metadata) (allow file-read* (literal "/"))',
        '(allow file-write-data (literal "/dev/null") (subpath "/dev/fd"))',
        '(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))',
        *(
            f"({rule} (subpath {json.dumps(str(path), ensure_ascii=False)}))"
            for path, rule in sorted(entries, key=lambda entry: len(entry[0].parts))
        ),
    ]
    if port:
        lines.append(f'(allow network-outbound (remote ip "localhost:{port}"))')
    return "\n".join(lines)
