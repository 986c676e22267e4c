"""Loading a skill."""

import re

from msgspec.structs import replace

from assistant.core.errors import ToolError
from assistant.core.messages import ToolCall, ToolResult
from assistant.core.tools import Tool, tool
from assistant.features.agents.catalog import AgentCatalog
from assistant.features.agents.delegate import delegate
from assistant.features.skills.catalog import SkillCatalog
from assistant.permissions.needs import Free
from assistant.runtime.session import Session
from assistant.runtime.skills_in_use import SkillsInUse
from assistant.runtime.toolbox import Context


@tool(
    "Skill",
    question="Use this skill?",
    effect="delegate",
    needs=lambda ctx, input: [Free("It only reads instructions.")],
)
async def load(ctx: Context, skill: str, args: str = "") -> ToolResult:
    """Load a skill. To save a new one, Write skills/NAME/SKILL.md with a description in its front
    matter."""
    skills = ctx.runtime.service(SkillCatalog)
    session = ctx.session
    found = skills.get(skill)
    said = session.conversation.turn.messages if session.conversation.turn else []
    command = re.compile(rf"(?<!\S)/(skill\s+)?{found.name}(?![\w/:-])", re.IGNORECASE)
    typed = any(message.author == "owner" and command.search(message.text) for message in said)
    if not found.for_model and not typed:
        raise ToolError(f"Only the owner starts this skill, by typing /{found.name}.")
    text = skills.instructions(session, found, args)
    if not found.agent or session.profile.kind == "subagent":
        ctx.runtime.service(SkillsInUse).use_skill(session, found.name)
        return ToolResult(text)
    if not session.profile.offers("Agent"):
        raise ToolError("This skill runs in a subagent, and Agent is not among your tools.")
    agent = ctx.runtime.service(AgentCatalog).get(found.agent)
    return await delegate(ctx, replace(agent, model=found.model or agent.model), text, found.name)


async def with_exact_name(session: Session, call: ToolCall) -> tuple[Tool, ToolCall] | None:
    """Spells the skill's name as its file does, so that rules and hooks can rely on it."""
    if not isinstance(name := call.input.get("skill"), str):
        return None
    found = session.runtime.service(SkillCatalog).get(name)
    return load, replace(call, input=call.input | {"skill": found.name})
