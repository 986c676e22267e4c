"""Signal, through signal-cli's JSON-RPC. It runs on pipes, so no other program can reach it."""

import asyncio
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any

from assistant.core.messages import Json
from assistant.core.text import how_to_install
from gateways.adapter import Incoming, Refused, Retry, VoiceNote
from gateways.dialects import utf16_length
from gateways.linked.adapter import MARK, VOICE_MARK, LinkedAdapter, marked
from gateways.linked.program import CallFailed, Program
from gateways.linked.text import with_addresses
from gateways.markdown import Text, plain
from gateways.signal import envelopes

PROGRAM = "signal-cli"
LONG_OUTAGE = 10_000  # milliseconds between signal-cli's own attempts to reconnect
_RECONNECTING = re.compile(r"Connection closed unexpectedly, reconnecting in (\d+) ms")
_STYLES = {
    "bold": "BOLD",
    "italic": "ITALIC",
    "quote": "ITALIC",
    "strike": "STRIKETHROUGH",
    "code": "MONOSPACE",
    "pre": "MONOSPACE",
}
_PASSING_ERRORS = (-3, -5, -32603)  # input and output, a rate limit, and anything unexpected
_RELEASES = "https://github.com/AsamK/signal-cli"


def _command(folder: Path, *account: str) -> list[str]:
    receiving = ["--receive-mode", "manual", "--ignore-stories"]
    return [PROGRAM, "--config", str(folder), *account, "jsonRpc", *receiving]


def _words_and_styles(text: Text) -> tuple[str, list[str]]:
    """A style is START:LENGTH:NAME, in UTF-16 units."""
    runs = with_addresses(text)
    styles = []
    for name in dict.fromkeys(_STYLES.values()):
        start = 0
        having = [(name in (_STYLES.get(kind) for kind, _ in run.styles), run) for run in runs]
        for has_it, group in groupby(having, lambda pair: pair[0]):
            length = sum(utf16_length(run.text) for _, run in group)
            if has_it:
                styles.append(f"{start}:{length}:{name}")
            start += length
    return "".join(run.text for run in runs), styles


def _failure(results: list[Json]) -> Retry | Refused | None:
    """In a group it is enough that one member got it: sending again would repeat it to them."""
    kinds = {result["type"] for result in results}
    if not kinds or "SUCCESS" in kinds:
        return None
    if "RATE_LIMIT_FAILURE" in kinds:
        after = max(result.get("retryAfterSeconds") or 0 for result in results)
        return Retry("Signal asks for a pause", after if after > 0 else 60)
    if "NETWORK_FAILURE" in kinds:
        return Retry("Signal could not be reached")
    if "UNREGISTERED_FAILURE" in kinds:
        return Refused("that number is not on Signal")
    return Refused("Signal does not trust that contact's keys; their safety number has changed")


