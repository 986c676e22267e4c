"""The real app, without a terminal, on a real runtime in this process."""

import asyncio
import time
from contextlib import asynccontextmanager

from rich.segment import Segment
from textual import events

from assistant.daemon.protocol import MAX_LINE, address, dial
from assistant.daemon.server import Server
from assistant.tui.app import YabbyApp
from assistant.tui.dialogs import Confirm
from assistant.tui.views import VIEWS
from assistant.tui.views.base import View

SERVERS = set()  # those that are serving now


@asynccontextmanager
async def serving(yabby):
    """The daemon's socket, for the runtime that the harness holds."""
    server = Server(yabby.runtime or await yabby.start())
    with address(yabby.home.daemon_socket) as name:
        listener = await asyncio.start_unix_server(server.serve, name, limit=MAX_LINE)
    SERVERS.add(server)
    try:
        yield server
    finally:
        SERVERS.discard(server)
        listener.close()
        yabby.home.daemon_socket.unlink(missing_ok=True)
        await server.hang_up()


@asynccontextmanager
async def opened(yabby, size=(100, 30), session="main"):
    """A window on a runtime that is being served."""
    app = YabbyApp(yabby.home, session, lambda: dial(yabby.home.daemon_socket))
    told, say = [], app.say
    app.say = lambda words, *rest: told.append(words) or say(words, *rest)
    async with app.run_test(size=size, notifications=True) as pilot:
        window = Window(app, pilot, told)
        await window.until(lambda: app.status_line.status)
        await window.settle()
        yield window
        if app.is_running:
            await window.settle()


@asynccontextmanager
async def running(yabby, **options):
    async with serving(yabby), opened(yabby, **options) as window:
        yield window


class Window:
    def __init__(self, app, pilot, told):
        self.app, self.pilot, self.chat, self.told = app, pilot, app.chat, told

    def lines(self):
        """What a terminal would be sent: for each row, its pieces of styled text."""
        screen, behind = self.app.screen, self.app._background_screens
        with self.app._context():
            update = screen._compositor.render_update(full=True, screen_stack=behind)
            pieces = [piece for piece in self.app.console.render(update) if not piece.control]
        return list(Segment.split_lines(pieces))

    @property
    def screen(self):
        return "".join("".join(s.text for s in line).rstrip() + "\n" for line in self.lines())

    @property
    def busy(self):
        """Whether anything is under way. The app and its daemon share this event loop."""
        app, screen = self.app, self.app.screen
        drawing = screen._callbacks or screen._dirty_widgets or self.chat.transcript._frame_due
        if asyncio.get_running_loop()._ready or drawing or screen._layout_required:
            return True
        if any(server._unsent for server in SERVERS):
            return True
        if app.link.is_away:
            return False
        attempts = [worker.group for worker in app.workers if worker.group != "default"]
        pairing = "pairing" in attempts  # it waits for the test, as each dialog does
        return (
            len(app.link._answers) > pairing
            or len(attempts) > pairing + len(app.screen_stack) - 1
            or app._status_due.is_set()
            or any(view._stale.is_set() for view in app.holder.query(View))
        )

    async def settle(self):
        """Wait until the app has done what it was asked to, as a person would before going on."""
        seen = []
        await self.until(lambda: seen.append(self.busy) or seen[-3:] == [False] * 3, pause=0.002)

    async def visit(self, view):
        await self.press(f"alt+{['chat', *VIEWS].index(view) + 1}")
        await self.until(lambda: self.app.view == view)
        await self.settle()
        return self.screen

    async def until(self, condition, timeout=60, pause=0.03):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, f"It never was so:\n{self.screen}"
            assert self.app.is_running, "The app has ended."
            await asyncio.sleep(pause)

    async def shows(self, *texts):
        await self.until(lambda: all(map(self.screen.__contains__, texts)))
        return self.screen

    async def hides(self, text):
        await self.until(lambda: text not in self.screen)

    async def tells(self, words):
        """A toast, even if it has faded by now."""
        await self.until(lambda: words in "\n".join(self.told))

    async def press(self, *keys):
        """Like a hand: too slowly to be a paste."""
        for key in keys:
            await asyncio.gather(self.settle(), asyncio.sleep(0.06))
            self.app.post_message(self.key(key))

    async def type(self, keys):
        """All at one instant."""
        await self.settle()
        burst = [self.key(key) for key in keys]
        for event in burst:
            event.time = burst[0].time
            self.app.post_message(event)

    def key(self, key):
        names = {"/": "slash", " ": "space", "?": "question_mark"}
        event = events.Key(names.get(key, key), key if len(key) == 1 else None)
        event.set_sender(self.app)
        return event

    async def send(self, text, key="enter"):
        await self.type(text)
        await self.press(key)

    async def pick(self, key, *steps):
        """Press a key, then in each dialog, known by its words, type something and Enter."""
        await self.press(key)
        for words, typed in steps:
            await self.shows(words)
            await self.send(typed)

    async def read(self, question="Allow once"):
        """As if the owner had paused to read. The tests in a real terminal really wait."""
        await self.shows(question)
        await self.settle()
        asking = self.app.screen if isinstance(self.app.screen, Confirm) else self.chat.panel
        asking._shown = self.chat.panel._typed = 0

    async def answer(self, key, question="Allow once"):
        await self.read(question)
        self.app.post_message(self.key(key))
