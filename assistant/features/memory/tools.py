"""Saving what is worth keeping, and finding it again."""

from assistant.core.errors import ToolError
from assistant.core.messages import Json, ToolResult
from assistant.core.text import counted
from assistant.core.tools import Undo, tool
from assistant.features.memory.notes import Notebook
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
    """Save lasting facts to MEMORY.md, one a line, in the owner's words; daily: to today's note.
    replaces: just the outdated facts. forget: erase what holds text.
    """
    from assistant.features.memory.saving import save

    if not text.strip():
        raise ToolError("There is nothing to remember.")
    if len(text) > MAX_CHARS:
        raise ToolError(
            f"That is over the limit of {MAX_CHARS:,} characters. Write a file instead."
        )
    if forget:
        return await _forget(ctx, text)
    return await save(ctx.session, ctx.runtime.mask_secrets(text), replaces, section, daily)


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
    """Search notes and past conversations before saying you do not know."""
    from assistant.features.memory.recall import Recall

    found = await ctx.runtime.service(Recall).search(ctx.session, query)
    if not found.passages:
        found.remark = f"(What is in your prompt is left out.) {found.remark}"
    return ToolResult(str(found), outside=bool(found.passages))
