"""All that the record of changes knows of the program around it, and of a session.

The runtime's `Runtime` and `Session` fit these protocols.
"""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Protocol, TypeVar

from assistant.context.workspace import Workspace
from assistant.core.conversation import Conversation
from assistant.core.events import Fact
from assistant.home import Home
from assistant.manifest import Feature

T = TypeVar("T")


class Author(Protocol):
    """The session that makes a change."""

    @property
    def id(self) -> int: ...
    @property
    def conversation(self) -> Conversation: ...
    @property
    def parent(self) -> "Author | None": ...
    def record(self, *events: Fact) -> None: ...


class Authors(Protocol):
    def get(self, name: str) -> Author: ...


class Host(Protocol):
    @property
    def home(self) -> Home: ...
    @property
    def workspace(self) -> Workspace: ...
    @property
    def features(self) -> Sequence[Feature]: ...
    @property
    def sessions(self) -> Authors: ...
    @property
    def now(self) -> Callable[[], float]: ...

    def service(self, kind: type[T]) -> T:
        """The one object of a class. It makes the `Kind` that a feature's manifest names."""

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]: ...
    def mask_secrets(self, text: str) -> str: ...
    def changed(self, topic: str) -> None: ...
    def notify_owner(
        self, text: str, source: str, *, key: str | None = None, outside: bool = True, to: str = ...
    ) -> None: ...
