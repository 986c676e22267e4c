"""Paths, conditions and templates over a run's values. None of them runs code."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from types import NoneType
from typing import Any

from msgspec import Struct

from assistant.core.messages import Json
from assistant.runtime.structured import find_json

NAME = r"[\w-]{1,60}"
PATH = rf"{NAME}(?:\.{NAME})*"
_PLACEHOLDER = re.compile(rf"\{{\{{\s*({PATH})\s*\}}\}}")
_EXPRESSION = re.compile(r"""(?!(["'])[^"']*\1$).*(\s(and|or)\s|&&|\|\||=)""", re.IGNORECASE)
# Text that counts as false, also in a model's words: "No, it is not urgent."
_FALSE = re.compile(r"|0|\[\]|(false|no|none|null)[*_ ]*([.,;:!\n–—].*|- .*)?", re.DOTALL)


def root(path: str) -> str:
    return path.partition(".")[0]


def structured(value: Any) -> Any:
    """Text that holds JSON, as that JSON: a list need not have come with a schema."""
    if isinstance(value, str):
        with suppress(ValueError):
            return find_json(value)
    return value


def look_up(values: Json, path: str) -> Any:
    """The value at `key.field.field`, or None. A field of a list is that field of each item."""

    def field(value: Any, name: str) -> Any:
        if isinstance(value := structured(value), list):
            return [field(item, name) for item in value if item is not None]
        return value.get(name) if isinstance(value, dict) else None

    key, *names = path.split(".")
    value = values.get(key)
    for name in names:
        value = field(value, name)
    return value


def as_text(value: Any) -> str:
    """Text as it is, a list of texts as paragraphs, and anything else as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and all(isinstance(item, str | None) for item in value):
        return "\n\n".join(filter(None, value))
    return json.dumps(value, ensure_ascii=False)


def _normalized(value: Any) -> str:
    return as_text(value).strip(" \t\r\n*_`'\"").rstrip(".*").casefold()


def _is_true(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and all(item is not False and item is not None for item in value)
    return not _FALSE.fullmatch(_normalized(value)) if isinstance(value, str) else bool(value)


class Condition(Struct):
    path: str
    negated: bool
    equals: str | None

    @classmethod
    def parse(cls, text: str) -> "Condition":
        found = re.fullmatch(rf"(not\s+)?({PATH})\s*(?:([=!])=\s*(\S.*))?", text.strip())
        if not found or _EXPRESSION.match(found[4] or ""):
            raise ValueError(
                f"cannot read the condition {text!r}; write KEY, not KEY, KEY == VALUE or "
                "KEY != VALUE. Give several as a list, and quote a value with `and`, `or` or `=`"
            )
        negated = bool(found[1]) != (found[3] == "!")
        return cls(found[2], negated, found[4] and found[4].strip("'\""))

    def holds(self, values: Json) -> bool:
        """Raises ValueError for a field of prose, where any answer would be a guess."""
        key = root(self.path)
        if "." in self.path and isinstance(structured(values.get(key)), str):
            raise ValueError(f"`{key}` is not JSON, so there is no `{self.path}`.")
        value = look_up(values, self.path)
        if self.equals is None:
            # A check of no items has found no fault.
            vacuous = "." in self.path and values.get(key) == []
            return (vacuous or _is_true(value)) != self.negated
        same = _normalized(value) == _normalized(self.equals)
        if isinstance(value, float | int) and not isinstance(value, bool):
            same = value == structured(self.equals)  # 1.0 is 1
        return same != self.negated


def placeholders(template: Any) -> Iterator[str]:
    """The paths in `{{ }}` anywhere in a value."""
    if isinstance(template, str):
        yield from _PLACEHOLDER.findall(template)
    elif isinstance(template, list | dict):
        for part in template.values() if isinstance(template, dict) else template:
            yield from placeholders(part)


def fill(template: Any, values: Json) -> Any:
    """What is filled in is not read again, so a value that holds `{{ }}` stays as it is."""

    def text(found: re.Match[str]) -> str:
        value = look_up(values, found[1])
        in_no_item = (
            "." in found[1] and isinstance(value, list) and set(map(type, value)) == {NoneType}
        )
        if (value is None or in_no_item) and root(found[1]) in values:
            raise ValueError(f"`{found[1]}` has no value")
        return as_text(value)

    def items(part: Any) -> list[Any]:
        """In a list, a placeholder for a list stands for its items."""
        found = _PLACEHOLDER.fullmatch(part) if isinstance(part, str) else None
        value = found and structured(look_up(values, found[1]))
        return value if isinstance(value, list) and None not in value else [fill(part, values)]

    if isinstance(template, dict):
        return {key: fill(part, values) for key, part in template.items()}
    if isinstance(template, list):
        return [item for part in template for item in items(part)]
    return _PLACEHOLDER.sub(text, template) if isinstance(template, str) else template
