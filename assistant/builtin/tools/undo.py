"""Taking back a whole turn when the owner asks for it in words."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from assistant.changes.kinds import Kind, Step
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
# What is taken away expires with its change, so an old turn leaves little time to redo.
MAX_UNASKED_SECONDS = 7 * 86400


class NoSuchTurn(ToolError):
    """Its text lists recent turns, and so may hold outside text."""


class Wanted(NamedTuple):
    changes: list[Change]
    is_newest: bool = True  # no later turn that fits has been undone already


class Turn(NamedTuple):
    changes: list[Change]
    request: str
    names: str  # the labels and the files of its changes

    @property
    def is_undone(self) -> bool:
        standing = [change for change in self.changes if not change.undone]
        return standing != self.changes and all(c.kind == IRREVERSIBLE for c in standing)

    @property
    def handle(self) -> str:
        """Unlike any name that the owner would give, such as an invoice's "#12"."""
        return f"turn:{self.changes[0].id}"

    def __str__(self) -> str:
        labels = "; ".join(change.label for change in self.changes)
        return f"{self.handle} {shorten(self.request)} -> {shorten(labels, 160)}"


def _recent_turns(ctx: Context, running: int | None) -> Iterator[Turn]:
    """Of any conversation, newest first."""
    undo = ctx.runtime.service(Undo)
    names: dict[tuple[int, int | None], list[str]] = defaultdict(list)
    for row in undo.changes(limit=SEARCHED):
        change = undo.store.get(row["id"])
        if change and change.session:
            names[change.session, change.turn] += [row["label"], *row["paths"]]
    names.pop((ctx.session.id, running), None)
    for (session, turn), own in names.items():
        request = ctx.runtime.events.turn_request(session, turn) if turn else ""
        yield Turn(undo.store.of_turn(session, turn), request, "\n".join(own))


def _turn_about(ctx: Context, words: str, running: int | None) -> Wanted:
    """The turn that the words name. Of several, it takes only the one that has just happened.

    What a turn changed counts before its request, which may name what it only read.
    """
    profile = ctx.session.profile
    if profile.kind != "chat" or profile.guest or profile.audience != "owner":
        raise ToolError("Only the owner's own conversations can give `about`.")
    wanted = words.removeprefix("~/").casefold()
    turns = list(_recent_turns(ctx, running))
    fitting = (
        [turn for turn in turns if wanted == turn.handle]
        or [turn for turn in turns if wanted in turn.names.casefold()]
        or [turn for turn in turns if wanted in turn.request.casefold()]
    )
    standing = [turn for turn in turns if not turn.is_undone]
    choices = [turn for turn in fitting if not turn.is_undone]
    if choices and (len(choices) == 1 or choices[0] is standing[0]):
        return Wanted(choices[0].changes, choices[0] is fitting[0])
    lines = [f"{'Several turns name' if choices else 'No recent change names'} {words!r}."]
    if listed := (choices or standing)[:MAX_LISTED]:
        lines += [
            "Nothing was undone. Give `about` a turn:NUMBER, newest first:",
            *map(str, listed),
        ]
    raise NoSuchTurn("\n".join(lines))


def _wanted(ctx: Context, about: str) -> Wanted:
    """What stands of the last earlier turn that fits, and never of an older one."""
    running = ctx.runtime.journal.turn_start(ctx.session.id)
    is_newest = True
    if about.strip():
        changes, is_newest = _turn_about(ctx, about.strip(), running)
    else:
        changes = ctx.runtime.service(Undo).store.turn_before(ctx.session.id, running)
    if not changes:
        raise ToolError("No earlier turn here changed anything. `about` looks everywhere.")
    if not (standing := [change for change in changes if not change.undone]):
        advice = "The owner's /undo goes further back."
        raise ToolError(f"The last turn that changed anything is already undone. {advice}")
    if all(change.kind == IRREVERSIBLE for change in standing):
        raise ToolError(f"That cannot be undone: {'; '.join(c.label for c in standing)}.")
    return Wanted(standing, is_newest)


def _needs_no_question(ctx: Context, wanted: Wanted) -> bool:
    """A call that has or will get a card always needs one: a yes holds only for the turn shown."""
    gate = Gate(ctx.session)
    if _was_asked(ctx) or not gate.would_allow("Undo", [Free("It may be undone.")]):
        return False
    if not wanted.is_newest or wanted.changes[0].time < ctx.runtime.now() - MAX_UNASKED_SECONDS:
        return False
    record = ctx.runtime.service(Record)
    steps: dict[Kind[Any], list[Step]] = {}
    for change in wanted.changes:
        if change.kind != IRREVERSIBLE:
            steps.setdefault(record.kind_of(change), []).extend(record.steps_of(change))
    return all(kind.may_reverse_unasked(gate, own) for kind, own in steps.items())


def _was_asked(ctx: Context) -> bool:
    return ctx.call.id in ctx.session.conversation.approvals


def _needs(ctx: Context, input: Json) -> list[Need]:
    try:
        wanted = _wanted(ctx, input["about"])  # raises if it cannot be done
    except NoSuchTurn:
        return [Free("It only lists recent changes.")]
    if _needs_no_question(ctx, wanted):
        return [Free("It changes only what may be changed without asking, and redo reverses it.")]
    # It may put back a setting, a job or an instruction, so no rule can stand in for the owner.
    ids = [change.id for change in wanted.changes]
    return [AlwaysAsks("It takes back a whole turn, as /undo does.", target=str(ids))]


def _preview(ctx: Context, input: Json) -> tuple[str, str]:
    changes = _wanted(ctx, input["about"]).changes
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
    about: a changed file's or event's name, or words of the request, for a turn of any session."""
    try:
        wanted = _wanted(ctx, about)
    except NoSuchTurn as error:
        for_owner = {"for_owner": "It is not clear yet which change is meant."}
        return ToolResult(str(error), is_error=True, outside=True, details=for_owner)
    if not _was_asked(ctx) and not _needs_no_question(ctx, wanted):
        raise ToolError("More has changed in the meantime. Call it again.")
    changes = wanted.changes
    ids = [change.id for change in changes]
    report = await ctx.runtime.service(Undo).revert(ids, ctx.session)
    if not report.done:
        raise ToolError(str(report))
    made = shorten("; ".join(change.label for change in changes), 1000)
    text = f"{report}\nThat turn had: {made}\nOnly the owner's /redo reverses this."
    undone = shorten("; ".join(report.changes), MAX_IN_RECEIPT)
    receipt = f"took back: {undone} (/redo reverses that)"
    if report.kept:
        receipt += f". {shorten(' '.join(report.kept), MAX_IN_RECEIPT).removesuffix('.')}"
    return ToolResult(text, change=receipt, outside=True)
