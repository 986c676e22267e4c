"""The owner's own tools and middleware, named in config.yaml as `FILE.py:NAME` or `MODULE:NAME`."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from assistant.core.errors import ConfigError
from assistant.core.middleware import Middleware
from assistant.core.tools import Tool
from assistant.features.extensions.config import ExtensionsConfig
from assistant.runtime.plugin import Plugin, Stage
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session


class ExtensionsPlugin(Plugin):
    """Each is loaded on first use. One that fails to load fails the turn: it may be a guard."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._values: dict[str, Any] = {}
        self._tools: dict[str, Tool] = {}
        self._files: dict[Path, dict[str, Any]] = {}

    def tools(self, session: Session) -> list[Tool]:
        names = self.runtime.settings.of(ExtensionsConfig).extensions.tools
        for name in names:
            if name not in self._tools:
                value = self._load(name)
                self._tools[name] = value if isinstance(value, Tool) else Tool(value)
        return [self._tools[name] for name in names]

    def middleware(self, session: Session) -> Iterator[tuple[Stage, Middleware]]:
        for name in self.runtime.settings.of(ExtensionsConfig).extensions.middleware:
            from assistant.middleware import HumanApproval
            from assistant.runtime.callbacks import adapted

            value = self._load(name)
            own = value() if isinstance(value, type) else value
            if not isinstance(own, Middleware):
                raise ConfigError(f"The extension {name} is not a Middleware.")
            if isinstance(own, HumanApproval):
                raise ConfigError(f"{name} guards only an Agent. Use `permissions.ask` here.")
            yield Stage.EXTEND, adapted(own)

    def _load(self, name: str) -> Any:
        if name not in self._values:
            source, _, attribute = name.rpartition(":")
            try:
                found = self._run(source) if source.endswith(".py") else vars(import_module(source))
                self._values[name] = found[attribute]
            except Exception as error:
                why = f"{type(error).__name__}: {error}"
                raise ConfigError(f"The extension {name} did not load. {why}") from None
        return self._values[name]

    def _run(self, source: str) -> dict[str, Any]:
        from runpy import run_path

        path = (self.runtime.home.root / Path(source).expanduser()).resolve()
        if path.is_relative_to(self.runtime.workspace.root):
            raise PermissionError("the model can write in the workspace; keep the file elsewhere")
        if path not in self._files:
            self._files[path] = run_path(str(path))
        return self._files[path]
