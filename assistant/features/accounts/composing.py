"""Writing a message: its recipients, its place in a thread and its attachments."""

import mimetypes
import re
from collections.abc import Sequence
from email import policy
from email.errors import ObsoleteHeaderDefect
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from pathlib import Path

from assistant.core.errors import ToolError
from assistant.features.accounts.config import MailAccount
from assistant.features.accounts.summaries import MailSummary

MAX_ATTACHED = 25_000_000


def compose(
    account: MailAccount,
    recipients: dict[str, str],
    subject: str,
    body: str,
    original: MailSummary | None,
) -> EmailMessage:
    """`recipients` is by header. A reply takes what is not given from the `original`."""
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
            message[name] = _addresses(given)
    # Setting a header decodes any `=?...?=` in it, which could bring back a line break.
    message["Subject"] = " ".join(subject.replace("=?", "= ?").split())
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=domain)
    if answered := _ids(old.get("Message-ID", "")):
        message["In-Reply-To"] = answered[0]
        message["References"] = " ".join([*_ids(old.get("References", ""))[-20:], answered[0]])
    message.set_content(body)
    return message


def _ids(text: str) -> list[str]:
    return re.findall(r"<[!-;=?-~]+>", text)


def _addresses(text: str) -> Sequence[Address]:
    try:
        parsed = policy.SMTP.header_store_parse("To", text)[1]
        sound = all(isinstance(defect, ObsoleteHeaderDefect) for defect in parsed.defects)
        found: Sequence[Address] = parsed.addresses
    except Exception:  # the strict parser crashes on some malformed text, in many ways
        sound = False
        found = []
    if not sound or not found or not all(address.domain for address in found):
        raise ToolError(f"{text!r} is no mail address. Write a@b.example or Name <a@b.example>.")
    return found


def check_files(files: Sequence[Path]) -> None:
    for file in files:
        if not file.is_file():
            raise ToolError(f"There is no file {file} to attach.")
    if sum(file.stat().st_size for file in files) > MAX_ATTACHED:
        raise ToolError(f"The attachments are larger than the limit of {MAX_ATTACHED:,} bytes.")


def attach(message: EmailMessage, files: Sequence[Path]) -> None:
    for file in files:
        kind, packed = mimetypes.guess_type(file.name)
        if not kind or packed or kind.startswith("message/"):
            kind = "application/octet-stream"
        main, _, sub = kind.partition("/")
        message.add_attachment(file.read_bytes(), maintype=main, subtype=sub, filename=file.name)
