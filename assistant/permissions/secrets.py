"""Keeping configured secrets out of whatever is stored, shown or sent."""

from __future__ import annotations

import json
import os
import re
import threading
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from msgspec import Struct

from assistant.config.settings import Settings
from assistant.core.patterns import lazy_pattern
from assistant.files import Stamp, stamp

if TYPE_CHECKING:
    from assistant.permissions.envfiles import Assignment

MIN_LENGTH = 8  # a shorter value would match ordinary text; 6 will do if it is not just a word
MIN_PIECE = 4  # of a secret that a cut has split

_SECRET_NAME = lazy_pattern(
    r"(?i)(^|[_.-])(\w*(key|token|secret|password|passwd|passphrase)|pass|pwd?|pat|pin|auth"
    r"|feed|authorization|credentials?|cookie|dsn|webhook(_url)?)$"
)
_PLAIN_NAME = lazy_pattern(
    r"(?i)(^|[_.-])(model|provider|dir|folder|path|file|home|host|port|user(name)?|name|region"
    r"|tz|timezone|lang(uage)?|locale|city|location|level|mode|env|editor|owner|workspace)$"
)
_PLAIN_VALUE = lazy_pattern(
    r"(~|\.{0,2})(/[\w .@-]{0,60})+"  # a path
    r"|[a-z+]+://[\w.:\[\]-]+(/[a-zA-Z_.-]{0,20}\d{0,3})*"  # an address with no token in it
    r"|[A-Z]?[a-z_]{2,20}(/[\w.:-]{1,40})+"  # a model or a time zone
    r"|(claude|gpt|gemini|llama|qwen|mistral|deepseek)[\w.:-]+"
    r"|[\w.+-]+@([\w-]+\.)+[a-z]+|([a-z0-9-]+\.)+[a-z]{2,6}(:\d+)?|[\d.:]+|[A-Z]?[a-z]{1,11}"
)
# Projects name their variables more freely, as in SECRET_KEY_BASE.
_SECRET_WORD = lazy_pattern(r"(?i)key|token|secret|pass|pw|salt|auth(?!or)|credential|private|seed")
_SWITCH = lazy_pattern(r"(?i)true|false|yes|no|on|off|null|none|\d|\"\"|''|\$\{\w+\}")
MASK = lazy_pattern(r"\[secret [\w.-]+\]")
_FRAME = lazy_pattern(r'("(?:type|role)":"\w+"|"\w+":[\d.]*)')
_PLACEHOLDERS = {"not-needed", "lm-studio", "no-key-required", "placeholder", "password"}


class Secrets:
    def __init__(self, settings: Settings) -> None:
        # Yabby's own variables, which no command inherits.
        self.variables = {name for name in settings.env if name.endswith("_API_KEY")}
        named = {name: v for name, v in settings.env.items() if _SECRET_NAME.search(name)}
        named.pop("PWD", None)
        named = {name: value for name, value in named.items() if not value.startswith("/")}
        handed = settings.config.permissions.secrets
        for name, value in (settings.dotenv | settings.referenced).items():
            plain = _PLAIN_NAME.search(name) or _PLAIN_VALUE.fullmatch(value)
            if _SECRET_NAME.search(name) or not plain:
                named[name] = value
                self.variables.add(name)
        named |= {name: settings.env[name] for name in handed if name in settings.env}
        self.variables |= set(handed)
        found = [*_in_config(settings.config, "", False), *named.items()]
        for name in handed.keys() & named.keys():  # as `curl -v` shows a password
            found += ((name, form) for form in _in_base64(named[name]))
        for name, value in settings.dotenv.items():
            found += ((name, password) for password in _passwords(value))
        masks = {form: _mask_for(name) for name, value in found for form in _forms(value.strip())}
        self._masks: dict[str, str] = {}
        self._learned: dict[Path, Stamp] = {}
        self._lock = threading.Lock()
        self._add(masks)

    def _add(self, masks: dict[str, str]) -> None:
        with self._lock:  # searches learn in threads
            every = masks | self._masks
            self._masks = dict(sorted(every.items(), key=lambda item: -len(item[0])))

    def learn(self, path: Path) -> None:
        """If it is a project's `.env` or git's config, mask the secrets in it from now on."""
        from assistant.permissions import envfiles

        is_env = any(envfiles.is_env_file(p.name) for p in (path, Path(os.path.realpath(path))))
        if not (is_env or path.parts[-2:] == (".git", "config")):
            return
        if self._learned.get(path) == (now := stamp(path)):
            return
        text = envfiles.read(path) or ""
        in_addresses = [*_passwords(text), *re.findall(r"://([\w-]{20,})@", text)]
        masks = {form: _mask_for("password") for p in in_addresses for form in _telling_forms(p)}
        for entry in _secret_assignments(text) if is_env else ():
            mask = _mask_for(entry.name)
            # A short or ordinary value is recognised only beside its name.
            masks |= dict.fromkeys(_in_json(entry.text), f"{mask[len('[secret ') : -1]}={mask}")
            is_prose = re.fullmatch(r"[^\d\n]*|.* .*", entry.value)  # such as a shop's title
            if _SECRET_WORD.search(entry.name) or not is_prose:
                masks |= dict.fromkeys(_telling_forms(entry.value), mask)
        self._add(masks)
        self._learned[path] = now

    def mask(self, text: str) -> str:
        """Works on plain text and on JSON alike."""
        for value, mask in self._masks.items():
            if value not in text:
                continue
            if value.isdigit() or value.isalpha():  # it could also be a piece of JSON's own frame
                pieces = _FRAME.split(text)
                pieces[::2] = (piece.replace(value, mask) for piece in pieces[::2])
                text = "".join(pieces)
            else:
                text = text.replace(value, mask)
        return text

    def mask_in(self, text: str) -> str | None:
        """The first mask that the text holds."""
        from assistant.permissions.credentials import KEY_MASK

        found: list[str] = MASK.findall(text)
        masks = [KEY_MASK, *self._masks.values()]
        return next((mask for mask in found if any(mask in own for own in masks)), None)

    def mask_cut(self, text: str) -> str:
        """For text whose end was cut off, perhaps inside a secret."""
        text = self.mask(text)
        return f"{text[:-size]}[secret]" if (size := self.begun(text)) >= MIN_PIECE else text

    def begun(self, text: str) -> int:
        """How many of the last characters could be the start of a secret."""
        longest = 0
        for value in self._masks:
            at = text.find(value[0], max(0, len(text) - len(value) + 1))
            while at >= 0 and not value.startswith(text[at:]):
                at = text.find(value[0], at + 1)
            longest = max(longest, len(text) - at if at >= 0 else 0)
        return longest

    def stream(self) -> Stream:
        return Stream(self)


