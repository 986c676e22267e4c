"""The Markdown files of skills or subagents, cached so that a step need not read the disk."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from assistant.config.file_names import why_a_copy
from assistant.context.workspace import TEMPLATE
from assistant.core.errors import ToolError
from assistant.core.events import Fact, MessageReceived, ToolFinished
from assistant.core.text import shorten
from assistant.files import Stamp, stamp
from assistant.runtime.plugin import Plugin

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session


class CatalogEntry(Struct, kw_only=True):
    name: str
    path: Path
    description: str = ""
    body: str = ""
    reason: str | None = None  # why it cannot be used
    ignored: list[str] = []  # keys of its front matter that have no effect here

    def line(self) -> str:
        """For a list in Markdown."""
        about = f"is unavailable. {self.reason}" if self.reason else shorten(self.description, 120)
        ignored = f" (ignored: {', '.join(self.ignored)})" if self.ignored else ""
        return f"- `{self.name}` {about}{ignored}"


E = TypeVar("E", bound=CatalogEntry)


class Catalog(Plugin, ABC, Generic[E]):
    """Scans again after each message and each change, and parses only the files that changed."""

    kind: str

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._parsed: dict[str, tuple[Stamp, E]] = {}
        self._entries: list[E] | None = None
        self._listing: str | None = None
        runtime.plugins.add(self)

    @abstractmethod
    def files(self) -> Iterable[str]:
        """Of two with one name, the first wins."""

    def bundled(self) -> list[Path]:
        """The template's folder, for a workspace that was set up elsewhere and has no copy."""
        return [TEMPLATE / f"{self.kind}s"] if self.runtime.config.workspace else []

    @abstractmethod
    def parse(self, path: Path) -> E: ...

    @abstractmethod
    def render(self) -> str: ...

    def check_requirements(self, entry: E) -> E:
        """The entry, with a reason if something outside its file keeps it from use."""
        return entry

    def on_settings_changed(self) -> None:
        self.invalidate()

    def on_event_stored(self, session: Session, event: Fact, seq: int) -> None:
        changed = isinstance(event, ToolFinished) and event.result.change
        if changed or isinstance(event, MessageReceived):
            self.invalidate()

    def invalidate(self) -> None:
        self._entries = self._listing = None

    def fresh(self) -> list[E]:
        self.invalidate()
        return self.entries

    @property
    def entries(self) -> list[E]:
        if self._entries is None:
            self._entries = self._scan()
        return self._entries

    @property
    def listing(self) -> str:
        """Its section of the prompt."""
        if self._listing is None:
            self._listing = self.render()
        return self._listing

    def _scan(self) -> list[E]:
        old = self._parsed
        self._parsed = {}
        entries = []
        first = dict[str, E]()
        for file in self.files():
            now = stamp(file)
            known = old.get(file)
            if not known or known[0] != now:
                known = (now, self.parse(Path(file)))
            self._parsed[file] = known
            entry = known[1]
            if why := why_a_copy(entry.path):  # it would sort first, and take the original's place
                entry = replace(entry, name=entry.path.stem, reason=why)
            winner = entry if entry.reason else first.setdefault(entry.name.lower(), entry)
            if winner is not entry:
                if entry.path.is_relative_to(TEMPLATE):
                    continue
                entry = replace(entry, reason=f"{winner.path} has the same name and comes first.")
            entries.append(entry if entry.reason else self.check_requirements(entry))
        return sorted(entries, key=lambda entry: entry.name.lower())

    def get(self, name: str) -> E:
        """The usable entry of that name. Raises ToolError, with the reason or the nearest names."""
        wanted = name.strip().lstrip("/").lower()
        found = [entry for entry in self.entries if entry.name.lower() == wanted]
        if usable := [entry for entry in found if not entry.reason]:
            return usable[0]
        if found:
            raise ToolError(f"The {self.kind} {found[0].name} is unavailable. {found[0].reason}")
        from difflib import get_close_matches

        near = get_close_matches(wanted, [e.name for e in self.entries if not e.reason], 5, 0)
        hint = f" The nearest: {', '.join(near)}." if near else ""
        raise ToolError(f"There is no {self.kind} called {shorten(name)}.{hint}")


def prompt_list(title: str, descriptions: Mapping[str, str], room: int) -> str:
    """A list within `room` bytes: descriptions shrink first, then go, and then the last names."""
    if not descriptions:
        return ""
    if sum(len(name) + 24 for name in descriptions) <= room:
        for width in (1536, 300, 160, 100, 60, 40):
            lines = (f"{name}: {shorten(text, width)}" for name, text in descriptions.items())
            if len((text := "\n".join(lines)).encode()) <= room:
                return f"{title}\n{text}"
    names = ", ".join(descriptions).encode()
    if len(names) > room:
        names = names[:room].rpartition(b", ")[0] + b" and more"
    return f"{title}\n{names.decode()}\nToolSearch finds and describes these."
