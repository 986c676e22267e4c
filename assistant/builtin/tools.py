"""Taking back a whole turn when the owner asks for it in words."""

from collections.abc import Iterator

from assistant.changes.record import Record
from assistant.changes.store import IRREVERSIBLE, Change
from assistant.changes.undo import Undo
from assistant.core.errors import ToolError
from assistant.core.messages import Json, ToolResult
from assistant.core.text import shorten
from assistant.core.tools import tool
from assistant.permissions.gate import Gate
from assistant.permissions.needs import AlwaysAsks, Free, Need
from assistant.runtime.toolbox import Context

SEARCHED = 200  # of the newest changes
MAX_LISTED = 8  # turns
MAX_IN_RECEIPT = 150  # characters


class NoSuchTurn(ToolError):
    """Its text lists recent turns, and so may hold outside text."""


def _recent_turns(ctx: Context, running: int | None) -> Iterator[tuple[list[Change], list[str]]]:
    """Of any conversation, newest first. Each with its request, its labels and its files."""
    undo = ctx.runtime.service(Undo)
    names: dict[tuple[int, int | None], list[str]] = {}
    for row in undo.changes(limit=SEARCHED):
        change = undo.store.get(row["id"])
        if change and change.session and not change.undone:
            names.setdefault((change.session, change.turn), []).extend(
                [row["label"], *row["paths"]]
            )
    names.pop((ctx.session.id, running), None)
    for (session, turn), own in names.items():
        request = ctx.runtime.events.turn_request(session, turn) if turn else ""
        yield undo.store.of_turn(session, turn), [request, *own]


def _turn_about(ctx: Context, words: str, running: int | None) -> list[Change]:
    """The changes of the newest turn whose request, labels or files hold the words."""
    profile = ctx.session.profile
    if profile.kind != "chat" or profile.guest or profile.audience != "owner":
        raise ToolError("Only the owner's own conversations can give `about`.")
    wanted = words.removeprefix("~/").casefold()
    passed = []
    for changes, (request, *names) in _recent_turns(ctx, running):
        if wanted in "\n".join([request, *names]).casefold():
            return changes
        labels = "; ".join(change.label for change in changes)
        passed.append(f"{shorten(request)} -> {shorten(labels, 160)}")
    listed = ["Quote from one of these, newest first:", *passed[:MAX_LISTED]] if passed else []
    raise NoSuchTurn("\n".join([f"No recent change names {words!r}.", *listed]))


def _wanted(ctx: Context, about: str) -> list[Change]:
    """What stands of the last earlier turn that fits, and never of an older one."""
    running = ctx.runtime.journal.turn_start(ctx.session.id)
    if about.strip():
        changes = _turn_about(ctx, about.strip(), running)
    else:
        changes = ctx.runtime.service(Undo).store.turn_before(ctx.session.id, running)
    if not changes:
        raise ToolError("No earlier turn here changed anything. `about` looks everywhere.")
    if not (standing := [change for change in changes if not change.undone]):
        advice = "The owner's /undo goes further back."
        raise ToolError(f"The last turn that changed anything is already undone. {advice}")
    if all(change.kind == IRREVERSIBLE for change in standing):
        raise ToolError(f"That cannot be undone: {'; '.join(c.label for c in standing)}.")
    return standing


def _needs_no_question(ctx: Context, changes: list[Change]) -> bool:
    record = ctx.runtime.service(Record)
    gate = Gate(ctx.session)
    return all(
        record.kind_of(change).may_reverse_unasked(gate, record.steps_of(change))
        for change in changes
        if change.kind != IRREVERSIBLE
    )


def _needs(ctx: Context, input: Json) -> list[Need]:
    try:
        changes = _wanted(ctx, input["about"])  # raises if it cannot be done
    except NoSuchTurn:
        return [Free("It only lists recent changes.")]
    if _needs_no_question(ctx, changes):
        return [Free("It changes only what may be changed without asking, and redo reverses it.")]
    # It may put back a setting, a job or an instruction, so no rule can stand in for the owner.
    ids = [change.id for change in changes]
    return [AlwaysAsks("It takes back a whole turn, as /undo does.", target=str(ids))]


def _preview(ctx: Context, input: Json) -> tuple[str, str]:
    changes = _wanted(ctx, input["about"])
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
async def undo(ctx: Context, about: str = "") -> ToolResult:
    """Take back exactly what the last turn here changed: files, events, jobs, notes, filed mail.
    about: a file's or event's name, or words of the request: the last such turn of any session."""
    try:
        changes = _wanted(ctx, about)
    except NoSuchTurn as error:
        for_owner = {"for_owner": "It found no such change."}
        return ToolResult(str(error), is_error=True, outside=True, details=for_owner)
    was_asked = ctx.call.id in ctx.session.conversation.approvals
    if not was_asked and not _needs_no_question(ctx, changes):
        raise ToolError("More has changed in the meantime. Call it again.")
    report = await ctx.runtime.service(Undo).revert([change.id for change in changes])
    if not report.done:
        raise ToolError(str(report))
    made = shorten("; ".join(change.label for change in changes), 1000)
    text = f"{report}\nThat turn had: {made}"
    undone = shorten("; ".join(report.changes), MAX_IN_RECEIPT)
    return ToolResult(text, change=f"took back: {undone} (/redo reverses that)", outside=True)
