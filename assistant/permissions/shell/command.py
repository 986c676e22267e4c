"""What the gate must judge of a command line: its parts, and the files that they name."""

import glob
import os
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from assistant.files import with_tilde
from assistant.permissions.envfiles import is_env_file
from assistant.permissions.needs import Reads, Writes
from assistant.permissions.places import Places, within
from assistant.permissions.shell import programs
from assistant.permissions.shell.parser import Part, Word, parse

MAX_MATCHES = 1000  # of one wildcard
MAX_FOLDERS = 16

_LEADING_CD = re.compile(r"""\s*cd +("[^"$`]*"|'[^']*'|\\ |[^\s;&|<>()'"\\])+ *(&&|;|\n)""")
_IN_BACKGROUND = re.compile(r"(?<![&>])&(?![&>])")


def _changes_folder(part: Part) -> bool:
    return part.own[0] in ("cd", "pushd", "popd") and not part.remote


class ShellCommand:
    def __init__(self, line: str, places: Places) -> None:
        self.script = parse(line)
        self.places = places
        self.doubt = self.script.doubt
        # A `cd` may fail or lie in a subshell, so a relative path is judged in every folder.
        self.folders = [places.workspace]
        self.parts: list[Part] = []  # those that need a rule
        self.line = line
        moves = [part for part in self.script.parts if _changes_folder(part)]
        self.is_settled = not moves  # whether all of it certainly runs in one folder
        for part in self.script.parts:
            if not (part in moves and self._enters_shared(part)):
                self.parts.append(part)
            if moves == [part] and self._stays_there():
                del self.folders[0]
                self.is_settled = True
            changes = self._writes(part) and not part.remote and part.own[0] not in ("curl", "wget")
            if changes and any(re.search(r"[$`{]", w.text) for w in part.words if not w.literal):
                self.doubt = self.doubt or "the files that it changes are not known yet"

    def _stays_there(self) -> bool:
        """Whether the line starts with a `cd` that will succeed and hold for all the rest."""
        if self.doubt or len(self.folders) != 2:
            return False
        if not _LEADING_CD.match(self.line) or _IN_BACKGROUND.search(self.line):
            return False
        folder = self.folders[1]
        named = self.paths(self.script.parts[0].words[1])[0]
        enterable = os.path.isdir(named) and os.access(named, os.X_OK)
        return enterable and not within(folder, [self.places.scratch])

    def _enters_shared(self, part: Part) -> bool:
        if len(part.words) != 2 or not part.literal or part.own[1].startswith("-"):
            self.doubt = self.doubt or "the folder that it works in is unclear"
            return False
        # The shell takes `..` by the spelling, and falls back on the links.
        spelt = self.paths(part.words[1])
        targets = {Path(os.path.realpath(q)) for p in spelt for q in (p, os.path.normpath(p))}
        if len(self.folders) > MAX_FOLDERS:
            self.doubt = self.doubt or "it changes folder too often"
            return False
        self.folders += targets - set(self.folders)
        # What a program finds in its folder can steer it, and anything may be in scratch/.
        return all(
            self.places.is_readable(path) and not within(path, [self.places.scratch])
            for path in targets
        )

    def paths(self, word: Word) -> list[Path]:
        text = word.text
        if not word.literal:
            text = with_tilde(re.sub(r"['\"]", "", text))
        paths = [folder / os.path.expanduser(text) for folder in self.folders]
        if word.literal:
            return paths
        found = (name for path in paths for name in islice(glob.iglob(str(path)), MAX_MATCHES))
        return list(map(Path, found))

    @cached_property
    def redirections(self) -> list[Reads | Writes]:
        reads = [Reads(path) for word in self.script.reads for path in self.paths(word)]
        return [*reads, *(Writes(p) for word in self.script.writes for p in self.paths(word))]

    def named(self, part: Part) -> Iterator[Reads | Writes]:
        """The files that its arguments seem to name. A script could reach others."""
        words = [] if part.remote else part.words[part.start + 1 :]
        copies = part.own[0] in ("cp", "rsync", "scp", "ln") and part.own[-1][:1] != "-"
        for at, word in enumerate(words, 1):
            text = re.sub(r"^(-[\w-]+=|\w+=@?|@)", "", word.text)
            if not text or len(text) > 250 or "\n" in text or text.startswith("-"):
                continue
            for path in self.paths(Word(text, word.literal)):
                if self._writes(part) and not (copies and at < len(words)):
                    yield from self._written(path, part, at == len(words))
                elif os.path.lexists(path):
                    yield Reads(path)

    def _written(self, path: Path, part: Part, last: bool) -> Iterator[Writes]:
        program = os.path.basename(part.own[0])
        if last and program in ("cp", "mv", "ln", "install") and os.path.isdir(path):
            for word in part.words[part.start + 1 : -1]:
                yield from (Writes(path / source.name) for source in self.paths(word))
        else:
            yield (write := Writes(path))
            if program == "rm" and within(self.places.home.root, [write.real]):
                yield Writes(self.places.home.root)

    @staticmethod
    def _writes(part: Part) -> bool:
        program, *rest = part.own
        if program == "sed":
            return any(re.match(r"-[a-zA-Z]*i|--in", word) for word in rest)
        if program == "curl":
            return any(re.match(r"-[a-zA-Z]*[oO]|--output|--remote-name", word) for word in rest)
        return os.path.basename(program) in programs.WRITERS

    def only_reads(self, part: Part) -> bool:
        """Whether it plainly does no more than read shared files."""
        program, *rest = part.own
        if part.start or program not in programs.READERS:
            return False
        if any(re.search(r"[$`{\[\\'\"]", word.text) for word in part.words if not word.literal):
            return False
        # Options that name a file or follow links, and wildcards that could turn into one.
        unclear = r"-.*[/=].*|--(?!help|version).*|-\w*[RLf]\w*|[*?].*"
        if program == "grep":
            unclear += r"|-\w*[rd]\w*"
        if any(re.fullmatch(unclear, word) for word in rest if not re.fullmatch(r"\*\.\w+", word)):
            return False
        paths = [Reads(p).real for word in part.words[1:] for p in self.paths(word)]
        if any(is_env_file(path.name) for path in paths):  # `cut` would take a value past its mask
            return False
        return all(
            (self.places.is_readable(p) and p.name[:1] != "-") or self._absent(p) for p in paths
        )

    def _absent(self, path: Path) -> bool:
        return not os.path.lexists(path) and within(path, self.folders)

    def proposal(self, part: Part) -> str | None:
        """The narrowest useful rule for a part; none if what it runs could be swapped."""
        program, *rest = part.own
        name = os.path.basename(program)
        expands = any(re.search(r"[$`]", word.text) for word in part.words if not word.literal)
        opens = bool(programs.INTERPRETERS.fullmatch(name)) or name in programs.RUNNERS
        if self.doubt or name in ("yabby", "xargs", "parallel") or (opens and expands):
            return None
        operands = [word for word in rest if not word.startswith("-")]
        reads_orders = not operands or {"-", "-s", "-i", "/dev/stdin"} & set(rest)
        if opens and (reads_orders or programs.INTERPRETERS.fullmatch(os.path.basename(rest[-1]))):
            return None
        if not part.remote:
            first, *others = part.words[part.start :] or [Word("")]
            code = ([first] if "/" in program else []) + (others if opens else [])
            if any(map(self._is_open_code, code)):
                return None
        if any(within(file.real, [self.places.scratch]) for file in self.named(part)):
            return None  # such as a repository whose settings run commands
        prefix = programs.preset_prefix(part.own)
        if prefix and not programs.is_risky(part.own, part.literal):
            return f"Bash({' '.join([*map(str, part.words[: part.start]), prefix])})"
        return "Bash({})".format(str(part).replace("*", r"\*"))

    def _is_open_code(self, word: Word) -> bool:
        """Whether it names something that the model may rewrite unasked."""
        places = self.places
        for path in (Reads(path).real for path in self.paths(word) if len(word.text) < 250):
            exists = os.path.lexists(path) or re.fullmatch(r"[\w./~-]+[./]\w+", word.text)
            if exists and within(path, places.writable) and not places.instructs(path):
                return True
        return False
