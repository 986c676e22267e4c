"""What the stand-in chat services share: a loopback server, and chats as people see them."""

import asyncio
import itertools
import json
import time
from collections import defaultdict
from dataclasses import dataclass, field

from aiohttp import web

from tests.harness import until

WRITTEN = 1781524800  # when what is forwarded was written: noon UTC on 15 June 2026


def units(text):
    return len(text.encode("utf-16-le")) // 2


@dataclass
class Seen:
    """One of the bot's messages."""

    id: str
    chat: str
    thread: str = ""
    text: str = ""  # as it shows, without markup
    styled: list = field(default_factory=list)  # (style, text)
    buttons: dict = field(default_factory=dict)  # label: data
    file: tuple | None = None  # (name, content)
    is_voice: bool = False  # told only by the services that flag it
    seconds: float = 0  # a voice note's length
    earlier: list = field(default_factory=list)  # its text before each edit
    time: float = field(default_factory=time.monotonic)

    def edit(self, text, styled, buttons=None):
        self.earlier.append(self.text)
        self.text, self.styled, self.buttons = text, styled, buttons or {}


class Service:
    """`owner`, `guest` and `stranger` are user ids; `group` is a chat that all three are in."""

    has_buttons = has_typing = has_links = True
    never_repeats = False

    def __init__(self):
        self.messages = []
        self.typing = []
        self.remarks = []  # what those who pressed a button were told

    def prepare(self, home):
        """Put in the home folder what setting the service up leaves there."""

    def chat(self, chat=None):
        return [seen for seen in self.messages if seen.chat == (chat or self.direct(self.owner))]

    def texts(self, chat=None):
        return [seen.text for seen in self.chat(chat)]

    async def wait(self, words, chat=None):
        return await until(lambda: next((s for s in self.chat(chat) if words in s.text), None))


class Fake(Service):
    def __init__(self):
        super().__init__()
        self.ids = itertools.count(1000)
        self.files = {}
        self.writes = []  # (time, chat) of every attempt
        self.refusals = []  # of requests that broke a documented limit
        self.held = defaultdict(float)
        # Given "send" or "edit", the chat and the text; may answer with an HTTP status, with
        # (429, seconds), or with "drop" or "lose": hang up before, or after, taking the message.
        self.trouble = lambda action, chat, text: None

    async def start(self):
        app = web.Application(client_max_size=64 * 2**20)
        app.add_routes(self.routes())
        self.runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True)
        await self.runner.setup()
        await web.TCPSite(self.runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self.runner.addresses[0][1]}"
        return self

    async def stop(self):
        await self.runner.cleanup()

    def once(self, trouble, when=lambda action, text: True):
        def strike(action, chat, text):
            if when(action, text):
                self.trouble = lambda *_: None
                return trouble
            return None

        self.trouble = strike

    def find(self, id):
        return next((seen for seen in self.messages if seen.id == str(id)), None)

    def refuse(self, why):
        self.refusals.append(why)
        return self.failure(400, why)

    def write(self, request, action, chat, text, take):
        """Have `take` answer a send or an edit, unless there is trouble."""
        now = time.monotonic()
        self.writes.append((now, chat))
        if now < self.held[chat]:
            return self.failure(429, after=self.held[chat] - now)
        match trouble := self.trouble(action, chat, text):
            case (429, seconds):
                self.held[chat] = now + seconds
                return self.failure(429, after=seconds)
            case int():
                return self.failure(trouble, "trouble")
            case "drop" | "lose":
                if trouble == "lose":
                    take()
                request.transport.abort()
                raise asyncio.CancelledError
        return take()

    async def serve_file(self, request):
        return web.Response(body=self.files[request.match_info["file"]])


async def fields(request):
    """A request's parameters, however they were sent."""
    if request.content_type == "application/json" and request.can_read_body:
        return json.loads(await request.text())
    return {**request.query, **await request.post()}
