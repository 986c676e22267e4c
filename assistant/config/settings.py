"""config.yaml and .env, read together."""

import io
import os
import re
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo

from assistant.config import document
from assistant.config.schema import Config
from assistant.config.zones import name_of, system_zone
from assistant.core.errors import ConfigError
from assistant.files import read_owner_file
from assistant.home import Home

_REFERENCE = re.compile(r"\$(\$?)\{(\w+)(?::-([^}]*))?\}")
_SET_FOR_HOOKS = ("CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA")


class Settings:
    """One reading of both files. Raises ConfigError rather than fall back on defaults."""

    def __init__(self, home: Home, text: str | None = None) -> None:
        self.home = home
        self.dotenv = _read_dotenv(home.env)
        self.env = self.dotenv | {name: value for name, value in os.environ.items() if value}
        self.referenced: dict[str, str] = {}  # the variables that config.yaml uses
        if text is None:
            text = read_owner_file(home.config) if os.path.lexists(home.config) else ""
        self.config, self.warnings = document.load(text, Config, home.config, expand=self._expand)

    def _expand(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            escaped, name, default = found.groups()
            if escaped or name in _SET_FOR_HOOKS:
                return found[0].removeprefix(escaped)
            if self.env.get(name):
                self.referenced[name] = self.env[name]
                return self.env[name]
            if default is None:
                raise ValueError(f"{name} is not set. Add `{name}=...` to {self.home.env}")
            return default

        end = text.rfind("}") + 1  # or each unclosed reference would scan all the rest
        return _REFERENCE.sub(value, text[:end]) + text[end:]

    @cached_property
    def workspace(self) -> Path:
        return (self.home.root / Path(self.config.workspace or "workspace").expanduser()).resolve()

    @cached_property
    def zone(self) -> ZoneInfo:
        if self.config.timezone:
            return ZoneInfo(self.config.timezone)
        return system_zone(self.env.get("TZ"))

    @cached_property
    def zone_name(self) -> str | None:
        """For a client to show times in. None leaves that to the client's own system."""
        if self.config.timezone or "TZ" not in self.env:
            return self.config.timezone
        try:
            return name_of(self.zone)
        except ConfigError:  # whatever needs the zone reports it
            return None


def _read_dotenv(path: Path) -> dict[str, str]:
    if not path.exists():
        return {}
    from dotenv.parser import parse_stream

    values = {}
    for entry in parse_stream(io.StringIO(read_owner_file(path))):
        text = entry.original.string
        if entry.error or (entry.key and entry.value is None) or "\0" in text:
            line = entry.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise ConfigError(f"{path}:{line}: expected NAME=value.")
        if entry.key and entry.value:
            values[entry.key] = entry.value
    return values
