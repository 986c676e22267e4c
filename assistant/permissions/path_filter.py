"""`Gate.can_read` for the thousands of files of a search, most of which need no second look."""

import os
from pathlib import Path

from assistant.permissions import credentials, envfiles, rules
from assistant.permissions.gate import Gate


class PathFilter:
    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        places = gate.places
        closed = [path for path in places.own if path != places.home.root] + places.credentials
        self._closed = tuple(str(path).casefold() for path in closed)
        self._guards = [rules.path_test(p, places.workspace, allowing=False) for p in gate.closed]
        self._folder = ""
        self._real = ""
        self._open = False

    def passes(self, folder: str, name: str) -> bool:
        """For an entry that is no link. It is quickest when asked folder by folder."""
        if folder != self._folder:
            self._folder = folder
            self._real = os.path.realpath(folder)
            self._open = self.gate.can_read(Path(folder))
        real = f"{self._real}/{name}"
        spelt = os.path.normpath(f"{folder}/{name}")
        guarded = any(guard(path) for guard in self._guards for path in {real, spelt})
        guarded = guarded or credentials.may_be_one(name) or envfiles.is_env_file(name)
        if self._open and not guarded and not real.casefold().startswith(self._closed):
            return True
        return self.gate.can_read(Path(folder, name))
