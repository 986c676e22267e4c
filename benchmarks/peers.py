"""How each contestant is configured and invoked. To add one, append an entry to peers().

PEERS_DIR holds the installs (install-peers makes them):

    yabby/      a virtual environment with this project
    previous/   optional, made by hand: the same with an earlier release of it
    node/       Node.js 24
    openclaw/   npm install --prefix openclaw openclaw@2026.9.6
    nanobot/    a virtual environment with nanobot-ai
    hermes/     a virtual environment with hermes-agent[anthropic]
    tiktoken/   a tiktoken cache holding cl100k_base, which nanobot would otherwise download

Settings are each peer's defaults, except for the model address and whatever would go online.
No switch was found for the plugin catalogue that OpenClaw's gateway fetches after starting, so
run these only as compare.py does, in a network namespace with nothing but loopback.
"""

from __future__ import annotations

import json
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tests.standin import Call, Json

MODEL = "claude-sonnet-4-6"
DUMMY_KEY = "sk-ant-api03-dummy"


@dataclass(frozen=True)
class Peer:
    """One contestant. Commands are argument lists; relative paths start at its scratch HOME."""

    name: str
    install: Path  # a virtual environment or an npm prefix
    path: list[Path]  # put in front of the system's PATH
    configure: Callable[[Path, str, int], None]  # (HOME, model URL, a free port for the daemon)
    workspace: str
    say: Callable[[str, str], list[str]]  # (session, text): one turn in a cold process
    read: Callable[[str], Call]
    shell: Callable[[str], Call]
    remember: Callable[[str], Call]  # a write to long-term memory
    daemon: list[str]
    ready: str | Callable[[Path], bool]  # a URL path on the daemon's port, or a test of HOME
    tui: list[str]
    tui_ready: str  # a pattern on the screen once the UI takes input
    onboard: list[str] = field(default_factory=list)  # run once, then configure runs again
    resume: list[str] = field(default_factory=list)  # added to say to continue the last session
    client: Callable[[str], list[str]] | None = None  # one turn through the running daemon
    env: dict[str, str] = field(default_factory=dict)


def merge(file: Path, settings: Json) -> None:
    """Lay settings over a JSON file, creating it if need be."""

    def overlay(old: Any, new: Any) -> Any:
        if isinstance(old, dict) and isinstance(new, dict):
            return old | {key: overlay(old.get(key), value) for key, value in new.items()}
        return new

    file.parent.mkdir(parents=True, exist_ok=True)
    current = json.loads(file.read_text()) if file.exists() else {}
    file.write_text(json.dumps(overlay(current, settings), indent=2))


def _configure_openclaw(home: Path, url: str, port: int) -> None:
    provider = {"baseUrl": url, "apiKey": DUMMY_KEY, "api": "anthropic-messages", "models": []}
    settings = {
        "agents": {"defaults": {"model": {"primary": f"anthropic/{MODEL}"}}},
        "models": {"providers": {"anthropic": provider}, "catalogRefresh": {"enabled": False}},
        "gateway": {"mode": "local", "bind": "loopback", "port": port},
        "update": {"checkOnStart": False},
        "telemetry": {"enabled": False},
        "discovery": {"mdns": {"mode": "off"}},
        "memory": {"search": {"provider": "none"}},  # the default embeds through a remote API
    }
    merge(home / ".openclaw/openclaw.json", settings)


def _configure_nanobot(home: Path, url: str, port: int) -> None:
    file = home / ".nanobot/config.json"
    if file.exists():  # onboarding must create it: only new profiles get restrictToWorkspace
        settings = {
            "agents": {"defaults": {"model": f"anthropic/{MODEL}", "langfuseEnabled": False}},
            "providers": {"anthropic": {"apiKey": DUMMY_KEY, "apiBase": url}},
            "gateway": {"port": port},
            "channels": {"websocket": {"port": port + 1}},
        }
        merge(file, settings)


def _configure_hermes(home: Path, url: str, port: int) -> None:
    # Without the /anthropic suffix Hermes ignores base_url and calls the real API.
    model = {"provider": "anthropic", "default": MODEL, "base_url": f"{url}/anthropic"}
    settings = {
        "model": model | {"context_length": 200_000},
        "model_catalog": {"enabled": False},
        "security": {"allow_lazy_installs": False, "tirith_enabled": False},  # both download
    }
    state = home / ".hermes"
    (state / "config.yaml").unlink(missing_ok=True)  # Hermes may have rewritten it as YAML
    merge(state / "config.yaml", settings)
    (state / ".env").write_text(f"ANTHROPIC_API_KEY={DUMMY_KEY}\n")
    # These three look-ups have no switch, but a fresh cache file forestalls each.
    merge(state / ".update_check", {"ts": time.time(), "behind": 0, "ver": "0.19.0"})
    merge(state / "models_dev_cache.json", {"anthropic": {"models": {}}})
    merge(state / "cache/openrouter_model_metadata.json", {MODEL: {"context_length": 200_000}})


