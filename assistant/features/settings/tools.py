"""The Settings tool. The editor of config.yaml is slow to load, so it is imported on use."""

from typing import TYPE_CHECKING, Any

from assistant.core.messages import Json, ToolResult
from assistant.core.tools import tool
from assistant.features.settings.preferences import PREFERENCES
from assistant.permissions.needs import AlwaysAsks, Need
from assistant.runtime.toolbox import Context

if TYPE_CHECKING:
    from assistant.features.settings.proposal import Proposal

DESCRIPTION = (
    "Change preferences in config.yaml, such as the time zone, quiet hours (22:00-07:00), model or "
    "spending limit. The owner approves the diff. set maps dotted keys to values, or to null for "
    f"the default. Keys: {', '.join(PREFERENCES)}. For any other key it gives the owner's command."
)
_NEW_ZONE = (
    " Existing calendar events keep their instant, so they may now show at other clock times."
    " Times that you read before are in the old zone: list them again before you rely on them."
)


def _proposal(ctx: Context, values: Json) -> "Proposal":
    from assistant.features.settings.proposal import Proposal

    return Proposal(ctx.runtime, values)


def _needs(ctx: Context, input: Json) -> list[Need]:
    # It raises for what cannot be done, so the owner is not asked about that.
    proposal = _proposal(ctx, input["set"])
    return [AlwaysAsks(proposal.in_words(), target=proposal.summary())]


def _question(input: Json) -> str:
    first, *others = input["set"]
    name = None if others else PREFERENCES.get(first)
    return f"Change {name or 'your settings'}?"


@tool(
    "Settings",
    question=_question,
    description=DESCRIPTION,
    effect="local",
    undo="recorded",
    needs=_needs,
    preview=lambda ctx, input: (_proposal(ctx, input["set"]).diff(), "diff"),
    listed=False,
)
async def settings(ctx: Context, set: dict[str, Any]) -> ToolResult:
    from assistant.features.settings.undo import SettingChanges

    proposal = _proposal(ctx, set)
    ctx.runtime.service(SettingChanges).apply(proposal, ctx.session)
    remark = _NEW_ZONE if "timezone" in proposal.changed else ""
    return ToolResult(f"In force now: {proposal.summary()}.{remark}", change=proposal.summary())
