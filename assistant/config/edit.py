"""Changing the owner's files without disturbing their comments, order or `${NAME}` references."""

import io
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from dotenv.parser import parse_stream
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError

from assistant.config.document import Section, load, plain_key, section_fields
from assistant.config.settings import Settings
from assistant.core.errors import ConfigError, UsageError
from assistant.files import as_saved, read_owner_file, write_atomically
from assistant.home import Home


def edit_config(home: Home, path: str | Sequence[str], change: Callable[[Any], Any]) -> None:
    """Replace the value at a dotted path by `change(old)`; None removes it.

    Nothing is written unless the file is valid both before and after.
    """
    save_config(edited(Settings(home), path, change))


def edited(before: Settings, path: str | Sequence[str], change: Callable[[Any], Any]) -> Settings:
    """The settings as `edit_config` would leave them. Nothing is written."""
    home = before.home
    text = before.reader.tidied()
    yaml = _styled_like(text)
    root = load_for_editing(yaml, text, home.config)
    preamble = f"{text.rstrip()}\n" if root is None and text.strip() else ""  # only comments
    root = holder = CommentedMap() if root is None else root
    *parents, last = path.split(".") if isinstance(path, str) else path
    kind: Any = before.schema
    for key in parents:
        key, kind = _as_spelt(holder, key, kind)
        if holder.get(key) is None:
            holder[key] = CommentedMap()
        if not isinstance(holder := holder[key], dict):
            raise UsageError(f"`{key}` holds a value, not more keys.")
    last, _ = _as_spelt(holder, last, kind)
    if (value := change(holder.get(last))) is None:
        holder.pop(last, None)
    else:
        holder[last] = value
    yaml.dump(root, output := io.StringIO())
    after = Settings(home, preamble + (output.getvalue() if root else ""))
    if len(after.warnings) > len(before.warnings):
        raise UsageError(after.warnings[-1])
    return after


def save_config(settings: Settings) -> None:
    file = settings.home.config
    write_atomically(file, as_saved(file, settings.text), 0o600)


def is_setting(settings: Settings, path: str) -> bool:
    """Whether config.yaml may have this dotted key."""
    kind: Any = settings.schema
    for key in path.split("."):
        if type(None) in get_args(kind):
            kind = get_args(kind)[0]
        is_section = isinstance(kind, type) and issubclass(kind, Section)
        if is_section and plain_key(key) not in section_fields(kind):
            return False
        _, kind = _as_spelt({}, key, kind)
    return True


def load_for_editing(yaml: YAML, text: str, path: Path) -> Any:
    """The editor is stricter than the reader: it takes no tab between a key and its value."""
    try:
        return yaml.load(text)
    except (YAMLError, ValueError) as error:
        spaced, anything = text.replace("\t", " "), dict[str, Any]
        with suppress(YAMLError, ValueError, ConfigError):
            if load(spaced, anything, path) == load(text, anything, path):
                return yaml.load(spaced)
        cause = getattr(error, "problem", error)
        raise ConfigError(f"{path} must be changed by hand: {cause}.") from None


def set_config(home: Home, path: str | Sequence[str], value: Any) -> None:
    edit_config(home, path, lambda _: value)


def extend_config(home: Home, path: str | Sequence[str], values: Sequence[Any]) -> None:
    """Add to a list whichever values it lacks."""

    def extend(old: Any) -> Any:
        items = old if isinstance(old, list) else [] if old is None else [old]
        items.extend(value for value in dict.fromkeys(values) if value not in items)
        return items

    edit_config(home, path, extend)


def set_secret(home: Home, name: str, value: str) -> str:
    """Save a value in .env, and return the reference to put in the config."""
    text = read_owner_file(home.env) if home.env.exists() else ""
    entries = parse_stream(io.StringIO(text))
    others = "".join(entry.original.string for entry in entries if entry.key != name)
    escaped = value.replace("\\", "\\\\").replace("'", "\\'")
    text = f"{others.rstrip()}\n{name}='{escaped}'\n".lstrip("\n")
    write_atomically(home.env, as_saved(home.env, text), 0o600)
    home.env.chmod(0o600)
    return f"${{{name}}}"


def _styled_like(text: str) -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    flush_dashes = re.search(r"^( *)\w[^\n]*:\s*\n\1- ", text, re.MULTILINE)
    step = len(found[0]) if (found := re.search(r"^ +(?=\w)", text, re.MULTILINE)) else 2
    offset = 0 if flush_dashes else step
    yaml.indent(mapping=step, sequence=offset + 2, offset=offset)
    return yaml


def _as_spelt(mapping: dict[Any, Any], key: str, kind: Any) -> tuple[Any, Any]:
    """The owner's spelling of a key in a mapping of that type, and the type of its value."""
    if type(None) in get_args(kind):
        kind = get_args(kind)[0]
    if not (isinstance(kind, type) and issubclass(kind, Section)):  # names that the owner chose
        return key, (get_args(kind) or [Any])[-1]
    field = section_fields(kind).get(plain_key(key))
    alike = (own for own in mapping if plain_key(str(own)) == plain_key(key))
    return next(alike, key), field.type if field else Any
