"""The Markdown files that make the assistant's character, rules and memory."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from assistant.files import Stamp, read_note, stamp, with_tilde

TEMPLATE = Path(__file__).parents[2] / "workspace_template"
# Used from here and never copied, so that every home has it, with each release's scripts.
DOCUMENTS_SKILL = TEMPLATE / "skills/documents"
_NAME_LINE = r"(?im)^[-*_ ]{0,9}name[*_]{0,2}:[*_ ]{0,9}(\w[^\n*_(,]{0,39})"
PROMPT_FILES = ("AGENTS.md", "SOUL.md", "IDENTITY.md", "USER.md", "TOOLS.md", "MEMORY.md")
MAX_FILE_CHARS = 20_000
# OpenClaw keeps an outdated entry in place, under a comment that says so.
_SUPERSEDED = (
    r"<!--[^<>]*\bstatus: *superseded\b[^<>]*-->\s*(?:(?!<!--|#)[^\n]+\n?(?:[ \t]+[^\n]+\n?)*)?"
)


def without_comments(text: str) -> str:
    """One that follows other text keeps its line's end, or two lines would become one."""
    return re.sub(r"(?ms)(^)?<!--(?:(?!<!--).)*?-->(?(1)\n?)", "", text)


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.oversized: set[str] = set()
        self.garbled: set[str] = set()  # not text in any one encoding
        self._read: dict[str, tuple[Stamp, str]] = {}

    @property
    def scratch(self) -> Path:
        (folder := self.root / "scratch").mkdir(parents=True, exist_ok=True)
        return folder

    @property
    def kept(self) -> Path:
        """Attachments and long results; no command can write here."""
        if not (folder := self.root / ".yabby").exists():
            folder.mkdir(parents=True, exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
        return folder

    def create(self, *, ours: bool) -> None:
        """Fill a new workspace from the template. One that was set up elsewhere is left alone."""
        has_rules = self.path_of("AGENTS.md").exists()
        if not ours and (has_rules or self.path_of("SOUL.md").exists()):
            return
        if self.scratch.with_name(".yabby").exists():
            return
        for source in TEMPLATE.rglob("*"):
            target = self.root / source.relative_to(TEMPLATE)
            taken = target.exists() or (has_rules and target == self.root / "AGENTS.md")
            stays = "__pycache__" in source.parts or source.is_relative_to(DOCUMENTS_SKILL)
            if source.is_file() and not taken and not stays:
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
        self.kept.touch()  # last, since it marks the workspace as filled

    def resolve(self, path: str) -> Path:
        """A tool's path made absolute, links not followed."""
        path = with_tilde(path)
        return self.root / (Path(path).expanduser() if f"{path}/".startswith("~/") else path)

    def show(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def prompt_parts(self, names: Sequence[str] = PROMPT_FILES) -> dict[str, str]:
        """Cheap enough for every step: a file is read again only when it has changed."""
        texts = {name: self._text(name) for name in names}
        return {
            name: f'<file name="{name}">\n{text}\n</file>' for name, text in texts.items() if text
        }

    def assistant_name(self) -> str:
        """From a line such as `- **Name:** Yabby` in IDENTITY.md."""
        found = re.search(_NAME_LINE, self._text("IDENTITY.md"))
        return found[1].strip() if found else "Yabby"

    def path_of(self, name: str) -> Path:
        path = self.root / name
        return self.root / "CLAUDE.md" if name == "AGENTS.md" and not path.exists() else path

    def _text(self, name: str) -> str:
        path = self.path_of(name)
        now = stamp(path)
        if name not in self._read or self._read[name][0] != now:
            self.oversized.discard(name)
            self.garbled.discard(name)
            self._read[name] = now, self._load(name, path) if path.is_file() else ""
        return self._read[name][1]

    def _load(self, name: str, path: Path) -> str:
        text = read_note(path, MAX_FILE_CHARS * 100)
        if "\N{REPLACEMENT CHARACTER}" in text:
            self.garbled.add(name)
        text = without_comments(re.sub(_SUPERSEDED, "", text)).strip()
        if len(text) <= MAX_FILE_CHARS:
            return text
        self.oversized.add(name)
        gap = f"\n[{name} is too long for the prompt; its middle is left out. Read has it all.]\n"
        return text[: MAX_FILE_CHARS * 3 // 4] + gap + text[-MAX_FILE_CHARS // 4 :]
