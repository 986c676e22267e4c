"""The `yabby` command.

`yabby NAME` runs the module of that name here, or the one that a feature's manifest names. Its
docstring is the help, `configure(parser)` declares the arguments and `main(args)` returns the exit
code. A group of subcommands needs no `main`: see `shared.output.actions`. On its own, a group
lists. Only that one module is imported.
"""

import argparse
import gc
import io
import os
import sys
from collections.abc import Iterable
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from assistant import manifest
from assistant.cli.shared.parser import Parser
from assistant.core.errors import ConfigError, UsageError, YabbyError
from assistant.core.text import visible
from assistant.home import Home
from assistant.version import __version__


def command_names() -> list[str]:
    return sorted({*_own_commands(), *_commands_of(_enabled_features())})


def _own_commands() -> list[str]:
    return manifest.module_names(__path__[0])


def _commands_of(features: Iterable[manifest.Feature]) -> dict[str, str]:
    """The module of each command that these features bring."""
    return {
        name: f"{feature.package}.{module}"
        for feature in features
        for name, module in feature.commands.items()
    }


def _enabled_features() -> tuple[manifest.Feature, ...]:
    from assistant.config.settings import Settings

    try:
        return Settings(Home()).features
    except ConfigError:  # whatever needs the settings reports it
        return manifest.shipped()


def _find(name: str) -> ModuleType | None:
    """Looks in the cheapest place first: manifests take a moment, and config.yaml longer."""
    if name in _own_commands():
        return import_module(f"{__name__}.{name}")
    for features in (manifest.shipped, _enabled_features):
        if module := _commands_of(features()).get(name):
            return import_module(module)
    return None


def whole_parser() -> argparse.ArgumentParser:
    """Every command at once, for help, completion and the reference."""
    about = "With no command, opens the terminal app. `yabby -p MESSAGE` is `yabby run MESSAGE`."
    parser = argparse.ArgumentParser("yabby", description=about)
    parser.add_argument("-V", "--version", action="version", version=f"yabby {__version__}")
    group = parser.add_subparsers(metavar="COMMAND", title="commands")
    for name in command_names():
        module = _module(name)
        summary = (module.__doc__ or "").splitlines()[0]
        _configure(module, group.add_parser(name, help=summary, description=module.__doc__))
    return parser


def _module(name: str) -> ModuleType:
    if module := _find(name):
        return module
    raise UsageError(f"There is no command {name!r}. {_advice(name)}")


def _configure(module: ModuleType, parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    if hasattr(module, "configure"):
        module.configure(parser)
    return parser


def _parser(name: str, module: ModuleType) -> argparse.ArgumentParser:
    # Each new argument makes a formatter, which would import shutil for the terminal's width.
    any_width = partial(argparse.HelpFormatter, width=80)
    parser = Parser(f"yabby {name}", description=module.__doc__, formatter_class=any_width)
    _configure(module, parser)
    if parser.formatter_class is any_width:
        parser.formatter_class = argparse.HelpFormatter
    return parser


def main() -> NoReturn:
    gc.disable()  # until start-up is over: nothing made while importing is garbage
    _cope_with_locale()
    try:
        code = _dispatch(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        code = 0
    except (YabbyError, OSError) as error:
        print(f"yabby: {visible(str(error))}", file=sys.stderr)
        code = getattr(error, "exit_code", 1)
    except KeyboardInterrupt:
        code = 130
    sys.stderr.flush()
    os._exit(code)  # everything is saved and closed; unloading an SDK would only take time


def _cope_with_locale() -> None:
    """An ASCII locale, as under cron, means that none was chosen: start again in UTF-8."""
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONUTF8": "1"})
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")


def _dispatch(words: list[str]) -> int:
    first = words[0] if words else ""
    if first == "help" and words[1:]:
        return _dispatch([*words[1:], "--help"])
    if first in ("-h", "--help", "help"):
        whole_parser().print_help()
        return 0
    if first in ("-V", "--version"):
        print(f"yabby {__version__}")
        return 0
    if first and not first.startswith("-"):
        name = first
        words = words[1:]
    else:
        name = "run" if {"-p", "--print"} & set(words) else "app"
    module = _module(name)
    parser = _parser(name, module)
    if hasattr(module, "main"):
        return int(module.main(parser.parse_args(words)) or 0)
    args = parser.parse_args(words or ["list" if hasattr(module, "list_") else "--help"])
    return int(args.run(args) or 0)


def _advice(word: str) -> str:
    from difflib import get_close_matches

    for near in get_close_matches(word.lower(), command_names(), 1):
        return f"Did you mean `yabby {near}`?"
    return '`yabby --help` lists them. To send a message: yabby run "MESSAGE"'
