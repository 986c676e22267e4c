"""What can be done with the owner's mail, over all their accounts."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import datetime, tzinfo
from email.message import EmailMessage
from pathlib import Path
from typing import TypeVar

from assistant.context import mime
from assistant.core.errors import ToolError
from assistant.core.messages import ToolResult
from assistant.core.text import counted, shorten
from assistant.features.accounts import imap, smtp
from assistant.features.accounts.imap import Mailbox
from assistant.features.accounts.query import Query
from assistant.features.accounts.registry import Accounts, from_each
from assistant.features.accounts.store import ShownItems
from assistant.features.accounts.summaries import Location, MailSummary
from assistant.runtime.runtime import Runtime

T = TypeVar("T")

MAX_WHOLE = 5  # messages that one approval shows in full
DATE_LABELS = {"sent": "Sent", "draft": "Drafted", "unsure": "Dated", "": "Received"}


class Mail:
    def __init__(self, runtime: Runtime, accounts: Accounts, shown: ShownItems) -> None:
        self.runtime = runtime
        self.accounts = accounts
        self.shown = shown

    async def use(self, name: str, work: Callable[[Mailbox], T]) -> T:
        """Log in, and do some work in a thread."""
        name = self.accounts.one("mail", name)
        account = self.accounts.config.mail[name]

        def logged_in(secret: str) -> T:
            with imap.reporting(account), closing(Mailbox(name, account, secret)) as box:
                return work(box)

        with self.accounts.using("mail", name):
            return await asyncio.to_thread(logged_in, await self.accounts.secret("mail", name))

    def summary(self, id: str) -> MailSummary:
        return self.shown.get(id, MailSummary, "MailSearch")

    # Reading

    async def search(self, account: str, query: Query, limit: int) -> str:
        names = self.accounts.names("mail", account)
        caveats = []

        def work(box: Mailbox) -> tuple[int, list[MailSummary]]:
            answer = _newest(box, query, limit)
            if box.caveat:
                caveats.append(f"{box.name}: {box.caveat}")
            return answer

        answers, problems = await from_each(names, lambda name: self.use(name, work))
        found = [summary for _, some in answers for summary in some]
        found = sorted(found, key=lambda one: (one.time, one.place.uid), reverse=True)[:limit]
        folders = len({summary.place.folder for summary in found})
        with self.runtime.db.atomic():
            lines = [self._line(summary, len(names) > 1 or folders > 1) for summary in found]
        total = sum(count for count, _ in answers)
        count = f"{len(found)} of {total}, newest first:" if found else "No mail matches."
        if query.texts and not found and not query.folder:
            count += " That is in the inbox; the folder `all` has archived and sent mail too."
        return "\n".join([*problems, *caveats, count, *lines])

    def _line(self, summary: MailSummary, with_place: bool) -> str:
        place = summary.place
        headers = summary.headers
        notes = [self._when(summary), *summary.marks]
        if summary.organiser:
            notes.append("invitation")
        if with_place:
            notes.append(f"{place.account}/{place.folder}")
        who = headers.get("From", "")
        if "To" in headers and summary.is_from(self.accounts.config.mail[place.account].address):
            who = f"To {headers['To']}"
        fields = [shorten(who, 150), shorten(headers.get("Subject", ""), 150), ", ".join(notes)]
        if names := summary.attachments:
            fields.append(f"{counted(len(names), 'attachment')}: {shorten(', '.join(names), 200)}")
        return f"[{self.shown.add(summary, place)}] {' | '.join(fields)}\n  {summary.opening}"

    def _when(self, summary: MailSummary) -> str:
        return f"{datetime.fromtimestamp(summary.time, self.runtime.settings.zone):%a %F %H:%M}"

    def heading(self, summary: MailSummary) -> str:
        names = ("From", "Reply-To", "To", "Cc", "Subject")
        lines = [f"{name}: {summary.headers[name]}" for name in names if name in summary.headers]
        where = f"{summary.place.account}/{summary.place.folder}"
        notes = ", ".join([self._when(summary), where, *summary.marks])
        # Sent mail may have been archived, and Gmail's All Mail holds both kinds.
        account = self.accounts.config.mail.get(summary.place.account)
        may_be_sent = account and summary.is_from(account.address)
        label = DATE_LABELS[summary.own or ("unsure" if may_be_sent else "")]
        return "\n".join([*lines, f"{label}: {notes}"])

    async def read(self, id: str, save_in: Path | None) -> str:
        summary, text = await self._fetch(id, save_in)
        if text.startswith("Attachment: ") and not save_in:
            text = f"To read an attachment, give MailRead the id {id}/NAME.\n{text}"
        if summary.organiser:
            answers = "answer: accept, decline or tentative"
            text = f"To answer its invitation, use MailRsvp with id and {answers}.\n{text}"
        return self.whole(summary, text)

    async def message(self, summary: MailSummary) -> EmailMessage:
        def work(box: Mailbox) -> EmailMessage:
            [(_, message)] = box.fetch(box.open_at([summary.place]), imap.MAX_BYTES)
            return message

        return await self.use(summary.place.account, work)

    async def saved_draft(self, summary: MailSummary) -> EmailMessage:
        """Only its flag makes it one: a folder or a label can be given to any message unasked."""
        place = summary.place
        if not await self.use(
            place.account, lambda box: box.marked(box.open_at([place]), r"\Draft")
        ):
            raise ToolError("That message is no draft. To pass it on, give it as `forward`.")
        return await self.message(summary)

    async def read_attachment(self, id: str, name: str) -> ToolResult:
        from assistant.documents.reader import read_bytes

        files = await asyncio.to_thread(mime.files, await self.message(self.summary(id)))
        named = [content for own, _, content in files if own.casefold() == name.casefold()]
        try:
            if len(named) != 1:
                names = ", ".join(own for own, _, _ in files) or "none"
                raise ToolError(f"That does not name one attachment. It has: {names}.")
            return await asyncio.to_thread(read_bytes, named[0])
        except ToolError as error:  # it may quote the sender
            text = f"{error} With save_attachments, each becomes a file for Read."
            return ToolResult(text, is_error=True, outside=True)

    async def _fetch(self, id: str, save_in: Path | None) -> tuple[MailSummary, str]:
        place = self.summary(id).place
        zone = self.runtime.settings.zone

        def work(box: Mailbox) -> tuple[MailSummary, str]:
            [(summary, message)] = box.fetch(box.open_at([place]), imap.MAX_BYTES)
            return summary, contents(message, zone, save_in)

        return await self.use(place.account, work)

    def whole(self, summary: MailSummary, text: str) -> str:
        return f"Id: {self.shown.add(summary, summary.place)}\n{self.heading(summary)}\n{text}"

    def brief(self, summary: MailSummary) -> str:
        return f"Id: {self.shown.add(summary, summary.place)}\n{summary.brief()}"

    async def show(self, ids: Sequence[str]) -> str:
        """For the owner to judge: each in full or, of many, as it was listed."""
        if len(ids) > MAX_WHOLE:
            shown = [f"{self.heading(one)}\n\n{one.opening}" for one in map(self.summary, ids)]
        else:
            found = await asyncio.gather(*(self._fetch(id, None) for id in ids))
            shown = [f"{self.heading(summary)}\n{text}" for summary, text in found]
        return "\n\n---\n\n".join(shown)

    # Changing

    def by_folder(self, ids: Sequence[str]) -> dict[tuple[str, str], list[Location]]:
        """Where these messages are, grouped by account and folder."""
        groups = defaultdict(list)
        for place in dict.fromkeys(self.summary(id).place for id in ids):
            groups[place.account, place.folder].append(place)
        return groups

    async def change(self, ids: Sequence[str], work: Callable[[Mailbox, list[int]], None]) -> int:
        """Do something to messages, a folder at a time. Gives how many there were."""
        done = 0
        for (account, _), places in self.by_folder(ids).items():

            def in_folder(box: Mailbox, places: list[Location] = places) -> None:
                work(box, box.open_at(places, writable=True))

            try:
                await self.use(account, in_folder)
            except ToolError as error:
                raise ToolError(f"{error} {done} of {len(ids)} were done before that.") from None
            done += len(places)
        return done

    def check_can_send(self, name: str) -> None:
        """So that the owner is not asked in vain, and nothing else is changed first."""
        if not self.accounts.config.mail[self.accounts.one("mail", name)].smtp:
            raise ToolError(smtp.CANNOT_SEND)

    async def send(
        self, name: str, message: EmailMessage, answers: str = "", draft: str = ""
    ) -> str:
        """Gives whatever went wrong although the message went out.

        `answers` is the id of the message that it replies to, and `draft` the one that it was.
        """
        account = self.accounts.config.mail[name]
        with self.accounts.using("mail", name):
            secret = await self.accounts.secret("mail", name)
            refused = await asyncio.to_thread(smtp.send, account, secret, message)
        notes = [f"These did not get it: {refused}."] if refused else []
        try:
            if account.smtp and not account.smtp.host.endswith(smtp.FILES_SENT_MAIL):
                await self.use(name, lambda box: box.append(message, "Sent"))
            if answers:
                await self.change([answers], lambda box, uids: box.mark(uids, r"\Answered"))
            if draft:
                await self.change([draft], lambda box, uids: box.expunge(uids))
        except ToolError as error:
            notes.append(f"It went out, but the mailbox does not show all of that: {error}")
        return " ".join(notes)


def _newest(box: Mailbox, query: Query, limit: int) -> tuple[int, list[MailSummary]]:
    """How many match, and the newest of them."""
    total = 0
    dated = []
    for folder in box.searched(query.folder):
        box.open(folder)
        uids = box.matching(query.texts, query.criteria)
        total += len(uids)
        arrivals = box.arrivals(uids[-imap.MAX_DATED :])
        dated += [(time, uid, folder) for uid, time in arrivals.items()]
    chosen = defaultdict(list)
    for _, uid, folder in sorted(dated)[-limit:]:
        chosen[folder].append(uid)
    found = []
    for folder, uids in chosen.items():
        if folder != box.folder:
            box.open(folder)
        names = box.attachment_names(uids)
        for summary, _ in box.fetch(uids, imap.OPENING_BYTES):
            summary.attachments = names.get(summary.place.uid, [])
            found.append(summary)
    return total, found


def contents(message: EmailMessage, zone: tzinfo, save_in: Path | None = None) -> str:
    """A line for each attachment, a blank line, any invitation and the text."""
    lines = []
    for number, (name, _, content) in enumerate(mime.files(message), 1):
        if save_in:
            save_in.mkdir(exist_ok=True)
            file = save_in / f"{number}-{mime.safe_name(name)}"
            file.write_bytes(content)
            name = str(file)
        lines.append(f"Attachment: {name} ({len(content):,} bytes)")
    texts = filter(None, [_invitation(message, zone), mime.body_text(message)])
    return "\n".join([*lines, "", "\n\n".join(texts)])


def _invitation(message: EmailMessage, zone: tzinfo) -> str:
    """The event that it is about, if any. Outlook gives the time nowhere else."""
    if not (part := mime.calendar(message)):
        return ""
    from assistant.features.accounts import events, repair

    try:
        return events.invitation(repair.calendar_text(*part), zone)
    except Exception:  # the parser has many ways to fail
        return "[Its calendar part cannot be read.]"
