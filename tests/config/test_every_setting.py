"""Walks every key of config.yaml and of a job, so that a new one cannot be misread in silence."""

from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

import msgspec
import pytest

from assistant.config import forms
from assistant.config.document import Reader, Section
from assistant.config.schema import Config
from assistant.core.errors import ConfigError
from assistant.features.jobs.jobfile import Keys

# Two values for each form of list. A list with any other kind of item fails the walk.
SAMPLES = {
    "word": ["-1001", "kim"],
    "title": ["Work trips", "Home"],
    "folder": ["~/My Files", "/srv/notes"],
    "grant": ["Bash(ls a, b)", "WebSearch"],
    "guard": ["Read(**/*.pem)", "Bash"],
    "argument": ["--port", "80"],
    "ModelName": ["a/b", "c/d"],
}
# A switch or limit that may be lost with only a warning, since nothing unsafe follows.
NO_GUARD = {
    *("App.notify", "Notifications.desktop", "Memory.tidy", "McpServer.trusted", "Hook.async"),
    *("Hook.async_rewake", "Telegram.stream", "Discord.stream", "Slack.stream", "Matrix.stream"),
}


def is_section(kind):
    return isinstance(kind, type) and issubclass(kind, Section)


def leaves(kind):
    """The types within a type that are read from one value or one list."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return [leaf for one in inner if one is not NoneType for leaf in leaves(one)]
    if origin is dict or (origin is list and is_section(inner[0])):
        return leaves(inner[-1])
    return [kind]


def walk(section):
    for field in msgspec.structs.fields(section):
        for kind in leaves(field.type):
            if is_section(kind):
                yield from walk(kind)
            else:
                name = f"{section.__name__}.{field.encode_name}"
                yield pytest.param(section, field.encode_name, kind, id=name)


EVERY_KEY = [*walk(Config), *walk(Keys)]
LISTS = [key for key in EVERY_KEY if get_origin(key.values[2]) is list]
SWITCHES = [key for key in EVERY_KEY if key.values[2] is bool and key.id not in NO_GUARD]


def read(kind, typed):
    """The value, or None if the owner is told of its line."""
    holder = msgspec.defstruct("Holder", [("key", kind | None, None)], bases=(Section,))
    reader = Reader("file")
    try:
        value = reader.read(reader.compose(f"key: {typed}"), holder, "").key
    except ConfigError as error:
        reader.warnings.append(str(error))
    assert all(text.startswith(("file:1:", "file:2:")) for text in reader.warnings)
    return None if reader.warnings else value


@pytest.mark.parametrize(("section", "key", "kind"), LISTS)
def test_every_list_is_split_as_meant(section, key, kind):
    [item] = get_args(kind)
    if get_origin(item) is Literal:
        first, second = get_args(item)[:2]
    else:
        name = getattr(forms.form_of(item), "name", item.__name__)
        assert name in SAMPLES, f"Give the items of `{key}` a form from assistant.config.forms."
        first, second = SAMPLES[name]
    meant = None if forms.form_of(item) is forms.ARGUMENT else [first, second]
    for typed in (f"{first}, {second}", f"\n  {first}\n  {second}", f"“{first}”, “{second}”"):
        assert read(kind, typed) == meant


@pytest.mark.parametrize(("section", "key", "kind"), [k for k in EVERY_KEY if k not in LISTS])
def test_no_value_is_cut_short_or_keeps_its_curly_quotes(section, key, kind):
    base = get_args(kind)[0] if get_origin(kind) is Annotated else kind
    choices = get_args(base) if get_origin(base) is Literal else ()
    candidates = (*choices, "a/b", "2000", "true", "5m", "1-2", "UTC", "0 9 * * *", "Bash")
    valid = [text for text in (*candidates, "2027-03-01T09:00") if read(kind, text) is not None]
    assert valid, f"Add a value that `{key}` takes to the candidates."
    assert read(kind, f"“{valid[0]}”") == read(kind, valid[0])
    if base is str and forms.form_of(kind) is not forms.GUARD:
        assert read(kind, f"{valid[0]} #12") is None


@pytest.mark.parametrize(("section", "key", "kind"), SWITCHES)
def test_every_switch_is_a_guard_unless_it_is_listed_as_none(section, key, kind):
    reader = Reader("file")
    with pytest.raises(ConfigError, match="file:1: unknown key"):
        reader.read(reader.compose(f"{key[:-1]}: false"), section, "")
