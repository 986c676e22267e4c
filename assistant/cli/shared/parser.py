"""A parser that drops no value: argparse itself keeps only the last of a repeated option."""

import argparse
from typing import Any


class Parser(argparse.ArgumentParser):
    """Its subcommands' parsers are of this class too."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.register("action", None, _Store)


class _Store(argparse.Action):
    """An option that takes several values collects them. Any other refuses a second one."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        if option_string:
            given = vars(namespace).setdefault("_given", {})
            if self.nargs in ("+", "*"):
                values = [*given.get(self.dest, []), *values]
            elif given.get(self.dest, values) != values:
                raise argparse.ArgumentError(self, "was given twice, but takes only one value")
            given[self.dest] = values
        setattr(namespace, self.dest, values)
