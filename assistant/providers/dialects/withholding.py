"""Keeping a call that a model writes as text from streaming to the owner as if it were an answer.

Whether text is a call is known only once the reply is whole. So from the point where one may
begin, the rest of the reply waits until then.
"""

import re
from functools import cached_property

from assistant.core.messages import ToolSpec

# How the forms in `written_calls` begin, in lower case and without white space.
_MARKUP = (
    *("<tool_call", "<toolcall", "<function=", "<function_call", "<invokename", "[tool_calls]"),
    *("<minimax:", "<seed:tool", "<tools>", "[tool_request]", "<|", "<｜"),
)
_JSON = ('{"tool_calls":', '{"type":"function"', '{"function":{')
_NAME_KEYS = ("name", "tool", "tool_name")
_FIRST_CHARACTER = re.compile(r"[<\[{`]")
_FENCE = re.compile(r"```\w*|`{1,2}\Z")
_LOOK_AHEAD = 200  # characters


class Withholder:
    def __init__(self, tools: list[ToolSpec]) -> None:
        self.tools = tools
        self.held = ""
        self._shown: list[str] = []
        self._in_call = False

    @cached_property
    def _beginnings(self) -> tuple[str, ...]:
        names = [tool.name.lower() for tool in self.tools]
        objects = [*_JSON, *(f'{{"{key}":"{name}"' for key in _NAME_KEYS for name in names)]
        lists = [f"[{beginning}" for beginning in objects]
        return (*_MARKUP, *objects, *lists, *(f"[{name}(" for name in names))

    def feed(self, text: str) -> str:
        """The text that can be shown now."""
        self.held += text
        if self._in_call:
            return ""
        end = self._possible_call() if self.tools else len(self.held)
        shown = self.held[:end]
        self.held = self.held[end:]
        self._shown.append(shown)
        return shown

    def _possible_call(self) -> int:
        """Where in the held text a call may begin, or else its length."""
        for found in _FIRST_CHARACTER.finditer(self.held):
            ahead = self.held[found.start() : found.start() + _LOOK_AHEAD]
            cut_off = len(ahead) < _LOOK_AHEAD
            if fence := _FENCE.match(ahead):
                ahead = ahead[fence.end() :]
            ahead = "".join(ahead.split()).lower()
            self._in_call = ahead.startswith(self._beginnings)
            may_become_one = cut_off and any(one.startswith(ahead) for one in self._beginnings)
            if self._in_call or may_become_one:
                return found.start()
        return len(self.held)

    def rest_of(self, prose: str) -> str:
        """What is still to be shown of a reply from which the calls were taken."""
        shown = "".join(self._shown).lstrip()
        return prose.removeprefix(shown) if prose.startswith(shown) else ""