class Stream:
    """Masks text that arrives in pieces, by holding back what may be the start of a secret."""

    def __init__(self, secrets: Secrets) -> None:
        self.secrets = secrets
        self._held = ""

    def feed(self, piece: str) -> str:
        text = self.secrets.mask(self._held + piece)
        safe = len(text) - self.secrets.begun(text)
        self._held = text[safe:]
        return text[:safe]

    def flush(self) -> str:
        held = self._held
        self._held = ""
        return held


def _forms(value: str) -> set[str]:
    """The ways in which a value is written by accident."""
    short = len(value) < (MIN_LENGTH if value.isalpha() or value.isdigit() else 6)
    if short or value.lower() in _PLACEHOLDERS:
        return set()
    lines = (line.strip() for line in value.splitlines())  # Read numbers the lines of a key file
    forms = {value, *(line for line in lines if len(line) >= 16 and not line.startswith("---"))}
    forms |= {quote(value, safe=""), json.dumps(value)[1:-1]}
    return {spelt for form in forms for spelt in _in_json(form)}


def _in_json(text: str) -> set[str]:
    return {text, json.dumps(text, ensure_ascii=False)[1:-1]}


def _telling_forms(value: str) -> set[str]:
    """None for a word such as `postgres`, whose mask would garble the project's other files."""
    return set() if re.fullmatch(r"[a-z]{1,11}", value) else _forms(value)


def _mask_for(name: str) -> str:
    return f"[secret {re.sub(r'[^A-Za-z0-9_.-]', '_', name)}]"


def _secret_assignments(text: str) -> Iterator[Assignment]:
    from assistant.permissions import envfiles

    for entry in envfiles.assignments(text):
        if _SWITCH.fullmatch(entry.value) or MASK.fullmatch(entry.value):
            continue
        if _SECRET_NAME.search(entry.name) or _passwords(entry.value):
            yield entry
        elif _PLAIN_NAME.search(entry.name):
            continue
        elif _SECRET_WORD.search(entry.name) or not _is_plain(entry.value):
            yield entry


def _is_plain(value: str) -> bool:
    is_long_number = value.isdigit() and len(value) > MIN_LENGTH  # an account or a card
    return bool(_PLAIN_VALUE.fullmatch(value)) and not is_long_number


def masked_copy(text: str) -> str:
    """A project's `.env` with masks for its secrets, in a form that a shell can still load."""
    for entry in sorted(_secret_assignments(text), key=lambda entry: -len(entry.text)):
        text = text.replace(entry.text, f'{entry.name}="{_mask_for(entry.name)}"')
    return text


def _in_base64(value: str) -> list[str]:
    """The part of its encoding that is the same whatever stands around it, at each alignment."""
    tails = (value.encode()[skip:] for skip in range(3))
    return [b64encode(tail[: len(tail) // 3 * 3]).decode() for tail in tails]


def _passwords(text: str) -> list[str]:
    return re.findall(r"://[^/:@\s]*:([^/@\s]+)@", text)


def _in_config(value: Any, name: str, secret: bool) -> Iterator[tuple[str, str]]:
    """What config.yaml spells out under a key such as `token`, or inside an address."""
    if isinstance(value, str):
        if secret:
            yield name, re.sub(r"(?i)^(bearer|basic|token) ", "", value)
        yield from ((name, password) for password in _passwords(value))
    elif isinstance(value, list):
        for item in value:
            yield from _in_config(item, name, secret)
    elif isinstance(value, Struct | dict) and name != "permissions":
        keys = value if isinstance(value, dict) else value.__struct_fields__
        for key in keys:
            item = value[key] if isinstance(value, dict) else getattr(value, key)
            if item:
                path = f"{name.rpartition('.')[2]}.{key}".lstrip(".")
                yield from _in_config(item, path, bool(_SECRET_NAME.search(str(key))))
