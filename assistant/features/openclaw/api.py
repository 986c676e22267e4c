"""Moving in from OpenClaw."""

from typing import Literal, Protocol, TypedDict

from assistant import rpc

ImportStatus = Literal["brought", "kept", "started", "left", "todo"]


class ImportedPart(TypedDict):
    status: ImportStatus
    kind: str  # such as "job" or "setting"
    name: str
    detail: str


@rpc.group("openclaw")
class OpenClawApi(Protocol):
    async def import_(
        self,
        folder: str,
        env: dict[str, str] | None = None,
        dry_run: bool = False,
        take_over: bool = False,
    ) -> list[ImportedPart]:
        """`env` is the caller's environment, where OpenClaw's config may find its variables."""
