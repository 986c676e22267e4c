"""An adapter on the owner's own number, which sees all their chats and writes in their name.

The rules that make this safe stand here, for both services: `_admit` for what comes in, and
`_listed` for what goes out. It never shows a typing sign or marks a message as read.
"""

import asyncio
import json
import re
from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from assistant.core.messages import Json
from gateways.adapter import Adapter, Buttons, Incoming, Refused, Retry, VoiceNote
from gateways.linked.program import Ended, Program, spool_of
from gateways.markdown import Text, TextRun

# Starts all that Yabby writes. People can tell it from the owner by this, and so can Yabby: with
# nothing to remember, its own words and those of another Yabby stay unanswered across any restart.
MARK = "[Yabby] "
VOICE_MARK = f"{MARK}Voice note"
ACCOUNT_FILE = "account"  # in a device's folder, once it is linked
BATCH = 100  # messages that are stored with one write to disk
CHECK_EVERY = 300  # seconds of quiet after which the program is asked whether all is well
_CALLED = re.compile(r"\s*@?yabby\b(?!['’])[\s,:]*", re.IGNORECASE)


class NeedsOwner(Refused):
    """Only the owner can cure this, and knocking often could get their number blocked."""

    after = 3600


def marked(part: Text) -> Text:
    starts_block = part and dict(part[0].styles).keys() & {"pre", "quote"}
    return [TextRun(f"{MARK.strip()}\n" if starts_block else MARK), *part]


def is_yabbys(text: str) -> bool:
    return text.startswith(MARK.strip())


