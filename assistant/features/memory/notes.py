"""Adding to and taking from the owner's Markdown files, leaving every other byte as it was."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from assistant.changes.edits import Append, ChangedMeanwhile, Edit, Rewrite
from assistant.changes.files import Files
from assistant.context.workspace import without_comments
from assistant.core.authorship import sentences, without_bullet
from assistant.core.errors import ToolError
from assistant.decoding import to_bytes, to_text
from assistant.features.memory import statements
from assistant.files import stamp
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

OWN_SECTION = "Remembered"  # in a file with sections, for what fits none of them
RETRIES = 20  # when another program saves a note while it is being changed
_BOM = "\ufeff"
MARKER = r"[ \t]*(?:[-*+•]|\d+[.)])[ \t]"
_REST = r"[^\r\n]*(?:\r\n?|\n|\Z)"  # of a line, with its end
_WRAPPED = rf"(?!{MARKER})[ \t]+\S{_REST}"  # an indented line that starts no bullet of its own
_LINE = re.compile(rf"{_BOM}?{MARKER}{_REST}(?:{_WRAPPED})*|(?!\Z){_REST}")


def split_lines(text: str) -> list[str]:
    """With their ends. A bullet that wraps onto indented lines counts as one."""
    return _LINE.findall(text)


class Note:
    """A file as lines. `save` never replaces what was saved since it was read."""

    def __init__(self, path: Path) -> None:
        self._stamp = stamp(path)
        self.path = path
        self.before = path.read_bytes() if path.exists() else b""
        try:
            text = to_text(self.before, "surrogateescape")
        except UnicodeDecodeError:  # UTF-16 that is cut short
            text = "\0"
        if "\0" in text:
            raise ToolError(f"{path} is not readable text. Save it as UTF-8.")
        self._text = text
        self.lines = split_lines(text)
        line_end = re.search(r"\r\n?|\n", text)
        self._end = line_end[0] if line_end else "\n"

    @property
    def content(self) -> bytes:
        text = "".join(self.lines)
        return self.before if text == self._text else to_bytes(text, like=self.before)

    def edit(self) -> Edit:
        path = self.path.resolve()
        content = self.content
        if self._stamp and content.startswith(self.before):
            return Append(path, content[len(self.before) :])
        return Rewrite(path, content, self._stamp)

    def visible(self) -> list[str]:
        """Its entries and headings, without comments and rules."""
        lines = map(without_bullet, split_lines(without_comments("".join(self.lines))))
        return [line for line in lines if line.strip("-=`")]

    def entries(self) -> list[str]:
        return [line for line in self.visible() if not heading(line)]

    def add(self, text: str, section: str | None = None) -> list[str]:
        """Add each line that says something new, and return those. With no section: at the end."""
        known = {_gist(line): line for line in self.entries()}
        added = []
        for line in map(_as_entry, text.splitlines()):
            gist = _gist(line)
            each = (f"\n{sentence}\n" in known for sentence in sentences(line))
            if all(each) or any(gist in old for old in known):
                continue
            # A line that begins with an entry replaces it, so that its later sentences, such as
            # "She lives in Oslo", keep their subject.
            start = next((known[old] for old in known if gist.startswith(old)), None)
            if not (start and self._reword(start, line)):
                self._insert(line, section)
            known[gist] = line
            added.append(line)
        return added

    def remove(self, old: str) -> bool:
        """Take out the lines that are exactly this entry."""
        before = self.lines
        self.lines = [line for line in before if not _says(line, old)]
        return len(self.lines) < len(before)

    def entries_with(self, outdated: Collection[str]) -> list[str]:
        """Those that are one of these facts, or have one among their statements."""
        entries = dict.fromkeys(self.entries())
        return [entry for entry in entries if statements.rest_of(entry, outdated) != entry]

    def cut(self, outdated: Collection[str]) -> bool:
        """Take out these facts, and keep the rest of their entries."""
        holders = self.entries_with(outdated)
        for entry in holders:
            rest = statements.rest_of(entry, outdated)
            if rest and not self._reword(entry, rest):
                self._insert(rest, self.section_of(entry))
            self.remove(entry)
        return bool(holders)

    def section_of(self, old: str) -> str:
        title = ""
        for line in self.lines:
            if _says(line, old):
                break
            title = heading(line) or title
        return title

    def _reword(self, old: str, new: str) -> bool:
        for at, line in enumerate(self.lines):
            if line.rstrip().endswith(old) and without_bullet(line) == old:
                before, _, after = line.rpartition(old)
                self.lines[at] = before + new + after
                return True
        return False

    def _insert(self, line: str, section: str | None) -> None:
        if self.lines and not self.lines[-1].endswith(("\n", "\r")):
            self.lines[-1] += self._end
        at = len(self.lines) if section is None else self._end_of(section)
        bullets = (above[0] for above in self.lines[:at][::-1] if re.match(r"[-*+] ", above))
        self.lines.insert(at, f"{next(bullets, '-')} {line}{self._end}")

    def _end_of(self, section: str) -> int:
        headings = enumerate(map(heading, self.lines))
        titles = {at: title.casefold() for at, title in headings if title}
        # Under a heading such as "Never do", a fact would change its meaning.
        if len(titles) < 2 and not any(self.lines[at].startswith("##") for at in titles):
            return len(self.lines)
        for wanted in (section.strip("# ").casefold(), OWN_SECTION.casefold()):
            for start in (at for at, title in titles.items() if title == wanted):
                end = next((at for at in titles if at > start), len(self.lines))
                while not self.lines[end - 1].strip():
                    end -= 1
                return end
        self.lines += [self._end, f"## {OWN_SECTION}{self._end}"]
        return len(self.lines)


def _as_entry(line: str) -> str:
    """With nothing that would hide the rest of the file, or make it no longer text."""
    line = without_bullet(line.replace("\0", " ").replace("<!--", "<! --"))
    return heading(line) or line


def _says(line: str, words: str) -> bool:
    return without_bullet(without_comments(line)) == words


def _gist(line: str) -> str:
    """Its sentences between line ends, so that only whole ones match."""
    return "\n{}\n".format("\n".join(sentences(line)))


def heading(line: str) -> str:
    return found[1].strip() if (found := re.match(r"#{1,6} +(.+)", line)) else ""


def retire(note: Note, olds: Iterable[str], into: Note) -> list[str]:
    """Move entries to a day's note, where Recall still finds them."""
    moved = [old for old in olds if note.remove(old)]
    _note_retired(note, moved, into)
    return moved


