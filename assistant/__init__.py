"""Yabby, a personal assistant that lives on its owner's machine.

The Python API is loaded on first use, since every command imports this package.
"""

from importlib import import_module

from assistant.version import __version__ as __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from assistant.api.agent import Agent, AgentError, Result
    from assistant.core.errors import EndTurn
    from assistant.core.messages import ModelRequest, Reply, ToolCall, ToolResult
    from assistant.core.middleware import Middleware
    from assistant.core.turn import Turn

__all__ = [
    "Agent",
    "AgentError",
    "EndTurn",
    "Middleware",
    "ModelRequest",
    "Reply",
    "Result",
    "ToolCall",
    "ToolResult",
    "Turn",
]


def __getattr__(name: str) -> object:
    if name in __all__:
        for module in ("core.errors", "core.messages", "core.turn", "api.agent"):
            if value := getattr(import_module(f"assistant.{module}"), name, None):
                return value
    raise AttributeError(f"module 'assistant' has no attribute {name!r}")
