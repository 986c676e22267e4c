"""The message that a call to MailSend or MailDraft stands for: new, a reply, a forward or a draft.

Its recipients are known without a server, so the gate can judge them.
"""

from email.message import EmailMessage

from assistant.context import mime
from assistant.core.errors import ToolError
from assistant.core.messages import Json
from assistant.features.accounts import composing, draft_sources
from assistant.features.accounts.contacts import Contacts
from assistant.features.accounts.mail import Mail
from assistant.features.accounts.parameters import joined
from assistant.features.accounts.summaries import RECIPIENTS, MailSummary
from assistant.runtime.toolbox import Context

_WRITTEN = ("body", "to", "cc", "bcc", "subject", "attachments", "reply_to", "forward")


class Outgoing:
    def __init__(self, ctx: Context, input: Json) -> None:
        self.mail = ctx.runtime.service(Mail)
        self.contacts = ctx.runtime.service(Contacts)
        self.body: str = input["body"]
        self._given_subject: str = input["subject"]
        self.files = [ctx.path(name) for name in input["attachments"]]
        self.answered, self.forwarded, self.draft = (
            self.mail.summary(input[key]) if input.get(key) else None
            for key in ("reply_to", "forward", "draft")
        )
        if self.draft and any(input[key] for key in _WRITTEN):
            raise ToolError("A draft is sent as it is. Give `draft` alone, or write a new message.")
        if self.answered and self.forwarded:
            raise ToolError("Give `reply_to` or `forward`, not both.")
        if not (self.body or self.files or self.forwarded or self.draft or input["subject"]):
            raise ToolError("Give `body`.")
        source = self.answered or self.forwarded
        wanted = input["account"] or (source.place.account if source else "")
        self.account = self.mail.accounts.one(
            "mail", self.draft.place.account if self.draft else wanted
        )
        self._message = self._from_draft(self.draft) if self.draft else self._from_input(input)
        self.recipients = composing.recipients(self._message)

    def _from_input(self, input: Json) -> EmailMessage:
        given = {header: joined(input[header.lower()]) for header in RECIPIENTS}
        subject = input["subject"]
        if self.forwarded and not subject:
            subject = f"Fwd: {self.forwarded.headers.get('Subject', '')}"
        account = self.mail.accounts.config.mail[self.account]
        return composing.compose(account, given, subject, self.answered)

    def _from_draft(self, draft: MailSummary) -> EmailMessage:
        given = {header: draft.headers.get(header, "") for header in RECIPIENTS}
        account = self.mail.accounts.config.mail[self.account]
        return composing.compose(account, given, draft.headers.get("Subject", ""), None)

    @property
    def encloses(self) -> bool:
        """Whether it carries more than the words in the call."""
        return bool(self.files or self.forwarded or self.draft)

    @property
    def stays_home(self) -> bool:
        """Whether it goes only to the owner's own accounts."""
        own = {account.address.lower() for account in self.mail.accounts.config.mail.values()}
        return own.issuperset(map(str.lower, self.recipients))

    @property
    def words(self) -> str:
        """Its subject and text. A reply's subject is no news to the one who wrote it."""
        if self.answered and all(map(self.answered.is_from, self.recipients)):
            return f"{self._given_subject}\n{self.body}"
        return f"{self._message['Subject']}\n{self.body}"

    async def build(self) -> EmailMessage:
        """The whole message. Call it once."""
        message = self._message
        composing.check_files(self.files)
        composing.sign(message, await self.contacts.own_name(self.account))
        if self.draft:
            saved = await self.mail.saved_draft(self.draft)
            draft_sources.check_unchanged(self.mail.shown, self.draft, saved)
            return composing.with_content_of(message, saved)
        enclosed = []
        body = self.body
        if self.forwarded:
            original = await self.mail.message(self.forwarded)
            body = f"{body}\n\n{composing.quoted(original)}".lstrip()
            enclosed = mime.files(original)
        message.set_content(body)
        composing.attach(message, [*enclosed, *map(composing.read_file, self.files)])
        return message

    async def preview(self) -> str:
        message = await self.build()
        names = ("From", *RECIPIENTS, "Subject")
        lines = [f"{name}: {message[name]}" for name in names if name in message]
        sizes = [(name, len(content)) for name, _, content in mime.files(message)]
        enclosed = sizes[: len(sizes) - len(self.files)]
        own = [(str(file), file.stat().st_size) for file in self.files]
        lines += [f"Attachment: {name} ({size:,} bytes)" for name, size in [*enclosed, *own]]
        text = mime.body_text(message) if self.draft or self.forwarded else self.body
        return "\n".join([*lines, "", text])
