"""Reading a message into text."""

import mimetypes
import re
from collections.abc import Callable, Iterator
from datetime import tzinfo
from email import message_from_bytes, policy
from email.errors import MessageError
from email.header import decode_header, make_header
from email.message import EmailMessage
from email.utils import parseaddr
from html import unescape

from msgspec import Struct

from assistant.core.text import shorten

MAX_HTML = 500_000  # characters; converting more takes seconds
_ROBOTS = re.compile(r"mailer-daemon|postmaster@|no-?reply|do-?not-?reply", re.IGNORECASE)
_MARKUP = re.compile(r"(?is)<(title|style|script)\b.*?(</\1>|\Z)|<[^<>]*(>|\Z)")  # all but text
_PICTURE = re.compile(
    r"""(?i)<img\b(?>[^<>]*?\salt=(["'])([^<>]*?)\1)[^<>]*>"""
)  # and its alt text
_PADDING = re.compile("[\u034f\u00ad\u200b\u200c\ufeff\u2007 \xa0]{4,}")  # newsletters' filler
# What mail programs mean by these names. Python lacks them, or takes them for a smaller set.
_CHARSETS = {
    "us-ascii": "utf-8",
    "iso-8859-1": "cp1252",
    "iso-8859-8-i": "iso-8859-8",
    "iso-8859-9": "cp1254",
    "windows-874": "cp874",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "ks_c_5601-1987": "cp949",
    "euc-kr": "cp949",
    "shift_jis": "cp932",
    "windows-31j": "cp932",
}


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

    def is_from(self, address: str) -> bool:
        return parseaddr(self.headers.get("From", ""))[1].lower() == address.lower()


def parse(raw: bytes) -> EmailMessage:
    """Never fails, since anyone can send a message and one must not hold up the rest."""
    try:
        return message_from_bytes(raw, policy=policy.default)
    except Exception:  # such as parts nested a thousand deep
        as_text = re.sub(rb"(?im)^content-", b"X-Content-", raw)
        return message_from_bytes(as_text, policy=policy.default)


def header(message: EmailMessage, name: str) -> str:
    """On one line, so that it cannot pose as another."""
    raw = next((value for key, value in message.raw_items() if key.lower() == name.lower()), "")
    raw = re.sub(r"(?<==\?)[\w-]+(?=\?[bBqQ]\?)", lambda label: _codec(label[0]), raw)
    try:
        value = str(policy.default.header_fetch_parse(name, raw)) if raw else ""
    except Exception:  # the strict parser crashes on some malformed headers, in many ways
        try:
            value = str(make_header(decode_header(raw)))
        except (MessageError, LookupError, ValueError):
            value = raw
    return " ".join(value.encode(errors="replace").decode().split())


def _codec(label: str) -> str:
    return _CHARSETS.get(label.lower(), label)


def summarise(message: EmailMessage, place: Location, time: float, marks: list[str]) -> MailSummary:
    names = ("From", "To", "Cc", "Reply-To", "Subject", "Message-ID", "References")
    headers = {name: value for name in names if (value := header(message, name))}
    automatic = (
        header(message, "Auto-Submitted").lower() not in ("", "no")
        or header(message, "Precedence").lower() in ("bulk", "list", "junk")
        or header(message, "Return-Path") == "<>"
        or any(name.lower().startswith("list-") for name in message)
        or bool(_ROBOTS.search(headers.get("From", "")))
    )
    opening = shorten(body_text(message, _strip_tags), 160)
    return MailSummary(place, time, marks, headers, opening, automatic)


def body_text(message: EmailMessage, from_html: Callable[[str], str] | None = None) -> str:
    try:
        return _PADDING.sub(" ", "\n\n".join(_texts(message, from_html or _markdown))).strip()
    except Exception as error:  # one malformed message must not hide a folder
        return f"[This message cannot be decoded: {type(error).__name__}]"


