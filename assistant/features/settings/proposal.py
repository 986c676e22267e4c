"""Checking what the model proposes, and working out what it would change."""

import json
import re
import shlex
from collections.abc import Mapping
from functools import reduce
from typing import Any

from assistant.config.document import Duration, plain_key
from assistant.config.edit import edited, is_setting
from assistant.config.settings import Settings
from assistant.core.errors import ConfigError, ToolError, UsageError
from assistant.features.settings.preferences import MODELS, PREFERENCES, Value
from assistant.runtime.runtime import Runtime

# With no `${NAME}`, which would put a secret into a setting or into a message about it.
_PLAIN = re.compile(r"[\w /:.+@–-]{1,200}|\$[\d.]{1,20}")
_SECRET = re.compile(r"(?i)key$|token$|secret$|password$|\.(env|headers)\b")
_OWN_COMMANDS = {
    "mail": "yabby connect mail ADDRESS",
    "calendars": "yabby connect calendar ADDRESS",
}


class Proposal:
    """Raises ToolError unless every key is a preference and every value is valid."""

    def __init__(self, runtime: Runtime, values: Mapping[str, Any]) -> None:
        self.runtime = runtime
        try:
            self.before = Settings(runtime.home)
            self.values = self._checked(values)
            self.after, self.replaced = with_values(self.before, self.values)
        except (ConfigError, UsageError) as error:
            raise ToolError(f"Nothing was changed. {error}") from None
        self.changed = [
            key
            for key, value in self.values.items()
            if value != self.replaced[key] and shown(self.before, key) != shown(self.after, key)
        ]
        if not self.changed:
            raise ToolError("Nothing to change: the settings are like that already.")

    def diff(self) -> str:
        lines = []
        for key in self.changed:
            lines += [f"-{key}: {shown(self.before, key)}", f"+{key}: {shown(self.after, key)}"]
        return "\n".join(lines)

    def in_words(self) -> str:
        return " ".join(
            f"It changes {PREFERENCES[key]} from {shown(self.before, key)} "
            f"to {shown(self.after, key)}."
            for key in self.changed
        )

    def summary(self) -> str:
        return "set " + ", ".join(f"{key} to {shown(self.after, key)}" for key in self.changed)

    def _checked(self, values: Mapping[str, Any]) -> dict[str, Value]:
        listed = {plain_key(key): key for key in PREFERENCES}
        if others := [key for key in values if plain_key(key) not in listed]:
            advice = (self._advice(key, values[key]) for key in others)
            raise ToolError("\n".join(["Nothing was changed.", *advice]))
        checked = {listed[plain_key(key)]: value for key, value in values.items()}
        for key, value in checked.items():
            if not (value is None or isinstance(value, int | float) or _is_plain(value)):
                raise ToolError(f"{key} takes one plain value, or null for its default.")
            if key in MODELS and value is not None:
                self._check_provider(key, str(value))
        return checked

    def _check_provider(self, key: str, model: str) -> None:
        """Another provider would be sent the owner's conversations."""
        config = self.before.config
        in_use = [self.runtime.default_model, config.background_model, *config.fallback_models]
        providers = {*config.providers, *(name.partition("/")[0] for name in in_use if name)}
        if model.partition("/")[0] not in providers:
            raise ToolError(
                f"Give provider/model, with one of: {', '.join(sorted(providers))}. "
                f"For another provider the owner runs: {_command(key, model)}"
            )

    def _advice(self, key: str, value: Any) -> str:
        section = key.partition(".")[0]
        is_preference_group = isinstance(value, dict) and any(
            plain_key(f"{key}.{inner}") in map(plain_key, PREFERENCES) for inner in value
        )
        if is_preference_group or not is_setting(self.before, key):
            return f"{key} is not a key to set. Manual has all; yours are {', '.join(PREFERENCES)}."
        lead = f"Only the owner sets {key}. Give them this command:"
        if section in _OWN_COMMANDS and (key.count(".") < 2 or _SECRET.search(key)):
            return f"{lead} {_OWN_COMMANDS[section]}"
        if _SECRET.search(key):
            where = f"They put NAME=the secret in {self.runtime.home.env} first, never in a chat."
            return f"{lead} {_command(key, '${NAME}')}\n{where}"
        whole = "\nIt replaces all that the key holds." if isinstance(value, list | dict) else ""
        return f"{lead} {_command(key, value)}{whole}"


def with_values(
    settings: Settings, values: Mapping[str, Value]
) -> tuple[Settings, dict[str, Value]]:
    """The settings with these values, and the values that the file had in their place."""
    replaced: dict[str, Value] = {}
    for key, value in values.items():

        def swap(old: Any, key: str = key, value: Value = value) -> Value:
            replaced[key] = json.loads(json.dumps(old))  # without the YAML editor's own types
            return value

        settings = edited(settings, key, swap)
    return settings, replaced


def _is_plain(value: Any) -> bool:
    return isinstance(value, str) and bool(_PLAIN.fullmatch(value))


def _command(key: str, value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return shlex.join(["yabby", "config", "set", key, text])


def shown(settings: Settings, key: str) -> str:
    """The value that is in force."""
    value: Any = reduce(getattr, key.split("."), settings.config)
    if isinstance(value, Duration):
        return f"{value / 60:g}m"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.12g}"
    return "(not set)" if value is None else str(value)
