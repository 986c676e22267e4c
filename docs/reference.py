"""Write commands.md and configuration.md from the code. Run: python -m docs.reference"""

import argparse
import inspect
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

import msgspec

from assistant.cli import whole_parser
from assistant.config.document import Duration, Section
from assistant.config.schema import Config, feature_configs
from assistant.core.messages import encode
from assistant.core.tools import Tool
from assistant.manifest import shipped
from assistant.runtime.slash import Command
from gateways.service import ChatSettings

HERE = Path(__file__).parent
MARK = "<!-- Everything below is written by `python -m docs.reference`. -->"


def instances(part, kind):
    return [value for feature in shipped() for value in feature.instances(part, kind)]


def table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def leaves(parser, name):
    groups = [a for a in parser._actions if isinstance(a, argparse._SubParsersAction)]
    if not groups:
        yield name, parser
    for group in groups:
        for word, child in group.choices.items():
            yield from leaves(child, f"{name} {word}")


def spelling(action):
    value = action.metavar or ("|".join(map(str, action.choices or [])) or action.dest.upper())
    if isinstance(value, tuple):
        value = " ".join(value)
    if isinstance(action, argparse.BooleanOptionalAction):
        return action.option_strings[0]  # which its help describes
    if action.option_strings:
        return (
            f"{action.option_strings[-1]} {value}"
            if action.nargs != 0
            else action.option_strings[-1]
        )
    return value


def commands():
    rows = []
    for name, parser in leaves(whole_parser(), "yabby"):
        actions = [a for a in parser._actions if a.dest != "help" and a.help != argparse.SUPPRESS]
        words = [
            f"[{spelling(a)}]" if a.nargs in ("?", "*") else spelling(a)
            for a in actions
            if not a.option_strings
        ]
        options = (
            f"`{spelling(a)}`" + (f" {a.help}" if a.help and a.dest != "json" else "")
            for a in actions
            if a.option_strings
        )
        about = (parser.description or "").split("\n\n")[0]
        rows.append([f"`{' '.join([name, *words])}`", about, "<br>".join(options)])
    slashes = [
        [f"`{f'/{c.name} {c.usage}'.strip()}`", c.help]
        for c in sorted(instances("slash", Command), key=lambda c: c.name)
    ]
    tools = [
        [
            f"`{t.name}`",
            ", ".join(f"`{p}`" for p in t.spec.schema.get("properties", {})),
            t.spec.description,
        ]
        for t in instances("tools", Tool)
    ]
    return [
        table(["command", "does", "options"], rows),
        "## Slash commands\n\nThese work in the app, in chats and in `yabby run`.",
        table(["command", "does"], slashes),
        "## Tools\n\nWhat the model can call, as it is told of them.",
        table(["tool", "parameters", "description"], tools),
    ]


def comment(section, name):
    """The comment beside a field, or else the lines above it."""
    for kind in section.__mro__[: section.__mro__.index(Section)]:
        if getattr(inspect.getmodule(kind), kind.__name__, None) is not kind:
            continue  # it was made at run time, so it has no source
        pattern = rf"((?:^    #.*\n)*)^    {name}:.*(?:\n(?:        .*|    [)\]].*))*"
        if found := re.search(pattern, inspect.getsource(kind), re.MULTILINE):
            return " ".join(re.findall(r"(?:^|\s)# (.*)", found[0]))
    return ""


def nested(kind, path):
    """The section inside a type, if any, with the path that leads to its keys."""
    if isinstance(kind, type) and issubclass(kind, Section):
        return kind, path
    step = {dict: ".NAME", list: "[]"}.get(get_origin(kind), "")
    return next(filter(None, (nested(inner, path + step) for inner in get_args(kind))), None)


def choices(kind):
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    return [choice for inner in get_args(kind) for choice in choices(inner)]


def default(field):
    value = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
    if field.required:
        return "required"
    if isinstance(value, Duration):
        size, unit = next(u for u in [(3600, "h"), (60, "m"), (1, "s")] if value % u[0] == 0)
        return f"`{value / size:g}{unit}`"
    if value is None or value in ("", [], {}):
        return ""
    return f"`{value if isinstance(value, str) else encode(value).decode()}`"


def keys(section, prefix=""):
    for field in msgspec.structs.fields(section):
        path, about = prefix + field.encode_name, comment(section, field.name)
        if inner := nested(field.type, path):
            yield from [[f"`{path}`", "", about]] if about else []
            yield from keys(inner[0], f"{inner[1]}.")
        else:
            listed = ", ".join(f"`{choice}`" for choice in choices(field.type))
            yield [f"`{path}`", default(field), ": ".join(filter(None, [about, listed]))]


def settings():
    """Every key, with those that the chat services have in common listed once."""
    common = list(keys(ChatSettings, "gateways.SERVICE."))
    rows = [row for section in [Config, *feature_configs(shipped())] for row in keys(section)]
    own = [
        [path, *rest]
        for path, *rest in rows
        if [re.sub(r"^`gateways\.\w+", "`gateways.SERVICE", path), *rest] not in common
    ]
    head = ["key", "default", "meaning"]
    return [
        table(head, own),
        "Every [chat service](gateways.md) also takes these. Signal and WhatsApp have no use for\n"
        "`token`, `stream` and `private_groups`.",
        table(head, common),
    ]


def pages():
    parts = {"commands.md": commands(), "configuration.md": settings()}
    for name, generated in parts.items():
        written = (HERE / name).read_text().partition(MARK)[0]
        yield HERE / name, "\n\n".join([written.rstrip(), MARK, *generated]) + "\n"


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text)
