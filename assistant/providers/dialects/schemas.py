"""A tool's JSON Schema in a form that every provider takes.

MCP servers bring schemas that OpenAI and Gemini reject, and one such tool fails every request.
The rewritten schema only guides the model; the tool still checks its input itself.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from assistant.core.messages import Json, encode

MAX_REFERENCES = 200  # written out in one schema
MAX_DEPTH = 20
_CHOICES = ("anyOf", "oneOf", "allOf")
_KEPT = {
    *("type", "title", "description", "default", "enum", "format", "pattern", "required"),
    *("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"),
}


def portable(schema: Json) -> Json:
    """The result is shared, so do not change it."""
    return _portable(encode(schema))


@lru_cache(maxsize=512)
def _portable(encoded: bytes) -> Json:
    root = msgspec.json.decode(encoded)
    schema = _Rewriter(root).rewrite(root, (), 0)
    properties = schema.get("properties", {})
    for choice in _CHOICES:  # the top must be one plain object
        for option in schema.pop(choice, []):
            properties = option.get("properties", {}) | properties
    schema.pop("enum", None)
    return schema | {"type": "object", "properties": properties}


def for_answer(schema: Json | None) -> Json | None:
    """An answer's schema, if an API can be left to hold the model to it.

    It is not rewritten, since the model could then write nothing that was dropped from it. For the
    same reason, every object in it must list its properties.
    """
    if not schema or schema.get("type") != "object" or any(key in schema for key in _CHOICES):
        return None
    if not all(part.get("properties") for part in _objects(schema)):
        return None
    return {key: value for key, value in schema.items() if key != "$schema"}


def is_strict(schema: Json) -> bool:
    """Whether OpenAI can enforce it: no object has optional or further properties."""
    return all(
        part.get("additionalProperties") is False
        and set(part.get("required", [])) == set(part["properties"])
        for part in _objects(schema)
    )


def _objects(value: Any) -> Iterator[Json]:
    """Each part of a schema that describes an object."""
    if isinstance(value, dict):
        kind = value.get("type")
        if kind == "object" or (isinstance(kind, list) and "object" in kind):
            yield value
        value = list(value.values())
    for inner in value if isinstance(value, list) else []:
        yield from _objects(inner)


class _Rewriter:
    def __init__(self, root: Json) -> None:
        self.root = root
        self.references = 0

    def rewrite(self, schema: Any, inside: tuple[str, ...], depth: int) -> Json:
        """`inside` lists the references that led here."""
        if not isinstance(schema, dict) or depth > MAX_DEPTH:
            return {}
        if isinstance(reference := schema.get("$ref"), str):
            self.references += 1
            endless = reference in inside or self.references > MAX_REFERENCES
            target = {"type": "object"} if endless else self._look_up(reference)
            beside = {key: value for key, value in schema.items() if key != "$ref"}
            return self.rewrite(target | beside, (*inside, reference), depth + 1)

        def inner(value: Any) -> Json:
            return self.rewrite(value, inside, depth + 1)

        result = {key: value for key, value in schema.items() if key in _KEPT}
        if "const" in schema:
            result["enum"] = [schema["const"]]
        for choice in _CHOICES:
            if isinstance(schema.get(choice), list):
                result[choice] = [inner(option) for option in schema[choice]]
        if isinstance(schema.get("properties"), dict):
            result["properties"] = {k: inner(v) for k, v in schema["properties"].items()}
        if "additionalProperties" in schema:
            extra = schema["additionalProperties"]
            result["additionalProperties"] = extra if isinstance(extra, bool) else inner(extra)
        if "items" in schema or "array" in str(schema.get("type")):
            result["items"] = inner(schema.get("items"))
        required = result.pop("required", None)
        names = required if isinstance(required, list) else []
        if known := [name for name in result.get("properties", {}) if name in names]:
            result["required"] = known
        return result

    def _look_up(self, reference: str) -> Json:
        target: Any = self.root if reference.startswith("#") else None
        try:
            for step in reference.split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                target = target[int(key) if isinstance(target, list) else key]
        except (LookupError, TypeError, ValueError):
            return {}
        return target if isinstance(target, dict) else {}
