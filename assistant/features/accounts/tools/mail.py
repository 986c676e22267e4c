"""Mail. These join the prompt once there is an account."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

from assistant.core.errors import ToolError
from assistant.core.messages import Json, ToolResult
from assistant.core.text import counted
from assistant.core.turn import new_id
from assistant.features.accounts.follow_ups import FOR_MAIL, with_follow_ups
from assistant.features.accounts.parameters import NotShown, Recipients, account_tool
from assistant.permissions.needs import Asks, Free, Need, Reads
from assistant.runtime.toolbox import Context

if TYPE_CHECKING:
    from email.message import EmailMessage

    from assistant.features.accounts.filing import Choice, Filing, MailStep
    from assistant.features.accounts.mail import Mail
    from assistant.features.accounts.outgoing import Outgoing

MAX_LISTED = 100
_FILED = {  # by MailFile's action
    "archive": "archived {messages}",
    "move": "moved {messages} to {folder}",
    "label": "labelled {messages} {folder}",
    "read": "marked {messages} as read",
    "unread": "marked {messages} as unread",
    "flag": "flagged {messages}",
    "unflag": "unflagged {messages}",
}


def _mail(ctx: Context) -> Mail:
    from assistant.features.accounts.mail import Mail

    return ctx.runtime.service(Mail)


def _filing(ctx: Context) -> Filing:
    from assistant.features.accounts.filing import Filing

    return ctx.runtime.service(Filing)


def _reading(ctx: Context, input: Json) -> list[Need]:
    return [Free("It only reads mail.")]


@account_tool("MailSearch", question="Search your mail?", effect="read", needs=_reading)
async def search(
    ctx: Context,
    query: str = "",
    sender: Annotated[str, NotShown()] = "",
    subject: Annotated[str, NotShown()] = "",
    unread: Annotated[bool, NotShown()] = False,
    since: Annotated[str, NotShown()] = "",
    before: Annotated[str, NotShown()] = "",
    folder: Annotated[str, NotShown()] = "",
    limit: int = 20,
    account: str = "",
) -> ToolResult:
    """List the inbox. query: words, from:, to:, subject:, after:ISO, is:unread, in:FOLDER|all"""
    from assistant.features.accounts.query import Query

    wanted = Query(ctx.runtime.local_now())
    given = {"from": sender, "subject": subject, "after": since, "before": before, "in": folder}
    for key, value in (given | {"is": "unread" if unread else ""}).items():
        if value.strip():
            wanted.add(key, value)
    wanted.add_words(query)
    found = await _mail(ctx).search(account, wanted, min(max(limit, 1), MAX_LISTED))
    return ToolResult(with_follow_ups(found, ctx.session, FOR_MAIL), outside=True)


@account_tool("MailRead", question="Read this mail?", effect="read", needs=_reading)
async def read(ctx: Context, id: str, save_attachments: bool = False) -> ToolResult:
    """Read one message, or with id/NAME one attachment. It stays unread."""
    id, _, attachment = id.partition("/")  # a parameter for this would lengthen every request
    if attachment and not save_attachments:
        return await _mail(ctx).read_attachment(id, attachment)
    folder = ctx.session.folder() / f"mail-{new_id()}" if save_attachments else None
    text = await _mail(ctx).read(id, folder)
    return ToolResult(with_follow_ups(text, ctx.session, FOR_MAIL), outside=True)


@account_tool(
    "MailAddress", question="Look up this address in your mail?", effect="read", needs=_reading
)
async def address(ctx: Context, name: str) -> ToolResult:
    """Find a person's address, as a contact, in earlier mail."""
    from assistant.features.accounts.contacts import Contacts

    return ToolResult(await ctx.runtime.service(Contacts).find(name), outside=True)


async def _file(
    ctx: Context, ids: list[str], choice: Choice, action: str, folder: str
) -> ToolResult:
    """The result counts only the messages that really changed."""

    def moved_to(steps: Sequence[MailStep]) -> str:
        """As the server, and so the owner's mail app, calls the folder."""
        return ", ".join(sorted({step.target for step in steps if step.action == "move"}))

    def label(steps: Sequence[MailStep]) -> str:
        messages = counted(len(steps), "message")
        return _FILED[action].format(messages=messages, folder=moved_to(steps) or folder)

    steps = await _filing(ctx).file(ids, choice, label, ctx.session)
    done = label(steps)
    sentences = [f"{done[0].upper()}{done[1:]}." if steps else "Nothing changed."]
    if targets := moved_to(steps):
        where = "there" if action == "move" else f"in {targets}"
        sentences.append(f"Now {where}, under new ids.")
    if unchanged := len(set(ids)) - len(steps):
        sentences.append(f"{counted(unchanged, 'message')} needed no change.")
    return ToolResult(" ".join(sentences), change=done if steps else None)


