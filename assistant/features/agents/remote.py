"""Asking an agent on another machine, over the A2A protocol."""

import asyncio
import json
from string import Template

import httpx
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.helpers import get_data_parts, get_text_parts, get_url_parts, new_text_message
from a2a.types import AgentCard, Part, Role, SendMessageRequest, StreamResponse, TaskState
from a2a.utils.errors import A2AError

from assistant import network
from assistant.config.settings import Settings
from assistant.core.errors import ToolError
from assistant.core.messages import ToolResult
from assistant.features.agents.catalog import Subagent

TIMEOUT = 600  # seconds


async def ask(agent: Subagent, prompt: str, settings: Settings) -> ToolResult:
    try:
        headers = {k: Template(v).substitute(settings.dotenv) for k, v in agent.headers.items()}
    except (KeyError, ValueError) as error:
        raise ToolError(f"{agent.path}: `headers` needs {error} in {settings.home.env}.") from None
    message = new_text_message(prompt, role=Role.ROLE_USER)
    try:
        async with (
            asyncio.timeout(TIMEOUT),
            network.httpx_client(headers=headers, timeout=None) as http,
        ):
            config = ClientConfig(
                streaming=False,
                httpx_client=http,
                supported_protocol_bindings=["JSONRPC", "HTTP+JSON"],
            )
            client = await create_client(await _card(http, agent.address), config)
            replies = [r async for r in client.send_message(SendMessageRequest(message=message))]
    except TimeoutError:
        raise ToolError(f"Unfinished: {agent.name} gave no answer in {TIMEOUT} s.") from None
    except (A2AError, httpx.HTTPError, ValueError) as error:
        raise ToolError(f"Unfinished: {agent.name} at {agent.address} failed: {error}") from None
    return _result(agent, replies[-1])


async def _card(http: httpx.AsyncClient, address: str) -> AgentCard:
    base, _, file = address.rpartition("/")
    whole = file.endswith(".json")
    resolver = A2ACardResolver(http, base, file) if whole else A2ACardResolver(http, address)
    card = await resolver.get_agent_card()
    # The owner approved one host, and the headers may hold a key meant for it.
    for interface in card.supported_interfaces:
        there = httpx.URL(interface.url)
        here = httpx.URL(address)
        moved = there.host != here.host or (here.scheme, there.scheme) == ("https", "http")
        if moved and interface.protocol_binding != "GRPC":
            raise ValueError(f"its card points elsewhere, to {there}. Use that as its address.")
    return card


def _result(agent: Subagent, reply: StreamResponse) -> ToolResult:
    task = reply.task
    parts: list[Part] = [*reply.message.parts, *task.status.message.parts]
    parts += [part for artifact in task.artifacts for part in artifact.parts]
    lines = [*get_text_parts(parts), *map(json.dumps, get_data_parts(parts)), *get_url_parts(parts)]
    done = reply.HasField("message") or task.status.state == TaskState.TASK_STATE_COMPLETED
    if not done:
        state = TaskState.Name(task.status.state).removeprefix("TASK_STATE_").lower()
        lines.insert(0, f"Unfinished: {agent.name} did not finish ({state.replace('_', ' ')}).")
    return ToolResult("\n".join(lines), not done, outside=True, change=f"asked {agent.name}")
