"""What can be done with the owner's mail, over all their accounts."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import datetime, tzinfo
from email.message import EmailMessage
from pathlib import Path
from typing import TypeVar

from assistant.core.errors import ToolError
from assistant.core.text import shorten
from assistant.features.accounts import imap, letters, smtp
from assistant.features.accounts.book import Book, from_each
from assistant.features.accounts.config import AccountsConfig
from assistant.features.accounts.imap import Mailbox
from assistant.features.accounts.letters import Letter, Place
from assistant.features.accounts.query import Query
from assistant.runtime.runtime import Runtime

T = TypeVar("T")

MAX_WHOLE = 5  # messages in one question


class Mail:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.book = runtime, runtime.service(Book)

    async def use(self, name: str, work: Callable[[Mailbox], T]) -> T:
        """Log in, and do some work in a thread."""
        name = self.book.one("mail", name)
        account = self.runtime.settings.of(AccountsConfig).mail[name]

        def logged_in(secret: str) -> T:
            with imap.reporting(account), closing(Mailbox(name, account, secret)) as box:
                return work(box)

        with self.book.using("mail", name):
            return await asyncio.to_thread(logged_in, await self.book.secret("mail", name))

    def letter(self, id: str) -> Letter:
        return self.book.recall(id, Letter, "MailSearch")

    # Reading

    async def search(self, account: str, query: Query, limit: int) -> str:
        names, caveats = self.book.names("mail", account), []

        def work(box: Mailbox) -> tuple[int, list[Letter]]:
            answer = _newest(box, query, limit)
            caveats.extend([f"{box.name}: {box.caveat}"] if box.caveat else [])
            return answer

        answers, faults = await from_each(names, lambda name: self.use(name, work))
        found = [letter for _, some in answers for letter in some]
        found = sorted(found, key=lambda one: (one.time, one.place.uid), reverse=True)[:limit]
        folders = len({letter.place.folder for letter in found})
        with self.runtime.db.atomic():
            lines = [self._line(letter, len(names) > 1 or folders > 1) for letter in found]
        total = sum(count for count, _ in answers)
        count = f"{len(found)} of {total}, newest first:" if found else "No mail matches."
        if query.texts and not found and not query.folder:
            count += " That is in the inbox; the folder `all` has archived and sent mail too."
        return "\n".join([*faults, *caveats, count, *lines])

    def _line(self, letter: Letter, with_place: bool) -> str:
        place, headers = letter.place, letter.headers
        notes = [self._when(letter), *letter.marks]
        if with_place:
            notes.append(f"{place.account}/{place.folder}")
        who = headers.get("From", "")
        if "To" in headers and letter.is_from(
            self.runtime.settings.of(AccountsConfig).mail[place.account].address
        ):
            who = f"To {headers['To']}"
        fields = [shorten(who, 150), shorten(headers.get("Subject", ""), 150), ", ".join(notes)]
        return f"[{self.book.id_for(letter, place)}] {' | '.join(fields)}\n  {letter.opening}"

    def _when(self, letter: Letter) -> str:
        return f"{datetime.fromtimestamp(letter.time, self.runtime.settings.zone):%a %F %H:%M}"

    def heading(self, letter: Letter) -> str:
        names = ("From", "Reply-To", "To", "Cc", "Subject")
        lines = [f"{name}: {letter.headers[name]}" for name in names if name in letter.headers]
        where = f"{letter.place.account}/{letter.place.folder}"
        notes = ", ".join([self._when(letter), where, *letter.marks])
        return "\n".join([*lines, f"Received: {notes}"])

    async def read(self, id: str, save_in: Path | None) -> str:
        return self.whole(*await self._fetch(id, save_in))

    async def _fetch(self, id: str, save_in: Path | None) -> tuple[Letter, str]:
        place, zone = self.letter(id).place, self.runtime.settings.zone

        def work(box: Mailbox) -> tuple[Letter, str]:
            [(letter, message)] = box.fetch(box.open_at([place]), imap.MAX_BYTES)
            return letter, contents(message, zone, save_in)

        return await self.use(place.account, work)

    def whole(self, letter: Letter, text: str) -> str:
        return f"Id: {self.book.id_for(letter, letter.place)}\n{self.heading(letter)}\n{text}"

    async def show(self, ids: Sequence[str]) -> str:
        """For the owner to judge: each in full or, of many, as it was listed."""
        if len(ids) > MAX_WHOLE:
            shown = [f"{self.heading(one)}\n\n{one.opening}" for one in map(self.letter, ids)]
        else:
            found = await asyncio.gather(*(self._fetch(id, None) for id in ids))
            shown = [f"{self.heading(letter)}\n{text}" for letter, text in found]
        return "\n\n---\n\n".join(shown)

    # Changing

    async def change(self, ids: Sequence[str], work: Callable[[Mailbox, list[int]], None]) -> int:
        """Do something to messages, a folder at a time. Gives how many there were."""
        groups: dict[tuple[str, str], list[Place]] = defaultdict(list)
        for place in dict.fromkeys(self.letter(id).place for id in ids):
            groups[place.account, place.folder].append(place)
        done = 0
        for (account, _), places in groups.items():

            def there(box: Mailbox, places: list[Place] = places) -> None:
                work(box, box.open_at(places, writable=True))

            try:
                await self.use(account, there)
            except ToolError as error:
                raise ToolError(f"{error} {done} of {len(ids)} were done before that.") from None
            done += len(places)
        return done

    async def send(self, name: str, message: EmailMessage, answers: str = "") -> str:
        """Gives whatever went wrong although the message went out."""
        account = self.runtime.settings.of(AccountsConfig).mail[name]
        with self.book.using("mail", name):
            secret = await self.book.secret("mail", name)
            refused = await asyncio.to_thread(smtp.send, account, secret, message)
        notes = [f"These did not get it: {refused}."] if refused else []
        try:
            if account.smtp and not account.smtp.host.endswith(smtp.FILES_SENT_MAIL):
                await self.use(name, lambda box: box.keep(message, "Sent"))
            if answers:
                await self.change([answers], lambda box, uids: box.mark(uids, r"\Answered"))
        except ToolError as error:
            notes.append(f"It went out, but the mailbox does not show all of that: {error}")
        return " ".join(notes)


def _newest(box: Mailbox, query: Query, limit: int) -> tuple[int, list[Letter]]:
    """How many match, and the newest of them."""
    total, dated = 0, []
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
        found += [letter for letter, _ in box.fetch(uids, imap.OPENING_BYTES)]
    return total, found


def contents(message: EmailMessage, zone: tzinfo, save_in: Path | None = None) -> str:
    """A line for each attachment, a blank line, any invitation and the text."""
    lines = []
    for number, (name, content) in enumerate(letters.attachments(message), 1):
        if save_in:
            save_in.mkdir(exist_ok=True)
            (file := save_in / f"{number}-{name}").write_bytes(content)
            name = str(file)
        lines.append(f"Attachment: {name} ({len(content):,} bytes)")
    texts = filter(None, [letters.invitation(message, zone), letters.body_text(message)])
    return "\n".join([*lines, "", "\n\n".join(texts)])
