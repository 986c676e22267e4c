"""Where Yabby keeps its files. Standard library only: every command imports this."""

import os
from pathlib import Path


class Home:
    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self.root = Path(root or os.environ.get("YABBY_HOME") or "~/.yabby").expanduser().resolve()
        self.config = self.root / "config.yaml"
        self.env = self.root / ".env"
        self.database = self.root / "state.db"
        self.jobs = self.root / "jobs"
        self.log = self.root / "yabby.log"
        self.daemon_socket = self.root / "daemon.sock"
        self.host_socket = self.root / "host.sock"  # a command that hosts the runtime listens here
        self.daemon_lock = self.root / "daemon.lock"
        self.runtime_lock = self.root / "runtime.lock"

    def create(self) -> None:
        if not self.jobs.is_symlink():  # its drive may not be mounted yet
            self.jobs.mkdir(parents=True, exist_ok=True)
        self.root.chmod(0o700)

    def set_aside(self) -> "list[Home]":
        """The homes that a restore has moved out of this one's way, oldest first."""
        start = f"{self.root.name}.before-"
        paths = sorted(path for path in self.root.parent.iterdir() if path.name.startswith(start))
        return [Home(path) for path in paths if path.name[len(start) :][:8].isdigit()]
