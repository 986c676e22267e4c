"""Handing work to subagents."""

import asyncio
from importlib import import_module

from msgspec.structs import replace

from assistant.core.messages import Json, ToolCall, ToolResult
from assistant.core.tools import Tool, tool
from assistant.features.agents.catalog import GENERAL, AgentCatalog
from assistant.features.agents.delegate import delegate
from assistant.permissions.needs import Asks, Free, Need
from assistant.runtime.session import Session
from assistant.runtime.toolbox import Context


@tool("Agent", effect="delegate", needs=lambda ctx, input: [Free("Its calls pass the gate too.")])
async def agent(ctx: Context, prompt: str, subagent_type: str = "") -> ToolResult:
    """Give a whole task to a subagent that sees only the prompt. Calls run in parallel."""
    return await delegate(
        ctx, ctx.runtime.service(AgentCatalog).get(subagent_type or GENERAL), prompt
    )


async def resolve_agent(session: Session, call: ToolCall) -> tuple[Tool, ToolCall] | None:
    """The tool for this call. For a remote agent, that is one which asks the owner first.

    The agent's name is also spelt as its file does, so that rules and hooks can rely on it.
    """
    found = session.runtime.service(AgentCatalog).get(
        str(call.input.get("subagent_type") or GENERAL)
    )
    call = replace(call, input=call.input | {"subagent_type": found.name})
    if not found.address:
        return agent, call

    async def send(prompt: str, subagent_type: str) -> ToolResult:
        remote = await asyncio.to_thread(import_module, "assistant.features.agents.remote")
        result: ToolResult = await remote.ask(found, prompt, session.runtime.settings)
        return result

    def needs(ctx: Context, input: Json) -> list[Need]:
        reason = f"It sends this to the remote agent at {found.address}."
        return [Asks(reason, rule=f"Agent({found.name})")]

    def preview(ctx: Context, input: Json) -> tuple[str, str]:
        headers = "".join(f"{name}: {value}\n" for name, value in found.headers.items())
        return f"To: {found.address}\n{headers}\n{input['prompt']}", "text"

    return Tool(send, "Agent", needs=needs, preview=preview), call
