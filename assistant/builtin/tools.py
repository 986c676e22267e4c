"""Taking back a whole turn when the owner asks for it in words."""

from assistant.changes.store import IRREVERSIBLE, Change
from assistant.changes.undo import Undo
from assistant.core.errors import ToolError
from assistant.core.messages import Json, ToolResult
from assistant.core.tools import tool
from assistant.permissions.needs import AlwaysAsks, Need
from assistant.runtime.toolbox import Context


def _last_turn(ctx: Context) -> list[Change]:
    """What stands of the last earlier turn that changed anything, and never of an older one."""
    session = ctx.session
    running = ctx.runtime.journal.turn_start(session.id)
    changes = ctx.runtime.service(Undo).store.turn_before(session.id, running)
    if not changes:
        raise ToolError("No earlier turn of this conversation changed anything.")
    if not (standing := [change for change in changes if not change.undone]):
        advice = "The owner's /undo goes further back."
        raise ToolError(f"The last turn that changed anything is already undone. {advice}")
    if all(change.kind == IRREVERSIBLE for change in standing):
        raise ToolError(f"That cannot be undone: {'; '.join(c.label for c in standing)}.")
    return standing


def _needs(ctx: Context, input: Json) -> list[Need]:
    ids = [change.id for change in _last_turn(ctx)]  # it raises for what cannot be done
    # It may put back a setting, a job or an instruction, so no rule can stand in for the owner.
    return [AlwaysAsks("It takes back a whole turn, as /undo does.", target=str(ids))]


def _preview(ctx: Context, input: Json) -> tuple[str, str]:
    changes = _last_turn(ctx)
    staying = (f"Cannot be undone: {c.label}" for c in changes if c.kind == IRREVERSIBLE)
    going = (change.label for change in changes if change.kind != IRREVERSIBLE)
    return "\n".join([*staying, *going]), "text"


@tool(
    "Undo",
    question="Take these changes back?",
    effect="local",
    undo="needless",  # redo reverses it
    needs=_needs,
    preview=_preview,
    listed=False,
)
async def undo(ctx: Context) -> ToolResult:
    """Take back exactly what the last turn changed: files, events, jobs, notes, filed mail."""
    report = await ctx.runtime.service(Undo).revert([change.id for change in _last_turn(ctx)])
    if not report.done:
        raise ToolError(str(report))
    return ToolResult(str(report), change="took back the last turn (/redo reverses that)")
