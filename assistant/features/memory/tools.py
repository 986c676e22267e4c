"""Saving what is worth keeping, and finding it again."""

from typing import TYPE_CHECKING

from assistant.core.errors import ToolError
from assistant.core.messages import Json, ToolResult
from assistant.core.text import counted
from assistant.core.tools import Undo, tool
from assistant.features.memory.notes import Note, Notebook
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Asks, Free, Need, Writes
from assistant.runtime.toolbox import Context

if TYPE_CHECKING:
    from assistant.features.memory.writer import Written

MAX_CHARS = 10_000


def _needs(ctx: Context, input: Json) -> list[Need]:
    notebook = ctx.runtime.service(Notebook)
    file = notebook.daily if input["daily"] else notebook.lasting_for(ctx.session)
    writes = Writes(file, vetted=True)
    if input["forget"]:
        return [Asks("Forgetting also erases history, and cannot be undone.", always=False), writes]
    return [writes]


async def _preview(ctx: Context, input: Json) -> tuple[str, str]:
    if input["forget"]:
        from assistant.features.memory.forget import Forgetting

        return await ctx.runtime.service(Forgetting).preview(input["text"]), "text"
    replaces = f"\n(replaces: {input['replaces']})" if input["replaces"] else ""
    return input["text"] + replaces, "text"


def _undo(ctx: Context, input: Json) -> Undo:
    return "impossible" if remember.arguments(input)["forget"] else "recorded"


@tool(
    "Remember",
    question=lambda input: "Forget this for good?" if input["forget"] else "Remember this?",
    effect="local",
    undo=_undo,
    needs=_needs,
    preview=_preview,
)
async def remember(
    ctx: Context,
    text: str,
    daily: bool = False,
    replaces: str = "",
    section: str = "",
    forget: bool = False,
) -> ToolResult:
    """Save lasting facts to MEMORY.md, one fact a line in the owner's words, all in one call; with
    daily, to today's note. replaces: just the outdated facts, one a line. section: a heading there.
    forget: erase what holds the words of text.
    """
    from assistant.features.memory import corrections
    from assistant.features.memory.pastes import OwnerWords
    from assistant.features.memory.provenance import Provenance
    from assistant.features.memory.review import Review
    from assistant.features.memory.writer import CleanWriter

    runtime = ctx.runtime
    session = ctx.session
    notebook = runtime.service(Notebook)
    if not text.strip():
        raise ToolError("There is nothing to remember.")
    if len(text) > MAX_CHARS:
        raise ToolError(
            f"That is over the limit of {MAX_CHARS:,} characters. Write a file instead."
        )
    if forget:
        return await _forget(ctx, text)
    text = runtime.mask_secrets(text)
    note = Note(notebook.daily if daily else notebook.lasting_for(session))
    name = ctx.workspace.show(note.path)
    earlier = None if daily else runtime.service(CleanWriter).in_this_turn(session)
    if earlier and earlier.has_retired(replaces):
        written = await runtime.service(CleanWriter).write(session)  # the owner may have said more
        return await _report(ctx, written, text, "", section, written.covers(text, replaces))
    outdated = corrections.find(note.entries(), replaces, text)
    old = "\n".join(outdated.facts)
    note.cut(outdated.facts)
    if not note.add(text) and not replaces.strip():
        return ToolResult(f"That is already in {name}.")
    pasted = OwnerWords.of(session).draws_on_a_paste(text)
    retired = outdated.facts
    if daily:
        await notebook.save([note], f"added to {name}", session)
        if pasted:
            runtime.service(Provenance).label_note(text)
    else:
        is_trusted = not pasted and (not Gate(session).tainted or _is_the_owners(ctx, text, old))
        if not (is_trusted and outdated.is_clear):
            written = await runtime.service(CleanWriter).write(session)
            is_covered = written.covers(text, replaces)
            if not is_trusted or (is_covered and (written.retired or not old)):
                return await _report(ctx, written, text, old, section, is_covered)
            retired = retired or written.retired
        await notebook.remember(note.path, text, old, section, session)
        await runtime.service(Review).drop_saved(session)
    said = f"Saved in {name}."
    if retired:
        said += " It replaces: " + "\n".join(retired)  # it may be more than was quoted
    elif not outdated.is_clear:
        said += " No line was replaced: quote a whole one that is outdated, with its rest in text."
    return ToolResult(said, change=f"added to {name}")


async def _report(
    ctx: Context, written: "Written", text: str, old: str, section: str, is_covered: bool
) -> ToolResult:
    """What the clean writer did. A proposal that it has not covered waits for review."""
    from assistant.features.memory.changes import HeldNotes
    from assistant.features.memory.review import Review

    held = written.held
    if not is_covered:
        ctx.runtime.service(HeldNotes).hold(ctx.session, text, old, section)
        held = [*held, text]
    said = []
    if written.added:
        await ctx.runtime.service(Review).drop_saved(ctx.session)
        said += ["Saved from the owner's own words, in place of yours:", *written.added]
    if written.retired:
        said += ["That replaces:", *written.retired]
    if held:
        said += [
            "NOT saved, as it may come from outside text or a paste:",
            *held,
            "It waits for the owner in `yabby memory review`: tell them so."
            ' Or they can type "Remember that ...".',
        ]
    if written.fault:
        said.append(f"The owner's own words could not be tried: {written.fault}")
    change = written.label if written.added else HeldNotes.label
    told = [f"Saved: {line}" for line in written.added]
    told += (f"Not saved yet, see `yabby memory review`: {line}" for line in held)
    details = {"for_owner": "\n".join([*told, *filter(None, [written.fault])])}
    # As an error, so that no surface puts a tick beside what was not saved.
    return ToolResult("\n".join(said), is_error=bool(held), details=details, change=change)


def _is_the_owners(ctx: Context, text: str, old: str) -> bool:
    from assistant.features.memory.authorship import owner_typed
    from assistant.features.memory.words import words

    # Without this check, any sentence of the owner's could be used to replace any of their rules.
    related = all(set(words(fact)) & set(words(text)) for fact in old.splitlines())
    return related and owner_typed(ctx.session, text)


async def _forget(ctx: Context, text: str) -> ToolResult:
    from assistant.features.memory.eraser import GONE
    from assistant.features.memory.forget import Forgetting

    erased = await ctx.runtime.service(Forgetting).forget(text, session=ctx.session)
    ctx.call.input["text"] = GONE  # the call is stored once more, with its result
    said = erased.summary()
    if erased.left:  # not their names, which may hold it too
        said += (
            f" It is still in {counted(len(erased.left), 'place')}, such as notes or documents."
            " Tell the owner so: `yabby memory forget` names them."
        )
    if erased.related.words:
        said += " Earlier replies may still tell it in other words. Tell the owner so."
    change = "forgot a fact in part" if erased.left else "forgot a fact"
    left = " `yabby memory forget` names where it still is." if erased.left else ""
    return ToolResult(
        f"{said} Do not repeat it.",
        details={"for_owner": erased.summary() + left},
        change=change if erased.anything else None,
    )


@tool(
    "Recall",
    question="Search your notes and conversations?",
    effect="read",
    needs=lambda ctx, input: [Free("It searches your own notes.")],
)
async def recall(ctx: Context, query: str) -> ToolResult:
    """Search notes and past conversations. Use it before saying that you do not know."""
    from assistant.features.memory.recall import Recall

    found = await ctx.runtime.service(Recall).search(ctx.session, query)
    if not found.passages:
        found.remark = f"(What is in your prompt is left out.) {found.remark}"
    return ToolResult(str(found), outside=bool(found.passages))
