"""Rules in Claude Code's syntax: `Tool` or `Tool(pattern)`.

A rule that denies or asks is read widely, and one that allows narrowly.
"""

import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from assistant.core.messages import ToolCall
from assistant.files import with_tilde
from assistant.permissions.needs import Asks, Fetches, Need, Reads, Runs, Writes
from assistant.permissions.shell import programs
from assistant.permissions.shell.parser import Part, parse

Subject = Need | Part

READING = ("read", "glob", "grep")
CHANGING_TOOLS = ("Write", "Edit", "Move", "Delete")
_BETWEEN = "\x1f"  # unlike a space, it is in no word: `git "log x"` is not `git log`
_ALIASES = {"task": "agent", "multiedit": "edit", "notebookedit": "edit"}
_NAMED_BY = {"agent": "subagent_type", "skill": "skill"}
# These name whom or what a call reaches, whichever tool makes it.
_TARGET_RULES = ("mailsend", "calendar")


@lru_cache(maxsize=1024)
def split(rule: str) -> tuple[str, str]:
    """The tool's name in lower case, and the pattern: empty for every call."""
    name, _, rest = rule.strip().partition("(")
    name = name.strip().lower()
    pattern = rest.removesuffix(")").strip()
    return _ALIASES.get(name, name), "" if pattern == "*" else pattern


def names_tool(rule: str, tool: str) -> bool:
    name = split(rule)[0]
    tool = tool.lower()
    return fnmatchcase(tool, name) or (name.startswith("mcp__") and tool.startswith(f"{name}__"))


def matches(rule: str, call: ToolCall, subject: Subject, workspace: Path, allowing: bool) -> bool:
    name, pattern = split(rule)
    own = names_tool(rule, call.name)
    if isinstance(subject, Asks) and split(subject.rule or "")[0] in _TARGET_RULES:
        if _matches_target(rule, subject, allowing):
            return True
        # A rule for adding events is none for sending the invitations.
        if allowing and (pattern or split(subject.rule or "")[0] == "mailsend"):
            return False
    if not pattern:
        if allowing and "*" in name and not re.match(r"mcp__[^*]+__", name):
            return False
        family = {Reads: "read", Writes: "edit", Fetches: "webfetch"}.get(type(subject))
        return own or name == family
    key, _, wanted = pattern.partition(":")  # as in Agent(model:opus)
    if own and not allowing and key in call.input and key not in ("command", "url"):
        return fnmatchcase(str(call.input[key]).lower(), wanted.strip().lower())
    match subject:
        case Part() if name == "bash":
            return covers(pattern, subject) if allowing else catches(pattern, subject)
        case Runs(command) if name == "bash":
            whole = command.strip()
            exact = whole == pattern.replace(r"\*", "*")
            return exact or (not allowing and bool(_wildcard(pattern).fullmatch(whole)))
        case Reads(path) if name in READING:
            return matches_path(pattern, path, subject.real, workspace, allowing)
        case Writes(path) if own or name in ("edit", "write") or (name == "read" and not allowing):
            return matches_path(pattern, path, subject.real, workspace, allowing)
        case Fetches(url) if name == "webfetch":
            return _matches_url(pattern, url, allowing)
        case Asks(rule=str(offered)) if own and split(offered) == (name, pattern):
            return True
    if own and name in _NAMED_BY:
        value = str(call.input.get(_NAMED_BY[name], "")).strip().lower()
        return fnmatchcase(value, re.sub(r"[: ]\*$", "", pattern).lower())
    # A pattern that means nothing for this tool must not leave a guard off unseen.
    plain = not isinstance(subject, Part | Runs | Reads | Writes | Fetches)
    return (
        own
        and plain
        and not allowing
        and any(fnmatchcase(str(value), pattern) for value in call.input.values())
    )


# Recipients and calendars


def _matches_target(rule: str, need: Asks, allowing: bool) -> bool:
    """A pattern allows only what "always" could be offered for, and guards all the rest too."""
    name, pattern = split(rule)
    kind = split(need.rule or "")[0]
    if not (name == kind if allowing else names_tool(rule, kind)):
        return False
    if not pattern:
        return kind == "mailsend" or need.always or not allowing
    if allowing and not need.always:
        return False
    pattern = pattern.lower()
    targets = [split(one)[1].lower() for one in (need.rule or "", *need.aliases)]
    if kind == "mailsend":
        pattern = re.sub(r"^to: *", "", pattern)
        pattern = re.sub(r"^@", "*@", pattern)
        targets = [target.removeprefix("to:") for target in targets]
    elif not allowing:  # an account's name stands for any of its calendars
        account = targets[0].partition("/")[0]
        if pattern == account or (account == targets[0] and pattern.startswith(f"{account}/")):
            return True
    return any(fnmatchcase(target, re.sub(r"[?[]", r"[\g<0>]", pattern)) for target in targets)


