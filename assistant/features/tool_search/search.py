"""What a session could find beyond its prompt, and searching that by keywords."""

import asyncio
import json
import re
from typing import NamedTuple

from assistant.core.messages import ToolResult
from assistant.core.ranking import rank
from assistant.core.text import shorten
from assistant.core.tools import Tool
from assistant.runtime.session import Session

MAX_WHOLE = 5  # results with their schema
MAX_NAMED = 40  # more, by name alone
MAX_DESCRIPTION = 1536  # characters, for a result that has no schema


class Candidate(NamedTuple):
    name: str
    description: str
    tool: Tool | None = None  # set if its schema is worth showing
    label: str = ""  # what introduces it otherwise

    def show(self) -> str:
        if not self.tool:
            return f"{self.label} {self.name}: {shorten(self.description, MAX_DESCRIPTION)}"
        schema = json.dumps(self.tool.spec.schema, ensure_ascii=False, separators=(",", ":"))
        return f"{self.name}: {self.description}\ninput: {schema}"


class ToolFinder:
    """Lasts for one search, or one line of the prompt."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.plugins = list(session.runtime.plugins)
        self.sources = [
            source for plugin in self.plugins for source in plugin.tool_sources(session)
        ]

    def overview(self) -> str:
        """One line for the prompt, so that the model knows what is worth searching for."""
        is_named = self.session.profile.names
        unlisted = {t.name for t in self._own_tools() if not (t.listed or is_named(t.name))}
        for plugin in self.plugins:
            unlisted.difference_update(plugin.tools_awaiting_setup())
        names = sorted(unlisted)
        for source in self.sources:
            names += source.headings()
        return f"ToolSearch finds more tools: {', '.join(names)}" if names else ""

    async def search(self, query: str) -> ToolResult:
        await asyncio.gather(*(source.refresh_for(query) for source in self.sources))
        matches = _matching(query, self._candidates())
        if not matches and self.sources:  # what they remember may be out of date
            await asyncio.gather(*(source.refresh_rest() for source in self.sources))
            matches = _matching(query, self._candidates())

        best = matches[:MAX_WHOLE]
        paragraphs = [match.show() for match in best]
        if others := matches[MAX_WHOLE:]:
            paragraphs.append(f"Also: {_names(others)}.")
        if not matches and (candidates := self._candidates()):
            paragraphs.append(f"Nothing matches. There are: {_names(candidates)}.")
        if any(match.tool for match in best):
            paragraphs.append("Run a tool with CallTool(name, input).")
        for source in self.sources:
            paragraphs += source.notes([match.name for match in best])
        text = "\n\n".join(paragraphs) or "Nothing matches."
        return ToolResult(text, outside=bool(self.sources))

    def _own_tools(self) -> list[Tool]:
        runtime = self.session.runtime
        offers = self.session.profile.offers
        denied = runtime.config.permissions.deny
        tools = runtime.tools.all(self.session).values()
        return [tool for tool in tools if offers(tool.name) and tool.name not in denied]

    def _candidates(self) -> list[Candidate]:
        tools = {tool.name: tool for tool in self._own_tools()}
        offers = self.session.profile.offers
        for source in self.sources:
            tools |= {tool.name: tool for tool in source.tools() if offers(tool.name)}
        # A conversation keeps the list that it began with, even if more tools are listed now.
        epoch = self.session.conversation.epoch
        in_prompt = {spec.name for spec in epoch.tools} if epoch else set()

        candidates = []
        for name, tool in tools.items():
            description = tool.spec.description
            if name in in_prompt:
                candidates.append(Candidate(name, description, label="In your list already:"))
            else:
                candidates.append(Candidate(name, description, tool))
        for plugin in self.plugins:
            for item in plugin.searchable(self.session):
                candidates.append(Candidate(item.name, item.description, label=item.kind))
        return candidates


def _matching(query: str, candidates: list[Candidate]) -> list[Candidate]:
    """Best first. A query that holds nothing but exact names gets just those."""
    terms = set(re.split(r"[\s,]+", query))
    if terms <= {candidate.name for candidate in candidates}:
        return [candidate for candidate in candidates if candidate.name in terms]
    texts = [(candidate.name, candidate.description) for candidate in candidates]
    return [candidates[index] for index in rank(query, texts)]


def _names(candidates: list[Candidate]) -> str:
    names = ", ".join(candidate.name for candidate in candidates[:MAX_NAMED])
    left_out = len(candidates) - MAX_NAMED
    return f"{names} and {left_out} more" if left_out > 0 else names
