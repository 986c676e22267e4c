"""Asking Linux which folders have changed, in place of looking at each.

Changes are read when they are needed, with no thread, so none can still be on its way.
"""

import ctypes
import os
import re
import struct
import weakref
from contextlib import suppress
from pathlib import Path

# From inotify(7).
_ENTRIES = 0x40 | 0x80 | 0x100 | 0x200  # an entry was moved away, moved here, made or deleted
_ATTRIBUTES = 0x4  # such as a folder that has become readable
_ITSELF = 0x400 | 0x800  # the folder was deleted or moved
_LOST = 0x2000 | 0x4000  # it was unmounted, or there were too many events to keep
_IS_FOLDER = 0x40000000
_EVENT = struct.Struct("iIII")  # the watch, what happened, a cookie and the name's length

# Another machine or program can change these without the kernel seeing it.
_REMOTE = re.compile(r" - (nfs|cifs|smb|fuse(?!blk)|9p|virtiofs|vboxsf|prl_fs|ceph|afs|lustre)")


class Watch:
    def __init__(self) -> None:
        """Raises OSError where the system has no inotify, or none to spare."""
        limit = int(Path("/proc/sys/fs/inotify/max_user_watches").read_text())
        self._most = limit // 8  # the owner's other programs need theirs
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._fd = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._fd < 0:
            raise OSError(ctypes.get_errno(), "inotify is not available")
        weakref.finalize(self, os.close, self._fd)
        self._folders: dict[int, str] = {}
        self._remote: set[int] = set()
        self.is_whole = False  # whether it watches every folder that was added

    def start_over(self) -> None:
        """Call this before all the folders are added again."""
        self._folders = {}
        self._remote = _remote_devices()
        self.is_whole = True

    def add(self, folder: str, device: int) -> None:
        if not self.is_whole or device in self._remote or len(self._folders) >= self._most:
            self.is_whole = False
            return
        wanted = _ENTRIES | _ATTRIBUTES | _ITSELF
        number = self._libc.inotify_add_watch(self._fd, os.fsencode(folder), wanted)
        if number >= 0:
            self._folders[number] = folder
        elif os.access(folder, os.R_OK):
            self.is_whole = False

    def changed(self) -> set[str] | None:
        """The folders whose files changed since the last call; None if folders did too."""
        data = bytearray()
        with suppress(BlockingIOError):
            while True:
                data += os.read(self._fd, 2**16)
        folders = set()
        at = 0
        while at < len(data):
            number, what, _, length = _EVENT.unpack_from(data, at)
            at += _EVENT.size + length
            if what & (_IS_FOLDER | _ITSELF | _LOST):
                return None
            if what & _ENTRIES and number in self._folders:
                folders.add(self._folders[number])
        return folders


def _remote_devices() -> set[int]:
    mounts = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    numbers = (mount.split()[2].split(":") for mount in mounts if _REMOTE.search(mount))
    return {os.makedev(int(major), int(minor)) for major, minor in numbers}
