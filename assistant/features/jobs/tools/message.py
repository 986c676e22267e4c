"""Reaching the owner from the background, or another chat."""

import asyncio
import shutil
import time
from pathlib import Path

from assistant.core.errors import ToolError
from assistant.core.messages import REPEATABLE, Json, ToolResult
from assistant.core.tools import Undo, tool
from assistant.core.turn import new_id
from assistant.features.jobs.tools.schedule import is_the_owner, origin_of
from assistant.permissions.needs import Asks, Free, Need, Reads
from assistant.runtime.audience import is_set_up
from assistant.runtime.toolbox import Context

MAX_FILE_BYTES = 50 * 2**20
KEPT_DAYS = 30  # for which a file that was sent may wait for its chat


def _message_needs(ctx: Context, input: Json) -> list[Need]:
    own = is_the_owner(ctx, input["to"] or "owner")
    sends = Free("It goes to you.") if own else Asks(f"It writes to {input['to']}.", always=False)
    return [sends, *(Reads(ctx.path(file)) for file in input["files"] or ())]


def _message_preview(ctx: Context, input: Json) -> tuple[str, str]:
    files = "".join(f"File: {ctx.path(file)}\n" for file in input["files"] or ())
    return f"To: {input['to'] or 'you'}\n{files}\n{input['text']}", "text"


def _message_undo(ctx: Context, input: Json) -> Undo:
    return "needless" if is_the_owner(ctx, str(input.get("to") or "owner")) else "impossible"


@tool(
    "Message",
    question="Send this message?",
    undo=_message_undo,
    needs=_message_needs,
    preview=_message_preview,
    listed=False,
)
async def message(
    ctx: Context,
    text: str,
    to: str | None = None,
    files: list[str] | None = None,
    voice: bool = False,
) -> ToolResult:
    """Send a message or files to the owner's inbox and chat, or to another chat.

    Args:
        to: default: the owner. A gateway such as telegram, or GATEWAY:CHAT for someone else
        voice: also say the text in a voice note
    """
    if not (text.strip() or files):
        raise ToolError("There is nothing to send.")
    runtime = ctx.runtime
    origin = origin_of(ctx)
    if to in ("owner", "me"):
        to = None
    if to and to != "inbox" and not is_set_up(runtime, to):
        raise ToolError(f"{to} is no chat that is set up. Leave out `to` to reach the owner.")
    kept = [await asyncio.to_thread(_keep, ctx, ctx.path(file)) for file in files or ()]
    caption = runtime.mask_secrets(text)
    job = ctx.session.root.profile.job
    if to and not is_the_owner(ctx, to):
        runtime.outbox.add(to, body := {"text": caption, "files": kept})
        if voice:
            runtime.outbox.add(to, body, kind="voice")
        return ToolResult(f"Queued for {to}.", change=f"sent a message to {to}")
    runtime.notify_owner(
        "\n".join([text, *(f"File: {ctx.path(file)}" for file in files or ())]).strip(),
        f"job:{job}" if job else "message",
        key=ctx.call.id if ctx.call.id.startswith(REPEATABLE) else None,
        session=origin["session"] or "main",
        to=to or origin["deliver"],
        files=kept,
        caption=caption,
        voice=voice,
        urgent=not job,  # the owner is here
    )
    return ToolResult("Sent to the owner.")


def _keep(ctx: Context, file: Path) -> str:
    """A copy where no command can write, so that what leaves later is what was checked now."""
    if not file.is_file():
        raise ToolError(f"{file} is not a file.")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise ToolError(f"{file} is larger than the limit of {MAX_FILE_BYTES >> 20} MB.")
    sent = ctx.workspace.kept / "sent"
    for old in sent.glob("*"):
        if old.stat().st_mtime < time.time() - KEPT_DAYS * 86400:
            shutil.rmtree(old)
    folder = sent / new_id()
    folder.mkdir(parents=True)
    return str(shutil.copyfile(file, folder / file.name))
