"""One import: the changes to our config, and the account of what came and what did not."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from assistant.config import document
from assistant.config.edit import set_config, set_secret
from assistant.config.schema import whole_config
from assistant.config.secrecy import is_secret
from assistant.config.settings import Settings
from assistant.core.errors import ConfigError, YabbyError
from assistant.core.messages import Json, encode
from assistant.features.openclaw.api import ImportedPart, ImportStatus
from assistant.features.openclaw.install import Install
from assistant.files import read_owner_file
from assistant.manifest import shipped

_REFERENCE = re.compile(r"(\$?)\$\{(\w+)[^}]*\}")


class Importer:
    def __init__(
        self, install: Install, settings: Settings, dry_run: bool, chats_on: list[str]
    ) -> None:
        self.chats_on = chats_on  # the chat services that were switched on here already
        self.install = install
        self.settings = settings
        self.dry_run = dry_run
        self.home = settings.home
        self.zone = settings.zone
        self.report: list[ImportedPart] = []
        self.held: list[tuple[str, str]] = []  # kind and name of what is on there and off here
        self._variables: dict[str, str] = {}  # those that a setting may turn out to need
        text = read_owner_file(self.home.config) if self.home.config.exists() else ""
        self._own: Json = document.load(text, dict[str, Any], self.home.config)[0]

    def note(self, status: ImportStatus, kind: str, name: str, detail: str = "") -> None:
        self.report.append(ImportedPart(status=status, kind=kind, name=name, detail=detail))

    @contextmanager
    def attempt(self, kind: str, name: str) -> Iterator[None]:
        """A part that cannot come is listed, and stops no other."""
        try:
            yield
        except (YabbyError, OSError) as error:
            self.note("left", kind, name, str(error))
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
            self.note("left", kind, name, f"Its settings have an unknown shape ({error!r}).")

    def has(self, path: Sequence[str]) -> bool:
        value: Any = self._own
        for key in path:
            spelt = {document.plain_key(own): item for own, item in (value or {}).items()}
            value = spelt.get(document.plain_key(key))
        return value is not None

    def set(
        self, path: Sequence[str], value: Any, detail: str = "", *, force: bool = False
    ) -> bool:
        """Add a setting, unless the owner has it already. Raises ConfigError if it is invalid."""
        name = ".".join(path)
        if self.has(path) and not force:
            self.note("kept", "setting", name)
            return False
        nested = value = _filled(value)
        for key in reversed(path):
            nested = {key: nested}
        text = encode(nested).decode()
        try:
            document.load(text, whole_config(shipped()), "", expand=self._expand)
        except ConfigError as error:
            raise ConfigError(str(error).removeprefix(":1: ")) from None
        if not self.dry_run:
            for variable, secret in self._variables.items():
                if f"${{{variable}}}" in text:
                    set_secret(self.home, variable, secret)
            set_config(self.home, path, value)
        self.note("brought", "setting", name, detail)
        return True

    def _expand(self, text: str) -> str:
        return _REFERENCE.sub(lambda found: self._variables.get(found[2], found[0]), text)

    def _keep(self, name: str, value: str) -> str:
        """A reference to the value, under a name that means nothing else in our .env."""
        name = re.sub(r"[^A-Z0-9]", "_", name.upper())
        while (self.settings.env | self._variables).get(name, value) != value:
            name = f"OPENCLAW_{name}"
        self._variables[name] = value
        return f"${{{name}}}"

    def text(self, value: Any) -> str:
        """A string of OpenClaw's config as one of Yabby's. Its variables come along."""

        def carry(found: re.Match[str]) -> str:
            escaped, name = found.groups()
            if escaped or not re.fullmatch(r"\$\{[A-Z_][A-Z0-9_]*\}", found[0]):
                return found[0] if escaped else f"${found[0]}"  # plain text there, so here too
            if name not in self.install.env:
                raise ConfigError(f"It needs {name}. Export that, and import again.")
            return self._keep(name, self.install.env[name])

        if isinstance(value, dict):
            if value.get("source") != "env":
                source = value.get("source", "secret")
                raise ConfigError(
                    f"Its secret is in OpenClaw's {source} provider, which is not read."
                )
            value = f"${{{value['id']}}}"
        return _REFERENCE.sub(carry, value if isinstance(value, str) else encode(value).decode())

    def secret(self, value: Any, variable: str) -> str | None:
        """As `text`, but never written into the config itself. Default: that variable."""
        if not (value := value or self.install.env.get(variable)):
            return None
        text = self.text(value)
        return text if "${" in text else self._keep(variable, text)

    def mapping(self, values: Json, prefix: str) -> Json:
        """Variables or headers, of which some are secret."""
        return {
            key: self.secret(value, f"{prefix}_{key}") or ""
            if is_secret(key, value)
            else self.text(value)
            for key, value in values.items()
        }


def _filled(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _filled(item) for key, item in value.items() if item not in (None, [], {})}
