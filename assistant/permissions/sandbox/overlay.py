"""A copy-on-write layer over some folders, mounted before bubblewrap starts.

It is overlayfs in a user namespace, so it needs no privileges, and no bubblewrap that knows of it.
"""

import json
import os
import select
import shutil
import stat
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from assistant.permissions.places import within
from assistant.permissions.rules import relative

END_SECONDS = 30  # for the last of a sandbox's processes to go
# Without `volatile`, the end of each command would wait until the whole drive had been synced.
_MOUNT = (
    "layer {0}.work overlay "  # over its own working folder, which spares making another
    "lowerdir={0}.lower,upperdir={0},workdir={0}.work,userxattr,volatile 0 0\n"
)
_MOUNT_AND_RUN = 'cd "$1" && "$0" --no-mtab --all --fstab fstab && shift && exec "$@"'
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


@cache
def _namespace() -> list[str]:
    """What runs a command as the root of a user namespace, where it may mount."""
    unshare = shutil.which("unshare")
    if unshare and not (_APPARMOR.exists() and _APPARMOR.read_text().strip() == "1"):
        return [unshare, "--map-root-user", "--mount"]
    return namespace_of_bubblewrap()


def namespace_of_bubblewrap() -> list[str]:
    """Slower, but AppArmor lets bubblewrap have a namespace wherever the sandbox works."""
    as_root = ["--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL"]
    return [shutil.which("bwrap") or "bwrap", *as_root, "--die-with-parent", "--dev-bind", "/", "/"]


@cache
def _mount() -> str:
    return shutil.which("mount") or "/bin/mount"


class Layer:
    """A command may change `roots`. Each of them is or lies in one of `bases`, which are mounted.

    In `folder`, what it writes below the first base lands in `0/`, and so on.
    """

    def __init__(self, folder: Path, roots: Sequence[Path], bases: Sequence[Path]) -> None:
        self.folder = folder
        self.roots = list(roots)
        self.bases = list(bases)
        self.info = folder / "info"  # bubblewrap writes it as it starts the command

    def upper(self, path: Path) -> Path:
        """Where the command's version of a path is, if it has one."""
        return Path(self._inside(path, ""))

    def _inside(self, path: Path, suffix: str) -> str:
        below = ((relative(str(path), str(base)), at) for at, base in enumerate(self.bases))
        _, rest, at = min((len(rest), rest, at) for rest, at in below if rest is not None)
        return f"{self.folder}/{at}{suffix}/{rest}".rstrip("/")

    def create(self) -> None:
        self.folder.parent.mkdir(0o700, exist_ok=True)
        self.folder.mkdir()
        for base in self.bases:
            upper = self.upper(base)
            for suffix in ("", ".work"):
                os.mkdir(f"{upper}{suffix}")
            upper.chmod(stat.S_IMODE(base.stat().st_mode) | stat.S_IRWXU)
            os.symlink(base, f"{upper}.lower")  # so that no name needs escaping
        (self.folder / "fstab").write_text("".join(map(_MOUNT.format, range(len(self.bases)))))

    def prefix(self) -> list[str]:
        """Put in front of a command, these mount the layer and then become that command."""
        return [*_namespace(), "/bin/sh", "-c", _MOUNT_AND_RUN, _mount(), str(self.folder)]

    def merged(self, path: Path) -> str | None:
        """Where that command finds a path with the layer over it; None if none is."""
        return self._inside(path, ".work") if within(path, self.roots) else None

    def has_started(self) -> bool:
        return self.info.stat().st_size > 0

    def is_empty(self) -> bool:
        return not any(os.listdir(self.upper(base)) for base in self.bases)

    def wait_until_still(self) -> None:
        """bubblewrap ends just before what the command left running, which could still write."""
        with suppress(ProcessLookupError):
            init = os.pidfd_open(json.loads(self.info.read_bytes())["child-pid"])
            try:
                ended = select.poll()
                ended.register(init)
                if not ended.poll(END_SECONDS * 1000):
                    raise TimeoutError("what it started is still running")
            finally:
                os.close(init)


def obstacle(root: Path, trial: Path) -> str | None:
    """Why no layer can lie over a folder; None if one can. The caller removes `trial`."""
    layer = Layer(trial, [root], [root])
    layer.create()
    done = subprocess.run([*layer.prefix(), "true"], capture_output=True, text=True)
    if not done.returncode:
        return None
    mounts = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    for point in (mount.split()[4].replace(r"\040", " ") for mount in mounts):
        if relative(point, str(root)):
            return f"another drive is mounted inside it, at {point}"
    said = done.stderr.strip().partition("\n")[0]
    return f"overlayfs, which needs Linux 5.11 and Yabby's home on a local drive, failed ({said})"
