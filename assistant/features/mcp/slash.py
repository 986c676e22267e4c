"""An MCP server's prompts, as slash commands."""

from collections.abc import Iterator
from functools import partial

from assistant.core.errors import ToolError, UsageError
from assistant.core.events import MessageReceived
from assistant.core.text import shorten
from assistant.features.mcp import names
from assistant.features.mcp.server import McpServer, RemotePrompt
from assistant.runtime.session import Session
from assistant.runtime.slash import Command, split_arguments


def for_prompts(server: McpServer) -> Iterator[Command]:
    for prompt in server.listing.prompts:
        name = names.tool_name(server.prefix, prompt.name)
        start = partial(_start, server, prompt)
        yield Command(name, start, shorten(prompt.description), _usage(prompt))


def _usage(prompt: RemotePrompt) -> str:
    words = (name if required else f"[{name}]" for name, required in prompt.arguments.items())
    return shorten(" ".join(words).upper())


async def _start(
    server: McpServer, prompt: RemotePrompt, session: Session, text: str, message: MessageReceived
) -> None:
    """Words fill the arguments in order, and the last takes all that are left."""
    words = split_arguments(text)
    last = max(len(prompt.arguments) - 1, 0)
    values = [*words[:last], " ".join(words[last:])]
    given = {name: value for name, value in zip(prompt.arguments, values, strict=False) if value}
    if any(required and name not in given for name, required in prompt.arguments.items()):
        raise UsageError(f"This prompt takes {_usage(prompt)}.")
    try:
        result = await server.ask(lambda connection: connection.prompt(prompt.name, given))
    except ToolError as error:
        raise UsageError(str(error)) from None
    message.attached += f"<prompt>\n{result.text}\n</prompt>"
    message.images += result.images
    message.outside = True
