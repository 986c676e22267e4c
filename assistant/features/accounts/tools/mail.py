"""Mail. These join the prompt once there is an account."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from assistant.core.errors import ToolError
from assistant.core.messages import Json, ToolResult
from assistant.core.text import counted
from assistant.core.tools import Tool, tool
from assistant.core.turn import new_id
from assistant.permissions.needs import Asks, Free, Need, Reads
from assistant.runtime.toolbox import Context

if TYPE_CHECKING:
    from email.message import EmailMessage

    from assistant.features.accounts.filing import Filing
    from assistant.features.accounts.mail import Mail

MAX_LISTED = 100


def _mail(ctx: Context) -> Mail:
    from assistant.features.accounts.mail import Mail

    return ctx.runtime.service(Mail)


def _filing(ctx: Context) -> Filing:
    from assistant.features.accounts.filing import Filing

    return ctx.runtime.service(Filing)


def _reading(ctx: Context, input: Json) -> list[Need]:
    return [Free("It only reads mail.")]


@tool("MailSearch", effect="read", needs=_reading, listed=False)
async def search(
    ctx: Context,
    query: str = "",
    sender: str = "",
    subject: str = "",
    unread: bool = False,
    since: str = "",
    before: str = "",
    folder: str = "",
    limit: int = 20,
    account: str = "",
) -> ToolResult:
    """List mail, newest first. `folder` is the inbox by default, or all; days are ISO."""
    from assistant.features.accounts.query import Query

    wanted = Query(ctx.runtime.local_now())
    given = {"from": sender, "subject": subject, "after": since, "before": before, "in": folder}
    for key, value in (given | {"is": "unread" if unread else ""}).items():
        if value.strip():
            wanted.add(key, value)
    wanted.add_words(query)
    found = await _mail(ctx).search(account, wanted, min(max(limit, 1), MAX_LISTED))
    return ToolResult(found, outside=True)


@tool("MailRead", effect="read", needs=_reading, listed=False)
async def read(ctx: Context, id: str, save_attachments: bool = False) -> ToolResult:
    """Read one message. It stays unread."""
    id, _, attachment = id.partition("/")  # a parameter for this would lengthen every request
    if attachment and not save_attachments:
        return await _mail(ctx).read_attachment(id, attachment)
    folder = ctx.session.folder() / f"mail-{new_id()}" if save_attachments else None
    return ToolResult(await _mail(ctx).read(id, folder), outside=True)


@tool(
    "MailFile",
    effect="local",
    undo="recorded",
    needs=lambda ctx, input: [Free("Filing mail deletes nothing.")],
    listed=False,
)
async def file(
    ctx: Context,
    ids: list[str],
    action: Literal["archive", "move", "label", "read", "unread", "flag", "unflag"],
    folder: str = "",
) -> ToolResult:
    """Archive, move, label or mark messages. Moving changes their ids.

    Args:
        folder: the folder or label; made if new
    """
    from assistant.features.accounts.filing import choose

    if action in ("move", "label") and not folder.strip():
        raise ToolError(f"To {action} mail, give `folder`.")
    done = f"{counted(len(set(ids)), 'message')}: {action} {folder}".strip()
    choice = partial(choose, wanted=action, folder=folder)
    changed = await _filing(ctx).file(ids, choice, f"filed {done}", ctx.session)
    return ToolResult(f"Done for {done}.", change=f"filed {done}" if changed else None)


def _deleting(ctx: Context, input: Json) -> list[Need]:
    if not input["ids"]:
        raise ToolError("Give the ids of the messages.")
    for id in input["ids"]:
        _mail(ctx).summary(id)
    return [Asks(f"It deletes {counted(len(input['ids']), 'message')}.", always=False)]


async def _preview_deletion(ctx: Context, input: Json) -> tuple[str, str]:
    return await _mail(ctx).show(input["ids"]), "text"


@tool("MailDelete", undo="recorded", needs=_deleting, preview=_preview_deletion, listed=False)
async def delete(ctx: Context, ids: list[str], junk: bool = False) -> ToolResult:
    """Move messages to the trash, or to junk."""
    folder = "Junk" if junk else "Trash"
    done = f"{counted(len(set(ids)), 'message')} to {folder}"
    changed = await _filing(ctx).file(
        ids, lambda box: ("move", box.find(folder, create=True)), f"moved {done}", ctx.session
    )
    return ToolResult(f"Moved {done}.", change=f"moved {done}" if changed else None)


class _ShownAsText:
    """Models also send a list. Saying so in the schema would lengthen every request."""

    def __get_pydantic_json_schema__(self, *_: object) -> Json:
        return {"type": "string"}


Recipients = Annotated[str | list[str], _ShownAsText()]


def _compose(ctx: Context, input: Json) -> tuple[str, EmailMessage]:
    """The account and the message, as yet without attachments. The preview is made of this."""
    from assistant.features.accounts import composing

    mail = _mail(ctx)
    original = mail.summary(input["reply_to"]) if input["reply_to"] else None
    name = mail.accounts.one(
        "mail", input["account"] or (original.place.account if original else "")
    )
    given = {
        key.title(): input[key] if isinstance(input[key], str) else ", ".join(input[key])
        for key in ("to", "cc", "bcc")
    }
    account = mail.accounts.config.mail[name]
    return name, composing.compose(account, given, input["subject"], input["body"], original)


def _attached(ctx: Context, input: Json) -> list[Need]:
    return [Reads(ctx.path(name)) for name in input["attachments"]]


def _sending(ctx: Context, input: Json) -> list[Need]:
    _, message = _compose(ctx, input)
    if not (to := ", ".join(message[name] for name in ("To", "Cc", "Bcc") if name in message)):
        raise ToolError("Give `to`, or `reply_to`.")
    answered = input["reply_to"] and _mail(ctx).summary(input["reply_to"])
    if ctx.session.profile.job and answered and answered.automatic:
        raise ToolError(
            "A job does not answer machines or lists: the replies could go on for ever."
        )
    return [Asks(f"It sends mail to {to}.", always=False), *_attached(ctx, input)]


def _outgoing(ctx: Context, input: Json) -> tuple[str, str]:
    from assistant.features.accounts.composing import check_files

    _, message = _compose(ctx, input)
    files = [ctx.path(name) for name in input["attachments"]]
    check_files(files)
    names = ("From", "To", "Cc", "Bcc", "Subject")
    lines = [f"{name}: {message[name]}" for name in names if name in message]
    lines += [f"Attachment: {file} ({file.stat().st_size:,} bytes)" for file in files]
    return "\n".join([*lines, "", input["body"]]), "text"


def _writer(name: str, description: str, **options: Any) -> Tool:
    """MailSend and MailDraft take the same input."""

    async def write(
        ctx: Context,
        body: str,
        to: Recipients = "",
        subject: str = "",
        cc: Recipients = "",
        bcc: Recipients = "",
        reply_to: str = "",
        attachments: Sequence[str] = (),
        account: str = "",
    ) -> ToolResult:
        """
        Args:
            reply_to: a message's id; fills in to and subject
        """
        from assistant.features.accounts import composing

        given = {"to": to, "cc": cc, "bcc": bcc, "subject": subject, "body": body}
        sender, message = _compose(ctx, given | {"reply_to": reply_to, "account": account})
        files = [ctx.path(path) for path in attachments]
        composing.check_files(files)
        composing.attach(message, files)
        what = f'"{message["Subject"]}"' + (f" to {message['To']}" if "To" in message else "")
        if name == "MailDraft":
            await _filing(ctx).draft(sender, message, f"drafted {what}", ctx.session)
            return ToolResult(f"Drafted {what}.", change=f"drafted {what}", outside=bool(reply_to))
        if ctx.session.profile.job:  # so that other machines do not answer it
            message["Auto-Submitted"] = "auto-replied" if reply_to else "auto-generated"
        notes = await _mail(ctx).send(sender, message, reply_to)
        text = f"Sent {what}. {notes}".strip()
        return ToolResult(text, change=f"sent {what}", outside=bool(reply_to or notes))

    return Tool(write, name, description=description, listed=False, **options)


send = _writer(
    "MailSend",
    "Send plain text. MailDraft takes the same input.",
    needs=_sending,
    preview=_outgoing,
)
draft = _writer(
    "MailDraft",
    "Save a message in Drafts, unsent.",
    effect="local",
    undo="recorded",
    needs=lambda ctx, input: [Free("A draft goes to nobody."), *_attached(ctx, input)],
    preview=_outgoing,
)
