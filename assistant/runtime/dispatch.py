"""Answering a client's call: finding the feature's handler, and checking the parameters."""

import inspect
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Annotated, Any, get_type_hints

import msgspec

from assistant import rpc
from assistant.core.errors import UsageError
from assistant.core.messages import Json
from assistant.manifest import defined_in
from assistant.runtime.runtime import Runtime

_StorableInt = Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)]  # what SQLite can hold
_BOUNDED: dict[object, object] = {
    int: _StorableInt,
    int | None: _StorableInt | None,
    list[int]: list[_StorableInt],
    list[int] | None: list[_StorableInt] | None,
}


async def call(runtime: Runtime, method: str, params: Json) -> Any:
    group = method.partition(".")[0]
    for feature in runtime.features:
        if group not in feature.methods:
            continue
        module = feature.load(feature.methods[group])
        if declared := rpc.declared.get(method):
            check(method, declared, params)
            handler: object = runtime.service(_handler_class(module, declared))
            return await getattr(handler, declared.__name__)(**params)
    raise UsageError(f"There is no method {method}.")


def check(method: str, function: Callable[..., Any], params: Json) -> None:
    """Raise UsageError unless the parameters fit those that follow the function's first."""
    signature, types = _parameters(function)
    try:
        signature.bind(None, **params)
    except TypeError as error:
        raise UsageError(f"{method}: {error}") from None
    for name in params.keys() & types.keys():
        try:
            msgspec.convert(params[name], _BOUNDED.get(types[name], types[name]))
        except msgspec.ValidationError as error:
            raise UsageError(f"{method}: `{name}`: {error}.") from None


@cache
def _parameters(function: Callable[..., Any]) -> tuple[inspect.Signature, dict[str, Any]]:
    return inspect.signature(function), get_type_hints(function, include_extras=True)


@cache
def _handler_class(module: ModuleType, declared: Callable[..., Any]) -> type:
    """The module's class that derives from the API in which a method is declared."""
    classes = defined_in(module, object)
    return next(
        kind for kind in classes if any(declared in vars(base).values() for base in kind.__mro__)
    )
