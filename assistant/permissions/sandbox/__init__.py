"""Confining a command: no network, no secrets, nothing writable but scratch/ and its own /tmp."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from assistant.permissions.sandbox import linux, macos, seccomp
from assistant.permissions.sandbox.jail import MAC, Confined, SandboxView

_APPARMOR = """AppArmor forbids the sandbox. To allow it, run:
sudo tee /etc/apparmor.d/bwrap <<'END'
abi <abi/4.0>,
profile bwrap /usr/bin/bwrap flags=(unconfined) {
  userns,
}
END
sudo apparmor_parser -r /etc/apparmor.d/bwrap"""
_SWITCHES = {
    "kernel/apparmor_restrict_unprivileged_userns": ("1", _APPARMOR),
    "kernel/unprivileged_userns_clone": (
        "0",
        "Run: sudo sysctl kernel.unprivileged_userns_clone=1",
    ),
    "user/max_user_namespaces": ("0", "Run: sudo sysctl user.max_user_namespaces=15000"),
}


@cache
def problem() -> str | None:
    """Why there is no sandbox here, with the fix; or None. Having the program is not enough."""
    if not shutil.which("sandbox-exec" if MAC else "bwrap"):
        fix = "" if MAC else " Install bubblewrap, as in `sudo apt install bubblewrap`."
        return f"There is no sandbox.{fix} Then restart Yabby."
    if not MAC and not seccomp.program():
        return f"There is no sandbox for this processor ({os.uname().machine})."
    try:
        with tempfile.TemporaryDirectory() as folder:
            workspace = Path(folder).resolve()
            with confine(SandboxView(workspace, [workspace], [])) as jail:
                done = subprocess.run(
                    [*jail.prefix, "true"],
                    env=jail.env,
                    pass_fds=jail.fds,
                    capture_output=True,
                    text=True,
                    timeout=20,
                )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"The sandbox does not work: {error}"
    if not done.returncode:
        return None
    return f"The sandbox does not work ({done.stderr.strip()}). {advice()}\nThen restart Yabby."


def advice(settings: Path = Path("/proc/sys")) -> str:
    for name, (off, fix) in _SWITCHES.items():
        if (settings / name).exists() and (settings / name).read_text().strip() == off:
            return fix
    return "It needs user namespaces, which a container may forbid: allow them there."


@contextmanager
def confine(view: SandboxView) -> Iterator[Confined]:
    scratch = (view.workspace / "scratch").resolve()
    if not scratch.is_dir():
        scratch.mkdir()
    with ExitStack() as cleanup:
        jail = (macos if MAC else linux).confine(view, scratch, cleanup)
        jail.env |= view.env
        yield jail
