"""What a chat service must supply. Storing, screening, splitting and retrying are done for it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from msgspec import Struct

from assistant.core.errors import YabbyError
from gateways.markdown import Text

if TYPE_CHECKING:
    from gateways.link import Link

Buttons = Sequence[tuple[str, str]]  # each one's label, and the data that a press brings back
# Where the sender's app may have cut a long text, whose rest then follows as the next message.
Cut = Literal["", "between words", "at the limit"]
Codec = Literal["opus", "aac"]  # Opus comes in an Ogg file, and AAC as a bare stream


class Retry(YabbyError):
    """It may work later: in `after` seconds, if the service said so."""

    def __init__(self, text: str, after: float | None = None) -> None:
        super().__init__(text)
        self.after = after


class Refused(YabbyError):
    """Asking again will not help."""


class Attachment(Struct):
    name: str
    source: Any  # what the adapter needs to fetch it, as JSON
    size: int = 0
    voice: bool = False


class VoiceNote(Struct):
    audio: bytes
    codec: Codec
    seconds: float = 0  # known only of Opus

    @contextmanager
    def as_file(self) -> Iterator[Path]:
        with TemporaryDirectory() as folder:
            file = Path(folder, "voice-note.ogg" if self.codec == "opus" else "voice-note.aac")
            file.write_bytes(self.audio)
            yield file


class Incoming(Struct, kw_only=True):
    id: str  # the same in every redelivery
    chat: str
    thread: str = ""
    opens_thread: bool = False  # it was written in the chat itself, and `thread` is for its answer
    user: str
    name: str = ""
    anonymous: bool = False  # sent in a group's or channel's name, whose id is then `user`
    direct: bool  # nobody else is in the chat
    addressed: bool = False  # it mentions the bot, or replies to it
    within: str = ""  # the group, if `chat` is a thread that has an id of its own
    sent: float = 0  # by the service's clock, in seconds
    text: str = ""  # without the mention, and with its formatting as Markdown
    cut: Cut = ""
    forwarded: bool = False  # the text and files are someone else's
    origin: str = ""  # whose, as far as the service tells
    origin_time: float = 0  # and when they wrote it
    shared: str = ""  # what it shows that its sender did not write, such as a place or a contact
    quote: str = ""  # what it replies to
    replies_to: str = ""  # and that message's id
    files: list[Attachment] = []
    album: str = ""  # shared by messages that were sent as one
    unreadable: str = ""  # a kind of thing in it that Yabby cannot read, such as "a story"
    fault: str = ""  # why it cannot be read
    positions: dict[str, str] = {}  # where it stands in the history of each place that has it

    @property
    def has_content(self) -> bool:
        return bool(self.text or self.files or self.quote or self.shared)

    @property
    def place(self) -> str:
        return f"{self.chat}:{self.thread}" if self.thread else self.chat


class Adapter(ABC):
    """A `place` is `CHAT[:THREAD]`. Methods may raise the library's errors: see `explain`."""

    limit: ClassVar[int]  # the most that `size` may give for one message
    max_download: ClassVar[int] = 100 * 2**20
    max_upload: ClassVar[int]
    per_second: ClassVar[int] = 30  # messages, over all chats
    typing_lasts: ClassVar[float] = 0  # seconds that a typing sign shows; 0 if there is none
    has_buttons: ClassVar[bool] = True
    voice_codec: ClassVar[Codec] = "opus"  # what its apps play as a voice note
    max_backoff: ClassVar[float] = 30  # seconds between attempts to connect
    can_edit = True  # until a server turns out not to
    # Which group messages the service hides from the bot, and how the owner can change that.
    missing_permission = ""

    def __init__(self, settings: Any, link: Link) -> None:
        self.settings = settings
        self.link = link

    @staticmethod
    async def log_in(answers: dict[str, str]) -> dict[str, str]:
        """For a service whose set-up asks for no token: the settings to save, with a `token`."""
        return answers

    @staticmethod
    def locate(place: str) -> tuple[str, str]:
        chat, _, thread = place.partition(":")
        return chat, thread

    def interval(self, chat: str) -> float:
        """Seconds between messages to one chat, in the long run."""
        return 1

    def bad_token(self, text: str) -> Retry | Refused:
        """Once it has worked, messages wait for a new token rather than being given up."""
        kind = Retry if self.link.adapter else Refused
        return kind(f"{text}. Run `yabby gateway add {self.link.name}`.")

    @abstractmethod
    def size(self, part: Text) -> int: ...

    @abstractmethod
    def explain(self, error: Exception) -> Retry | Refused | None:
        """What one of the library's errors means."""

    @abstractmethod
    async def open(self) -> str:
        """Check the token. Returns the bot's name."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def listen(self) -> None:
        """Pass what arrives to the link, until the connection fails. It is then called again."""

    @abstractmethod
    async def direct_chat(self, user: str) -> str: ...

    @abstractmethod
    async def send(self, place: str, part: Text, buttons: Buttons, key: str) -> str:
        """Returns the message's id. `key` is the same when the send is repeated."""

    @abstractmethod
    async def edit(self, place: str, message: str, part: Text) -> None:
        """Replace a message's text, and take away its buttons."""

    @abstractmethod
    async def send_file(self, place: str, file: Path, key: str) -> None: ...

    @abstractmethod
    async def download(self, source: Any) -> bytes: ...

    async def send_voice(self, place: str, note: VoiceNote, key: str) -> None:
        """Where bots cannot send voice notes as such, it goes as a sound file."""
        with note.as_file() as file:
            await self.send_file(place, file, key)

    async def find(self, place: str, key: str) -> str | None:
        """The id of the message sent with that key, where only the chat's history can tell."""
        return None

    async def typing(self, place: str, on: bool) -> None:  # noqa: B027
        """Show that a reply is on its way."""
