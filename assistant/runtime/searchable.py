"""What plug-ins offer to ToolSearch, which finds what is not in the prompt."""

from collections.abc import Collection
from typing import NamedTuple, Protocol

from assistant.core.tools import Tool


class Searchable(NamedTuple):
    """Something that is not a tool but is worth finding, such as a skill."""

    kind: str  # how a result introduces it, such as "Skill"
    name: str
    description: str


class ToolSource(Protocol):
    """Tools that another program must be asked for. What it says of them is outside text."""

    def headings(self) -> list[str]:
        """A few words for the prompt, so that the model knows what is worth searching for."""

    def tools(self) -> list[Tool]:
        """Those that are known now. This asks nobody."""

    async def refresh_for(self, query: str) -> None:
        """Before a search: update what is cheap to update, and what the query names."""

    async def refresh_rest(self) -> None:
        """After a search that found nothing: update all that `refresh_for` left out."""

    def notes(self, shown: Collection[str]) -> list[str]:
        """Paragraphs to end a result that shows the tools of these names."""
