"""config.yaml and .env, read together."""

import io
import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TypeVar, cast
from zoneinfo import ZoneInfo

from assistant.config import document, letter_case, names, slips
from assistant.config.file_names import lookalikes
from assistant.config.forms import GUARD, without_curly_quotes
from assistant.config.plugins import enabled_features
from assistant.config.schema import Config, feature_configs, whole_config
from assistant.config.zones import name_of, system_zone
from assistant.core.errors import ConfigError
from assistant.files import read_owner_file
from assistant.home import Home

_REFERENCE = re.compile(r"\$(\$?)\{(\w+)(?::-([^}]*))?\}")
# Without braces, only where it cannot be part of a password or a shell's command.
_BARE = re.compile(r"^((?i:bearer |basic |token )|--?[\w-]+=|)\$([A-Z_][A-Z0-9_]*)(?=/|$)")
_FOREIGN = re.compile(r"%([A-Z_]\w+)%|\$\{(?:env|input):(\w+)\}|\$\{(\w+)|\$\(([A-Z_]+)\)")
_SET_FOR_HOOKS = ("CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA")

Part = TypeVar("Part", bound=document.FeatureConfig)


class Settings:
    """One reading of both files. Raises ConfigError rather than fall back on defaults."""

    def __init__(self, home: Home, text: str | None = None) -> None:
        self.home = home
        self.is_embedded = False  # true for a Python program's agent, which no owner attends
        self.dotenv = _read_dotenv(home.env)
        self.env = self.dotenv | {name: value for name, value in os.environ.items() if value}
        self.referenced: dict[str, str] = {}  # the variables that config.yaml uses
        if text is None:
            text = read_owner_file(home.config) if os.path.lexists(home.config) else ""
        self.text = text
        self.reader = document.Reader(str(home.config), self._expand, _with_braces)
        root = self.reader.compose(text)
        self.features = enabled_features(root, str(home.config))
        self.schema = whole_config(self.features)
        self.config: Config = self.reader.read(root, self.schema, "")
        self.warnings = self.reader.warnings
        parts = feature_configs(self.features)
        self.tool_servers = [name for part in parts for name in part.tool_servers(self.of(part))]
        names.check_guards(self.config, self.tool_servers, self.reader.entered)
        for entry in self.reader.entered:
            if entry.form is GUARD:
                letter_case.check_path(entry, self.workspace)
        for path, why in lookalikes(home.config).items():
            if not home.config.exists() or self.lacks_guards_of(path):
                raise ConfigError(why)

    def of(self, part: type[Part]) -> Part:
        """A feature's own keys. They are fields of the one config, which this only narrows."""
        return cast(Part, self.config)

    def lacks_guards_of(self, path: Path) -> bool:
        """Whether a file, valid or not, may hold a guard that these settings do not have."""
        try:
            text = read_owner_file(path)
        except ConfigError:
            return True
        guards = slips.guard_keys(self.schema)
        return bool(slips.guard_lines(text, guards) - slips.guard_lines(self.text, guards))

    def idle(self) -> list[str]:
        """What the owner has typed that has no effect for now. It depends on other files too."""
        home = self.home
        absent = names.idle(self.tool_servers, self.reader.entered, self.workspace, home.jobs)
        misnamed = [*lookalikes(home.config).values(), *lookalikes(home.env).values()]
        return [*absent, *self._unused_prices(), *misnamed]

    def _unused_prices(self) -> Iterator[str]:
        """A price that just misses a configured model leaves the cap on another price."""
        from difflib import get_close_matches

        config = self.config
        models = {config.model, config.background_model, *config.fallback_models}
        unpriced = [str(model) for model in models if model and model not in config.prices]
        keys = [one for one in self.reader.entered if one.where.lower() == "prices"]
        for name in config.prices.keys() - models:
            meant = [model for model in unpriced if model.endswith(f"/{name}")]
            meant += get_close_matches(name, unpriced, 1, 0.88)
            if meant:
                [place] = (one.place for one in keys if one.value == name)
                yield f"{place}: no configured model is called {name}. Did you mean {meant[0]}?"

    def place_of(self, key: str) -> str:
        """The file and line of a setting that has a form."""
        places = (one.place for one in self.reader.entered if one.where.lower() == key)
        return next(places, str(self.home.config))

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


def _with_braces(text: str) -> str:
    if found := _FOREIGN.fullmatch(text):
        raise ValueError(f"write a variable as ${{{found[found.lastindex or 0]}}}")
    return _BARE.sub(r"\1${\2}", text)


def _read_dotenv(path: Path) -> dict[str, str]:
    if not path.exists():
        return {}
    from dotenv.parser import parse_stream

    values: dict[str, str] = {}
    for entry in parse_stream(io.StringIO(read_owner_file(path))):
        text = entry.original.string
        line = entry.original.line + text[: len(text) - len(text.lstrip())].count("\n")
        if entry.error or (entry.key and entry.value is None) or "\0" in text:
            raise ConfigError(f"{path}:{line}: expected NAME=value.")
        if not entry.key or not entry.value:
            continue
        value = without_curly_quotes(entry.value)
        if "'" not in text and (other := re.fullmatch(r"\$\{?([A-Z_]\w*)\}?", value)):
            value = os.environ.get(other[1]) or values.get(other[1], "")
            if not value:
                advice = "If that is the text itself, put it in single quotes"
                raise ConfigError(f"{path}:{line}: it names a variable that is not set. {advice}.")
        if values.setdefault(entry.key, value) != value:
            raise ConfigError(f"{path}:{line}: {entry.key} is given twice. Keep one.")
    return values