# Commands


@lru_cache(maxsize=1024)
def _wildcard(pattern: str, space: str = " ") -> re.Pattern[str]:
    """`space` is what parts the words of the text that it will be tried on."""
    body, open_ended = re.subn(r"[: ]\*$", "", pattern)
    try:
        words = shlex.split(body.replace(r"\*", "\0"))
    except ValueError:  # a quote that is left open
        words = re.sub("['\"]", "", body).split()
    first, *rest = (re.escape(piece).replace("\0", r"\*") for piece in space.join(words).split("*"))
    # The first place that fits is as good as any, and trying the others takes exponential time.
    middle = "".join(f"(?>.*?{piece})" for piece in rest[:-1])
    text = first + middle + "".join(f".*{piece}" for piece in rest[-1:])
    return re.compile(f"{text}({space}.*)?" if open_ended else text, re.DOTALL)


def covers(pattern: str, part: Part) -> bool:
    if not re.search(r"(?<!\\)\*", pattern):
        exact = pattern.replace(r"\*", "*")
        own = parse(exact)
        return exact == str(part) or (not own.doubt and own.parts == [part])
    risky = programs.is_risky(part.own, part.literal, pattern)
    return not risky and bool(_wildcard(pattern, _BETWEEN).fullmatch(_BETWEEN.join(part.texts)))


def catches(pattern: str, part: Part) -> bool:
    """Looks past variables, folders, `sudo` and the like, and options before a subcommand."""
    wanted = _wildcard(pattern)
    return any(wanted.fullmatch(" ".join(words)) for words in _readings(part, 0))


def may_become(pattern: str, part: Part, lenient: bool) -> bool:
    """Whether the shell's expansions could make a command match, though it does not as written."""
    program, *wanted = re.sub(r"[: ]?\*$", "", pattern).split() or [""]
    if part.literal or os.path.basename(part.own[0]) != re.split(r"[:*]", program)[0]:
        return False
    for word, other in zip(part.words[part.start + 1 :], wanted, strict=False):
        unsure = not word.literal or re.search(r"[*'\"\\]", other)
        if unsure or (word.text.startswith("-") and not lenient):
            break
        if not word.text.startswith(other):
            return False
    return True


def _readings(part: Part, depth: int) -> Iterator[list[str]]:
    yield part.texts
    own = part.own
    program = os.path.basename(own[0])
    runs_more = program in programs.RUNNERS or programs.INTERPRETERS.fullmatch(program)
    for at in range(min(len(own), 40) if runs_more else 1):
        name, *rest = own[at:]
        yield [name, *rest]
        yield [os.path.basename(name), *rest]
        while rest and rest[0].startswith("-"):  # git -C folder push
            yield [os.path.basename(name), *rest[1:]]
            rest = rest[1 if rest[1:2] and rest[1].startswith("-") else 2 :]
            yield [os.path.basename(name), *rest]
        if at and " " in name and depth < 3:
            for inner in parse(name).parts:
                yield from _readings(inner, depth + 1)


# Paths


def anchors(pattern: str, workspace: Path, allowing: bool) -> Iterator[tuple[str, str]]:
    """Each folder that a pattern starts at, with what must match below it: empty for all."""
    # Habits from the shell and from Bash rules, which must not leave a guard off.
    unquoted = re.sub(r"""^(['"])(.*)\1$""", r"\2", pattern)
    pattern = with_tilde(unquoted.removesuffix(":*"))
    if pattern.startswith(("~/", "//")) or pattern == "~":
        wholes = [("", os.path.expanduser(pattern))]
    elif pattern.startswith("/"):  # Claude Code means the project's folder, most people the root
        wholes = [("", pattern), (str(workspace), pattern)]
    elif pattern.startswith(("./", "../")):
        wholes = [(str(workspace), pattern)]
    elif allowing:
        wholes = [(str(workspace), pattern if "/" in pattern.rstrip("/") else f"**/{pattern}")]
    else:
        wholes = [("", f"**/{pattern}")]
    for base, whole in wholes:
        names = [name for name in re.sub(r"(/\*\*)+/?$", "", whole).split("/") if name]
        fixed = next((i for i, n in enumerate(names) if re.search(r"[*?[{\\]", n)), len(names))
        yield os.path.normpath("/".join([base, *names[:fixed]]) or "/"), "/".join(names[fixed:])


