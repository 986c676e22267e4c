"""The files that a command line would run: its scripts, its Makefile, and what those name.

This goes by words, so it finds what a reader of the files would. It runs nothing.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from assistant.files import with_tilde
from assistant.permissions.places import within
from assistant.permissions.sandbox.jail import SYSTEM
from assistant.permissions.shell import programs
from assistant.permissions.shell.command import ShellCommand
from assistant.permissions.shell.parser import Part, Word

MAX_FILES = 40
MAX_BYTES = 1_000_000  # of one file
MAX_WORDS = 5000  # of one file, that are tried as names

# What a program reads its orders from, in its folder or the nearest above.
_MANIFESTS = {
    r"g?make": ("GNUmakefile", "makefile", "Makefile"),
    r"npm|npx|pnpm|yarn|bun": ("package.json",),
    r"just": ("justfile", "Justfile", ".justfile"),
    r"task": ("Taskfile.yml", "Taskfile.yaml"),
    r"rake": ("Rakefile",),
    r"deno": ("deno.json", "deno.jsonc"),
    r"composer": ("composer.json",),
    r"cargo": ("Cargo.toml", "build.rs"),
    r"gradlew?": ("build.gradle", "build.gradle.kts"),
    r"mvn": ("pom.xml",),
    r"uv|poetry|pdm|hatch|pip3?": ("pyproject.toml", "setup.py"),
    r"pytest": ("conftest.py",),
    r"tox": ("tox.ini",),
    r"nox": ("noxfile.py",),
    r"(docker-)?compose": ("compose.yaml", "compose.yml", "docker-compose.yml"),
}
_SCRIPT = re.compile(
    r".+\.(sh|bash|zsh|fish|py|[cm]?[jt]s|rb|pl|php|lua|r|ps1|awk|sed|mk|sql|applescript|command)"
    r"|(GNU)?makefile",
    re.IGNORECASE,
)
# No program takes orders from these, unless it is handed one by name.
_DOCUMENT = re.compile(
    r"(?!requirements|constraints|CMakeLists)"
    r".+\.(md|txt|rst|org|pdf|csv|tsv|log|ics|vcf|eml|epub|od[tsp]|docx?|xlsx?|pptx?"
    r"|png|jpe?g|gif|webp|heic|mp[34]|m4a|ogg|wav|mov)|README|LICENSE",
    re.IGNORECASE,
)
# They do the same whatever lies in their folder.
_INERT = {
    *programs.INSPECTORS,
    *(programs.WRITERS - {"sed", "curl", "wget"}),
    *("date", "hostname", "mkdir", "file", "tree", "sort", "uniq", "printf", "ping"),
    *("systemctl", "journalctl"),
}
_PLAIN_CLIENTS = {"curl", "wget", "sed", "git", "gh", "ssh"}  # they load only what they are handed
# They take their orders from any file that they are handed, whatever its name.
_OBEDIENT = {"crontab", "at", "batch", "sqlite3", "duckdb", "psql", "mysql", "mariadb", "patch"}
_HANDED = re.compile(r"(?:\b(?:include|source|\w*sh|python[\d.]*|node)|(?:^|\s)\.) +([^\s;&|]+)")


def is_document(name: str) -> bool:
    return bool(_DOCUMENT.fullmatch(name))


def text_of(path: Path) -> str | None:
    """None for a program that is not text, or is too large to read."""
    with suppress(OSError):
        is_small_file = path.is_file() and path.stat().st_size <= MAX_BYTES
        if is_small_file and b"\0" not in (data := path.read_bytes())[:80]:
            return data.decode(errors="replace")
    return None


class Loads:
    def __init__(self, command: ShellCommand) -> None:
        self.command = command
        self.files: list[Path] = []  # that would run, in the order in which they are reached
        self.folders: list[Path] = []  # whose other code may run too
        self.is_cut = False  # whether there are more than MAX_FILES
        for part in command.script.parts:
            for path in self._run_by(part):
                self._add(path)
        if command.doubt:  # its parts may not be all
            self.folders += command.folders
            for path in self._named_in(command.line, command.folders):
                self._add(path)
        for file in self.files:  # the list grows meanwhile
            self.folders += command.folders  # it runs there
            for path in self._named_in(text_of(file) or "", [file.parent, *command.folders]):
                self._add(path)
        self.folders = list(dict.fromkeys([*self.folders, *(file.parent for file in self.files)]))

    def _add(self, path: Path) -> None:
        real = Path(os.path.realpath(path))
        if real in self.files or not os.path.isfile(real) or within(real, map(Path, SYSTEM)):
            return
        if len(self.files) < MAX_FILES:
            self.files.append(real)
        else:
            self.is_cut = True

    def _run_by(self, part: Part) -> Iterator[Path]:
        command = self.command
        program = part.own[0]
        if part.remote:
            if programs.INTERPRETERS.fullmatch(os.path.basename(program)):
                yield from self._fed()
            return
        if program in _INERT or programs.preset_prefix(part.own):
            return
        words = [
            Word(re.sub(r"^-[\w-]+=", "", w.text), w.literal) for w in part.words[part.start :]
        ]
        words = [word for word in words if word.text and len(word.text) < 250]
        named = [path for word in words[1:] for path in command.paths(word)]
        if "/" in program and words:
            yield from command.paths(words[0])
        for option, word in pairwise(words):
            if option.text in ("-f", "--file", "-K", "--config", "--makefile"):
                yield from command.paths(word)
        if program == "git":
            for folder in (*command.folders, *filter(os.path.isdir, named)):
                yield from _git_hooks(folder)
        if program in _PLAIN_CLIENTS:
            return
        folders = [
            *command.folders,
            *(Path(os.path.realpath(p)) for p in named if os.path.isdir(p)),
        ]
        self.folders += folders
        yield from filter(_is_script, named)
        if os.path.basename(program) in _OBEDIENT:
            yield from (path for path in named if text_of(path) is not None)
            yield from self._fed()
        for at, word in enumerate(words):
            name = os.path.basename(word.text)
            yield from _manifests(name, folders)
            if programs.INTERPRETERS.fullmatch(name):
                yield from self._interpreted(words[at + 1 :])

    def _interpreted(self, arguments: list[Word]) -> Iterator[Path]:
        """An interpreter runs the first file that it is given, whatever its name."""
        for word in arguments:
            if found := [path for path in self.command.paths(word) if os.path.isfile(path)]:
                yield from found
                return
        yield from self._named_in(" ".join(word.text for word in arguments), self.command.folders)
        if all(word.text.startswith("-") or not word.literal for word in arguments):
            yield from self._fed()

    def _fed(self) -> Iterator[Path]:
        """What may reach an interpreter's input, as in `cat tidy.txt | sh`."""
        command = self.command
        yield from (path for word in command.script.reads for path in command.paths(word))
        for part in command.script.parts:
            if part.own[0] in programs.READERS:
                yield from (file.path for file in command.named(part))

    @staticmethod
    def _named_in(text: str, folders: list[Path]) -> Iterator[Path]:
        folders = list(dict.fromkeys(folders))
        words = dict.fromkeys(re.findall(r"[\w~./@+-]{1,200}", text))
        handed = {name.strip("'\"") for name in _HANDED.findall(text)}
        modules = set(re.findall(r"(?:\bimport|\bfrom|-m) +\.?([\w.]+)", text))
        for word in list(words)[:MAX_WORDS]:
            if word in ("make", "npm", "pnpm", "yarn", "just"):
                yield from _manifests(word, folders)
            names = [os.path.expanduser(with_tilde(word))]
            if word.startswith("/"):  # as in "$(dirname "$0")/other.sh"
                names.append(word[1:])
            if word.lstrip(".") in modules:
                names.append(word.lstrip(".").replace(".", "/") + ".py")
            for path in (folder / name for folder in folders for name in names):
                if os.path.isfile(path) and (word in handed or _is_script(path)):
                    yield path


def _manifests(program: str, folders: list[Path]) -> Iterator[Path]:
    names = [name for key, own in _MANIFESTS.items() if re.fullmatch(key, program) for name in own]
    for folder in folders if names else ():
        for place in [folder] if program.endswith("make") else [folder, *folder.parents]:
            if found := [place / name for name in names if os.path.isfile(place / name)]:
                yield from found
                break


def _git_hooks(folder: Path) -> Iterator[Path]:
    for root in (folder, *folder.parents):
        if os.path.exists(root / ".git"):
            hooks = [*root.glob(".git/hooks/*"), *root.glob(".husky/[a-z]*")]
            yield from sorted(hook for hook in hooks if hook.suffix != ".sample")
            return


def _is_script(path: Path) -> bool:
    if not os.path.isfile(path):
        return False
    if _SCRIPT.fullmatch(path.name):
        return True
    with suppress(OSError), path.open("rb") as file:
        return file.read(2) == b"#!"
    return False