@account_tool(
    "MailFile",
    question="File this mail?",
    effect="local",
    undo="recorded",
    needs=lambda ctx, input: [Free("Filing mail deletes nothing.")],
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
    return await _file(ctx, ids, partial(choose, wanted=action, folder=folder), action, folder)


def _deleting(ctx: Context, input: Json) -> list[Need]:
    if not input["ids"]:
        raise ToolError("Give the ids of the messages.")
    for id in input["ids"]:
        _mail(ctx).summary(id)
    messages = counted(len(input["ids"]), "message")
    folder = "the spam folder" if input["junk"] else "the trash"
    return [Asks(f"It moves {messages} to {folder}, which your provider may empty.", always=False)]


async def _preview_deletion(ctx: Context, input: Json) -> tuple[str, str]:
    return await _mail(ctx).show(input["ids"]), "text"


@account_tool(
    "MailDelete",
    question=lambda input: "Move this mail to spam?" if input["junk"] else "Delete this mail?",
    undo="recorded",
    needs=_deleting,
    preview=_preview_deletion,
)
async def delete(ctx: Context, ids: list[str], junk: bool = False) -> ToolResult:
    """Move messages to the trash, or to junk."""
    folder = "Junk" if junk else "Trash"
    return await _file(
        ctx, ids, lambda box: ("move", box.find(folder, create=True)), "move", folder
    )


def _outgoing(ctx: Context, input: Json) -> Outgoing:
    from assistant.features.accounts.outgoing import Outgoing

    return Outgoing(ctx, input)


def _sending(ctx: Context, input: Json) -> list[Need]:
    from assistant.features.accounts import borrowed, recipients

    mail = _outgoing(ctx, input)
    _mail(ctx).check_can_send(mail.account)
    if not mail.recipients:
        raise ToolError(
            "The draft has no recipient. Give `to`." if mail.draft else "Give `to`, or `reply_to`."
        )
    if ctx.session.profile.job and mail.answered and mail.answered.automatic:
        raise ToolError(
            "A job does not answer machines or lists: the replies could go on for ever."
        )
    # Outside text could otherwise have any file or message passed on to a trusted person.
    tainted = any(member.conversation.outside for member in ctx.session.lineage)
    coverable = not (mail.passes_on or (mail.encloses and tainted))
    reason = f"It {'forwards' if mail.forwarded else 'sends'} mail to {', '.join(mail.recipients)}."
    if tainted and not mail.stays_home and (what := borrowed.describe(ctx.session, mail.words)):
        coverable = False
        reason += f" It holds {what}."
    return [
        *recipients.needs(mail.recipients, reason, coverable=coverable),
        *map(Reads, mail.files),
    ]


async def _preview(ctx: Context, input: Json) -> tuple[str, str]:
    return await _outgoing(ctx, input).preview(), "text"


async def _about_recipients(ctx: Context, input: Json) -> list[str]:
    from assistant.features.accounts import recipients

    addresses = _outgoing(ctx, input).recipients
    return await recipients.warnings(ctx.session, addresses, input["reply_to"])


def _describe(message: EmailMessage) -> str:
    from assistant.context import mime

    to = f" to {message['To']}" if "To" in message else ""
    to += "".join(f", {key.lower()} {message[key]}" for key in ("Cc", "Bcc") if key in message)
    names = ", ".join(name for name, _, _ in mime.files(message))
    return f'"{message["Subject"]}"{to}' + (f" with {names} attached" if names else "")


@account_tool(
    "MailSend",
    question="Send this mail?",
    needs=_sending,
    preview=_preview,
    warnings=_about_recipients,
)
async def send(
    ctx: Context,
    body: str = "",
    to: Recipients = "",
    subject: str = "",
    cc: Recipients = "",
    bcc: Recipients = "",
    reply_to: str = "",
    forward: str = "",
    draft: str = "",
    attachments: Sequence[str] = (),
    account: str = "",
) -> ToolResult:
    """Send plain text. reply_to (sets to, subject), forward, draft (give only changes): an id."""
    given = {"to": to, "cc": cc, "bcc": bcc, "subject": subject, "body": body}
    ids = {"reply_to": reply_to, "forward": forward, "draft": draft}
    mail = _outgoing(ctx, given | ids | {"attachments": attachments, "account": account})
    message = await mail.build()
    if ctx.session.profile.job:  # so that other machines do not answer it
        message["Auto-Submitted"] = "auto-replied" if reply_to else "auto-generated"
    notes = await _mail(ctx).send(mail.account, message, reply_to, draft)
    what = _describe(message)
    outside = bool(notes or any(ids.values()))
    if draft and not notes:
        notes = "It is no longer in Drafts."
    return ToolResult(f"Sent {what}. {notes}".strip(), change=f"sent {what}", outside=outside)


def _drafting(ctx: Context, input: Json) -> list[Need]:
    from assistant.features.accounts.draft_sources import is_as_saved

    files = (Reads(ctx.path(name)) for name in input["attachments"])
    if input["draft"] and not is_as_saved(_mail(ctx).shown, _mail(ctx).summary(input["draft"])):
        return [
            Asks("It replaces a draft that you may have written or edited.", always=False),
            *files,
        ]
    return [Free("A draft goes to nobody."), *files]


@account_tool(
    "MailDraft",
    question="Save this draft?",
    effect="local",
    undo="recorded",
    needs=_drafting,
    preview=_preview,
)
async def save_draft(
    ctx: Context,
    body: str = "",
    to: Recipients = "",
    subject: str = "",
    cc: Recipients = "",
    bcc: Recipients = "",
    reply_to: str = "",
    forward: str = "",
    draft: str = "",
    attachments: Sequence[str] = (),
    account: str = "",
) -> ToolResult:
    """Save in Drafts, unsent. reply_to (sets to, subject), forward, draft (give changes): an id."""
    from assistant.features.accounts import draft_sources

    given = {"to": to, "cc": cc, "bcc": bcc, "subject": subject, "body": body}
    ids = {"reply_to": reply_to, "forward": forward, "draft": draft}
    mail = _outgoing(ctx, given | ids | {"attachments": attachments, "account": account})
    message = await mail.build()
    what = _describe(message)
    verb = "revised the draft" if draft else "drafted"
    done = f"{verb} {what}"
    saved = await _filing(ctx).draft(mail.account, message, mail.draft, done, ctx.session)
    shown = _mail(ctx).shown
    draft_sources.remember(shown, message, saved.place if saved else None, mail.files, mail.draft)
    id = f" Id: {shown.add(saved, saved.place)}" if saved else ""
    return ToolResult(f"{verb.capitalize()} {what}.{id}", change=done, outside=any(ids.values()))
