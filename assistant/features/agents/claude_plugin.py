"""A Claude Code plugin: a folder of skills, commands and agents, marked by a manifest."""

import json
from pathlib import Path
from typing import Any

from assistant.core.errors import ConfigError
from assistant.files import read_owner_file

MANIFEST = ".claude-plugin/plugin.json"
ROOT_VARIABLE = "CLAUDE_PLUGIN_ROOT"
# These would start programs, which only config.yaml may. By key, with their usual files.
_NOT_USED = {"hooks": "hooks/hooks.json", "mcpServers": ".mcp.json", "lspServers": ".lsp.json"}


class ClaudePlugin:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.problem: str | None = None
        self._manifest: dict[str, Any] = {}
        try:
            self._manifest = dict(json.loads(read_owner_file(root / MANIFEST)))
        except (ConfigError, ValueError, TypeError, RecursionError) as error:
            self.problem = f"{root / MANIFEST} cannot be read: {error}"
        self.name = str(self._manifest.get("name") or root.name)
        self.description = str(self._manifest.get("description") or "")

    @classmethod
    def around(cls, path: Path) -> "ClaudePlugin | None":
        """The plugin that a file is part of."""
        return next((cls(root) for root in path.parents[:5] if (root / MANIFEST).is_file()), None)

    def files(self, kind: str) -> list[Path]:
        """The Markdown files of its "commands" or "agents", wherever its manifest puts them."""
        named = self._manifest.get(kind) or []
        names = [kind, *(named if isinstance(named, list) else [named])]
        found = (file for name in names for file in markdown_files(self.root / str(name)))
        root = self.root.resolve()
        return [file for file in dict.fromkeys(found) if file.resolve().is_relative_to(root)]

    def unused(self) -> list[str]:
        """Its parts that have no effect here."""
        return [
            key
            for key, file in _NOT_USED.items()
            if self._manifest.get(key) or (self.root / file).exists()
        ]


def markdown_files(path: Path) -> list[Path]:
    """This file, or those at any depth in this folder."""
    found = sorted(path.rglob("[!.]*")) if path.is_dir() else [path] if path.is_file() else []
    return [f for f in found if f.suffix.lower() == ".md" and f.name.lower() != "readme.md"]
