"""The front matter of skill and agent files, which people write for parsers laxer than YAML."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from assistant.config import document, forms, rule_syntax, slips
from assistant.config.document import plain_key
from assistant.core.errors import ConfigError
from assistant.core.messages import Json
from assistant.files import read_owner_file
from assistant.manifest import shipped
from assistant.runtime.toolbox import tools_of

MAX_FILE_BYTES = 2**19
MAX_HEAD_CHARS = 32_000
_ENTRY = re.compile(r"^([A-Za-z][\w-]*)[ \t]*:(.*(?:\n(?![A-Za-z][\w-]*[ \t]*:).*)*)", re.MULTILINE)
_FLAGS = dict.fromkeys(("true", "yes", "on", "1"), True)
_FLAGS |= dict.fromkeys(("false", "no", "off", "0"), False)
# Keys that limit a skill or an agent. Whatever looks like one must have been read as one.
_GUARDS = frozenset(
    ("tools", "allowedtools", "disallowedtools", "disablemodelinvocation", "permissionmode")
) | {"maxturns"}
_KEY_LINE = re.compile(r"""^([ \t]*)(?:- *)?["“]?([A-Za-z][\w -]{0,40}?)["”]?[ \t]*([:=：])""")
_UNFENCED = r"(?i)\s*([-–—+`]+\w*\s*)?(name|description|[\w-]*tools|disable[\w-]+)\s*[:=]"
_OTHER_NAMES = {
    **dict.fromkeys(("task", "sessionsspawn"), "Agent"),
    **dict.fromkeys(("multiedit", "applypatch"), "Edit"),
    **dict.fromkeys(("cron", "automations"), "Schedule"),
    "exec": "Bash",
    "ls": "Glob",
    "memorysearch": "Recall",
}


class FrontMatter:
    """Keys match in any letter case, with hyphens, underscores or neither."""

    def __init__(self, path: Path) -> None:
        head, body = document.split_front_matter(read_owner_file(path, MAX_FILE_BYTES))
        if head is None and re.match(_UNFENCED, body):
            raise ConfigError(f"{path}:1: its front matter must stand between two lines of `---`.")
        if head and len(head) > MAX_HEAD_CHARS:
            limit = f"{MAX_HEAD_CHARS:,} characters"
            raise ConfigError(f"{path}: its front matter is longer than the limit of {limit}.")
        self.path = path
        self.source = head or ""
        self.body = body.strip()
        self.values = {plain_key(key): value for key, value in _read(self.source).items()}
        self._lines: dict[str, int] = {}  # where each key is
        self._check_keys()

    def fault(self, key: str, text: str) -> ConfigError:
        return ConfigError(f"{self.path}:{self._lines.get(plain_key(key), 1)}: {text}")

    def _check_keys(self) -> None:
        """A limit that is misspelt, misplaced or given twice would be lost without a word."""
        margin = None
        parent = ""
        for number, line in enumerate(self.source.split("\n"), 1):
            if re.search(r"[\0-\x08\x0e-\x1f]", line):
                raise ConfigError(f"{self.path}:{number}: remove the control character.")
            if not (found := _KEY_LINE.match(line)):
                continue
            indent = found[1]
            key = plain_key(found[2])
            sign = found[3]
            margin = indent if margin is None else margin
            at_top = len(indent) <= len(margin) and not line.lstrip().startswith("-")
            problem = None
            if at_top and key in _GUARDS and key in self._lines:
                problem = "is given twice"
            elif at_top and key in _GUARDS and (sign != ":" or key not in self.values):
                problem = "is not written as `key: value`"
            elif at_top and key not in _GUARDS and _is_misspelt_guard(key):
                problem = "looks like a limit that is misspelt"
            elif not at_top and key in _GUARDS - {"tools"} and key not in self.values:
                problem = "is indented" if parent != "metadata" or key != "allowedtools" else None
            if problem:
                raise ConfigError(f"{self.path}:{number}: cannot read `{found[2]}`: it {problem}.")
            if at_top:
                self._lines[key] = number
                parent = key

    def has(self, key: str) -> bool:
        return plain_key(key) in self.values

    def get(self, key: str) -> Any:
        return self.values.get(plain_key(key))

    def text(self, key: str) -> str:
        value = self.get(key)
        if isinstance(value, list):  # `argument-hint: [city]` is a list only by accident
            value = f"[{', '.join(map(str, value))}]"
        return "" if value is None else forms.without_curly_quotes(" ".join(str(value).split()))

    def flag(self, key: str, default: bool = False) -> bool:
        text = self.text(key).lower()
        if text and text not in _FLAGS:
            raise self.fault(key, f"`{key}` must be true or false, not {text!r}.")
        return _FLAGS.get(text, default)

    def names(self, key: str) -> list[str]:
        """A list, or text split at commas and spaces, but not within `Bash(git log:*)`."""
        value = self.get(key) or []
        text = "\n".join(map(str, value)) if isinstance(value, list) else str(value)
        if text.startswith("["):  # a list that is not valid YAML
            text = text[1:].removesuffix("]")
        return forms.split_rules(text, at_spaces=True)

    def mapping(self, key: str) -> Json:
        value = self.get(key)
        if isinstance(value, str):
            import json5

            try:
                value = json5.loads(value)
            except (ValueError, RecursionError) as error:
                raise self.fault(key, f"`{key}` is not YAML or JSON5: {error}") from None
        return value if isinstance(value, dict) else {}

    def tools(self, key: str) -> list[str]:
        """Names and rules under Yabby's spelling, so that a limit written otherwise still holds."""
        if re.search(r"\([^()]*$", self.text(key)):  # `Bash(git log` would be read as all of Bash
            raise self.fault(key, f"a bracket in `{key}` is not closed.")
        rules = (rule.partition("(") for rule in self.names(key))
        return [self._tool(name, key) + mark + rest for name, mark, rest in rules]

    def _tool(self, name: str, key: str) -> str:
        """Other programs have tools that we lack, but a slip of the pen would undo a limit."""
        ours = _tool_names()
        plain = plain_key(name)
        is_guard = key == "disallowed-tools"
        if plain in ours or "*" in name or not (name[:1].isupper() or is_guard):
            return ours.get(plain, name)
        from difflib import get_close_matches

        same_initial = [own for own in ours if own[:1] == plain[:1]]
        if near := get_close_matches(plain, same_initial, cutoff=0.8):
            raise self.fault(key, f"`{key}` names {name}. Did you mean {ours[near[0]]}?")
        return name

    def tools_off(self) -> list[str]:
        """Who may not change files may not move or delete them: elsewhere, those need Bash."""
        try:
            rules = [rule_syntax.guard(rule) for rule in self.tools("disallowed-tools")]
        except ValueError as error:
            raise self.fault("disallowed-tools", f"{error}.") from None
        return [*rules, "Move", "Delete", "Restore"] if {"Write", "Edit"} & set(rules) else rules

    def check_hooks(self) -> None:
        """A file's own hooks never run, so one that counts on a guard must not run either."""
        if guard := re.search("PreToolUse|PermissionRequest", str(self.get("hooks"))):
            raise self.fault(
                "hooks",
                f"it counts on its {guard[0]} hook, but only config.yaml may start "
                "a hook. Move it there, under `hooks`.",
            )


def _is_misspelt_guard(key: str) -> bool:
    if re.fullmatch(r"(den(y|ied)|block(ed)?|forbid(den)?|disallow(ed)?|exclude?d?)(tools?)?", key):
        return True
    return key not in ("toolset", "toolsets", "permissions") and slips.resembles(key, _GUARDS)


@cache
def _tool_names() -> dict[str, str]:
    return {plain_key(name): name for name in tools_of(shipped())} | _OTHER_NAMES


def _read(text: str) -> Json:
    if (whole := _yaml(text)) is not None:
        return whole
    # One value that is not YAML, such as text with a colon in it, must not lose the others.
    values: Json = {}
    for entry in _ENTRY.finditer(text):
        values |= _yaml(entry[0]) or {entry[1]: entry[2].strip()}
    return values


def _yaml(text: str) -> Json | None:
    # YAML would take a JSON5 comment for part of the next key, and "post to #news" for a comment.
    if re.search(r"[{,]\s*(//|/\*)|^description: *\w.* #\S", text, re.MULTILINE):
        return None
    try:
        return document.load(text, dict[str, Any], "")[0]
    except ConfigError:
        return None
