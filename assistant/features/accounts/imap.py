"""A mailbox on an IMAP server. Everything here blocks, so it runs in a thread."""

import hashlib
import imaplib
import re
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from email.message import EmailMessage
from functools import cached_property
from typing import Any

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError
from imapclient.imapclient import _literal
from msgspec import Struct

from assistant import __version__, network
from assistant.context import mime
from assistant.core.errors import ToolError
from assistant.features.accounts import structure
from assistant.features.accounts.config import MailAccount
from assistant.features.accounts.errors import TIMEOUT, AccountError
from assistant.features.accounts.summaries import Location, MailSummary, Own, summarise

OPENING_BYTES = 32_768  # the headers and the first lines
MAX_BYTES = 60_000_000
MAX_SCANNED = 200
MAX_DATED = 1000  # matches in one folder that are put in the order of their arrival
ROLES = {  # by what they are usually called
    "sent": rb"\Sent",
    "drafts": rb"\Drafts",
    "archive": rb"\Archive",
    "trash": rb"\Trash",
    "junk": rb"\Junk",
    "spam": rb"\Junk",
    "all": rb"\All",
}
_TRASH_OR_JUNK = re.compile(r"(?i)(^|[./])(trash|bin|junk.*|spam|deleted.*)$")
_MARKS = {rb"\Flagged": "flagged", rb"\Answered": "answered", rb"\Draft": "draft"}


@contextmanager
def reporting(account: MailAccount) -> Iterator[None]:
    host = account.imap.host
    try:
        yield
    except LoginError as error:
        said = str(error).removeprefix("b").strip("'\".")
        raise AccountError(f"{host} refused the login: {said}.") from None
    except (OSError, IMAPClientAbortError) as error:
        raise AccountError(f"Cannot reach {host}: {error}.{network.advice_on(error)}") from None
    except IMAPClientError as error:
        raise ToolError(f"{host} answered: {error}") from None


class Term(_literal):  # type: ignore[misc]
    """Text to search for, sent as a literal. Bare, a word such as `(draft)` would be syntax."""

    def __new__(cls, text: str) -> "Term":
        term: Term = super().__new__(cls, " ".join(text.replace("\0", " ").split()).encode())
        return term


class Identity(Struct, frozen=True):
    """What a message keeps when it moves to another folder."""

    message_id: str  # empty if it has none
    size: int = 0
    digest: str = ""  # of its headers; empty if only the Message-ID is known


def _is_trash_or_junk(folder: str, flags: Sequence[bytes]) -> bool:
    return ROLES["trash"] in flags or ROLES["junk"] in flags or bool(_TRASH_OR_JUNK.search(folder))


def has_text(message: EmailMessage, field: str, text: str) -> bool:
    """What a server's search by FROM, TEXT and the like would say."""
    names = ("From", "To", "Subject") if field == "TEXT" else [field]
    places = [mime.header(message, name) for name in names]
    places += [mime.body_text(message)] if field == "TEXT" else []
    return text.casefold() in " ".join(" ".join(places).split()).casefold()


class _Connection(imaplib.IMAP4):
    def _create_socket(self, timeout: float | None) -> socket.socket:
        return network.connect(self.host, self.port, timeout)


class _SecureConnection(imaplib.IMAP4_SSL, _Connection):
    """IMAP4_SSL wraps the socket that _Connection opens."""


class _Client(IMAPClient):  # type: ignore[misc]
    def _create_IMAP4(self) -> imaplib.IMAP4:
        if not self.ssl:
            return _Connection(self.host, self.port, TIMEOUT)
        tls = self.ssl_context
        return _SecureConnection(self.host, self.port, ssl_context=tls, timeout=TIMEOUT)


