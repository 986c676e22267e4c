"""Check config.yaml, or change one value in it. Comments and ${NAME} references stay."""

import argparse

from assistant.cli.shared.output import actions, remark
from assistant.home import Home


def configure(parser: argparse.ArgumentParser) -> None:
    add = actions(parser)
    add(check)
    change = add(set_)
    change.add_argument("key", help="a dotted path, such as permissions.mode")
    change.add_argument("value", help="YAML, such as plan or '[a, b]'")
    add(unset).add_argument("key")


def main(args: argparse.Namespace) -> None:
    Home().create()
    args.run(args)


def check(args: argparse.Namespace) -> None:
    """Report any fault. A running daemon takes up a valid file by itself."""
    from assistant.config.mounts import check_workspace
    from assistant.config.settings import Settings

    settings = Settings(Home())
    check_workspace(settings)
    for warning in [*settings.warnings, *settings.idle()]:
        remark(f"yabby: warning: {warning}")
    print(f"{Home().config} is valid.")


def set_(args: argparse.Namespace) -> None:
    """Set a value."""
    from typing import Any

    from assistant.config.document import load
    from assistant.config.edit import set_config

    structured = args.value.lstrip().startswith(("[", "{")) or args.value.replace(".", "").isalnum()
    kind: Any = Any
    set_config(
        Home(), args.key, load(args.value, kind, "the value")[0] if structured else args.value
    )


def unset(args: argparse.Namespace) -> None:
    """Remove a value, so that its default applies."""
    from assistant.config.edit import set_config

    set_config(Home(), args.key, None)
