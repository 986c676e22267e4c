"""Saving what is worth keeping, and finding it again."""

from assistant.core.errors import ToolError
from assistant.core.messages import Json, ToolResult
from assistant.core.text import counted
from assistant.core.tools import Undo, tool
from assistant.features.memory.notes import Note, Notebook
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Asks, Free, Need, Writes
from assistant.runtime.toolbox import Context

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
    """Save one lasting fact to MEMORY.md, in the owner's exact sentence, or with daily a passing
    one to today's note. replaces: the outdated fact. section: a heading there. forget: erase every
    sentence that holds text.
    """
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
        return await _through_writer(ctx, text, replaces, section)
    old = note.find(replaces) if replaces.strip() else ""
    if old:
        note.cut(old)
    if not note.add(text) and not old:
        return ToolResult(f"That is already in {name}.")
    pasted = OwnerWords.of(session).draws_on_a_paste(text)
    if daily:
        await notebook.save([note], f"added to {name}", session)
        if pasted:
            runtime.service(Provenance).label_note(text)
    elif not pasted and (not Gate(session).tainted or _is_the_owners(ctx, text, old)):
        await notebook.remember(note.path, text, old, section, session)
        await runtime.service(Review).drop_saved(session)
    else:
        return await _through_writer(ctx, text, old, section)
    gone = f" It replaces: {old}" if old else ""  # it may be more than was quoted
    return ToolResult(f"Saved in {name}.{gone}", change=f"added to {name}")


async def _through_writer(ctx: Context, text: str, old: str, section: str) -> ToolResult:
    """The model's own wording is never saved. What the writer does not cover waits for review."""
    from assistant.features.memory.changes import HeldNotes
    from assistant.features.memory.review import Review
    from assistant.features.memory.writer import CleanWriter

    written = await ctx.runtime.service(CleanWriter).write(ctx.session)
    held = written.held
    if not written.covers(text, old):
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
    related = not old or bool(set(words(old)) & set(words(text)))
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
