"""Answers that must be JSON of a given shape: asked for, checked, and asked for again."""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

from msgspec.structs import replace

from assistant.core.errors import EndTurn, UsageError
from assistant.core.events import Marked, NoteAdded
from assistant.core.messages import Json, ModelRequest, Reply
from assistant.core.middleware import Middleware, ModelHandler
from assistant.core.turn import Turn

MAX_RETRIES = 2
_STRING = r'"(?:[^"\\]|\\.)*+"?'
_FENCED = re.compile(r"```(?i:json)?\s*+(.*?)```", re.DOTALL)
_OPENING = re.compile(r"\{|\[(?![\d\s,x]*+\])")  # in prose, [1] and [ ] are not lists
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}}]", re.DOTALL)
_LOOSE_TOKEN = re.compile(rf"{_STRING}|True|False|None|,(?=\s*+[\]}}])", re.DOTALL)
_SPELLINGS = {"True": "true", "False": "false", "None": "null", ",": ""}


def instructions(schema: Json) -> str:
    return f"Your final answer must be only JSON that fits this schema:\n{json.dumps(schema)}"


def checker(schema: Json, mend: bool = False) -> Callable[[Any], Any]:
    """A function that gives back a value that fits, or raises ValueError, saying where.

    With `mend`, it first repairs those of a model's mistakes that have only one reading.
    """
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    kind = jsonschema.validators.validator_for(schema)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise UsageError(f"That is not a JSON schema: {error.message}") from None
    validator = kind(schema, registry=Registry())  # an empty one: a $ref is never fetched

    def check(value: Any) -> Any:
        try:
            if mend:
                value = _repaired(value, list(validator.iter_errors(value)))
            fault = jsonschema.exceptions.best_match(validator.iter_errors(value))
        except Unresolvable as error:
            raise UsageError(f"The schema refers to {error.ref}, which it lacks.") from None
        if fault:
            raise ValueError(f"{fault.json_path}: {fault.message[:300]}")
        return value

    return check


def reader(schema: Json) -> Callable[[str], Any]:
    """A function from a model's reply to the value that fits, or ValueError."""
    check = checker(schema, mend=True)
    choices = [own.lower() for own in schema.get("enum", ()) if isinstance(own, str)]

    def read(text: str) -> Any:
        word = text.strip(" \n.*`")  # a choice often comes without its quotes
        return check(word) if word.lower() in choices else find_json(text, check)

    return read


def _repaired(value: Any, faults: list[Any]) -> Any:
    """Unquotes "true" and "3", respells a choice, unwraps {"items": [...]} and drops a null."""
    whole: Any = [value]
    for fault in faults:
        path: list[Any] = [0, *fault.absolute_path]
        *parents, last = path
        holder = reduce(getitem, parents, whole)
        given = fault.instance
        if "propertyNames" in fault.schema_path:  # the fault is in a key, not at this place
            continue
        if given is None and isinstance(holder, dict):
            holder.pop(last, None)
        elif isinstance(given, str) and fault.validator == "type":
            with suppress(ValueError):
                holder[last] = _load(given)
        elif isinstance(given, str) and fault.validator == "enum":
            same = [own for own in fault.validator_value if str(own).lower() == given.lower()]
            holder[last] = same[0] if len(same) == 1 else given
        elif isinstance(given, dict) and fault.validator_value == "array" and not parents:
            fields = [own for own in given.values() if own != "array"]  # it may echo the schema
            holder[last] = fields[0] if len(fields) == 1 and isinstance(fields[0], list) else given
    return whole[0]


def find_json(text: str, check: Callable[[Any], Any] = lambda value: value) -> Any:
    """The JSON in a reply that passes `check`. Models like to wrap it in a fence or in prose.

    Of two that differ, neither is taken: one may be an example, or quoted from the work.
    """
    with suppress(json.JSONDecodeError, RecursionError):
        return check(json.loads(text, parse_constant=_finite, parse_float=_finite))
    text = text.rpartition("</think>")[2] or text
    found = []
    faults = []
    for candidate in dict.fromkeys([*_FENCED.findall(text), *_bracketed(text), text]):
        try:
            value = _load(candidate)
        except ValueError:
            continue
        try:
            found.append(check(value))
        except ValueError as error:
            faults.append(error)
    if not found:
        raise faults[-1] if faults else ValueError("it is not JSON")
    if any(value != found[0] for value in found):
        raise ValueError("it holds several JSON values that differ")
    return found[0]


def _bracketed(text: str) -> Iterator[str]:
    """The outermost pairs of brackets. Nothing is taken from inside JSON that was cut off."""
    end = 0
    while opening := _OPENING.search(text, end):
        depth = 0
        for token in _TOKEN.finditer(text, opening.start()):
            depth += (token[0] in "[{") - (token[0] in "]}")
            if not depth:
                break
        else:
            return
        end = token.end()
        yield text[opening.start() : end]


def _load(text: str) -> Any:
    """Also takes trailing commas, line breaks in strings and Python's True, False and None."""
    text = _LOOSE_TOKEN.sub(lambda found: _SPELLINGS.get(found[0], found[0]), text)
    try:
        return json.loads(text, strict=False, parse_constant=_finite, parse_float=_finite)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not JSON")
    return number


class StructuredOutput(Middleware):
    def __init__(self, schema: Json, read: Callable[[str], Any] | None = None) -> None:
        self.schema = schema
        self.read = read or reader(schema)

    async def wrap_model_call(self, request: ModelRequest, handler: ModelHandler) -> Reply:
        if request.purpose == "turn":
            request = replace(request, output_schema=self.schema)
        return await handler(request)

    async def after_agent(self, turn: Turn) -> None:
        so_far = turn.conversation.turn
        if not so_far or turn.conversation.needs_reply:
            return
        try:
            value = self.read(so_far.text)
        except ValueError as error:
            if sum(mark.name == "output_retry" for mark in so_far.marks) >= MAX_RETRIES:
                raise EndTurn(f"The answer does not fit the schema: {error}", "failed") from None
            again = f"That does not fit the schema: {error}. Answer again with only the JSON."
            turn.record(Marked("output_retry"), NoteAdded(again, needs_reply=True))
        else:
            turn.record(Marked("output", {"value": value}))
