"""What the gate and the owner are told about the people whom a message would reach."""

import re
from collections.abc import Sequence

from assistant.core import events as e
from assistant.core.errors import ToolError
from assistant.core.text import shorten
from assistant.features.accounts.contacts import Contacts
from assistant.features.accounts.summaries import address_in
from assistant.permissions.needs import Asks, Need
from assistant.runtime.session import Session

# With anything else, such as `%`, `!` or quotes, an address may route onwards or widen a rule.
_PLAIN = re.compile(r"[\w.+'=-]+@[a-z0-9.-]+", re.ASCII | re.IGNORECASE)
_MAIL = "a mail"
_SOURCES = {  # what each tool shows
    "MailSearch": _MAIL,
    "MailRead": _MAIL,
    "CalendarList": "a calendar event",
    "WebFetch": "a web page",
    "WebSearch": "a web search",
    "Read": "a file",
}


def needs(addresses: Sequence[str], reason: str, *, coverable: bool) -> list[Need]:
    """One for each address, so that a rule must cover every one of them.

    Unless it is `coverable`, a rule for a recipient can only deny it or ask.
    """
    return [
        Asks(reason, coverable and bool(_PLAIN.fullmatch(one)), f"MailSend(to:{one.lower()})")
        for one in addresses
    ]


async def warnings(session: Session, addresses: Sequence[str], answered: str = "") -> list[str]:
    """About those that the owner has never written to. `answered` is the id of a message."""
    contacts = session.runtime.service(Contacts)
    try:
        new = await contacts.never_written_to(addresses)
    except ToolError:
        return ["Your sent mail could not be checked for these addresses."]
    found = []
    for address in new:
        found.append(f"You have never written to {address}.")
        if _was_given(session, address):
            continue
        if origin := _origin(session, address) or _reply_origin(contacts, address, answered):
            found.append(f"This address first appeared in {origin}.")
    return found


def _mention(address: str, text: str) -> re.Match[str] | None:
    """Not as a part of a longer address."""
    return re.search(rf"(?i)(?<![\w.+-]){re.escape(address)}(?![\w-]|\.\w)", text)


def _was_given(session: Session, address: str) -> bool:
    """Whether the owner typed it, or keeps it in a file of the prompt."""
    decisions = session.runtime.gate_state.decisions
    for member in session.lineage:
        texts = [text for name, text in member.conversation.parts.items() if name.endswith(".md")]
        for event in decisions.mentioning(member.id, address, ()):
            if isinstance(event, e.MessageReceived) and event.author == "owner":
                texts.append(event.text)
        if any(_mention(address, text) for text in texts):
            return True
    return False


def _origin(session: Session, address: str) -> str:
    """The oldest outside text that holds it. Nothing, if that is its holder's own mail."""
    decisions = session.runtime.gate_state.decisions
    for member in reversed(session.lineage):
        for event in reversed(list(decisions.mentioning(member.id, address, list(_SOURCES)))):
            if isinstance(event, e.ToolFinished):
                text, source = event.result.text, _SOURCES[event.call.name]
            else:  # a job is handed its mail as a message
                text = f"{event.text}\n{event.attached}"
                source = _MAIL if "\nReceived: " in text else "text that you did not type"
            if not (found := _mention(address, text)):
                continue
            sender = _sender(text, found.start()) if source == _MAIL else ""
            if not sender or sender.startswith("To "):  # the owner's are listed by recipient
                return source
            return _mail_from(sender, address)
    return ""


def _sender(text: str, position: int) -> str:
    """Who sent the message at that place in a listing, or the one that is shown whole."""
    if whole := re.search(r"(?m)^Id: \w+\nFrom: (.*)", text):
        return whole[1]
    lines = re.finditer(r"(?m)^\[\w+\] (.*?) \| ", text)
    return next((line[1] for line in reversed(list(lines)) if line.start() <= position), "")


def _reply_origin(contacts: Contacts, address: str, answered: str) -> str:
    """A message may send its answers elsewhere, in a header that no listing shows."""
    headers = contacts.mail.summary(answered).headers if answered else {}
    if not _mention(address, headers.get("Reply-To", "")):
        return ""
    return _mail_from(headers.get("From", "nobody"), address)


def _mail_from(sender: str, address: str) -> str:
    is_own = address_in(sender) == address.lower()
    return "" if is_own else f"a mail from {shorten(sender, 150)}"
