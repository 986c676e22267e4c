"""Every hook by which a feature takes part in the runtime's work, and the order of middleware.

A feature's `plugin.py` defines a subclass of `Plugin` and overrides the hooks that it needs. The
runtime makes it as a service, so its constructor may ask for others. An object that is made later,
such as a gateway's connection, can be a `Plugin` too and join with `runtime.plugins.add`.

A feature's other parts, such as its tools and commands, are described in `assistant/manifest.py`.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from enum import IntEnum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from assistant.core.events import Approval, Event, Fact, MessageReceived
from assistant.core.messages import Json, ToolCall
from assistant.core.middleware import Middleware
from assistant.core.tools import Tool
from assistant.rpc.health import Health
from assistant.runtime.profile import Profile
from assistant.runtime.searchable import Searchable, ToolSource
from assistant.runtime.webhooks import WebhookReceiver

if TYPE_CHECKING:
    from assistant.runtime.session import Session
    from assistant.runtime.slash import Command

ResolvedCall = tuple[Tool, ToolCall]
EditSource = Literal["typed", "pasted", "unknown"]


class Stage(IntEnum):
    """Where a middleware stands. The first is outermost: it wraps all that follow."""

    PROMPT = auto()  # builds the system prompt, and notes what has changed in it
    TRUNCATE = auto()  # cuts long results short, after every later stage has seen them whole
    SHORTCUT = auto()  # answers in place of the model or a tool, before anything is spent
    COMPACT = auto()  # keeps the prompt within the model's window
    EXTEND = auto()  # the usual place: anything that adds to a turn or watches it
    HOOKS = auto()  # the owner's hooks
    GUARD = auto()  # the last checks before a tool runs
    OUTPUT = auto()  # holds the answer to its schema
    PROGRAM = auto()  # the middleware of a Python program's own Agent
    REJECTED = auto()  # takes out of the history what a provider refuses
    REPLAY = auto()  # gives a reply again that was paid for but could not be stored
    RETRY = auto()  # retries, fallback models, and waiting out an outage
    METER = auto()  # around each single attempt at a model call, a fallback's too


class Plugin:
    """Hooks run on the event loop, so each must be quick. Plug-ins are asked in name order."""

    # Turns

    async def before_message(self, session: Session, message: MessageReceived) -> None:
        """Before a message is queued. May change it, or raise YabbyError to refuse it."""

    def prompt_sections(self, session: Session) -> dict[str, str]:
        """Sections of the system prompt, by name. Asked at every step."""
        return {}

    def middleware(self, session: Session) -> Iterable[tuple[Stage, Middleware]]:
        """Asked each time that a turn starts or resumes."""
        return ()

    def driver(self, session: Session) -> Callable[[], Awaitable[None]] | None:
        """What advances this session's turn in place of the model loop, as for a workflow.

        It records the turn's pause or end itself.
        """
        return None

    async def save_facts(self, session: Session, facts: list[str]) -> None:
        """Keep what a summary found worth keeping. Raise YabbyError to call off the compaction."""

    # Tools and commands

    def tools(self, session: Session) -> Iterable[Tool]:
        """Tools that come and go, or belong to one session. They win over those in `tools.py`."""
        return ()

    async def redirect_call(self, session: Session, call: ToolCall) -> ResolvedCall | None:
        """Asked about every call before its tool is looked up: one tool may stand for another."""
        return None

    async def resolve_unknown_tool(self, session: Session, call: ToolCall) -> ResolvedCall | None:
        """Asked about a name that no tool has, such as an alias."""
        return None

    def searchable(self, session: Session) -> Iterable[Searchable]:
        """What ToolSearch finds besides tools, such as skills."""
        return ()

    def tool_sources(self, session: Session) -> Iterable[ToolSource]:
        """Where ToolSearch finds more tools, such as MCP servers. Asked at every step."""
        return ()

    def tools_awaiting_setup(self) -> Iterable[str]:
        """Names of tools that the prompt should not mention yet. A search still finds them."""
        return ()

    def slash_commands(self) -> Iterable[Command]:
        """Slash commands that come and go. Those in a `slash.py` win over them."""
        return ()

    def webhook(self, name: str) -> WebhookReceiver | None:
        """What takes `POST /hooks/NAME`, if anything. Both may raise `WebhookRefused`."""
        return None

    # What one feature asks of another, without importing it

    def skill_instructions(self, skill: str) -> str | None:
        """A skill's text, for a subagent that lists it. Raises ToolError if it cannot be used."""
        return None

    def agent_files(self) -> Iterable[Path]:
        """More subagents' files, such as those of a Claude Code plugin among the skills."""
        return ()

    def set_persona(self, session: Session, agent: str | None, model: str | None) -> bool:
        """Put an agent in charge of a chat's session, or with None, end that. True if it could.

        `model` wins over the agent's own. Raises ToolError if the agent cannot be used.
        """
        return False

    def open_workflow(self, name: str, inputs: Json, profile: Profile, session: str) -> bool:
        """Make `session` a run of a workflow, which any message then starts. True if it did."""
        return False

    def reserve_spending(self, model: str, usd: float) -> AbstractAsyncContextManager[bool] | None:
        """To hold around a call outside any turn, which may cost `usd`.

        Entering it gives whether the model charges, and raises YabbyError at a cap.
        """
        return None

    async def transcribe(self, file: Path) -> str | None:
        """The words in a sound recording. Raises YabbyError, saying why, if that fails."""
        return None

    def setup_facts(self) -> Iterable[str]:
        """Lines about this installation, for the model, which may not read config.yaml."""
        return ()

    # Ways to reach the owner

    def chat_services(self) -> Iterable[str]:
        """Those that are switched on. An outbox address for one of them begins with its name."""
        return ()

    def is_owners_chat(self, address: str) -> bool | None:
        """Whether only the owner reads what is sent to `SERVICE:CHAT`. None if that is unknown."""
        return None

    def takes_webhooks(self) -> bool:
        """Whether something is set up to receive `POST /hooks/NAME`."""
        return False

    # What the gate needs to know

    def readable_folders(self) -> Iterable[Path]:
        """Folders of instructions outside the workspace. They can be read, in the sandbox too."""
        return ()

    def unconfined_commands(self) -> Iterable[str]:
        """Command lines that run unasked outside the sandbox. Changing their scripts asks."""
        return ()

    def instruction_texts(self) -> Iterable[str]:
        """The owner's own instructions, such as skills. An address in one counts as theirs."""
        return ()

    def skill_variables(self, skill: str) -> Mapping[str, str]:
        """The environment variables that a skill's commands get."""
        return {}

    def private_folders(self) -> Iterable[Path]:
        """More folders of the owner's notes. A turn whose result others read may not see them."""
        return ()

    def memory_edit_source(self, session: Session, old: str, new: str) -> EditSource:
        """Where the words come from that a file tool would add to MEMORY.md or USER.md."""
        return "unknown"

    def save_always(self, session: Session, approval: Approval) -> bool:
        """Offered each "always" answer. True if it saved the rules, so config.yaml should not."""
        return False

    # What has happened

    def on_event_stored(self, session: Session, event: Fact, seq: int) -> None:
        """Inside the transaction that stores an event, so what it writes is stored with it.

        The session's conversation does not show the event yet.
        """

    def on_event(self, session: Session | None, event: Event, seq: int | None) -> None:
        """After an event is stored, and for each live event, whose `seq` is None.

        An event that belongs to no session loads no plug-in: it reaches those already loaded.
        """

    def on_session_deleted(self, session: Session) -> None:
        """Inside the transaction that deletes a session."""

    def on_inbox_item(self, id: int, text: str, source: str, options: Json) -> None:
        """Inside the transaction of `runtime.notify_owner`, to carry its message further."""

    def on_outbox_item(self) -> None:
        """A message for a chat has been stored."""

    def on_settings_changed(self) -> None:
        """config.yaml or .env has changed, and is valid."""

    # Health

    def health(self) -> Iterable[Health]:
        """Rows for `yabby status`, `yabby doctor` and the app."""
        return ()

    async def check(self) -> Iterable[Health]:
        """More rows for `yabby doctor`. This hook alone may take time, or use the network.

        `health` is asked afterwards, so leave out whatever that will then report.
        """
        return ()

    async def alert_owner(self, text: str) -> bool:
        """Reach the owner while nothing can be stored. False if it is worth trying again."""
        return True