def _note_retired(note: Note, olds: Iterable[str], into: Note) -> None:
    into.add("\n".join(f"Retired from {note.path.name}: {old}" for old in olds))


def numbered(note: Note) -> tuple[str, dict[int, str]]:
    """The list and its entries by number. It keeps its headings, since "Never" changes a line."""
    listed = []
    entries: dict[int, str] = {}
    for line in note.visible():
        if not heading(line):
            number = len(entries) + 1
            entries[number] = line
            line = f"{number}. {line}"
        listed.append(line)
    return "\n".join(listed), entries


class Notebook:
    """MEMORY.md and the daily notes."""

    def __init__(self, runtime: Runtime, files: Files) -> None:
        self.runtime = runtime
        self.files = files

    @property
    def lasting(self) -> Path:
        return self.runtime.workspace.root / "MEMORY.md"

    def lasting_for(self, session: Session | None) -> Path:
        """A persona may keep a file of its own, which those that work for it share."""
        own = session.root.stored_profile.memory if session else None
        return self.runtime.workspace.root / own if own else self.lasting

    @property
    def daily(self) -> Path:
        today = self.runtime.local_now().date()
        return self.runtime.workspace.root / "memory" / f"{today}.md"

    async def save(
        self, notes: Iterable[Note], label: str, session: Session | None = None
    ) -> int | None:
        """Write those that changed, in order, as one change that can be undone. Gives its id."""
        edits = [note.edit() for note in notes if note.content != note.before]
        if not edits:
            return None
        id = await self.files.change(edits, label, session)
        self.runtime.changed("memory")
        return id

    async def remember(
        self, file: Path, text: str, old: str, section: str, session: Session | None = None
    ) -> None:
        """Add to a file of lasting facts, in place of `old`: entries or statements, one a line."""
        for _ in range(RETRIES):
            with suppress(ChangedMeanwhile):
                return await self._remember(file, text, old, section, session)
        return await self._remember(file, text, old, section, session)

    async def _remember(
        self, file: Path, text: str, old: str, section: str, session: Session | None
    ) -> None:
        memory = Note(file)
        changed = [memory]
        outdated = old.splitlines()
        if holders := memory.entries_with(outdated):
            section = section or memory.section_of(holders[0])
            today = Note(self.daily)
            memory.cut(outdated)
            _note_retired(memory, outdated, today)
            changed = [today, memory]
        memory.add(text, section)
        await self.save(changed, f"added to {self.runtime.workspace.show(file)}", session)
