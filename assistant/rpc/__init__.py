"""The calls that clients make over the socket, with their types. Standard library only.

A group of calls is a Protocol. The modules here hold the built-in groups, and a feature's `api.py`
holds its own:

    @rpc.group("inbox")
    class InboxApi(Protocol):
        async def list_(self, limit: int = 100) -> list[Item]:
            ...  # on the wire, this is `inbox.list`

The daemon answers with a class that derives from it. A client passes the method itself, as in
`client.call(InboxApi.list_, limit=5)`, so mypy checks both ends against the one declaration.
Parameters and results are what JSON can hold: plain values, lists and TypedDicts.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from types import FunctionType
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
Api = TypeVar("Api", bound=type)

Method: TypeAlias = Callable[Concatenate[Any, P], Awaitable[R]]

# Every method that has been declared so far, by its name on the wire.
declared: dict[str, FunctionType] = {}
_wire_names: dict[object, str] = {}


def group(name: str) -> Callable[[Api], Api]:
    """Declare the public methods of a Protocol as the calls `name.METHOD`."""

    def declare(api: Api) -> Api:
        for attribute, method in vars(api).items():
            if isinstance(method, FunctionType) and not attribute.startswith("_"):
                wire_name = f"{name}.{attribute}".removeprefix(".").removesuffix("_")
                declared[wire_name] = method
                _wire_names[method] = wire_name
        return api

    return declare


def on_the_wire(
    method: Callable[..., object], args: Sequence[object], keywords: Mapping[str, object]
) -> tuple[str, dict[str, Any]]:
    """A call's name, and all its arguments by name."""
    names = method.__code__.co_varnames[1:]
    return _wire_names[method], dict(zip(names, args, strict=False)) | dict(keywords)
