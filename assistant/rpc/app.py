"""What only the terminal app needs."""

from typing import Any, Literal, NotRequired, Protocol, TypedDict

from assistant import rpc
from assistant.rpc.sessions import HistoryEntry, SessionStatus
from assistant.rpc.turn import Sent

ThemeName = Literal["dark", "light"]
ModelRole = Literal["main", "background", "fallback"]


class AppSettings(TypedDict):
    """The `app` section of config.yaml, and what else a window needs to start."""

    theme: ThemeName
    colors: dict[str, str]
    keys: dict[str, str]
    notify: bool
    model: str | None
    first_run: bool  # nothing has been chosen or said yet, though a key may be in the environment
    now: float
    timezone: str | None


class HistoryPage(TypedDict):
    entries: list[HistoryEntry]  # oldest first, without images or prompts
    streaming: str  # the reply so far


class DelegatedCall(TypedDict):
    call: Any  # a `ToolCall`
    outcome: str
    result: NotRequired[Any]  # a `ToolResult`, cut short
    steps: NotRequired[list["DelegatedCall"]]


class Entered(TypedDict):
    id: int
    draft: str  # typed and not sent
    sent: list[str]  # what the owner sent lately, oldest first


class AppStatus(SessionStatus):
    assistant_name: str
    agent: str | None  # the agent that the conversation was handed to
    unseen: bool  # whether the newest inbox item is unseen


class ModelInUse(TypedDict):
    name: str
    role: ModelRole
    server: str | None
    fault: str | None  # why it cannot be called


@rpc.group("app")
class AppApi(Protocol):
    async def settings(self) -> AppSettings:
        """The topic `config` changes when they do."""

    async def set_theme(self, theme: ThemeName) -> None:
        """Save it in config.yaml."""

    async def history(self, session: str, limit: int, before: int | None = None) -> HistoryPage:
        """The newest events that a transcript shows."""

    async def delegated(self, session: str, calls: list[str]) -> dict[str, list[DelegatedCall]]:
        """For each of these calls that started a subagent, the calls made under it."""

    async def enter(self, session: str) -> Entered:
        """The session is made if it is new."""

    async def name_of(self, id: int) -> str | None:
        """A window holds its session by id, since it may be renamed or deleted elsewhere."""

    async def status(self, id: int) -> AppStatus | None:
        """None if the session has been deleted."""

    async def keep_draft(self, session: str, text: str) -> None:
        """Secrets in it are masked."""

    async def send(self, session: str, text: str, key: str, cwd: str, steers: bool = True) -> Sent:
        """Like `turn.send`, with the files that the text names after an `@` attached."""

    async def mentioned(self, text: str, cwd: str) -> list[str]:
        """The files that `send` would attach."""

    async def complete_path(self, text: str, cwd: str) -> list[str]:
        """Workspace files whose path holds the text. After `/`, `~/` or `./`, a folder's files."""

    async def models(self) -> list[ModelInUse]:
        """The main model first."""
