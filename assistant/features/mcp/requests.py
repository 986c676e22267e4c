"""What Yabby asks of a connected server, and the answers in our own types."""

import asyncio
import base64
import json
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any

from mcp import Client, types
from mcp.shared.exceptions import MCPError

from assistant.core.errors import ToolError, YabbyError
from assistant.core.messages import Json, ToolResult
from assistant.core.text import shorten
from assistant.documents.reader import read_bytes
from assistant.features.mcp.server import RemotePrompt, RemoteTool, ServerListing

MAX_LISTED = 5000  # tools, and as many prompts
MAX_DESCRIPTION = 2048
PROBE_SECONDS = 3
_TEXT = {"type": "string"}
_FOR_RESOURCES = [
    RemoteTool(
        "list_resources",
        "List this server's resources: its documents, files and other data.",
        {"type": "object", "properties": {"cursor": _TEXT}},
        read_only=True,
        request="resources/list",
    ),
    RemoteTool(
        "read_resource",
        "Read one of this server's resources by its URI.",
        {"type": "object", "properties": {"uri": _TEXT}, "required": ["uri"]},
        read_only=True,
        request="resources/read",
    ),
]


async def listing(client: Client) -> ServerListing:
    has = client.server_capabilities
    # It is asked for tools even if it announced none, since small servers forget to.
    tools = list(map(_remote_tool, await _pages(client.list_tools, "tools")))
    if has.resources and await _has_resources(client):
        tools = [*_FOR_RESOURCES, *tools]
    prompts = []
    with suppress(MCPError, ValueError):  # its tools are of use without them
        prompts = await _pages(client.list_prompts, "prompts") if has.prompts else []
    instructions = (client.instructions or "")[:MAX_DESCRIPTION]
    return ServerListing(
        {tool.name: tool for tool in tools}, list(map(_prompt, prompts)), instructions
    )


async def _has_resources(client: Client) -> bool:
    """Most servers that announce them have none. One that is slow to list them has many."""
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            return bool((await client.list_resources()).resources or await _templates(client))
    except TimeoutError:
        return True
    except (MCPError, ValueError):
        return False


async def _templates(client: Client) -> list[types.ResourceTemplate]:
    return await _pages(client.list_resource_templates, "resource_templates")


async def _pages(ask: Callable[..., Awaitable[Any]], kind: str) -> list[Any]:
    found: list[Any] = []
    cursor = None
    seen = set[str | None]()
    while True:
        try:
            page = await ask(cursor=cursor)
        except MCPError as error:
            if error.code == types.METHOD_NOT_FOUND or cursor == "":
                return found
            raise
        if cursor == "" and page.next_cursor in seen:
            return found  # an empty cursor is a valid one, but some servers mean the end by it
        found += getattr(page, kind)
        if len(found) > MAX_LISTED:
            raise YabbyError(f"It offers more than the limit of {MAX_LISTED:,} {kind}.")
        if (cursor := page.next_cursor) is None:
            return found
        seen.add(cursor)


def _about(item: Any) -> str:
    return str(item.description or item.title or "")[:MAX_DESCRIPTION]


def _remote_tool(tool: types.Tool) -> RemoteTool:
    schema = {"type": "object", "properties": {}} | tool.input_schema
    read_only = bool(tool.annotations and tool.annotations.read_only_hint)
    return RemoteTool(tool.name, _about(tool), schema, read_only)


def _prompt(prompt: types.Prompt) -> RemotePrompt:
    arguments = {one.name: bool(one.required) for one in prompt.arguments or []}
    return RemotePrompt(prompt.name, _about(prompt), arguments)


async def call(client: Client, remote: RemoteTool, input: Json) -> ToolResult:
    if remote.request == "resources/list":
        return await _resources(client, input.get("cursor") or None)
    if remote.request == "resources/read":
        if not isinstance(uri := input.get("uri"), str):
            raise ToolError("Give the resource's `uri`.")
        return await _convert((await client.read_resource(uri)).contents)
    answer = await client.call_tool(remote.name, input)
    result = await _convert(answer.content)
    data = answer.structured_content
    if data is not None and not _repeats(data, answer.content):
        result.text = f"{result.text}\n{json.dumps(data, ensure_ascii=False)}".lstrip("\n")
    result.is_error = bool(answer.is_error)
    return result


def _repeats(data: Any, blocks: Iterable[Any]) -> bool:
    """Whether the text says just what the structured result does, as it is meant to."""
    texts = [block.text for block in blocks if isinstance(block, types.TextContent)]
    parsed = []
    for text in texts:
        with suppress(ValueError, RecursionError):
            parsed.append(json.loads(text))
    said = [*texts, *parsed, texts, parsed] if texts else []
    # SDKs wrap what is not an object, such as a list, in one.
    wrapped = list(data.values()) if isinstance(data, dict) and len(data) == 1 else []
    return any(value in said for value in [data, *wrapped])


async def _resources(client: Client, cursor: str | None) -> ToolResult:
    page = await client.list_resources(cursor=cursor)
    found: list[tuple[str, Any]] = [(str(one.uri), one) for one in page.resources]
    if not cursor:
        found += ((one.uri_template, one) for one in await _templates(client))
    lines = [f"{uri} {one.name}: {shorten(_about(one), 200)}" for uri, one in found]
    if page.next_cursor:
        lines.append(f"There are more: give the cursor {page.next_cursor}")
    return ToolResult("\n".join(lines) or "There are none.", outside=True)


async def prompt(client: Client, name: str, arguments: dict[str, str]) -> ToolResult:
    answer = await client.get_prompt(name, arguments)
    return await _convert(message.content for message in answer.messages)


async def _convert(blocks: Iterable[Any]) -> ToolResult:
    lines = []
    images = []
    for block in blocks:
        content = block.resource if isinstance(block, types.EmbeddedResource) else block
        if isinstance(content, types.TextContent | types.TextResourceContents):
            lines.append(content.text)
        elif isinstance(content, types.ResourceLink):
            lines.append(f"{content.name}: {content.uri}")
        elif isinstance(content, types.ImageContent | types.BlobResourceContents):
            data = content.data if isinstance(content, types.ImageContent) else content.blob
            try:
                read = await asyncio.to_thread(read_bytes, base64.b64decode(data))
                images += read.images
                if not (isinstance(content, types.ImageContent) and len(read.images) == 1):
                    lines.append(read.text)
            except (ToolError, ValueError) as error:
                lines.append(f"[{error}]")
        else:
            lines.append(f"[Content of the type {content.mime_type} cannot be shown.]")
    return ToolResult("\n".join(lines), images=images, outside=True)
