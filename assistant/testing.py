"""A scripted model, for testing agents with no key and no network."""

from typing import Any

from assistant.core.errors import ModelError
from assistant.core.messages import ModelRequest, ToolCall
from assistant.middleware import ModelAnswer


class ScriptedModel:
    """Gives its replies in order, and keeps the `requests` that it was sent."""

    def __init__(self, *replies: ModelAnswer) -> None:
        self.replies = list(replies)
        self.requests: list[ModelRequest] = []

    def __call__(self, request: ModelRequest) -> ModelAnswer:
        self.requests.append(request)
        if not self.replies:
            raise ModelError(f"The script has no reply for request {len(self.requests)}.")
        return self.replies.pop(0)


def calls(tool: str, /, **input: Any) -> ToolCall:
    return ToolCall("", tool, input)
