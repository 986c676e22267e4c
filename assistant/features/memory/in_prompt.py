"""Which lines the model has before it already, so that a search need not repeat them."""

from functools import cached_property

from assistant.features.memory.sources import searchable_lines
from assistant.runtime.session import Session


class InPrompt:
    """Takes what it needs when it is made, so that a thread may ask."""

    def __init__(self, session: Session) -> None:
        conversation = session.conversation
        workspace = session.runtime.workspace
        self._session = session.id
        self._messages = list(conversation.messages)
        self._files = {
            str(workspace.path_of(name)): set(searchable_lines(text))
            for name, text in conversation.parts.items()
            if name.endswith(".md")
        }

    @cached_property
    def _spoken(self) -> set[str]:
        return {line for message in self._messages for line in searchable_lines(message.text)}

    def holds(self, line: str, path: str | None, session: int | None) -> bool:
        """For a line of a file, or of a conversation, where it begins with its speaker."""
        if path:
            return line in self._files.get(path, ())
        return session == self._session and line.partition(": ")[2] in self._spoken