@lru_cache(maxsize=256)
def below(pattern: str, allowing: bool) -> Callable[[str], bool]:
    """Tests a relative path. What matches a folder matches all that is in it."""
    if not pattern:
        return lambda path: True
    from wcmatch import glob

    case = glob.IGNORECASE if sys.platform == "darwin" and not allowing else 0
    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | case
    return glob.compile([pattern, f"{pattern}/**"], flags=flags).match


def relative(path: str, folder: str, any_case: bool = False) -> str | None:
    """What is left of a path below a folder; None if it is not in there."""
    prefix = folder.rstrip("/") + "/"
    head = f"{path}/"[: len(prefix)]
    inside = head == prefix or (any_case and head.casefold() == prefix.casefold())
    return path[len(prefix) :] if inside else None


def matches_path(pattern: str, path: Path, real: Path, workspace: Path, allowing: bool) -> bool:
    """Allowing goes by where a path really leads; denying by its spelling too."""
    spellings = {str(real)} if allowing else {str(real), os.path.normpath(path)}
    return any(map(path_test(pattern, workspace, allowing), spellings))


def path_test(pattern: str, workspace: Path, allowing: bool) -> Callable[[str], bool]:
    any_case = not allowing and sys.platform == "darwin"
    starts = [
        (folder, below(rest, allowing))
        for base, rest in anchors(pattern, workspace, allowing)
        for folder in {base, os.path.realpath(base)}
    ]

    def test(path: str) -> bool:
        for folder, wanted in starts:
            if (left := relative(path, folder, any_case)) is not None and wanted(left):
                return True
        return False

    return test


def starts_in(rule: str, path: Path, workspace: Path) -> bool:
    """Whether a rule's pattern spells out this path, rather than a folder above it."""
    pattern = split(rule)[1]
    if not pattern:
        return False
    for base, rest in anchors(pattern, workspace, allowing=True):
        spelt = os.path.join(base, re.sub(r"\\(.)", r"\1", rest))
        if relative(os.path.realpath(spelt), str(path)) is not None:
            return True
    return False


def whole_paths(pattern: str, workspace: Path) -> Iterator[Path]:
    """The file or folder that an allow pattern covers whole. None if it has a wildcard."""
    for base, rest in anchors(pattern, workspace, allowing=True):
        if not re.search(r"[*?[{]", re.sub(r"\\.", "", rest)):
            yield Path(os.path.realpath(os.path.join(base, re.sub(r"\\(.)", r"\1", rest))))


def for_path(name: str, path: Path, inside: bool = False) -> str:
    """The rule for just this file, or for all in this folder."""
    escaped = re.sub(r"[][*?{}]", r"\\\g<0>", str(path))
    return f"{name}(/{escaped}/**)" if inside else f"{name}(/{escaped})"


# Addresses


def host_of(url: str) -> str:
    return (urlsplit(url if "//" in url else f"//{url}").hostname or "").rstrip(".")


def port_of(url: str) -> int | None:
    """None if it names no port."""
    try:
        return urlsplit(url if "//" in url else f"//{url}").port
    except ValueError:
        return None


def _matches_url(pattern: str, url: str, allowing: bool) -> bool:
    name = re.sub(r"^domain: *", "", pattern, flags=re.IGNORECASE).strip().rstrip(".").lower()
    if "/" in name:  # a whole address, which Claude Code does not take
        return not allowing and host_of(name) == host_of(url)
    if with_port := re.fullmatch(r"([^:]+|\[.*\]):(\d+)", name):
        name = with_port[1]  # a guard holds for every port
        port = port_of(url) or {"http": 80, "https": 443}.get(url.partition("://")[0])
        if allowing and port != int(with_port[2]):
            return False
    if not name.isascii():
        name = ".".join(n if n == "*" else n.encode("idna").decode() for n in name.split("."))
    wild = re.escape(name.removeprefix("*.").strip("[]")).replace(r"\*", "[^.]*")
    www = "" if allowing else r"(www\.)?"
    subdomains = r".+\." if name.startswith("*.") else www
    return name == "*" or bool(re.fullmatch(subdomains + wild, host_of(url)))