class Mailbox:
    def __init__(self, name: str, account: MailAccount, secret: str) -> None:
        self.name = name
        server = account.imap
        direct = server.scheme == "imaps"
        tls = network.tls_context() if direct or not server.local else None
        self.client: Any = _Client(
            server.host, server.port, ssl=direct, ssl_context=tls, timeout=TIMEOUT
        )
        self.client.normalise_times = False
        self.folder = ""
        self.validity = 0
        self.next_uid = 0
        self.caveat = ""  # about the last search
        try:
            if tls and not direct:
                if not self.client.has_capability("STARTTLS"):
                    raise AccountError(f"{server.host} offers no encryption, so it got no login.")
                self.client.starttls(tls)
            user = account.user or account.address
            if account.oauth:
                self.client.oauth2_login(user, secret)
            elif (user + secret).isascii():
                self.client.login(user, secret)
            else:
                self.client.plain_login(user, secret)
            self._introduce()
        except BaseException:
            self.close()
            raise

    def _introduce(self) -> None:
        """Some servers, such as NetEase's, open no folder until the client has named itself."""
        if self.client.has_capability("ID"):
            with suppress(IMAPClientError):  # a connection that broke fails the next command too
                self.client.id_({"name": "Yabby", "version": __version__})

    def close(self) -> None:
        with suppress(OSError):
            self.client.shutdown()

    # Folders

    def folders(self) -> dict[str, Sequence[bytes]]:
        listing = self.client.list_folders()
        return {name: flags for flags, _, name in listing if rb"\Noselect" not in flags}

    def find(self, wanted: str, *, create: bool = False) -> str:
        """The server's own name for a folder that is given by name or role, in any case."""
        key = wanted.strip().casefold()
        if key in ("", "inbox"):
            return "INBOX"
        folders = self.folders()
        role = ROLES.get(key)
        for flag in [role, ROLES["all"] if key == "archive" else None]:  # Gmail archives to All
            if found := next((name for name in folders if flag in folders[name]), None):
                return found
        personal = self.client.has_capability("NAMESPACE") and self.client.namespace().personal
        prefix, separator = personal[0] if personal else ("", "/")
        own = prefix + wanted.strip().replace("/", separator or "/")
        if found := next((n for n in folders if n.casefold() in (key, own.casefold())), None):
            return found
        if role and (special := self.client.find_special_folder(role)):
            return str(special)
        if not create:
            raise ToolError(f"{self.name} has no folder {wanted}. It has: {', '.join(folders)}.")
        self.client.create_folder(own)
        return str(own)

    @cached_property
    def _own_folders(self) -> dict[str, Own]:
        """Those that hold what the owner wrote."""
        kinds: dict[str, Own] = {"Sent": "sent", "Drafts": "draft"}
        found = {}
        for role, kind in kinds.items():
            with suppress(ToolError):  # there is none yet
                found[self.find(role)] = kind
        return found

    def searched(self, wanted: str) -> list[str]:
        """The folder that is wanted. `all` is every one but trash and junk."""
        if wanted.strip().casefold() != "all":
            return [self.find(wanted)]
        folders = self.folders()
        own = [name for name in folders if ROLES["all"] in folders[name]]
        return own[:1] or [name for name in folders if not _is_trash_or_junk(name, folders[name])]

    def open(self, folder: str, *, writable: bool = False) -> None:
        status = self.client.select_folder(folder, readonly=not writable)
        self.folder = folder
        self.validity = status[b"UIDVALIDITY"]
        self.next_uid = status.get(b"UIDNEXT", 0)

    def open_at(self, places: Sequence[Location], *, writable: bool = False) -> list[int]:
        """Open the one folder that these are in, and make sure that they still are."""
        self.open(places[0].folder, writable=writable)
        uids = sorted({place.uid for place in places})
        same = all(place.validity == self.validity for place in places)
        if not same or len(self.client.fetch(uids, ["FLAGS"])) < len(uids):
            raise ToolError(f"A message is no longer in {self.folder}. Search for it again.")
        return uids

    # Reading

    def search(self, criteria: Sequence[Any]) -> list[int]:
        plain = all(term.isascii() for term in criteria if isinstance(term, Term))
        return sorted(self.client.search(criteria, None if plain else "UTF-8"))

    def matching(self, texts: Sequence[tuple[str, str]], criteria: list[Any]) -> list[int]:
        """Those that also have each text in its field, such as FROM or TEXT."""

        def ask(some: Sequence[tuple[str, str]]) -> list[int]:
            return self.search([*criteria, *(x for key, text in some for x in (key, Term(text)))])

        try:
            return ask(texts)
        except IMAPClientError as error:
            if "BADCHARSET" not in str(error):
                raise
        # Outlook searches for ASCII alone, so the rest is looked for here.
        plain = [pair for pair in texts if pair[1].isascii()]
        rest = {*texts} - {*plain}
        uids = ask(plain)
        if len(uids) > MAX_SCANNED:
            self.caveat = f"Only the newest {MAX_SCANNED} were searched. ASCII words search all."
        found = self.fetch(uids[-MAX_SCANNED:], OPENING_BYTES)
        return [one.place.uid for one, raw in found if all(has_text(raw, *pair) for pair in rest)]

    def arrivals(self, uids: Sequence[int]) -> dict[int, float]:
        """When each came. Its uid says only when it was put in this folder."""
        found = self.client.fetch(uids, ["INTERNALDATE"])
        return {uid: data[b"INTERNALDATE"].timestamp() for uid, data in found.items()}

    def fetch(self, uids: Sequence[int], size: int) -> list[tuple[MailSummary, EmailMessage]]:
        """The first `size` bytes of each. PEEK leaves it unread."""
        wanted = ["FLAGS", "INTERNALDATE", "RFC822.SIZE", f"BODY.PEEK[]<0.{size}>"]
        found = []
        for uid, data in sorted(self.client.fetch(uids, wanted).items()):
            message = mime.parse(data.get(b"BODY[]<0>") or data.get(b"BODY[]") or b"")
            flags = data[b"FLAGS"]
            marks = [] if rb"\Seen" in flags else ["unread"]
            marks += [mark for flag, mark in _MARKS.items() if flag in flags]
            marks += [flag.decode(errors="replace") for flag in flags if flag[:1] not in rb"\$"]
            if size > OPENING_BYTES and data[b"RFC822.SIZE"] > size:
                marks.append(f"cut after {size:,} bytes")
            place = Location(self.name, self.folder, self.validity, uid)
            summary = summarise(message, place, data[b"INTERNALDATE"].timestamp(), marks)
            if rb"\Draft" in flags:
                summary.own = "draft"
            elif self.folder != "INBOX":
                summary.own = self._own_folders.get(self.folder, "")
            found.append((summary, message))
        return found

    def attachment_names(self, uids: Sequence[int]) -> dict[int, list[str]]:
        """It fetches no content. One whose outline is malformed is left out."""
        found = {}
        with suppress(Exception):  # the parser has many ways to fail, and must not hide a folder
            for uid, data in self.client.fetch(uids, ["BODYSTRUCTURE"]).items():
                with suppress(Exception):
                    found[uid] = structure.attachment_names(data[b"BODYSTRUCTURE"])
        return found

    def identify(self, uids: Sequence[int]) -> dict[int, Identity]:
        found = {}
        for uid, data in self.client.fetch(uids, ["RFC822.SIZE", "BODY.PEEK[HEADER]"]).items():
            headers = data[b"BODY[HEADER]"]
            named = re.search(rb"(?im)^Message-ID:\s*(<[!-~]{1,500}>)", headers)
            digest = hashlib.sha256(headers).hexdigest()
            found[uid] = Identity(named[1].decode() if named else "", data[b"RFC822.SIZE"], digest)
        return found

    def locate(self, message: Identity) -> list[int]:
        """Its uids in the open folder, oldest first."""
        criteria = ["LARGER", message.size - 1, "SMALLER", message.size + 1]
        if message.message_id:
            criteria = ["HEADER", "Message-ID", Term(message.message_id)]
        uids = self.search(["UNDELETED", *criteria])
        if not message.digest:
            return uids
        return sorted(uid for uid, found in self.identify(uids).items() if found == message)

    def marked(self, uids: Sequence[int], flag: str) -> list[int]:
        wanted = flag.encode().lower()
        found = self.client.get_flags(uids)
        return [uid for uid, flags in found.items() if wanted in map(bytes.lower, flags)]

    def source(self, uid: int) -> bytes:
        return bytes(self.client.fetch([uid], ["BODY.PEEK[]"])[uid][b"BODY[]"])

    # Changing

    @property
    def is_gmail(self) -> bool:
        return bool(self.client.has_capability("X-GM-EXT-1"))

    def append(self, message: EmailMessage, folder: str, *flags: bytes) -> None:
        self.client.append(self.find(folder, create=True), message.as_bytes(), [rb"\Seen", *flags])

    def mark(self, uids: Sequence[int], flag: str, on: bool = True) -> None:
        (self.client.add_flags if on else self.client.remove_flags)(uids, [flag], silent=True)

    def keyword(self, label: str) -> str:
        """The flag that stands for a label."""
        keyword = label.replace(" ", "_")
        if not re.fullmatch(r"[\w.-]+", keyword, re.ASCII):
            raise ToolError("A label on this server has only ASCII letters, digits, _, . and -.")
        return keyword

    def filing_folder(self, wanted: str) -> str:
        """A folder to file mail in. Servers empty some, so moving there is deleting."""
        folder = wanted if _TRASH_OR_JUNK.search(wanted) else self.find(wanted, create=True)
        if _is_trash_or_junk(folder, self.folders().get(folder, ())):
            raise ToolError(f"Mail in {folder} gets deleted. Use MailDelete for that.")
        return folder

    def move(self, uids: Sequence[int], folder: str) -> None:
        if folder == self.folder:
            return
        if self.client.has_capability("MOVE"):
            self.client.move(uids, folder)
            return
        self.client.copy(uids, folder)
        self.expunge(uids)

    def expunge(self, uids: Sequence[int]) -> None:
        if not uids:
            return
        self.mark(uids, r"\Deleted")
        if self.client.has_capability("UIDPLUS"):  # a plain EXPUNGE would take others with it
            self.client.uid_expunge(uids)
