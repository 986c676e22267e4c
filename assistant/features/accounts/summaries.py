"""What is kept of a message that has been listed."""

import re
from email.message import EmailMessage
from email.utils import parseaddr
from typing import Literal

from msgspec import Struct

from assistant.context.mime import body_text, calendar, header, strip_tags
from assistant.core.text import shorten

RECIPIENTS = ("To", "Cc", "Bcc")
Own = Literal["", "sent", "draft"]
_ROBOTS = re.compile(r"mailer-daemon|postmaster@|no-?reply|do-?not-?reply", re.IGNORECASE)


class Location(Struct, frozen=True):
    account: str
    folder: str
    validity: int  # the folder's UIDVALIDITY: under another, the same uid is another message
    uid: int


class MailSummary(Struct, tag="Letter"):
    """Enough of a message to list it, to answer it and to ask about it."""

    place: Location
    time: float  # of arrival
    marks: list[str]
    headers: dict[str, str]
    opening: str
    automatic: bool  # sent by a machine or a list
    organiser: str = ""  # if it is an invitation: the address that wants the answer
    attachments: list[str] = []  # their names, if a search listed it
    own: Own = ""  # by its folder or flag, since anyone can put the owner's address in From

    def is_from(self, address: str) -> bool:
        return parseaddr(self.headers.get("From", ""))[1].lower() == address.lower()

    def brief(self) -> str:
        """Markdown, in which a stranger's words stay text."""
        fields = self.headers | {"Begins": self.opening}
        names = (name for name in ("From", "Subject", "Begins") if fields.get(name))
        return "\n".join(
            ["```", *(f"{name}: {shorten(fields[name], 200)}" for name in names), "```"]
        )


def address_in(person: str) -> str:
    """In lower case, from `Name <address>` as it is shown: the name may hold anything."""
    return person.rpartition("<")[2].rstrip(">").lower()


def summarise(message: EmailMessage, place: Location, time: float, marks: list[str]) -> MailSummary:
    names = ("From", *RECIPIENTS, "Reply-To", "Subject", "Message-ID", "References")
    headers = {name: value for name in names if (value := header(message, name))}
    automatic = (
        header(message, "Auto-Submitted").lower() not in ("", "no")
        or header(message, "Precedence").lower() in ("bulk", "list", "junk")
        or header(message, "Return-Path") == "<>"
        or any(name.lower().startswith("list-") for name in message)
        or bool(_ROBOTS.search(headers.get("From", "")))
    )
    opening = shorten(body_text(message, strip_tags), 160)
    return MailSummary(place, time, marks, headers, opening, automatic, _organiser(message))


def _organiser(message: EmailMessage) -> str:
    if not calendar(message):
        return ""
    from assistant.features.accounts import scheduling

    request = scheduling.request_in(message)
    return "" if request is None else scheduling.organiser_of(request)
