"""A tool is a function: its signature is the schema and its docstring is what the model reads."""

import asyncio
import copy
import inspect
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, Literal, get_type_hints

import msgspec

from assistant.core.errors import ToolError, UsageError
from assistant.core.messages import Json, ToolResult, ToolSpec, encode

# read      changes nothing: runs beside other reads, and again after a crash
# delegate  hands work to another session, which keeps its own state: treated like a read
# local     sandboxed or undoable: starts at most once
# outside   reaches the world: starts at most once, after the journal is on disk
Effect = Literal["read", "delegate", "local", "outside"]

# What undo can do about a call. The gate asks before one that is "impossible".
# recorded    the tool puts its inverse in the record of changes
# needless    it changes nothing of the owner's, or only through calls that pass the gate
# reported    it has no inverse, and the owner vouches for it; undo names what it says it changed
# impossible  it has no inverse; undo names it
Undo = Literal["recorded", "needless", "reported", "impossible"]


class Tool:
    """A first parameter named `ctx` receives the caller's context and is not in the schema.

    `question`, or `question(input)`, heads its card in plain words, such as "Send this mail?".
    `needs(ctx, input)` tells the gate what a call would touch; without it every call asks.
    `preview(ctx, input)` gives the (text, language) that the owner is asked to approve.
    `warnings(ctx, input)` gives sentences that join the reason, if the owner is asked.
    A `strict` tool refuses an argument that it does not know; any other ignores it.
    With a ready-made `schema`, the function gets the input as keywords, unchecked.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        name: str | None = None,
        *,
        question: str | Callable[[Json], str] = "",
        effect: Effect | Callable[[Json], Effect] = "outside",
        undo: Undo | Callable[[Any, Json], Undo] | None = None,  # by default, from the effect
        needs: Callable[[Any, Json], Sequence[Any]] | None = None,
        preview: Callable[[Any, Json], tuple[str, str] | Awaitable[tuple[str, str]]] | None = None,
        warnings: Callable[[Any, Json], Awaitable[list[str]]] | None = None,
        listed: bool = True,  # whether it is in the prompt
        strict: bool = False,
        description: str | None = None,
        schema: Json | None = None,
    ) -> None:
        if schema is None and not hasattr(function, "__name__"):
            raise UsageError(f"A tool is a function or a method, not {function!r}. Wrap it in one.")
        self.function = function
        self.name = name or function.__name__
        self.question = question
        self.needs = needs
        self.preview = preview
        self.warnings = warnings
        self.listed = listed
        self.strict = strict
        self._effect = effect
        self._description = description
        self._schema = schema
        self._undo = undo

    def needing(self, needs: Callable[[Any, Json], Sequence[Any]]) -> "Tool":
        """A copy of a program's own tool, with these needs unless it states its own."""
        copied = copy.copy(self)
        copied.needs = self.needs or needs
        copied._undo = self._undo or "reported"
        return copied

    def effect(self, input: Json) -> Effect:
        return self._effect(input) if callable(self._effect) else self._effect

    def undo(self, ctx: Any, input: Json) -> Undo:
        if self._undo:
            return self._undo(ctx, input) if callable(self._undo) else self._undo
        return "needless" if self.effect(input) in ("read", "delegate") else "impossible"

    @cached_property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(self.function).parameters)

    @cached_property
    def _model(self) -> Any:
        from pydantic import Field, create_model

        hints = get_type_hints(self.function, localns={"Context": Any}, include_extras=True)
        # Under aliases, so that a parameter may be called `json` or `schema`.
        fields: dict[str, Any] = {
            f"p_{name}": (
                hints.get(name, Any),
                Field(... if p.default is p.empty else p.default, alias=name),
            )
            for name, p in self._parameters.items()
            if name != "ctx" and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
        }
        return create_model(self.name, **fields)

    @cached_property
    def spec(self) -> ToolSpec:
        if self._schema is not None:
            return ToolSpec(self.name, self._description or "", self._schema)
        from docstring_parser import parse

        docs = parse(self.function.__doc__ or "")
        schema = _lean(self._model.model_json_schema())
        for param in docs.params:
            if param.arg_name in schema["properties"] and param.description:
                schema["properties"][param.arg_name]["description"] = _unwrap(param.description)
        return ToolSpec(self.name, self._description or _unwrap(docs.description or ""), schema)

    @cached_property
    def usage(self) -> str:
        """The spec in one short line. `?` marks an optional parameter."""
        schema = self.spec.schema
        parameters = []
        for name, part in schema.get("properties", {}).items():
            optional = "" if name in schema.get("required", ()) else "?"
            about = f" ({part['description']})" if "description" in part else ""
            parameters.append(f"{name}{optional}: {_type_name(part)}{about}")
        return f"{self.name}({', '.join(parameters)}) {self.spec.description}".rstrip()

    def arguments(self, input: Json) -> Json:
        """The input as the function will get it, with defaults. Raises ToolError if it is wrong."""
        if self._schema is not None:
            return input
        from pydantic import ValidationError

        # Models often send null for "not given".
        required = {name for name, p in self._parameters.items() if p.default is p.empty}
        given = {k: value for k, value in input.items() if value is not None or k in required}
        if self.strict and (unknown := [key for key in given if key not in self._parameters]):
            raise self._bad_arguments(f"{key}: No such parameter" for key in unknown)
        try:
            fields = self._model.model_validate(given)
            return {name.removeprefix("p_"): value for name, value in fields}
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()
            )
            raise self._bad_arguments(faults) from None

    def _bad_arguments(self, faults: Iterable[str]) -> ToolError:
        return ToolError(f"Bad arguments for {self.name}: {'; '.join(faults)}\nUse: {self.usage}")

    async def run(self, ctx: Any, input: Json) -> ToolResult:
        context = [ctx] if "ctx" in self._parameters else []
        if inspect.iscoroutinefunction(self.function):
            value = await self.function(*context, **self.arguments(input))
        else:
            value = await asyncio.to_thread(self.function, *context, **self.arguments(input))
        if isinstance(value, ToolResult):
            return value
        if not isinstance(value, str):
            value = encode(msgspec.to_builtins(value, enc_hook=_plain)).decode()
        return ToolResult(value)


def tool(name: str | None = None, **options: Any) -> Callable[[Callable[..., Any]], Tool]:
    """Make a Tool of a function. The options are Tool's."""
    return lambda function: Tool(function, name, **options)


def _plain(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


def _unwrap(text: str) -> str:
    return " ".join(text.split())


def _type_name(schema: Json) -> str:
    if "enum" in schema:
        return "|".join(map(str, schema["enum"]))
    if "anyOf" in schema:
        return "|".join(map(_type_name, schema["anyOf"]))
    if schema.get("items"):
        return f"[{_type_name(schema['items'])}]"
    return str(schema.get("type", "object" if "$ref" in schema else "any"))


def _lean(schema: Any) -> Any:
    """Drop what costs tokens and tells the model nothing: titles, and null for "optional"."""
    if isinstance(schema, list):
        return [_lean(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    lean = {}
    for key, value in schema.items():
        if key in ("properties", "$defs"):
            lean[key] = {name: _lean(part) for name, part in value.items()}
        elif key != "title" and (value or key != "default"):
            lean[key] = _lean(value)
    options = [option for option in lean.get("anyOf", []) if option != {"type": "null"}]
    if len(options) == 1 and "default" in schema:
        del lean["anyOf"]
        lean |= options[0]
    return lean
