"""What the loop works with. Whoever hosts it supplies storage, a model, tools and a gate."""

import os
from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from pathlib import Path

from assistant.core.conversation import Conversation
from assistant.core.errors import Waiting
from assistant.core.events import Answer, Approval, ApprovalRequested, Decision, Event, Fact
from assistant.core.messages import ModelRequest, Reply, ToolCall, ToolResult
from assistant.core.middleware import Middleware, wrap
from assistant.core.tools import Tool


def new_id(size: int = 4) -> str:
    return os.urandom(size).hex()


class Turn(ABC):
    conversation: Conversation
    middleware: Sequence[Middleware]

    @property
    @abstractmethod
    def model(self) -> str: ...

    @property
    @abstractmethod
    def max_steps(self) -> int: ...

    @abstractmethod
    def record(self, *events: Fact) -> None:
        """Store the events, all or none, then apply them to the conversation and show them."""

    @abstractmethod
    def emit(self, event: Event) -> None:
        """Show an event without storing it."""

    @abstractmethod
    def has_steering(self) -> bool:
        """Whether a message waits to join this turn."""

    @abstractmethod
    def take_steering(self) -> None:
        """Record the messages that wait to join this turn."""

    @abstractmethod
    def receipt(self, reported: list[str]) -> list[str]:
        """A line for each change of this turn, given those that its tools reported."""

    @abstractmethod
    def checkpoint(self) -> None:
        """Called before each model call and each effect. May raise to leave the turn as it is."""

    @abstractmethod
    async def call_model(self, request: ModelRequest) -> Reply: ...

    @abstractmethod
    async def resolve(self, call: ToolCall) -> tuple[Tool, ToolCall]:
        """The tool, and the call in that tool's own words. Raises ToolError if there is none."""

    @abstractmethod
    async def decide(self, tool: Tool, call: ToolCall) -> Decision: ...

    @abstractmethod
    def fingerprint(self, tool: Tool, call: ToolCall, without: Container[Path] = ()) -> str:
        """What a question about the call would hold as its fingerprint now, but for some files."""

    @abstractmethod
    def files_of(self, tool: Tool, call: ToolCall) -> set[Path]:
        """The files that a call names."""

    @abstractmethod
    async def call_tool(self, tool: Tool, call: ToolCall) -> ToolResult: ...

    def request(self) -> ModelRequest:
        """The next request, as the conversation stands."""
        epoch = self.conversation.epoch
        system = "\n\n".join(epoch.parts.values()) if epoch else ""
        return ModelRequest(
            self.model, system, self.conversation.messages, epoch.tools if epoch else []
        )

    async def complete(self, request: ModelRequest) -> Reply:
        """Call a model through the middleware, so that retries and budgets apply."""
        return await wrap(self.middleware, "wrap_model_call", self.call_model)(request)

    def request_approval(self, call: ToolCall, decision: Decision, kind: str = "call") -> None:
        self.record(
            ApprovalRequested(Approval(new_id(), call, decision, kind, self.conversation.outside))
        )

    def ask(self, kind: str, subject: ToolCall, decision: Decision) -> Answer:
        """The owner's answer to the approval named by `subject.id`. Until then, raises Waiting."""
        asked = self.conversation.approvals.get(subject.id)
        if asked is None:
            self.request_approval(subject, decision, kind)
        elif asked.answer:
            return asked.answer
        raise Waiting
