"""What the gate and the owner are told about the people whom a message would reach."""

import re
from collections.abc import Sequence

from assistant.core import events as e
from assistant.core.errors import ToolError
from assistant.core.text import shorten
from assistant.features.accounts.contacts import Contacts
from assistant.features.accounts.mail import DATE_LABELS
from assistant.features.accounts.store import ShownItems
from assistant.features.accounts.summaries import RECIPIENTS, MailSummary, address_in
from assistant.permissions.needs import Asks, Need
from assistant.runtime.session import Session

# With anything else, such as `%`, `!` or quotes, an address may route onwards or widen a rule.
_PLAIN = re.compile(r"[\w.+'=-]+@[a-z0-9.-]+", re.ASCII | re.IGNORECASE)
_MAIL = "a mail"
_MAIL_DATE = re.compile(rf"\n({'|'.join(DATE_LABELS.values())}): ")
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
    found = [f"You have never written to {' or '.join(new)}."] if new else []
    for address in new:
        if _was_given(session, address):
            continue
        if origin := _origin(session, address) or _reply_origin(contacts, address, answered):
            found.append(f"{address if new[1:] else 'This address'} first appeared in {origin}.")
    return found


def _mentions(address: str, text: str) -> list[int]:
    """Where it stands, and not as a part of a longer address."""
    found = re.finditer(rf"(?i)(?<![\w.+-]){re.escape(address)}(?![\w-]|\.\w)", text)
    return [one.start() for one in found]


def _was_given(session: Session, address: str) -> bool:
    """Whether the owner typed it, or keeps it in a file of the prompt."""
    decisions = session.runtime.gate_state.decisions
    for member in session.lineage:
        texts = [text for name, text in member.conversation.parts.items() if name.endswith(".md")]
        for event in decisions.mentioning(member.id, address, ()):
            if isinstance(event, e.MessageReceived) and event.author == "owner":
                texts.append(event.text)
        if any(_mentions(address, text) for text in texts):
            return True
    return False


def _origin(session: Session, address: str) -> str:
    """The oldest outside text that holds it. Nothing, if that is its holder's own mail.

    The owner's draft to it is no source: the address was put there from somewhere else.
    """
    decisions = session.runtime.gate_state.decisions
    for member in reversed(session.lineage):
        for event in reversed(list(decisions.mentioning(member.id, address, list(_SOURCES)))):
            if isinstance(event, e.ToolFinished):
                text, source = event.result.text, _SOURCES[event.call.name]
            else:  # a job is handed its mail as a message
                text = f"{event.text}\n{event.attached}"
                source = _MAIL if _MAIL_DATE.search(text) else "text that you did not type"
            for position in _mentions(address, text):
                id, sender = _message_at(text, position) if source == _MAIL else ("", "")
                if own := _own_mail(session, id):
                    if any(_mentions(address, own.headers.get(name, "")) for name in RECIPIENTS):
                        continue
                    return "the text of your own mail"  # which may quote a stranger
                if not sender or sender.startswith("To "):  # it claims to be the owner's
                    return source
                return _mail_from(sender, address)
    return ""


def _message_at(text: str, position: int) -> tuple[str, str]:
    """The id and sender of the message at that place in a listing, or of one that is whole."""
    if whole := re.search(r"(?m)^Id: (\w+)\n(?:From: (.*))?", text):
        return whole[1], whole[2] or ""
    lines = reversed(list(re.finditer(r"(?m)^\[(\w+)\] (.*?) \| ", text)))
    return next(((line[1], line[2]) for line in lines if line.start() <= position), ("", ""))


def _own_mail(session: Session, id: str) -> MailSummary | None:
    """The message with that id, if it is a draft or was sent."""
    try:
        summary = session.runtime.service(ShownItems).get(id, MailSummary, "MailSearch")
    except ToolError:
        return None
    return summary if summary.own else None


def _reply_origin(contacts: Contacts, address: str, answered: str) -> str:
    """A message may send its answers elsewhere, in a header that no listing shows."""
    headers = contacts.mail.summary(answered).headers if answered else {}
    if not _mentions(address, headers.get("Reply-To", "")):
        return ""
    return _mail_from(headers.get("From", "nobody"), address)


def _mail_from(sender: str, address: str) -> str:
    is_own = address_in(sender) == address.lower()
    return "" if is_own else f"a mail from {shorten(sender, 150)}"
