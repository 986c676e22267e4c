"""WhatsApp, as a linked device. neonize runs in `bridge.py`, and is never loaded here."""

import asyncio
import math
import re
import sys
from collections.abc import Callable
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from assistant.core.messages import Json
from assistant.core.text import how_to_install
from gateways.adapter import Incoming, Refused, Retry, VoiceNote
from gateways.dialects import utf16_length
from gateways.linked.adapter import MARK, VOICE_MARK, LinkedAdapter, marked
from gateways.linked.program import CallFailed, Ended, Program
from gateways.linked.text import with_addresses
from gateways.markdown import Text
from gateways.whatsapp import messages

# neonize would otherwise tag each message as a business's bot. Go reads this as it loads.
_BRIDGE = ["env", "NEONIZE_BOT_TAG=off", sys.executable, "-P", "-m", "gateways.whatsapp.bridge"]
_MARKS = {"bold": "*", "italic": "_", "strike": "~"}
_FOR_GOOD = re.compile(
    r"(?:error|status|code) 4(?!08|29)\d\d|not participating|does not exist|no LID found|"
    r"invalid media|hash of media|no url present"
)


def _markup(text: Text, depth: int = 0) -> str:
    """WhatsApp has no escapes, and reads a mark only at the edge of a word, within one line."""
    written = []
    for style, group in groupby(text, lambda run: run.styles[depth : depth + 1]):
        runs = list(group)
        kind = style[0][0] if style else ""
        words = "".join(run.text for run in runs)
        if kind == "pre" or (kind == "code" and "`" in words):
            written.append("```" + re.sub("`(?=`|$)", "`\u200b", words) + "```")
        elif kind == "code":
            written.append(f"`{words}`")
        elif kind == "quote":
            written.append("> " + _markup(runs, depth + 1).replace("\n", "\n> "))
        elif mark := _MARKS.get(kind):
            written.append(re.sub(r"\S(?:.*\S)?", rf"{mark}\g<0>{mark}", _markup(runs, depth + 1)))
        else:
            written.append(words)
    return "".join(written)


class WhatsApp(LinkedAdapter):
    title = "WhatsApp"
    library = "neonize"
    limit = 4000  # it takes more, but folds it away behind "Read more"
    max_upload = 100 * 2**20
    cures = {
        "ended: logged out": (
            "WhatsApp has logged this device out. Run `yabby gateway add whatsapp` to link again."
        ),
        "ended: replaced": (
            "Another program uses this device's keys, such as a copy of Yabby's home folder. "
            "Stop that one, then restart Yabby."
        ),
        "ended: banned": "WhatsApp has banned this number for a while. Your phone shows how long.",
        "ended: outdated": (
            "WhatsApp no longer accepts this version of neonize. "
            "Run `uv tool upgrade yabby`, then restart Yabby."
        ),
        "failed to find libmagic": (
            "neonize needs libmagic. Run `apt install libmagic1` or `brew install libmagic`, "
            "then restart Yabby."
        ),
    }

    @classmethod
    def check_installed(cls) -> None:
        if not find_spec("neonize"):
            raise Refused(f"neonize is not installed. To get it, {how_to_install('whatsapp')}.")

    @classmethod
    async def link_device(cls, folder: Path, show: Callable[[str], None]) -> str:
        program = await Program.start(folder, [*_BRIDGE, "--link"])

        async def show_codes() -> None:
            try:
                while True:
                    method, text = await program.notice()
                    if method == "code":
                        show(text)
            except Ended:
                return

        showing = asyncio.create_task(show_codes())
        try:
            return str(await program.call("account"))
        finally:
            showing.cancel()
            await program.stop()

    def command(self) -> list[str]:
        return _BRIDGE

    async def begin(self, program: Program) -> None:
        await program.call("account")

    def tells_of_trouble(self, method: str, text: str) -> bool:
        return method == "lost"

    async def is_connected(self, program: Program) -> bool:
        """whatsmeow reconnects by itself."""
        return bool(await program.call("is_up"))

    def size(self, part: Text) -> int:
        return utf16_length(_markup(with_addresses(marked(part))))

    def explain(self, error: Exception) -> Retry | Refused | None:
        if not isinstance(error, CallFailed):
            return super().explain(error)
        return (Refused if _FOR_GOOD.search(str(error)) else Retry)(str(error))

    def read(self, received: Json) -> Incoming | None:
        if received["event"].get("DecryptFailMode") == "DECRYPT_FAIL_SHOW":
            if received["chat"] == received["sender"]:
                self.report_undecrypted(received["sender"])
            return None
        return messages.read(received["event"], received["chat"], received["sender"])

    async def download(self, source: Any) -> bytes:
        with TemporaryDirectory() as folder:
            file = Path(folder, "file")
            await self.call("download", message=source, path=str(file))
            return await asyncio.to_thread(file.read_bytes)

    async def write(self, chat: str, text: Text, replaces: str = "") -> str:
        words = _markup(with_addresses(text))
        return str(await self.call("send", chat=chat, text=words, replaces=replaces))

    async def write_file(self, chat: str, file: Path) -> None:
        await self.call("send_file", chat=chat, path=str(file.absolute()), caption=MARK + file.name)

    async def write_voice(self, chat: str, note: VoiceNote) -> None:
        seconds = math.ceil(note.seconds)
        with note.as_file() as file:
            await self.call(
                "send_voice", chat=chat, path=str(file), seconds=seconds, label=VOICE_MARK
            )

    async def groups(self) -> dict[str, str]:
        return dict(await self.call("groups"))
