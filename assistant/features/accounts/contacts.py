"""People, as the owner's earlier mail knows them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from email.utils import getaddresses
from functools import partial

from assistant.core.errors import ToolError
from assistant.core.text import counted, shorten
from assistant.features.accounts import imap
from assistant.features.accounts.imap import Mailbox
from assistant.features.accounts.mail import Mail
from assistant.features.accounts.registry import from_each
from assistant.features.accounts.summaries import RECIPIENTS, MailSummary

MAX_MESSAGES = 30  # the newest that are read for each header in each folder
MAX_PEOPLE = 10
Found = list[tuple[MailSummary, bool]]  # each with whether the owner sent it


class Contacts:
    def __init__(self, mail: Mail) -> None:
        self.mail = mail
        self.accounts = mail.accounts

    async def find(self, name: str) -> str:
        """The addresses that fit a name, those that the owner writes to first."""
        if not (words := name.casefold().replace(",", " ").split()):
            raise ToolError("Give a name, or a part of an address.")
        answers, problems = await from_each(
            self.accounts.names("mail"),
            lambda account: self.mail.use(account, lambda box: _naming(box, words)),
        )
        found = sorted((one for some in answers for one in some), key=lambda one: one[0].time)
        written: Counter[str] = Counter()
        heard: Counter[str] = Counter()
        names: dict[str, str] = {}
        newest = {}
        for summary, sent in found:
            for person, address in _people(summary, RECIPIENTS if sent else ["From"]):
                if all(word in f"{person} {address}".casefold() for word in words):
                    (written if sent else heard)[address] += 1
                    names[address] = person or names.get(address, "")
                    newest[address] = summary.time
        lines = []
        for address in sorted(names, key=lambda one: (-written[one], -heard[one]))[:MAX_PEOPLE]:
            to = f"{written[address]} sent to it" if written[address] else "never written to"
            day = datetime.fromtimestamp(newest[address], self.mail.runtime.settings.zone).date()
            who = f"{shorten(names[address])} <{address}>".strip()
            lines.append(f"{who} | {counted(heard[address], 'mail')} from it, {to}, last {day}")
        return "\n".join([*problems, *(lines or ["No earlier mail is from or to that name."])])

    async def never_written_to(self, addresses: Sequence[str]) -> list[str]:
        """Those that are in no account's Sent folder, and are not the owner's own."""
        accounts = self.accounts.config.mail
        own = {account.address.lower() for account in accounts.values()}
        new = [address for address in addresses if address.lower() not in own]
        for name in accounts:
            if new:
                new = await self.mail.use(name, partial(_not_in_sent, addresses=new))
        return new

    async def own_name(self, account: str) -> str:
        """The name beside the account's address: as it is set, or as the owner last signed."""
        settings = self.accounts.config.mail[account]
        if settings.name:
            return settings.name

        def in_sent(box: Mailbox) -> str:
            if not _open_sent(box):
                return ""
            sent = _having(box, [("FROM", settings.address)])
            people = [one for summary in sent for one in _people(summary, ["From"])]
            own = [name for name, address in people if name and address == settings.address.lower()]
            return own[-1] if own else ""

        try:
            return await self.mail.use(account, in_sent)
        except ToolError:  # the mail can go out without it
            return ""


def _people(summary: MailSummary, headers: Sequence[str]) -> Iterator[tuple[str, str]]:
    for header in headers:
        for name, address in getaddresses([summary.headers.get(header, "")]):
            if "@" in address:
                yield name, address.lower()


def sent_folder(box: Mailbox) -> str | None:
    try:
        return box.find("Sent")
    except ToolError:  # nothing has been sent yet
        return None


def _open_sent(box: Mailbox) -> bool:
    if folder := sent_folder(box):
        box.open(folder)
    return bool(folder)


def _having(box: Mailbox, texts: Sequence[tuple[str, str]]) -> list[MailSummary]:
    uids = box.matching(texts, ["UNDELETED", "UNDRAFT"])[-MAX_MESSAGES:]
    return [summary for summary, _ in box.fetch(uids, imap.OPENING_BYTES)]


def _naming(box: Mailbox, words: Sequence[str]) -> Found:
    """Mail from such a person, and mail that the owner sent them."""
    found: Found = []
    for folder in box.searched("all"):
        box.open(folder)
        found += [(one, False) for one in _having(box, [("FROM", word) for word in words])]
    if _open_sent(box):
        each = (_having(box, [(header.upper(), word) for word in words]) for header in RECIPIENTS)
        sent = {one.place: one for some in each for one in some}
        found += [(one, True) for one in sent.values()]
    return found


def _not_in_sent(box: Mailbox, addresses: Sequence[str]) -> list[str]:
    def is_there(address: str) -> bool:
        # A server also finds it inside a longer address, and inside a name.
        return any(
            other == address.lower()
            for header in RECIPIENTS
            for summary in _having(box, [(header.upper(), address)])
            for _, other in _people(summary, [header])
        )

    if not _open_sent(box):
        return list(addresses)
    return [address for address in addresses if not is_there(address)]
