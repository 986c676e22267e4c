"""All that the gate knows of the session whose call it judges, and of the program around it.

The runtime's `Session` and `Runtime` fit these protocols. So do a few plain objects in a test.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol

from assistant.config.permissions import Mode
from assistant.config.settings import Settings
from assistant.core.conversation import Conversation
from assistant.core.events import Decision
from assistant.core.messages import ToolCall
from assistant.permissions.bindings import Bindings
from assistant.permissions.pins import Pins
from assistant.permissions.secrets import Secrets
from assistant.store.decisions import Decisions


class Limits(Protocol):
    """What sets one session's rights apart. `runtime/profile.py` describes each."""

    mode: Mode | None
    grants: list[str]
    deny: list[str]
    only: list[str]
    guest: bool
    job: str | None

    @property
    def audience(self) -> str: ...
    def offers(self, tool: str) -> bool: ...

    @property
    def has_agent(self) -> bool:
        """Whether an agent's file set these limits."""


class CallHooks(Protocol):
    """The owner's hooks. The gate asks only if config.yaml has one for the event."""

    async def before_tool(self, call: ToolCall) -> Decision | None:
        """The strictest answer of the PreToolUse hooks. One with no reason only rewrites."""

    async def after_rewrite(self, call: ToolCall, first: Decision) -> Decision:
        """The answer once the other hooks have seen the call as one of them rewrote it."""

    async def before_asking(self, call: ToolCall, ask: Decision) -> Decision | None:
        """A PermissionRequest hook's answer in the owner's place."""


class Contributor(Protocol):
    """What a plug-in tells the gate. `runtime/plugin.py` describes each."""

    def readable_folders(self) -> Iterable[Path]: ...
    def private_folders(self) -> Iterable[Path]: ...
    def unconfined_commands(self) -> Iterable[str]: ...
    def instruction_texts(self) -> Iterable[str]: ...


class Workspace(Protocol):
    @property
    def root(self) -> Path: ...
    @property
    def kept(self) -> Path: ...
    def show(self, path: Path) -> str: ...


class GateState:
    """What the gate remembers from one call to the next."""

    def __init__(self, bindings: Bindings, decisions: Decisions, pins: Pins) -> None:
        self.bindings = bindings
        self.decisions = decisions
        self.pins = pins


class Environment(Protocol):
    """What all sessions share."""

    @property
    def settings(self) -> Settings: ...
    @property
    def workspace(self) -> Workspace: ...
    @property
    def secrets(self) -> Secrets: ...
    @property
    def plugins(self) -> Iterable[Contributor]: ...
    @property
    def gate_state(self) -> GateState: ...


class Caller(Protocol):
    """The session that makes a call."""

    @property
    def id(self) -> int: ...
    @property
    def conversation(self) -> Conversation: ...
    @property
    def runtime(self) -> Environment: ...
    @property
    def call_hooks(self) -> CallHooks: ...

    @property
    def profile(self) -> Limits:
        """The limits of the present turn."""

    @property
    def stored_profile(self) -> Limits:
        """The session's own limits, which the options of a message cannot change."""

    @property
    def lineage(self) -> Sequence["Caller"]:
        """This session, then each one that it works for."""

    def context(self, call: ToolCall) -> object:
        """What a tool's `needs`, `undo` and `preview` receive. The gate only passes it on."""
