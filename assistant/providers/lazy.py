"""Importing only the part of a package that is used.

`import anthropic` loads 3,800 modules, nearly all of them types that we never touch.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any

_FROM_IMPORT = re.compile(r"^from (\.[\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
_NAME = re.compile(r"(\w+)(?: as (\w+))?")

# Set in Yabby's own processes. Another program gets the package whole, since it may enter the
# package's import cycles from an end that only the `__init__` makes safe.
allowed = False


def defer(package: str) -> None:
    """Make each `from .x import y` of the package's `__init__` wait until `y` is asked for.

    Asking for anything else runs the `__init__` after all, so every user of the package gets
    what they would have got.
    """
    if not allowed or package in sys.modules:
        return
    module, loader = _not_yet_run(package)
    origins = {
        alias or name: (origin, name)
        for origin, names in _FROM_IMPORT.findall(loader.get_source(package) or "")
        for name, alias in _NAME.findall(names)
    }

    def look_up(name: str) -> object:
        if find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        if name in origins:
            origin, original = origins[name]
            setattr(module, name, getattr(import_module(origin, package), original))
            return getattr(module, name)
        return _from_whole(module, loader, name)

    vars(module)["__getattr__"] = look_up
    sys.modules[package] = module


def defer_until_called(module_name: str, function: str) -> None:
    """Let others import the function, but run its module only when it is called.

    Asking for anything else runs the module too.
    """
    if not allowed or module_name in sys.modules:
        return
    module, loader = _not_yet_run(module_name)

    def call(*args: object, **options: object) -> object:
        return _from_whole(module, loader, function)(*args, **options)

    vars(module)[function] = call
    vars(module)["__getattr__"] = partial(_from_whole, module, loader)
    sys.modules[module_name] = module


@contextmanager
def without(module_name: str) -> Iterator[None]:
    """Within the block, importing this optional module fails as if it were not installed."""
    if not allowed or module_name in sys.modules:
        yield
        return
    sys.modules[module_name] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[module_name]


def _not_yet_run(name: str) -> tuple[ModuleType, SourceFileLoader]:
    spec = find_spec(name)
    assert spec and isinstance(spec.loader, SourceFileLoader)
    return module_from_spec(spec), spec.loader


def _from_whole(module: ModuleType, loader: SourceFileLoader, name: str) -> Any:
    """Run a deferred module after all, unless a tool only probes it for a private name."""
    is_probe = name.startswith("_") and name not in ("__all__", "__version__")
    if not is_probe and vars(module).pop("__getattr__", None):
        loader.exec_module(module)
    return object.__getattribute__(module, name)
