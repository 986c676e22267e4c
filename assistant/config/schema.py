"""The keys of config.yaml. Every one is optional."""

from functools import cache
from typing import Annotated, ClassVar, cast

from msgspec import NODEFAULT, Meta, defstruct, field, structs

from assistant.config.app import App
from assistant.config.document import FeatureConfig, Section
from assistant.config.forms import Folder, Word
from assistant.config.models import ModelName, Provider
from assistant.config.notifications import Notifications
from assistant.config.permissions import Event, HookGroup, Permissions
from assistant.config.prices import Price
from assistant.core.errors import ConfigError
from assistant.manifest import Feature

_WITHOUT_SUMMER = {"EST": "America/New_York", "MST": "America/Denver"}


class Zone(str):
    """An IANA time zone, in any letter case."""

    @classmethod
    def parse(cls, text: str) -> "Zone":
        import zoneinfo

        if meant := _WITHOUT_SUMMER.get(text.strip().upper()):
            raise ValueError(f"{text} has no summer time; name your city's zone, such as {meant}")
        try:
            return cls(zoneinfo.ZoneInfo(text).key)
        except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
            wanted = text.strip().lower().replace(" ", "_")
            names = sorted(zoneinfo.available_timezones())
            if same := next((name for name in names if name.lower() == wanted), None):
                return cls(same)
            raise ValueError(f"{text!r} is no time zone; {_zone_advice(wanted, names)}") from None


def _zone_advice(wanted: str, names: list[str]) -> str:
    """A city is only ever suggested, since two countries may have one of the same name."""
    from difflib import get_close_matches

    by_city = {name.rpartition("/")[2].lower(): name for name in names if "/" in name}
    near = get_close_matches(wanted.rpartition("/")[2], by_city, n=1, cutoff=0.8)
    if near:
        return f"did you mean {by_city[near[0]]}?"
    return "use one like Europe/Berlin, with the largest city that keeps your time"


class Config(Section):
    guards: ClassVar = ("permissions", "hooks", "pretooluse")

    model: ModelName | None = None  # provider/model; default: by the key that is set
    fallback_models: list[ModelName] = []  # tried in order when the model fails
    background_model: ModelName | None = None  # default: the same provider's cheap model
    providers: dict[str, Provider] = {}
    workspace: Folder | None = None  # default: workspace/ in the home folder
    timezone: Zone | None = None  # default: the system's
    max_steps: Annotated[int, Meta(ge=1)] = 100  # model calls in one turn
    permissions: Permissions = field(default_factory=Permissions)
    hooks: dict[Event, list[HookGroup]] = {}  # by event, in Claude Code's shape
    prices: dict[Word, Price] = {}  # by provider/model, over the built-in table
    notifications: Notifications = field(default_factory=Notifications)
    plugins: list[Word] = []  # installed plug-ins to switch on, by name; they run as you
    app: App = field(default_factory=App)


@cache
def whole_config(features: tuple[Feature, ...]) -> type[Config]:
    """`Config`, with the keys of each of these features."""
    parts = feature_configs(features)
    keys = [
        (key.name, key.type, _declaration(key)) for part in parts for key in structs.fields(part)
    ]
    names = [*Config.__struct_fields__, *(name for name, _, _ in keys)]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ConfigError(f"Two features use the setting {min(repeated)}. Switch one plug-in off.")
    guards = (*Config.guards, *(guard for part in parts for guard in part.guards))
    whole = defstruct("Config", keys, bases=(Config,), namespace={"guards": guards}, kw_only=True)
    return cast("type[Config]", whole)


@cache
def feature_configs(features: tuple[Feature, ...]) -> list[type[FeatureConfig]]:
    parts = (part for feature in features for part in feature.subclasses("config", FeatureConfig))
    return [part.extended_by(features) for part in parts]


def _declaration(key: structs.FieldInfo) -> object:
    if key.default_factory is NODEFAULT:
        return field(default=key.default, name=key.encode_name)
    return field(default_factory=key.default_factory, name=key.encode_name)
