"""Handing work to subagents, and following those in the background."""

import asyncio
from importlib import import_module
from typing import Literal

from msgspec.structs import replace

from assistant.core.messages import Json, ToolCall, ToolResult
from assistant.core.tools import Effect, Tool, tool
from assistant.features.agents.catalog import GENERAL, AgentCatalog
from assistant.features.agents.delegate import delegate
from assistant.permissions.needs import Asks, Free, Need
from assistant.runtime.session import Session
from assistant.runtime.toolbox import Context

TASKS_LISTED = 10


@tool(
    "Agent",
    question="Hand this work to an agent?",
    effect="delegate",
    needs=lambda ctx, input: [Free("Its calls pass the gate too.")],
)
async def agent(
    ctx: Context, prompt: str, subagent_type: str = "", run_in_background: bool = False
) -> ToolResult:
    """Give a whole task to a subagent that sees only the prompt. Calls run in parallel."""
    found = ctx.runtime.service(AgentCatalog).get(subagent_type or GENERAL)
    if not run_in_background:
        return await delegate(ctx, found, prompt)
    from assistant.features.agents.tasks import Tasks

    return await ctx.runtime.service(Tasks).start(ctx, found, prompt)


def _tasks_effect(input: Json) -> Effect:
    return "local" if input.get("action") in ("send", "stop") else "read"


def _tasks_needs(ctx: Context, input: Json) -> list[Need]:
    from assistant.features.agents.progress import Progress
    from assistant.features.agents.tasks import limits_of

    if input["action"] == "send":
        task = ctx.runtime.service(Progress).find(input["id"], ctx.session)
        if task.stored_profile.data["task"]["limits"] != limits_of(ctx.session.profile):
            reason = "The task was started with other permissions than this turn has."
            return [Asks(reason, always=False)]
    return [Free("The task's own calls pass the gate.")]


@tool(
    "Tasks",
    question="Check on or steer background work?",
    effect=_tasks_effect,
    undo="needless",
    needs=_tasks_needs,
    listed=False,
)
async def tasks(
    ctx: Context,
    action: Literal["list", "show", "send", "stop"] = "list",
    id: str = "",
    text: str = "",
) -> ToolResult:
    """List this conversation's background tasks, show one's progress or result, send it `text`
    to steer or continue it, or stop it. Agent with run_in_background starts one."""
    from assistant.features.agents.progress import Progress
    from assistant.features.agents.tasks import Tasks

    chat = ctx.session
    progress = ctx.runtime.service(Progress)
    control = ctx.runtime.service(Tasks)
    if action == "list":
        names = (one["session"] for one in progress.listing(TASKS_LISTED, chat))
        outside = any(ctx.runtime.sessions.get(name).conversation.outside for name in names)
        return ToolResult(progress.summary(TASKS_LISTED, chat), outside=outside)
    task = progress.find(id, chat)
    if action == "send":
        return ToolResult(await control.send(task, control.message_from(chat, task, text)))
    said = await control.stop(task) if action == "stop" else progress.details(task)["text"]
    return ToolResult(said, outside=task.conversation.outside)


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

    return Tool(
        send, "Agent", question="Send this to a remote agent?", needs=needs, preview=preview
    ), call
