"""Reading a mail message into text, however carelessly it was put together."""

import base64
import mimetypes
import re
from collections.abc import Callable, Iterator
from email import message_from_bytes, policy
from email.errors import MessageError
from email.header import decode_header
from email.message import EmailMessage
from html import unescape
from typing import cast

from assistant.core.text import valid_unicode
from assistant.decoding import declared_in, to_text

MAX_HTML = 500_000  # characters; converting more takes seconds
_MARKUP = re.compile(r"(?is)<(title|style|script)\b.*?(</\1>|\Z)|<[^<>]*(>|\Z)")  # all but text
_PADDING = re.compile("[\u034f\u00ad\u200b\u200c\ufeff\u2007 \xa0]{4,}")  # newsletters' filler
_ENCODED_WORDS = re.compile(r"(?:=\?[^?\s]+\?[bBqQ]\?[^?]*\?=(?:\s+(?==\?))?)+")
_WORD = re.compile(r"=\?.*?\?.\?.*?\?=", re.DOTALL)


class _Lenient(policy.EmailPolicy):
    """The strict parser cuts a boundary or a file's name short if it lacks its quotes."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        value = _unfolded(value).strip()
        if name.lower() == "content-transfer-encoding":
            return value.strip("\"'; ")
        if name.lower() == "content-type":  # some leave out the semicolon after the type
            return re.sub(r"^([\w.+-]+/[\w.+-]+)[\s,]+", r"\1; ", value)
        return value


_POLICY = cast("policy.Policy[EmailMessage]", _Lenient())


def parse(raw: bytes) -> EmailMessage:
    """Never fails, since anyone can send a message and one must not hold up the rest."""
    if not re.match(rb"[\w\r\n][^\0]", raw):  # saved by an editor, with a mark or as UTF-16
        raw = to_text(raw).lstrip().encode()
    if line_end := re.match(rb"[^\r\n]*(\r\r\n|\r(?!\n))", raw):  # an old Mac's, or converted twice
        raw = raw.replace(line_end[1], b"\r\n")
    try:
        return message_from_bytes(raw, policy=_POLICY)
    except Exception:  # such as parts nested a thousand deep
        as_text = re.sub(rb"(?im)^content-", b"X-Content-", raw)
        return message_from_bytes(as_text, policy=_POLICY)


def header(message: EmailMessage, name: str) -> str:
    """On one line, so that it cannot pose as another."""
    raw = next((value for key, value in message.raw_items() if key.lower() == name.lower()), "")
    return _header_text(name, _unfolded(raw, message.get_content_charset()))


def _unfolded(raw: str, charset: str | None = None) -> str:
    """A header as it was sent, which may hold bytes that should have been encoded."""
    return to_text(re.sub(r"[\r\n]", "", raw).encode(errors="surrogateescape"), charset=charset)


def _header_text(name: str, text: str) -> str:
    # The words stay encoded for the parser, so that a name cannot pose as an address.
    text = _ENCODED_WORDS.sub(_in_utf8, text)
    try:
        text = str(policy.default.header_fetch_parse(name, text)) if text else ""
    except Exception:  # the strict parser crashes on some malformed headers, in many ways
        text = str(policy.default.header_fetch_parse("Subject", text))
    return " ".join(valid_unicode(text).split())


def _in_utf8(words: re.Match[str]) -> str:
    """Neighbouring words as one, since programs split them in the middle of a character."""
    try:
        pieces = decode_header(" ".join(_WORD.findall(words[0])))
    except MessageError:
        return words[0]
    text = "".join(
        to_text(data, charset=label) if isinstance(data, bytes) else data for data, label in pieces
    )
    return f"=?utf-8?b?{base64.b64encode(text.encode()).decode()}?="


def as_text(message: EmailMessage) -> str:
    """All of a saved message: who wrote it and when, what is attached, and what it says."""
    names = ("From", "To", "Cc", "Date", "Subject")
    lines = [f"{name}: {value}" for name in names if (value := header(message, name))]
    lines += [f"Attachment: {name} ({len(data):,} bytes)" for name, data in attachments(message)]
    return "\n".join([*lines, "", body_text(message)])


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
    elif _is_text(part) and not _is_file(part):
        yield from_html(_decoded(part)) if kind == "text/html" else _decoded(part)


def _best_alternative(versions: list[EmailMessage]) -> EmailMessage:
    """The plain one, unless it has half the words or fewer, such as "View this in a browser"."""

    def worth(version: EmailMessage) -> int:
        # Of its leaves: choosing within each nested choice too would take exponential time.
        texts = (text for leaf in _leaves(version) for text in _texts(leaf, strip_tags))
        words = max((len(text.split()) for text in texts), default=0)
        if version.get_content_type() == "text/plain":
            return words * 2
        # Plain text does not show which column a figure stands in.
        has_table = any(re.search(rb"(?i)<th[\s>]", _content(leaf)) for leaf in _leaves(version))
        return words * (4 if has_table else 1)

    return max(versions[::-1], key=worth)  # of equals, the last is meant to be the best


def _decoded(part: EmailMessage) -> str:
    content = _content(part)
    charset = part.get_content_charset() or declared_in(content)
    text = to_text(content, charset=charset).replace("\r\n", "\n")
    if str(part.get_param("format")).lower() == "flowed":  # a space marks a line that goes on
        joint = "" if str(part.get_param("delsp")).lower() == "yes" else " "
        text = re.sub(r"(?<!^--) \n(?=[^>\n])", joint, text, flags=re.MULTILINE)
    return text


def _is_text(part: EmailMessage) -> bool:
    """A multipart with no parts has lost its boundary, and is best shown as it stands."""
    kind = part.get_content_type()
    return kind in ("text/plain", "text/html", "text/enriched") or kind.startswith("multipart/")


def _is_file(part: EmailMessage) -> bool:
    """Some programs give the text itself a name."""
    return bool(_filename(part)) and part.get_content_disposition() != "inline"


def _subparts(part: EmailMessage) -> list[EmailMessage]:
    payload = part.get_payload() if part.is_multipart() else []
    return [one for one in payload if isinstance(one, EmailMessage)]


def _filename(part: EmailMessage) -> str:
    try:
        return _header_text("Subject", part.get_filename(""))
    except Exception:  # as in `_header_text`
        return "attachment"


def _content(part: EmailMessage) -> bytes:
    content = part.get_payload(decode=True)
    return content if isinstance(content, bytes) else b""


def strip_tags(html: str) -> str:
    """Rough but quick, for a listing."""
    return unescape(_MARKUP.sub(" ", html[:MAX_HTML]))


def _markdown(html: str) -> str:
    from assistant.html_text import html_to_text

    text = html_to_text(html[:MAX_HTML])
    return text + ("\n[The rest is cut.]" if len(html) > MAX_HTML else "")


def _leaves(message: EmailMessage) -> Iterator[EmailMessage]:
    parts = [message]
    while parts:
        part = parts.pop(0)
        parts[:0] = _subparts(part)
        if not part.is_multipart():
            yield part


def files(message: EmailMessage) -> list[tuple[str, str, bytes]]:
    """The attachments as they were sent: the name, type and content of each."""
    found = []
    for part in _leaves(message):
        kind = part.get_content_type()
        name = _filename(part)
        if name or not _is_text(part):
            name = name or f"attachment{mimetypes.guess_extension(kind) or ''}"
            found.append((name, kind, _content(part)))
    return found


def attachments(message: EmailMessage) -> list[tuple[str, bytes]]:
    """Each with a name that is safe as a file's."""
    return [(safe_name(name), content) for name, _, content in files(message)]


def safe_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name)[-60:].lstrip(".")


def calendar(message: EmailMessage) -> tuple[bytes, str | None] | None:
    """The iCalendar file of an invitation, and its charset."""
    for part in _leaves(message):
        if part.get_content_type() in ("text/calendar", "application/ics") or (
            _filename(part).lower().endswith(".ics")
        ):
            return _content(part), part.get_content_charset()
    return None
