"""The message that a call to MailSend or MailDraft stands for: new, a reply, a forward or a draft.

Its recipients are known without a server, so the gate can judge them.
"""

from email.message import EmailMessage
from email.utils import getaddresses

from assistant.context import mime
from assistant.core.errors import ToolError
from assistant.core.messages import Json
from assistant.features.accounts import composing, draft_sources
from assistant.features.accounts.contacts import Contacts
from assistant.features.accounts.mail import Mail
from assistant.features.accounts.parameters import joined
from assistant.features.accounts.summaries import RECIPIENTS
from assistant.runtime.toolbox import Context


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
        if self.draft and (self.answered or self.forwarded):
            raise ToolError(
                "A draft keeps what it answers or forwards. Give `draft` and what changes."
            )
        if self.answered and self.forwarded:
            raise ToolError("Give `reply_to` or `forward`, not both.")
        if not (self.body or self.files or self.forwarded or self.draft or input["subject"]):
            raise ToolError("Give `body`.")
        source = self.answered or self.forwarded
        wanted = input["account"] or (source.place.account if source else "")
        self.account = self.mail.accounts.one(
            "mail", self.draft.place.account if self.draft else wanted
        )
        self._message = self._headers(input)
        self.recipients = composing.recipients(self._message)

    def _headers(self, input: Json) -> EmailMessage:
        saved = self.draft.headers if self.draft else {}
        given = {name: joined(input[name.lower()]) or saved.get(name, "") for name in RECIPIENTS}
        subject = input["subject"] or saved.get("Subject", "")
        if self.forwarded and not subject:
            subject = f"Fwd: {self.forwarded.headers.get('Subject', '')}"
        account = self.mail.accounts.config.mail[self.account]
        return composing.compose(account, given, subject, self.answered)

    @property
    def passes_on(self) -> bool:
        """Whether it takes a message to someone for whom that was not written."""
        if not self.draft:
            return bool(self.forwarded)
        saved = getaddresses(
            [self.draft.headers[key] for key in RECIPIENTS if key in self.draft.headers]
        )
        return not {one.lower() for _, one in saved}.issuperset(map(str.lower, self.recipients))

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
        enclosed = []
        if self.draft:
            saved = await self.mail.saved_draft(self.draft)
            draft_sources.check_unchanged(self.mail.shown, self.draft, saved)
            composing.take_content(message, saved, self.body)
        elif self.forwarded:
            original = await self.mail.message(self.forwarded)
            message.set_content(f"{self.body}\n\n{composing.quoted(original)}".lstrip())
            enclosed = mime.files(original)
        else:
            message.set_content(self.body)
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
