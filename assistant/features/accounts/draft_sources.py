"""Where a draft and its attachments came from, so that an outdated copy is not sent."""

from collections.abc import Sequence
from email.message import EmailMessage
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

from assistant.context import mime
from assistant.core.errors import ToolError
from assistant.features.accounts.store import ShownItems
from assistant.features.accounts.summaries import Location, MailSummary


class DraftSources(Struct, tag=True):
    digests: dict[str, str]  # of what was attached, by its path
    place: Location | None = None  # where it was saved


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def _sources(shown: ShownItems, draft: MailSummary) -> DraftSources:
    return shown.find(draft.headers.get("Message-ID", ""), DraftSources) or DraftSources({})


def remember(
    shown: ShownItems,
    draft: EmailMessage,
    place: Location | None,
    files: Sequence[Path],
    earlier: MailSummary | None,
) -> None:
    """`files` are the draft's last attachments, and `earlier` is the draft that it replaces."""
    own = zip(reversed(files), reversed(mime.files(draft)), strict=False)
    digests = {str(file): _digest(content) for file, (_, _, content) in own}
    if earlier:
        digests = _sources(shown, earlier).digests | digests
    shown.add(DraftSources(digests, place), mime.header(draft, "Message-ID"))


def is_as_saved(shown: ShownItems, draft: MailSummary) -> bool:
    """Whether Yabby saved it. A mail app that edits a draft puts it in a new place."""
    return _sources(shown, draft).place == draft.place


def check_unchanged(shown: ShownItems, summary: MailSummary, draft: EmailMessage) -> None:
    """A file that is gone, or that the owner has since taken off the draft, is no obstacle."""
    sources = _sources(shown, summary)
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
            f"Nothing was done: the draft holds an old copy of {', '.join(changed)}, changed since "
            "it was saved. Write the message anew with `attachments` instead of `draft`. "
            "For the old copy, the owner can send the draft from their mail app."
        )
