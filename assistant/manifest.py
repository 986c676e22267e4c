"""How a feature declares itself, and how its parts are found. It imports nothing heavy.

A feature is a package with a `manifest.py` that holds `FEATURE = Feature(...)`. Its other parts are
found by their file names. Each is optional, and is imported only when it is needed:

    config.py       its keys in config.yaml: a `FeatureConfig`           when settings are read
    tables.py       `STORES`: what it stores, and the bounds of that     to forget, prune or back up
    migrations/     `NNN_name.sql` files that make and change them       when the schema moves
    tools.py        every `Tool` in it is offered to the model           for the first turn
    slash.py        every `Command` in it works in the app and chats     for the first slash command
    plugin.py       a `Plugin`, whose hooks are in `runtime/plugin.py`   when a hook is first due
    background.py   `async def serve(runtime)`, for as long as it likes  once a daemon has started
    api.py          the calls that clients may make, and their types     by those clients
    methods.py      the class that answers those calls                   for the first call
    cli.py          a `yabby` command, named in the manifest             when it is run
    view.py         what it shows in the terminal app                    when it is shown

`tools`, `slash`, `plugin` and `background` may each be a folder of modules instead of one file.

`view.py` may hold a tab of its own: a `View` called after the feature, placed by the manifest. It
may also add to the built-in tabs, with subclasses of these from `tui/views/sections.py`:

    TodaySection         rows that are broken or come next, and figures for the summary
    ConnectionsSection   a group of connections, and the ways to add one
    PermissionsSection   a group of things that may run without asking

Each kind of row is a subclass of `Row[DATA]`, and draws its own details.

A package from outside has the same shape. It names itself in the entry point group `yabby.plugins`,
and none of its code is loaded until the owner lists it under `plugins` in config.yaml.
"""

import os
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from assistant.core.errors import ConfigError

T = TypeVar("T")
ENTRY_POINT_GROUP = "yabby.plugins"


class Feature:
    """What must be known of a feature before any of its code is loaded."""

    package = ""  # set when the manifest is read

    def __init__(
        self,
        *,
        requires: Sequence[str] = (),
        commands: Mapping[str, str] | None = None,
        methods: Mapping[str, str] | None = None,
        view: int | None = None,
        undoes: Mapping[str, str] | None = None,
        gateways: Mapping[str, str] | None = None,
        switched_on_by: Sequence[str] = (),
    ) -> None:
        """
        requires: the features whose code it imports.
        commands: for each `yabby NAME`, the module that holds it, such as `{"jobs": "cli"}`.
        methods: for each group of calls, the module that answers, such as `{"jobs": "methods"}`.
        view: the place of its view among the app's tabs; see `tui/views/__init__.py`.
        undoes: for each kind of change that it records, the module that holds its `Kind`.
        gateways: for each chat service, the module that declares it; see `gateways/service.py`.
        switched_on_by: fields of its config; its plug-in is not loaded until one of them is set.
        """
        self.requires = requires
        self.commands = commands or {}
        self.methods = methods or {}
        self.view = view
        self.undoes = undoes or {}
        self.gateways = gateways or {}
        self.switched_on_by = switched_on_by

    @property
    def name(self) -> str:
        return self.package.rpartition(".")[2]

    @cached_property
    def folder(self) -> Path:
        return Path(import_module(self.package).__path__[0])

    @cached_property
    def _parts(self) -> set[str]:
        return {name.removesuffix(".py") for name in os.listdir(self.folder)}

    def has(self, part: str) -> bool:
        return part in self._parts

    def load(self, part: str) -> ModuleType:
        return import_module(f"{self.package}.{part}")

    def modules(self, part: str) -> list[ModuleType]:
        """A part's one module, or those in its folder. None if the feature has no such part."""
        if not self.has(part):
            return []
        module = self.load(part)
        if not hasattr(module, "__path__"):
            return [module]
        return [self.load(f"{part}.{name}") for name in module_names(module.__path__[0])]

    def instances(self, part: str, kind: type[T]) -> list[T]:
        """The values of this kind that a part holds, such as the tools in `tools.py`."""
        values = (value for module in self.modules(part) for value in vars(module).values())
        return list(dict.fromkeys(value for value in values if isinstance(value, kind)))

    def subclasses(self, part: str, base: type[T]) -> list[type[T]]:
        """The subclasses of `base` that a part defines, such as the `Plugin` in `plugin.py`."""
        return [kind for module in self.modules(part) for kind in defined_in(module, base)]


def defined_in(module: ModuleType, base: type[T]) -> list[type[T]]:
    """The subclasses of `base` that a module defines, rather than imports."""
    classes = (value for value in vars(module).values() if isinstance(value, type))
    return [kind for kind in classes if base in kind.__mro__ and kind.__module__ == module.__name__]


def module_names(folder: str | Path) -> list[str]:
    """The modules in a folder, but for those whose name starts with an underscore."""
    files = os.listdir(folder)
    return sorted(name[:-3] for name in files if name.endswith(".py") and name[0] not in "_.")


def read_manifest(package: str) -> Feature:
    feature: Feature = import_module(f"{package}.manifest").FEATURE
    feature.package = package
    return feature


@cache
def shipped() -> tuple[Feature, ...]:
    """The built-in parts, each folder of `assistant/features` by name, and the gateways."""
    here = Path(__file__).parent
    folders = sorted(path.parent.name for path in here.glob("features/*/manifest.py"))
    packages = ["assistant.builtin", *(f"assistant.features.{name}" for name in folders)]
    if (here.parent / "gateways/manifest.py").exists():
        packages.append("gateways")
    features = tuple(read_manifest(package) for package in packages)
    check_requirements(features)
    return features


def check_requirements(features: Sequence[Feature]) -> None:
    """A missing feature may be a guard, such as the cap on spending, so nothing runs without it."""
    present = {feature.name for feature in features}
    for feature in features:
        for name in feature.requires:
            if name not in present:
                raise ConfigError(
                    f"The feature {feature.name} requires {name}, whose folder is missing. "
                    "Put it back, or install Yabby again."
                )


_outside: dict[str, Feature] = {}


def outside(name: str) -> Feature:
    """The feature that an installed package offers under this name. This runs its manifest.

    Raises LookupError if there is none.
    """
    if name not in _outside:
        from importlib.metadata import entry_points  # slow, and needless without plug-ins

        offered = {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
        if name not in offered:
            installed = ", ".join(sorted(offered)) or "none"
            raise LookupError(f"no installed package offers `{name}` (installed: {installed})")
        _outside[name] = read_manifest(offered[name])
    return _outside[name]


def loaded() -> tuple[Feature, ...]:
    """The shipped features, and those from outside that this process has been told to load."""
    return (*shipped(), *_outside.values())
