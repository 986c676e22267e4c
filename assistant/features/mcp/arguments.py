"""Fitting a model's arguments to a tool's schema. Models send "10" for 10, and servers refuse."""

from contextlib import suppress
from typing import Any

import msgspec

from assistant.core.messages import Json

MAX_DEPTH = 20  # a schema may refer to itself
_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}


def fit(arguments: Json, schema: Json) -> Json:
    """What fits already, or cannot be made to, stays as it is."""
    return dict(_fit(arguments, schema, schema, MAX_DEPTH))


def _fit(value: Any, schema: Any, root: Json, depth: int) -> Any:
    choices = _choices(schema, root, depth)
    for spelling in _spellings(value):
        if matching := [choice for choice in choices if _allows(choice, spelling)]:
            is_clear = len(matching) == 1
            return _fit_inside(spelling, matching[0], root, depth - 1) if is_clear else spelling
    return value


def _fit_inside(value: Any, schema: Json, root: Json, depth: int) -> Any:
    if isinstance(value, list):
        return [_fit(item, schema.get("items"), root, depth) for item in value]
    if not isinstance(value, dict) or not isinstance(known := schema.get("properties"), dict):
        return value

    def is_left_out(name: str) -> bool:
        """Models often send null for "not given"."""
        if value[name] is not None or name in (schema.get("required") or ()):
            return False
        return not any(_allows(choice, None) for choice in _choices(known.get(name), root, depth))

    return {
        name: _fit(item, known.get(name), root, depth)
        for name, item in value.items()
        if not is_left_out(name)
    }


def _spellings(value: Any) -> list[Any]:
    """The value, and then what else may have been meant by it."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            parsed = msgspec.json.decode(value.lower() if value in ("True", "False") else value)
            return [value, parsed, [value]]
        return [value, [value]]
    if type(value) is float and value.is_integer():
        return [value, int(value), [value]]
    if type(value) is int:
        return [value, str(value), [value]]
    return [value]


def _choices(schema: Any, root: Json, depth: int) -> list[Json]:
    """The plain schemas that this one stands for. `{}` allows anything."""
    if not isinstance(schema, dict) or depth <= 0:
        return [{}]
    if isinstance(reference := schema.get("$ref"), str):
        target: Any = root
        for key in reference.split("/")[1:]:
            target = target.get(key) if isinstance(target, dict) else None
        return _choices(target, root, depth - 1)
    options = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
    if isinstance(options, list) and "type" not in schema:
        return [choice for option in options for choice in _choices(option, root, depth // 2)]
    return [schema]


def _allows(schema: Json, value: Any) -> bool:
    names = schema.get("type") or list(_TYPES)
    names = names if isinstance(names, list) else [names]
    return any(type(value) in _TYPES.get(str(name), ()) for name in names)
