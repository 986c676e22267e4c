"""Slips that leave valid YAML which says something else than the owner meant."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, get_args

import msgspec
import yaml

from assistant.core.patterns import lazy_pattern

_RULE = lazy_pattern(r"\b(Read|Edit|Write|Bash|WebFetch|Mail[A-Z]\w+)\(")
# Other programs' sections have these keys too, as Claude Code's `statusLine` does.
_COMMON = frozenset(("type", "command", "args", "enabled"))
# Other words for a guard, as in `disallowedTools`, `daily_budget` or Claude Code's `denyRead`.
_FORBIDS = lazy_pattern(
    r"^(deny|denied|disallow|forbid|block(ed|list|$)|blacklist|never$|readonly$)"
)
_CAPS = lazy_pattern(r"budget|usd$")


def plain_key(key: str) -> str:
    """The same for `max_steps`, `max-steps`, `maxSteps` and `Max steps`."""
    return re.sub(r"[-_ ]", "", key).lower()


@cache
def guard_keys(kind: Any) -> frozenset[str]:
    """The keys, at any depth of a type, without which something runs that should not."""
    if not (isinstance(kind, type) and issubclass(kind, msgspec.Struct)):
        return frozenset().union(*map(guard_keys, get_args(kind)))
    inner = (guard_keys(field.type) for field in msgspec.structs.fields(kind))
    return frozenset(map(plain_key, getattr(kind, "guards", ()))).union(*inner)


def section_with(key: str, root: type[msgspec.Struct]) -> str | None:
    """The top-level section that has this key, if just one has."""
    found = [
        field.encode_name
        for field in msgspec.structs.fields(root)
        if plain_key(key) in map(plain_key, getattr(field.type, "__struct_encode_fields__", ()))
    ]
    return found[0] if len(found) == 1 else None


def resembles(key: str, names: frozenset[str]) -> bool:
    from difflib import get_close_matches

    plain = plain_key(key[:100]).strip("“”‘’")
    return plain != "model" and bool(get_close_matches(plain, names, 1, 0.8))  # not for `mode`


def holds_guard(key: yaml.Node, value: yaml.Node, guards: frozenset[str]) -> bool:
    """Whether an entry that no setting takes is, or has within it, a guard or a rule."""
    if resembles(key.value, guards):
        return True
    if _CAPS.search(plain_key(key.value)) or _FORBIDS.match(plain_key(key.value)):
        return True
    telling = guards - _COMMON
    return any(
        plain_key(text) in telling
        or _RULE.search(text)
        or (" " not in text and _FORBIDS.match(plain_key(text)))
        for text in _texts(value)
    )


def _texts(root: yaml.Node) -> Iterator[str]:
    waiting = [root]
    seen = set()  # aliases may form a loop
    while waiting:
        if id(node := waiting.pop()) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, yaml.ScalarNode):
            yield node.value
        elif isinstance(node, yaml.MappingNode):
            waiting += (part for pair in node.value for part in pair)
        else:
            waiting += node.value


def guard_lines(text: str, guards: frozenset[str]) -> set[str]:
    """The lines that may be part of a guard, in a file that need not be valid."""
    lines = set()
    for block in re.split(r"\n(?=\w)", re.sub(r"(?m)(^|\s)#.*", "", text)):
        keys = re.findall(r"""(?<![\w-])([\w-]++)["']?[ \t]*(?:[:=]|$)""", block, re.MULTILINE)
        if _RULE.search(block) or any(resembles(key, guards) for key in set(keys)):
            lines |= {line.rstrip() for line in block.splitlines() if line.strip()}
    return lines