def _texts(part: EmailMessage, from_html: Callable[[str], str]) -> Iterator[str]:
    kind = part.get_content_type()
    inner = _subparts(part)
    if kind == "message/rfc822":
        names = ("From", "Date", "Subject")
        yield "Enclosed message:\n" + "\n".join(f"{n}: {header(inner[0], n)}" for n in names)
    if kind == "multipart/alternative" and inner:
        yield from _texts(_best_alternative(inner), from_html)
    elif kind == "message/delivery-status":  # why a message bounced
        yield "\n".join(f"{name}: {header(one, name)}" for one in inner for name in one)
    elif inner:
        for one in inner:
            yield from _texts(one, from_html)
    elif kind in ("text/plain", "text/html") and not _is_file(part):
        yield from_html(_decoded(part)) if kind == "text/html" else _decoded(part)


def _best_alternative(versions: list[EmailMessage]) -> EmailMessage:
    """The plain one, unless it has half the words or fewer, such as "View this in a browser"."""

    def worth(version: EmailMessage) -> int:
        # Of its leaves: choosing within each nested choice too would take exponential time.
        texts = (text for leaf in _leaves(version) for text in _texts(leaf, _strip_tags))
        words = max((len(text.split()) for text in texts), default=0)
        return words * (2 if version.get_content_type() == "text/plain" else 1)

    return max(versions[::-1], key=worth)  # of equals, the last is meant to be the best


def _decoded(part: EmailMessage) -> str:
    try:
        text = _content(part).decode(_codec(part.get_content_charset("utf-8")), "replace")
    except (LookupError, UnicodeError):
        text = _content(part).decode(errors="replace")
    return text.replace("\r\n", "\n")


def _is_file(part: EmailMessage) -> bool:
    """Some programs give the text itself a name."""
    return bool(_filename(part)) and not header(part, "Content-Disposition").startswith("inline")


def _subparts(part: EmailMessage) -> list[EmailMessage]:
    payload = part.get_payload() if part.is_multipart() else []
    return [one for one in payload if isinstance(one, EmailMessage)]


def _filename(part: EmailMessage) -> str | None:
    try:
        return part.get_filename()
    except Exception:  # as in `header`
        return "attachment"


def _content(part: EmailMessage) -> bytes:
    content = part.get_payload(decode=True)
    return content if isinstance(content, bytes) else b""


def _strip_tags(html: str) -> str:
    """Rough but quick, for a listing."""
    return unescape(_MARKUP.sub(" ", html[:MAX_HTML]))


def _markdown(html: str) -> str:
    from markdownify import markdownify

    # A button is often a picture, and a link with no text would be dropped.
    described = _PICTURE.sub(r"\2", html[:MAX_HTML])
    cells_as_blocks = re.sub(r"(?i)<(/?)t[rdh]\b", r"<\1div", described)
    layout = ["img", "table", "thead", "tbody"]
    text = markdownify(
        cells_as_blocks, strip=layout, escape_underscores=False, escape_asterisks=False
    )
    return text + ("\n[The rest is cut.]" if len(html) > MAX_HTML else "")


def _leaves(message: EmailMessage) -> Iterator[EmailMessage]:
    parts = [message]
    while parts:
        part = parts.pop(0)
        parts[:0] = _subparts(part)
        if not part.is_multipart():
            yield part


def attachments(message: EmailMessage) -> list[tuple[str, bytes]]:
    """Each with a name that is safe as a file's."""
    found = []
    for part in _leaves(message):
        kind = part.get_content_type()
        name = _filename(part)
        if name or kind not in ("text/plain", "text/html"):
            name = name or f"attachment{mimetypes.guess_extension(kind) or ''}"
            found.append((re.sub(r"[^\w.-]+", "_", name)[-60:].lstrip("."), _content(part)))
    return found


def invitation(message: EmailMessage, zone: tzinfo) -> str:
    """The event that it is about, if any. Outlook gives the time nowhere else."""
    for part in _leaves(message):
        if part.get_content_type() in ("text/calendar", "application/ics"):
            from assistant.features.accounts import events

            try:
                return events.invitation(_decoded(part), zone)
            except Exception:  # the parser has many ways to fail
                return "[Its calendar part cannot be read.]"
    return ""