class Signal(LinkedAdapter):
    title = "Signal"
    library = PROGRAM
    cache = "data/*.d/msg-cache"
    voice_codec = "aac"  # an iPhone does not play Opus there
    limit = 2000  # bytes; a longer text would travel as an attachment
    max_upload = 100 * 10**6
    cures = {
        r"User \S+ is not registered|checking account.*Authorization ?[fF]ailed": (
            "Signal has unlinked this device. Run `yabby gateway add signal` to link it again."
        ),
        r"DeprecatedVersion|StatusCode: 499|\[499\]|unrecognized arguments": (
            f"signal-cli is too old. Install the newest from {_RELEASES}, then restart Yabby."
        ),
        r"JAVA_HOME|UnsupportedClassVersionError": (
            "signal-cli needs a newer Java. Install that or its native build, then restart Yabby."
        ),
    }

    @classmethod
    def check_installed(cls) -> None:
        if not shutil.which(PROGRAM):
            raise Refused(f"signal-cli is not on Yabby's PATH. Install it from {_RELEASES}.")

    @classmethod
    async def link_device(cls, folder: Path, show: Callable[[str], None]) -> str:
        if not find_spec("segno"):
            raise Refused(f"To draw the QR code, {how_to_install('signal')}.")
        program = await Program.start(folder, _command(folder))
        try:
            address = (await program.call("startLink"))["deviceLinkUri"]
            show(address)
            linked = await program.call("finishLink", deviceLinkUri=address, deviceName="Yabby")
            return str(linked["number"])
        finally:
            await program.stop()

    def command(self) -> list[str]:
        return _command(self.folder, "--account", self.account)

    async def begin(self, program: Program) -> None:
        self._has_failed_long = False
        # They are numbered from 0. A program that has outlived a killed Yabby still has the first.
        if subscription := await program.call("subscribeReceive"):
            await program.call("unsubscribeReceive", subscription=subscription)

    def tells_of_trouble(self, method: str, text: str) -> bool:
        pause = _RECONNECTING.search(text)
        self._has_failed_long = bool(pause and int(pause[1]) > LONG_OUTAGE)
        return self._has_failed_long or "Authorization failed" in text

    async def is_connected(self, program: Program) -> bool:
        """It never says that it is back, and once unlinked it may run on with its account closed.

        But it starts only if Signal accepts it, and otherwise says why. So in doubt it is stopped.
        """
        if not self._has_failed_long:
            with suppress(CallFailed):
                await program.call("listGroups")
                return True
        await program.stop()
        return False

    def size(self, part: Text) -> int:
        return len(plain(marked(part)).encode(errors="replace"))

    def explain(self, error: Exception) -> Retry | Refused | None:
        if not isinstance(error, CallFailed):
            return super().explain(error)
        results = error.data.get("response", {}).get("results", [])
        kind = Retry if error.code in _PASSING_ERRORS else Refused
        return _failure(results) or kind(str(error))

    def read(self, received: Json) -> Incoming | None:
        envelope = received["result"].get("envelope", {})
        sender = envelopes.sender(envelope, self.account, self.link.access.guests)
        if "exception" in received["result"] and not envelopes.content(envelope):
            self.report_undecrypted(sender)
        return envelopes.read(envelope, sender, self.account, self._saved)

    def discard(self, received: Json) -> None:
        """signal-cli downloads the files of every chat."""
        for id in envelopes.saved_files(received["result"].get("envelope", {})):
            self._saved(id).unlink(missing_ok=True)

    def _saved(self, id: str) -> Path:
        return self.folder / "attachments" / Path(id).name

    async def download(self, source: Any) -> bytes:
        try:
            return await asyncio.to_thread(self._saved(source).read_bytes)
        except FileNotFoundError:
            raise Refused("signal-cli could not download it. Please send it again.") from None

    async def write(self, chat: str, text: Text, replaces: str = "") -> str:
        words, styles = _words_and_styles(text)
        edit = {"editTimestamp": int(replaces)} if replaces else {}
        return await self._send(chat, message=words, textStyle=styles, **edit)

    async def write_file(self, chat: str, file: Path) -> None:
        await self._send(chat, message=MARK + file.name, attachments=[str(file.absolute())])

    async def write_voice(self, chat: str, note: VoiceNote) -> None:
        with note.as_file() as file:
            await self._send(chat, message=VOICE_MARK, attachments=[str(file)], voiceNote=True)

    async def _send(self, chat: str, **params: Any) -> str:
        if chat in self.link.access.groups:
            params["groupId"] = chat
        else:  # without `notifySelf`, a card in Note to Self would not ring
            params |= {"recipient": [chat], "notifySelf": chat == self.account}
        sent = await self.call("send", **params)
        if failure := _failure(sent.get("results", [])):
            raise failure
        return str(sent["timestamp"])

    async def groups(self) -> dict[str, str]:
        listed = await self.call("listGroups")
        return {group["id"]: group["name"] or "" for group in listed if group["isMember"]}
