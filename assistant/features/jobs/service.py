"""Starting the daemon at login: a systemd user unit, or a launchd agent."""

import os
import sys
import time
import zlib
from pathlib import Path

from assistant.core.errors import YabbyError
from assistant.files import write_atomically
from assistant.home import Home
from assistant.rpc.health import Health

BOOTSTRAP_SECONDS = 20
_UNIT = """[Unit]
Description=Yabby, the personal assistant

[Service]
ExecStart={command}
Environment={environment}
Restart=on-failure
RestartSec=5
# A linked device's program ends by itself, once it has no message in hand.
KillMode=process

[Install]
WantedBy=default.target
"""


def definition(home: Home) -> Path:
    """Each home has a service of its own."""
    usual = home.root == Path("~/.yabby").expanduser().resolve()
    name = "yabby" if usual else f"yabby-{zlib.crc32(os.fsencode(home.root)):08x}"
    if sys.platform == "darwin":
        return Path.home() / "Library/LaunchAgents" / f"{name}.plist"
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return config / "systemd/user" / f"{name}.service"


def installed(home: Home) -> bool:
    return definition(home).exists()


def check(home: Home, is_running: bool) -> Health:
    """The row of `yabby doctor` that tells whether the daemon starts at login."""
    cure = "`yabby service install` starts it at login."
    if not installed(home):
        state = "running" if is_running else "not running"
        detail = f"{state}. Jobs and gateways will be down after a reboot. {cure}"
        return Health(kind="service", name="daemon", ok=True, detail=detail)
    if is_running:
        return Health(kind="service", name="daemon", ok=True, detail="running, and starts at login")
    detail = f"It is installed, but not running. {cure}"
    return Health(kind="service", name="daemon", ok=False, detail=detail)


def install(home: Home) -> str | None:
    """Have it start at login. Returns a warning if it will not outlive a logout."""
    path = definition(home)
    was_there = installed(home)
    command = [sys.executable, "-P", "-m", "assistant", "daemon"]
    env = {"YABBY_HOME": str(home.root), "PATH": os.environ.get("PATH", os.defpath)}
    if path.suffix == ".plist":
        import plistlib

        agent = {"Label": path.stem, "ProgramArguments": command, "EnvironmentVariables": env}
        always = {"RunAtLoad": True, "KeepAlive": {"SuccessfulExit": False}}
        log = {"StandardErrorPath": str(home.log)}  # or a failed start leaves no trace
        write_atomically(path, plistlib.dumps(agent | always | log), 0o644)
        return None
    words = " ".join(map(_quoted, command)).replace("$", "$$")
    variables = " ".join(_quoted(f"{name}={value}") for name, value in env.items())
    write_atomically(path, _UNIT.format(command=words, environment=variables), 0o644)
    try:
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", path.name)
    except YabbyError as error:
        if not was_there:
            path.unlink()
        other = "Without systemd, have your system run `yabby daemon` when it starts."
        raise YabbyError(f"{error} {other}") from None
    try:
        _run("loginctl", "enable-linger")
    except YabbyError as error:
        return f"It will stop when you log out. {error} Run `sudo loginctl enable-linger $USER`."
    return None


def start(home: Home) -> None:
    path = definition(home)
    if path.suffix == ".plist":
        _unload(path)
        _load(path)
    else:
        _run("systemctl", "--user", "restart", path.name)


def uninstall(home: Home) -> None:
    path = definition(home)
    if path.suffix == ".plist":
        _unload(path)
    else:
        _run("systemctl", "--user", "disable", "--now", path.name)
    path.unlink()


def _load(agent: Path) -> None:
    """For some seconds after an agent was unloaded, launchd refuses it with error 5."""
    deadline = time.monotonic() + BOOTSTRAP_SECONDS
    while True:
        try:
            return _run("launchctl", "bootstrap", f"gui/{os.getuid()}", str(agent))
        except YabbyError as error:
            if "failed: 5:" not in str(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.5)


def _unload(agent: Path) -> None:
    _run("launchctl", "bootout", f"gui/{os.getuid()}/{agent.stem}", check=False)


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped.replace("%", "%%")}"'


def _run(*command: str, check: bool = True) -> None:
    import subprocess

    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise YabbyError(f"Cannot run {command[0]}: {error}.") from None
    if check and done.returncode:
        raise YabbyError(f"`{' '.join(command)}` failed: {done.stderr.strip().rstrip('.')}.")
