"""What the stand-ins for Signal and WhatsApp share: an account, and its queue for one device.

The device is a process that Yabby starts, from `devices/`. It talks to this in lines of JSON.
"""

import asyncio
import json
import os
from collections import deque
from contextlib import suppress
from pathlib import Path

from tests.gateways.chats.fake import Fake, Seen

DEVICES = Path(__file__).with_name("devices")
MARK = "[Yabby]"


class FakeLinked(Fake):
    has_buttons = has_typing = has_links = False
    owner, guest, stranger = "+15550001000", "+15550002000", "+15550003000"

    def __init__(self):
        super().__init__()
        self.config = {"device": "device_test"}
        self.queue = deque()
        self.device = None
        self.starts = 0
        self.takes = 0  # seconds to decrypt a message and fetch its files
        self.calls = []  # the name of each thing that the device was asked to do
        self.is_linked = self.is_reachable = True
        self.scanned = asyncio.Event()
        self._receiving = self._awaits_ack = False
        self._tasks = set()

    async def start(self):
        self.server = await asyncio.start_server(self._serve, "127.0.0.1", 0, limit=2**24)
        self._environment = dict(os.environ)
        os.environ["YABBY_TEST_" + self.name.upper()] = str(self.server.sockets[0].getsockname()[1])
        self.install()
        return self

    async def stop(self):
        self.server.close()
        for task in self._tasks:
            task.cancel()
        os.environ.clear()
        os.environ.update(self._environment)

    def prepare(self, home):
        folder = home.root / self.name / self.config["device"]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "account").write_text(self.owner)

    def direct(self, user):
        return user

    async def press(self, seen, label, user=None):
        word = {"Allow once": "yes", "Always": "always", "Deny": "no"}[label]
        await self.say(word, user, seen.chat, quoting=seen)

    async def _serve(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        self.device, self._receiving, self._awaits_ack = writer, False, False
        self.starts += 1
        with suppress(ConnectionError, asyncio.CancelledError):
            async for line in reader:
                if (said := json.loads(line)) == "ack":
                    self.queue.popleft()
                    self._awaits_ack = False
                    self._deliver()
                else:
                    self._tasks.add(task := asyncio.create_task(self.handle(**said)))
                    task.add_done_callback(self._tasks.discard)
        if self.device is writer:
            self._receiving = False
        writer.close()

    def tell(self, **order):
        self.device.write(json.dumps(order).encode() + b"\n")

    def receiving(self, on):
        self._receiving = on
        self._deliver()

    def push(self, message):
        self.queue.append(message)
        self._deliver()

    def _deliver(self):
        if self._receiving and self.queue and not self._awaits_ack:
            self._awaits_ack = True
            self.tell(message=self.hand_over(self.queue[0]), takes=self.takes)

    def hand_over(self, message):
        return message

    def show(self, id, chat, text, styled, replaces=None, file=None, **voice):
        """Put a message in its chat. Returns the trouble that struck, if any."""
        if not text.startswith(MARK):
            self.refusals.append(f"it reads as the owner's own: {text}")
        text = text.removeprefix(MARK)[1:]
        trouble = self.trouble("edit" if replaces else "send", chat, text)
        if trouble in (None, "lose") and replaces:
            self.find(replaces).edit(text, styled)
        elif trouble in (None, "lose"):
            self.messages.append(Seen(str(id), chat, text=text, styled=styled, file=file, **voice))
        return trouble
