"""Failures that a person is meant to read. Anything else is a bug."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # every command loads this module, and few need the events
    from assistant.core.events import TurnStatus


class YabbyError(Exception):
    """Its text names the cause and, where there is one, the fix."""

    exit_code = 1


class UsageError(YabbyError):
    """The request itself was wrong."""

    exit_code = 2


class ConfigError(UsageError):
    """A file that the owner wrote is wrong, or a needed setting is absent."""


class ToolError(YabbyError):
    """A tool could not do its job. The model reads the text."""


class AdvisingToolError(ToolError):
    """One that also tells the model what to do. The owner is shown only the cause."""

    def __init__(self, cause: str, advice: str) -> None:
        super().__init__(f"{cause} {advice}")
        self.cause = cause


class ModelError(YabbyError):
    """A model call failed.

    `kind` says what might help:

    - `transient`: try again, after `retry_after` seconds if the provider named a wait
    - `silent`: nothing arrived in time
    - `signature`, `image`, `too_long`: drop old thinking, drop images, shorten the history
    - `filtered`: a content filter refused something in the prompt
    - `rejected`: anything else in the request was refused, so sending it again is no use
    - `setup`: the owner must fix a key or a name
    - `no_tools`, `balance`, `workspace_id`: the owner must choose a model that takes tools, add
      credit, or name the key's workspace
    - `refused`: none of these

    `garbled` means that the model did answer, but its reply broke off or could not be read.
    """

    def __init__(
        self,
        text: str,
        kind: str = "refused",
        retry_after: float | None = None,
        garbled: bool = False,
    ) -> None:
        super().__init__(text)
        self.kind = kind
        self.retry_after = retry_after
        self.garbled = garbled


class Waiting(Exception):
    """The turn cannot go on until the owner answers. Its state is all in the journal."""


class EndTurn(Exception):
    """Raised by middleware to end the turn early, with a reason for the owner."""

    def __init__(self, reason: str, status: "TurnStatus" = "stopped") -> None:
        super().__init__(reason)
        self.status = status
