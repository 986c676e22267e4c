"""Listing skills and subagents, and installing skills, which changes the topic `skills`."""

from collections.abc import Sequence
from typing import Protocol, TypedDict

from assistant import rpc


class CatalogItem(TypedDict):
    name: str
    description: str
    path: str
    available: bool
    reason: str | None  # why it is not available
    ignored: list[str]  # the keys of its file that have no effect here


class InstallReport(TypedDict):
    name: str
    description: str
    files: list[str]
    scripts: list[str]
    requires: list[str]  # programs and environment variables
    ignored: list[str]
    reason: str | None  # why it was left out, or cannot run
    installed: bool


@rpc.group("skills")
class SkillsApi(Protocol):
    async def list_(self) -> list[CatalogItem]:
        """The skills, by name."""

    async def agents(self) -> list[CatalogItem]:
        """The subagents, by name."""

    async def install(
        self, source: str, only: Sequence[str] = (), replace: bool = False, dry_run: bool = False
    ) -> list[InstallReport]:
        """Copy the skills in a folder or a zip (an absolute path), or at a git address.

        `dry_run` only tells what is there.
        """
