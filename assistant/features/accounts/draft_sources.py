"""The files that a draft's attachments came from, so that an outdated copy is not sent."""

from collections.abc import Sequence
from email.message import EmailMessage
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

from assistant.context import mime
from assistant.core.errors import ToolError
from assistant.features.accounts.store import ShownItems
from assistant.features.accounts.summaries import MailSummary


class DraftSources(Struct, tag=True):
    digests: dict[str, str]  # of what was attached, by its path


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def remember(shown: ShownItems, draft: EmailMessage, files: Sequence[Path]) -> None:
    """`files` are the draft's last attachments: those of a forwarded message come before them."""
    if files:
        own = zip(files, mime.files(draft)[-len(files) :], strict=False)
        digests = {str(file): _digest(content) for file, (_, _, content) in own}
        shown.add(DraftSources(digests), mime.header(draft, "Message-ID"))


def check_unchanged(shown: ShownItems, summary: MailSummary, draft: EmailMessage) -> None:
    """A file that is gone, or that the owner has since taken off the draft, is no obstacle."""
    sources = shown.find(summary.headers.get("Message-ID", ""), DraftSources)
    if not sources:
        return
    attached = {_digest(content) for _, _, content in mime.files(draft)}
    changed = [
        path
        for path, digest in sources.digests.items()
        if digest in attached
        and Path(path).is_file()
        and _digest(Path(path).read_bytes()) != digest
    ]
    if changed:
        raise ToolError(
            f"Not sent: the draft holds an old copy of {', '.join(changed)}, changed since it was "
            "saved. Write the message anew with `attachments` instead of `draft`. "
            "For the old copy, the owner can send the draft from their mail app."
        )
