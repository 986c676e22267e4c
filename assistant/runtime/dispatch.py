"""What clients can ask of the runtime.

The method `jobs.list` is the function `list_` (or `list`) in `jobs.py`. It takes the runtime and
the request's parameters, may be async, and returns anything that JSON can hold. A module is
imported when it is first called.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from assistant import discover
from assistant.core.errors import UsageError
from assistant.core.messages import Json

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime

_Int = Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)]  # what SQLite can hold
_PLAIN: dict[str, Any] = {"str": str, "int": _Int, "list[int]": list[_Int], "list[str]": list[str]}


async def call(runtime: Runtime, method: str, params: Json) -> Any:
    group, _, name = method.partition(".")
    function = None
    if group in discover.module_names(__name__) and not name.startswith("_"):
        module = import_module(f"{__name__}.{group}")
        function = getattr(module, f"{name}_", None) or getattr(module, name, None)
    if not inspect.isfunction(function) or function.__module__ != f"{__name__}.{group}":
        raise UsageError(f"There is no method {method}.")
    check(method, function, params)
    result = function(runtime, **params)
    return await result if inspect.isawaitable(result) else result


def check(method: str, function: Callable[..., Any], params: Json) -> None:
    """The parameters after its first, and their plain types, which may be annotated as text."""
    try:
        inspect.signature(function).bind(None, **params)
    except TypeError as error:
        raise UsageError(f"{method}: {error}") from None
    for name, value in params.items():
        kind = function.__annotations__.get(name)
        written = kind.__name__ if isinstance(kind, type) else str(kind)
        if kind and (wanted := _PLAIN.get(written.removesuffix(" | None"))):
            try:
                msgspec.convert(value, wanted | None if written.endswith("None") else wanted)
            except msgspec.ValidationError as error:
                raise UsageError(f"{method}: `{name}`: {error}.") from None
