"""New mail as it arrives, each message once: the source of a job's `mail:` trigger."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import date
from email.message import EmailMessage

from assistant.core.errors import ToolError
from assistant.features.accounts import imap
from assistant.features.accounts.imap import Mailbox
from assistant.features.accounts.mail import Mail, contents
from assistant.features.accounts.query import Query
from assistant.features.accounts.store import MailCursor, MailCursors
from assistant.features.accounts.summaries import MailSummary
from assistant.runtime.runtime import Runtime

log = logging.getLogger(__name__)

RENEW_SECONDS = 540  # routers drop a quiet connection well before the 29 minutes that IMAP allows
POLL_SECONDS = 120  # for a server without IDLE
RETRY_SECONDS = (2, 15, 60, 300)  # the owner is told when the last is reached
BATCH = 20
MAX_BYTES = 2_000_000  # of one message; MailRead has the rest


async def watch_mail(
    runtime: Runtime,
    account: str,
    cursor: str,
    take: Callable[[str, str], None],
    match: str = "",
    brief: bool = False,
) -> None:
    """Call `take(key, text)` for each message that arrives in `account` or `account/folder`.

    It is called inside the write that moves the named cursor, which starts after the mail that
    is already there. With `match`, a search, other messages are passed over. A `brief` text is
    for the owner to read: the sender, the subject and the first words. Either text starts with
    a line that gives the message's id.
    This runs until it is cancelled.
    """
    mail = runtime.service(Mail)
    cursors = runtime.service(MailCursors)
    await _MailWatcher(runtime, mail, cursors, account, cursor, take, match, brief).run()


def forget_cursor(runtime: Runtime, cursor: str) -> None:
    """Make the named cursor skip the mail that has arrived until now."""
    runtime.service(MailCursors).reset(cursor)


class _MailWatcher:
    def __init__(
        self,
        runtime: Runtime,
        mail: Mail,
        cursors: MailCursors,
        account_and_folder: str,
        cursor_name: str,
        take: Callable[[str, str], None],
        match: str,
        brief: bool,
    ) -> None:
        self.runtime = runtime
        self.mail = mail
        self.accounts = mail.accounts
        self.cursors = cursors
        self.wanted = account_and_folder
        self.cursor_name = cursor_name
        self.take = take
        self.match = match
        self.brief = brief
        self.failures = 0

    async def run(self) -> None:
        while True:
            try:
                await self._listen()
            except Exception as error:
                if not isinstance(error, ToolError):
                    log.exception("Watching mail crashed")
                self.failures += 1
                if self.failures == len(RETRY_SECONDS):
                    text = f"New mail is not being checked. {error} Yabby keeps trying."
                    self.runtime.notify_owner(text, "mail")
                await asyncio.sleep(RETRY_SECONDS[min(self.failures, len(RETRY_SECONDS)) - 1])

    async def _listen(self) -> None:
        """One connection only waits and another fetches, so nothing can arrive between the two."""
        accounts = self.accounts
        name, folder = accounts.mailbox(self.wanted)
        account = self.accounts.config.mail[name]
        with accounts.using("mail", name), imap.reporting(account):
            box = await asyncio.to_thread(
                Mailbox, name, account, await accounts.secret("mail", name)
            )
        with closing(box):
            with accounts.using("mail", name), imap.reporting(account):
                await asyncio.to_thread(lambda: box.open(box.find(folder)))
                pushes = await asyncio.to_thread(box.client.has_capability, "IDLE")
            while self.accounts.config.mail.get(name) == account:
                with imap.reporting(account):
                    if pushes:
                        await asyncio.to_thread(box.client.idle)
                    await self._catch_up(name, f"{account.address}/{box.folder}", box.folder)
                    await (_wait_for_mail(box) if pushes else asyncio.sleep(POLL_SECONDS))
                    if pushes:
                        await asyncio.to_thread(box.client.idle_done)

    async def _catch_up(self, name: str, mailbox: str, folder: str) -> None:
        db = self.runtime.db
        now = self.runtime.now()
        zone = self.runtime.settings.zone
        own = self.accounts.config.mail[name].address
        query = Query(self.runtime.local_now())
        query.add_words(self.match)

        def fetch(box: Mailbox) -> tuple[MailCursor, list[tuple[MailSummary, str | None]]]:
            """A message that does not match has no text."""
            box.open(folder)
            start = _start(box, stored, mailbox, now)
            # `N:*` includes the newest message even if it is older than N.
            uids = [uid for uid in box.search(["UID", f"{start.uid + 1}:*"]) if uid > start.uid]
            found = box.fetch(uids[:BATCH], MAX_BYTES)
            wanted = _matching(box, query, found) if self.match and found else uids
            return start, [
                (summary, contents(message, zone) if summary.place.uid in wanted else None)
                for summary, message in found
            ]

        while True:
            stored = self.cursors.get(self.cursor_name)
            cursor, found = await self.mail.use(name, fetch)
            with db.atomic():
                for summary, text in found:
                    cursor.uid = summary.place.uid
                    cursor.time = max(cursor.time, summary.time)
                    # A job that mails its owner must not set itself off.
                    if text is not None and not (summary.automatic and summary.is_from(own)):
                        key = f"{mailbox}/{cursor.validity}/{cursor.uid}"
                        mail = self.mail
                        self.take(
                            key, mail.brief(summary) if self.brief else mail.whole(summary, text)
                        )
                self.cursors.put(self.cursor_name, cursor)
            if self.failures >= len(RETRY_SECONDS):
                self.runtime.notify_owner(f"New mail in {name} is being checked again.", "mail")
            self.failures = 0
            if len(found) < BATCH:
                return


def _matching(box: Mailbox, query: Query, new: list[tuple[MailSummary, EmailMessage]]) -> list[int]:
    """Words are looked for here, since a server's index may not have a new message yet."""
    uids = [
        summary.place.uid
        for summary, message in new
        if all(imap.has_text(message, *pair) for pair in query.texts)
    ]
    return box.search([*query.criteria, "UID", ",".join(map(str, uids))]) if uids else []


def _start(box: Mailbox, stored: MailCursor | None, mailbox: str, now: float) -> MailCursor:
    """Where to read on. If the stored uids no longer count, times of arrival decide."""
    if stored and (stored.mailbox, stored.validity) == (mailbox, box.validity):
        return stored
    last = box.next_uid - 1 if box.next_uid else max(box.search(["ALL"]), default=0)
    if not stored or stored.mailbox not in ("", mailbox):
        return MailCursor(mailbox, box.validity, last, now)
    recent = box.search(["SINCE", date.fromtimestamp(stored.time - 2 * 86400)])
    new = [uid for uid, time in box.arrivals(recent).items() if stored.time < time < now + 3600]
    return MailCursor(mailbox, box.validity, min(new) - 1 if new else last, stored.time)


async def _wait_for_mail(box: Mailbox) -> None:
    """Wait, at no cost, until the server reports a message or hangs up, or it is time to renew."""
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    socket = box.client.socket()
    loop.add_reader(socket, readable.set)
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(RENEW_SECONDS):
                while await readable.wait():
                    readable.clear()
                    said = box.client.idle_check(0)
                    if not said or any(b"EXISTS" in line for line in said):
                        return
    finally:
        loop.remove_reader(socket)