class LinkedAdapter(Adapter):
    """A direct chat is named by the other side's number, and the owner's own by theirs."""

    has_buttons = False
    can_edit = False  # no drafts: both services limit edits, and show each one
    per_second = 10
    title: ClassVar[str]
    library: ClassVar[str]  # what speaks the service's protocol
    # What the program logs before it ends, as patterns, and what the owner can do about it.
    cures: ClassVar[dict[str, str]]
    cache: ClassVar[str] = ""  # where a program that would drop the message in hand keeps it

    folder: Path  # of this device's keys
    account: str  # the owner's number
    program: Program | None = None

    # What each service supplies

    @classmethod
    @abstractmethod
    def check_installed(cls) -> None:
        """Raises Refused, with how to install what is missing."""

    @classmethod
    @abstractmethod
    async def link_device(cls, folder: Path, show: Callable[[str], None]) -> str:
        """Make keys in `folder`, showing each code to scan. Returns the account's number."""

    @abstractmethod
    def command(self) -> list[str]:
        """The program's command line, for a device that is linked."""

    @abstractmethod
    async def begin(self, program: Program) -> None:
        """Have the program receive, and wait until it does."""

    @abstractmethod
    def tells_of_trouble(self, method: str, text: str) -> bool:
        """Whether this notification is a reason to ask `is_connected`."""

    @abstractmethod
    async def is_connected(self, program: Program) -> bool: ...

    @abstractmethod
    def read(self, received: Json) -> Incoming | None:
        """What a person wrote, in any chat. None for an edit, a reaction, a receipt and such."""

    def discard(self, received: Json) -> None:
        """Remove what the program saved of a message that is not for Yabby."""

    @abstractmethod
    async def write(self, chat: str, text: Text, replaces: str = "") -> str: ...

    @abstractmethod
    async def write_file(self, chat: str, file: Path) -> None:
        """Its caption is the mark."""

    @abstractmethod
    async def write_voice(self, chat: str, note: VoiceNote) -> None:
        """It carries `VOICE_MARK`, which `read` gives as its text."""

    @abstractmethod
    async def groups(self) -> dict[str, str]:
        """The name of each group that the owner is in, by its id."""

    # The connection

    @classmethod
    def why_ended(cls, log: str) -> Retry | Refused:
        lines = [line for line in log.splitlines() if line.strip() and not line[0].isspace()]
        for pattern, cure in cls.cures.items():
            if re.search(pattern, "\n".join(lines[-3:])):
                return NeedsOwner(cure)
        return Retry(cls.unreachable(lines[-1][:150] if lines else "its program ended"))

    @classmethod
    def unreachable(cls, cause: str) -> str:
        return f"No connection to {cls.title} ({cause}). Check this machine's network."

    def explain(self, error: Exception) -> Retry | Refused | None:
        # A message waits for the cure, which `listen` tells of, and is not given up.
        return Retry(str(self.why_ended(str(error)))) if isinstance(error, Ended) else None

    async def open(self) -> str:
        self.check_installed()
        self.folder = self.link.runtime.home.root / self.link.name / str(self.settings.device)
        if not (self.folder / ACCOUNT_FILE).is_file():
            raise Refused(f"It is not linked. Run `yabby gateway add {self.link.name}`.")
        self.account = (self.folder / ACCOUNT_FILE).read_text()
        await self._start()
        return self.account

    async def close(self) -> None:
        if self.program:
            await self.program.stop()

    async def _start(self) -> Program:
        await self.close()
        self._in_doubt = False  # whether the program may have lost its connection
        self.program = await Program.start(self.folder, self.command(), self.cache)
        try:
            await self.begin(self.program)
        except Ended as ended:
            raise self._tell_owner(self.why_ended(str(ended))) from None
        except Exception:
            await self.close()
            raise
        return self.program

    async def listen(self) -> None:
        program = self.program if self.program and self.program.is_running else await self._start()
        try:
            while True:
                await self._empty_spool()
                if self._in_doubt and not await self.is_connected(program):
                    raise self._tell_owner(Retry(self.unreachable("the link was lost")))
                self.link.report(None)
                self._in_doubt = await self._wait_for_news(program)
        except Ended as ended:
            await self._empty_spool()
            raise self._tell_owner(self.why_ended(str(ended))) from None

    async def _wait_for_news(self, program: Program) -> bool:
        """Returns whether the connection is in doubt."""
        try:
            async with asyncio.timeout(CHECK_EVERY):
                return self.tells_of_trouble(*await program.notice())
        except TimeoutError:
            return True

    def _tell_owner(self, error: Retry | Refused) -> Retry | Refused:
        """A phone shows no sign that a linked device is down, so a lasting fault is told."""
        if isinstance(error, Retry) and self.link.is_down:
            name = self.link.name
            self.link.hub.warn(f"The {name} gateway is down: {error}", f"lost:{name}", daily=True)
        return error

    async def call(self, method: str, **params: Any) -> Any:
        assert self.program
        return await self.program.call(method, **params)

    # Coming in

    async def _empty_spool(self) -> None:
        while files := sorted(spool_of(self.folder).glob("*.json"))[:BATCH]:
            messages = []
            for file in files:
                with self.link.reading():
                    received = json.loads(file.read_bytes())["params"]
                    if received.get("dropped"):
                        self._report_dropped(file)
                    elif (message := self.read(received)) and self._admit(message):
                        messages.append(message)
                    else:
                        self.discard(received)
            await self.link.receive(messages)
            for file in files:
                file.unlink(missing_ok=True)

    def _admit(self, message: Incoming) -> bool:
        """What fails this never reaches the link, so it gets no hint and is no pairing code."""
        access = self.link.access
        if is_yabbys(message.text) and not message.forwarded:
            return False
        answers_yabby = is_yabbys(message.quote)
        message.quote = message.quote.removeprefix(MARK.strip()).lstrip()
        if message.user == self.account:  # what they write to others is between them
            return message.chat == self.account and self._is_owner(self.account)
        if message.direct:
            return message.chat == message.user and message.user in access.guests
        # A mention of this account, or a reply to it, is meant for the owner.
        if called := not message.forwarded and _CALLED.match(message.text):
            message.text = message.text[called.end() :] or message.text
        message.addressed = bool(called or answers_yabby)
        return message.addressed and message.chat in access.groups

    def _is_owner(self, number: str) -> bool:
        if self.link.access.owner == [number] == [self.account]:
            return True
        name = self.link.name
        text = f"To talk to me there, set gateways.{name}.owner to {self.account}, which is linked."
        self.link.hub.warn(text, f"owner:{name}", daily=True)
        return False

    def _report_dropped(self, note: Path) -> None:
        text = (
            f"Something arrived on {self.title} at the instant that Yabby stopped, and "
            f"{self.library} dropped it. If I have not answered your last message, send it again."
        )
        self.link.hub.warn(text, f"dropped:{self.link.name}:{note.stat().st_mtime_ns}")

    def report_undecrypted(self, sender: str) -> None:
        """Only the owner is told, as it may not have been meant for Yabby."""
        if sender == self.account or sender in self.link.access.guests:
            text = (
                f"A message from {sender} on {self.title} could not be decrypted. "
                "If it was for me and I do not answer, it must be sent again. "
                f"If that fails too, install the newest {self.library} and restart Yabby."
            )
            self.link.hub.warn(text, f"undecrypted:{self.link.name}:{sender}", daily=True)

    # Going out

    def _listed(self, chat: str) -> str:
        access = self.link.access
        if chat not in (self.account, *access.guests, *access.groups):
            raise Refused(f"{chat} is not under gateways.{self.link.name}.guests or groups")
        return chat

    async def direct_chat(self, user: str) -> str:
        if not self._is_owner(user):
            raise Refused(f"{user} is not the linked number")
        return user

    async def send(self, place: str, part: Text, buttons: Buttons, key: str) -> str:
        return await self.write(self._listed(place), marked(part))

    async def edit(self, place: str, message: str, part: Text) -> None:
        await self.write(self._listed(place), marked(part), replaces=message)

    async def send_file(self, place: str, file: Path, key: str) -> None:
        await self.write_file(self._listed(place), file)

    async def send_voice(self, place: str, note: VoiceNote, key: str) -> None:
        await self.write_voice(self._listed(place), note)