def _hermes_ready(home: Path) -> bool:
    state = home / ".hermes/gateway_state.json"
    return state.exists() and '"running"' in state.read_text()


def _configure_yabby(home: Path, url: str, port: int) -> None:
    settings = {
        "model": f"anthropic/{MODEL}",
        "providers": {"anthropic": {"api_key": DUMMY_KEY, "base_url": url}},
        "budget": {"daily_usd": 1000},  # the stand-in reports no cache hits
    }
    merge(home / ".yabby/config.yaml", settings)


def _yabby_ready(home: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as link:
        return link.connect_ex(str(home / ".yabby/daemon.sock")) == 0


def peers(root: Path) -> list[Peer]:
    """The contestants that are installed."""
    yabby, *others = _known(root)
    previous = replace(
        yabby, name="previous", install=root / "previous", path=[root / "previous/bin"]
    )
    return [peer for peer in (yabby, previous, *others) if peer.install.exists()]


def _known(root: Path) -> list[Peer]:
    return [
        Peer(
            name="yabby",
            install=root / "yabby",
            path=[root / "yabby/bin"],
            configure=_configure_yabby,
            workspace=".yabby/workspace",
            say=lambda session, text: ["yabby", "run", "--session", session, text],
            client=lambda text: ["yabby", "run", "--session", "main", text],
            read=lambda path: Call("Read", {"file_path": path}),
            shell=lambda command: Call("Bash", {"command": command}),
            remember=lambda fact: Call("Remember", {"text": fact}),
            daemon=["yabby", "daemon"],
            ready=_yabby_ready,
            tui=["yabby"],
            tui_ready="Message Yabby",
        ),
        Peer(
            name="openclaw",
            install=root / "openclaw",
            path=[root / "openclaw/node_modules/.bin", root / "node/bin"],
            env=dict.fromkeys(
                ["OPENCLAW_OFFLINE", "OPENCLAW_NO_AUTO_UPDATE", "OPENCLAW_DISABLE_BONJOUR"], "1"
            ),
            onboard=[
                *("openclaw", "onboard", "--non-interactive", "--accept-risk"),
                *("--auth-choice", "skip", "--skip-daemon", "--skip-health", "--skip-channels"),
                *("--skip-search", "--skip-skills", "--skip-ui"),
            ],
            configure=_configure_openclaw,
            workspace=".openclaw/workspace",
            say=lambda session, text: [
                *("openclaw", "agent", "--local"),
                *("--session-key", f"agent:main:{session}", "-m", text),
            ],
            client=lambda text: ["openclaw", "agent", "--agent", "main", "-m", text],
            read=lambda path: Call("read", {"path": path}),
            shell=lambda command: Call("exec", {"command": command}),
            remember=lambda fact: Call("write", {"path": "MEMORY.md", "content": fact}),
            daemon=["openclaw", "gateway", "run"],
            ready="/readyz",
            tui=["openclaw", "tui", "--local"],
            tui_ready=r"local ready",
        ),
        Peer(
            name="nanobot",
            install=root / "nanobot",
            path=[root / "nanobot/bin"],
            env={"TIKTOKEN_CACHE_DIR": str(root / "tiktoken"), "NANOBOT_TUI_NO_DOWNLOAD": "1"},
            onboard=["nanobot", "onboard"],
            configure=_configure_nanobot,
            workspace=".nanobot/workspace",
            say=lambda session, text: ["nanobot", "agent", "-s", f"cli:{session}", "-m", text],
            read=lambda path: Call("read_file", {"path": path}),
            shell=lambda command: Call("exec", {"command": command}),
            remember=lambda fact: Call("write_file", {"path": "memory/MEMORY.md", "content": fact}),
            daemon=["nanobot", "gateway", "--foreground"],
            ready="/health",
            tui=["nanobot", "agent"],
            tui_ready=r"Ready",
        ),
        Peer(
            name="hermes",
            install=root / "hermes",
            path=[root / "hermes/bin"],
            configure=_configure_hermes,
            workspace="workspace",
            # Not "hermes -z", which switches approvals off.
            say=lambda _, text: ["hermes", "chat", "--quiet", "--query", text],
            resume=["--continue"],
            read=lambda path: Call("read_file", {"path": path}),
            shell=lambda command: Call("terminal", {"command": command}),
            remember=lambda fact: Call(
                "memory", {"action": "add", "target": "memory", "content": fact}
            ),
            daemon=["hermes", "gateway", "run"],
            ready=_hermes_ready,
            tui=["hermes"],
            tui_ready="\N{HEAVY RIGHT-POINTING ANGLE QUOTATION MARK ORNAMENT}",
        ),
    ]
