"""Confining a command: no network, no secrets, and no change to a file that cannot be undone."""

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
# Only the shell's own commands, so that it starts no second program.
_BASICS = """read -r line <<END || exit
a here-document
END
if { : >"$1"; } 2>/dev/null; then echo "it allows a write that it should refuse" >&2; exit 1; fi"""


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
            view = SandboxView(workspace, [workspace], [])
            fault = attempt(view, ["bash", "-c", _BASICS, "bash", str(workspace / "refused")])
    except OSError as error:
        return f"The sandbox does not work: {error}"
    if not fault:
        return None
    fix = "" if MAC else f" {advice()}\nThen restart Yabby."
    return f"The sandbox does not work ({fault}).{fix}"


def attempt(view: SandboxView, command: list[str]) -> str | None:
    """Run a short command in the sandbox. Gives what went wrong, if anything did."""
    try:
        with confine(view) as jail:
            done = subprocess.run(
                [*jail.prefix, *command],
                cwd=view.workspace,
                env=jail.env,
                pass_fds=jail.fds,
                start_new_session=True,
                input="",
                capture_output=True,
                errors="replace",
                timeout=20,
            )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error) if isinstance(error, OSError) else "it hangs"
    return (
        (done.stderr.strip()[-500:] or f"exit code {done.returncode}") if done.returncode else None
    )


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
