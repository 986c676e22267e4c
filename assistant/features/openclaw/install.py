"""An OpenClaw install of either generation: its config, its variables and its databases."""

import io
import json
import os
from pathlib import Path
from string import Template
from typing import Any

import json5
from dotenv import dotenv_values

from assistant.core.errors import ConfigError, UsageError
from assistant.core.messages import Json
from assistant.features.openclaw.store import reading, select
from assistant.files import read_owner_file

CONFIGS = ("openclaw.json", "clawdbot.json", "moltbot.json")
MAX_INCLUDES = 10  # levels
LOGIN_FILES = {"auth-profiles.json", "auth.json", "oauth.json"}


def dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def section(value: Any, *path: str) -> Json:
    return found if isinstance(found := dig(value, *path), dict) else {}


def items(value: Any, *path: str) -> list[Any]:
    return found if isinstance(found := dig(value, *path), list) else []


def overlay(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: overlay(under.get(key), value) for key, value in over.items()}
    return over


def read_json(path: Path, limit: int = 2**26) -> Any:
    if {path.name, path.resolve().name} & LOGIN_FILES:
        raise ConfigError(f"{path} holds OpenClaw's logins, which are not read.")
    text = read_owner_file(path, limit)
    try:
        try:
            return json.loads(text)  # most are plain JSON, which json5 reads very slowly
        except ValueError:
            return json5.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: {str(error).replace('<string>:', 'line ')}") from None


class Install:
    def __init__(self, folder: Path, env: dict[str, str]) -> None:
        self.root = folder.parent if folder.is_file() else folder
        named = [folder] if folder.is_file() else [folder / name for name in CONFIGS]
        file = next((path for path in named if path.is_file()), None)
        if not file and not (folder / "workspace").is_dir():
            raise UsageError(f"{folder} holds no openclaw.json. Give OpenClaw's own folder.")
        self.config = section(self._load(file, 0) if file else {})
        self.database = self.root / "state/openclaw.sqlite"
        own = section(self.config, "env") | section(self.config, "env", "vars")
        if (dotenv := self.root / ".env").is_file():
            own |= dotenv_values(stream=io.StringIO(read_owner_file(dotenv)), interpolate=False)
        self.env = {k: v for k, v in (own | env).items() if v and isinstance(v, str)}

        listed = {str(dig(one, "id")): one for one in items(self.config, "agents", "list")}
        self.agents = section(self.config, "agents", "entries") or listed or {"main": {}}
        marked = (id for id, one in self.agents.items() if dig(one, "default"))
        self.agent_id = next(marked, "main" if "main" in self.agents else next(iter(self.agents)))
        defaults = section(self.config, "agents", "defaults") or section(self.config, "agent")
        if isinstance(model := defaults.get("model"), str):
            defaults["model"] = {"primary": model}
        self.agent: Json = overlay(defaults, section(self.agents, self.agent_id))

    def _load(self, file: Path, depth: int) -> Any:
        def resolve(value: Any) -> Any:
            if isinstance(value, list):
                return [resolve(item) for item in value]
            if not isinstance(value, dict):
                return value
            own = {key: resolve(item) for key, item in value.items() if key != "$include"}
            names = value.get("$include", [])
            merged: Any = {}
            for name in names if isinstance(names, list) else [names]:
                merged = overlay(merged, self._load(file.parent / str(name), depth + 1))
            return overlay(merged, own) if own else merged

        if depth > MAX_INCLUDES:
            raise ConfigError(f"{file}: $include goes round in a circle.")
        try:
            return resolve(read_json(file, 2**21))
        except RecursionError:
            raise ConfigError(f"{file} is nested too deeply.") from None

    def path(self, text: str) -> Path:
        """A path from the config. One inside a folder that has since been moved follows it."""
        path = self.root / os.path.expanduser(Template(text).safe_substitute(self.env))
        for parent in [] if path.exists() else path.parents:
            if parent.name.startswith((".openclaw", ".clawdbot")):
                return self.root / path.relative_to(parent)
        return path

    def workspace(self) -> Path | None:
        named = self.agent.get("workspace") or self.env.get("OPENCLAW_WORKSPACE_DIR")
        usual = [f"workspace-{self.agent_id}", "workspace", "../openclaw", "../clawd"]
        places = [self.path(str(named))] if named else [self.root / name for name in usual]
        if len(self.agents) > 1 and not dig(self.agents, self.agent_id, "workspace"):
            places.insert(0, places[0] / self.agent_id)
        return next((place.resolve() for place in places if place.is_dir()), None)

    def rows(self, table: str) -> list[Json]:
        """From the state database."""
        with reading(self.database) as db:
            return list(select(db, table))
