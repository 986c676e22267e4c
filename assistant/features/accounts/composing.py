"""Writing a message: its recipients, its place in a thread and its attachments."""

import mimetypes
import re
from collections.abc import Iterator, Sequence
from email import policy
from email.errors import ObsoleteHeaderDefect
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from pathlib import Path
from typing import cast

from assistant.context import mime
from assistant.core.errors import ToolError
from assistant.features.accounts.config import MailAccount
from assistant.features.accounts.summaries import RECIPIENTS, MailSummary

MAX_ATTACHED = 25_000_000
_FORWARDED = "---------- Forwarded message ----------"


def compose(
    account: MailAccount,
    recipients: dict[str, str],
    subject: str,
    original: MailSummary | None,
) -> EmailMessage:
    """A message's headers. `recipients` is by header; a reply takes the rest from `original`."""
    message = EmailMessage(policy.SMTP.clone(cte_type="7bit"))
    old = original.headers if original else {}
    if original and not recipients["To"]:
        to = old.get("Reply-To") or old.get("From", "")
        if original.is_from(account.address):  # a follow-up goes to the same people
            to = old.get("To") or to
        recipients = recipients | {"To": to}
    if old and not subject:
        subject = "Re: " + re.sub(r"(?i)^(re:\s*)+", "", old.get("Subject", ""))
    user, _, domain = account.address.rpartition("@")
    message["From"] = Address(account.name, user, domain)
    for name, given in recipients.items():
        if given:
            message[name] = addresses(given)
    # Setting a header decodes any `=?...?=` in it, which could bring back a line break.
    message["Subject"] = " ".join(subject.replace("=?", "= ?").split())
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=domain)
    if answered := _ids(old.get("Message-ID", "")):
        message["In-Reply-To"] = answered[0]
        message["References"] = " ".join([*_ids(old.get("References", ""))[-20:], answered[0]])
    return message


def sign(message: EmailMessage, name: str) -> None:
    """Put a name beside the sender's address."""
    [sender] = message["From"].addresses
    message.replace_header("From", Address(name, sender.username, sender.domain))


def recipients(message: EmailMessage) -> list[str]:
    """Every address that it would go to, the hidden ones too."""
    headers = (message[name] for name in RECIPIENTS if name in message)
    return list(dict.fromkeys(one.addr_spec for header in headers for one in header.addresses))


def take_content(message: EmailMessage, draft: EmailMessage, body: str) -> None:
    """Give a message a draft's content, with `body`, if any, in place of its text.

    Of the draft's own headers it takes only the thread's, since others can name recipients.
    """
    for name in ("In-Reply-To", "References"):
        if ids := _ids(mime.header(draft, name)):
            message[name] = " ".join(ids)
    if body:
        _reword(message, draft, body)
        return
    for name, value in draft.raw_items():
        if name.lower().startswith("content-"):
            message.set_raw(name, value)
    message["MIME-Version"] = "1.0"
    # As it was parsed: `get_payload` would decode a text of 8 bits.
    message.set_payload(draft._payload)  # type: ignore[attr-defined]


def _reword(message: EmailMessage, draft: EmailMessage, body: str) -> None:
    """What the draft forwards and what it has attached both stay."""
    _, heading, forwarded = mime.body_text(draft).partition(_FORWARDED)
    message.set_content(
        f"{body}\n\n{heading}{forwarded}" if heading and heading not in body else body
    )
    if parts := list(_attached_parts(draft)):
        message.make_mixed()
        for part in parts:
            message.attach(part)


def _attached_parts(part: EmailMessage) -> Iterator[EmailMessage]:
    kind = part.get_content_maintype()
    if kind == "multipart":
        for inner in part.iter_parts():
            yield from _attached_parts(cast(EmailMessage, inner))
    elif kind == "message" or mime.files(part):
        for name in {name for name in part if not name.lower().startswith("content-")}:
            del part[name]  # a draft that is just one file has its recipients here
        yield part


def quoted(original: EmailMessage) -> str:
    """A message's text, as a forward shows it."""
    names = ("From", "Date", "Subject", "To", "Cc")
    lines = [f"{name}: {value}" for name in names if (value := mime.header(original, name))]
    return "\n".join([_FORWARDED, *lines, "", mime.body_text(original)])


def _ids(text: str) -> list[str]:
    return re.findall(r"<[!-;=?-~]+>", text)


def addresses(text: str) -> Sequence[Address]:
    try:
        parsed = policy.SMTP.header_store_parse("To", text)[1]
        sound = all(isinstance(defect, ObsoleteHeaderDefect) for defect in parsed.defects)
        found: Sequence[Address] = parsed.addresses
    except Exception:  # the strict parser crashes on some malformed text, in many ways
        sound = False
        found = []
    if not sound or not found or not all(address.domain for address in found):
        raise ToolError(
            f"{text!r} is no mail address. Write a@b.example or Name <a@b.example>. "
            "MailAddress(name) finds one in earlier mail."
        )
    return found


def check_files(files: Sequence[Path]) -> None:
    for file in files:
        if not file.is_file():
            raise ToolError(f"There is no file {file} to attach.")
    _check_size(sum(file.stat().st_size for file in files))


def _check_size(size: int) -> None:
    if size > MAX_ATTACHED:
        raise ToolError(f"The attachments are larger than the limit of {MAX_ATTACHED:,} bytes.")


def read_file(file: Path) -> tuple[str, str, bytes]:
    kind, packed = mimetypes.guess_type(file.name)
    return file.name, "" if packed else kind or "", file.read_bytes()


def attach(message: EmailMessage, files: Sequence[tuple[str, str, bytes]]) -> None:
    """Each is a name, a type and the content."""
    _check_size(sum(len(content) for *_, content in [*mime.files(message), *files]))
    for name, kind, content in files:
        if not re.fullmatch(r"(?a)(?!message/|multipart/)[\w.+-]+/[\w.+-]+", kind):
            kind = "application/octet-stream"
        main, _, sub = kind.partition("/")
        message.add_attachment(content, maintype=main, subtype=sub, filename=name)
