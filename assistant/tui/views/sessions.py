"""Every conversation."""

from functools import partial

from assistant.core.text import dollars
from assistant.daemon.protocol import Json
from assistant.tui.dialogs import Field, Form, Option, Picker
from assistant.tui.draw import joined, text
from assistant.tui.fold import Fold
from assistant.tui.views.base import Details, Group, Row, View, act, tiles
from assistant.tui.views.sections import Openable

PREVIEW_ENTRIES = 12


class SessionRow(Row[Json], Openable):
    async def details(self, view: View) -> Details:
        session = self.data
        head = [
            (session["name"], "title"),
            (f"since {view.when(session['created'])}", "muted"),
            (dollars(session["cost"]), "muted"),
        ]
        return [joined(head), *await _preview(view, session["name"], PREVIEW_ENTRIES)]

    async def open(self, view: View) -> None:
        await view.yabby.open_session(self.data["name"])


class HitRow(Row[Json], Openable):
    async def details(self, view: View) -> Details:
        name = self.data["session"]
        return [text((name, "title")), *await _preview(view, name, 1, self.data["seq"] + 1)]

    async def open(self, view: View) -> None:
        await view.yabby.open_session(self.data["session"], self.data["seq"])


async def _preview(view: View, session: str, limit: int, before: int | None = None) -> Details:
    page = await view.call("app.history", session=session, limit=limit, before=before)
    blocks = Fold(view.yabby.clock, page["entries"]).blocks
    latest = [block.draw() for block in blocks if block.selectable]
    return latest or [text(("Nothing has been said yet.", "muted"))]


class Sessions(View):
    about = """Every conversation, newest first. The search looks inside them too. A fork is a copy
        to try something else in; rewinding takes back the last turn, and its files if you wish."""
    topics = {"sessions", "history", "turn_started", "turn_ended", "turn_paused"}

    async def load(self, query: str) -> list[Group]:
        sessions = await self.call("sessions.list", all=True)
        chats = [session for session in sessions if session["kind"] == "chat"]
        others = [session for session in sessions if session["kind"] != "chat"]
        self.summary.show(
            tiles(
                ("conversations", f"{len(chats):,}"),
                ("background", f"{len(others):,}"),
                ("working now", str(sum(s["state"] == "running" for s in sessions))),
                ("spent in them", dollars(sum(s["cost"] for s in sessions))),
            )
        )
        hits = await self.call("sessions.search", query=query) if query else []
        return [
            Group("Conversations", map(self._session, chats), "Press n to start one."),
            Group("Messages", map(self._hit, hits), found=True),
            Group("Jobs, subagents and workflows", map(self._session, others)),
        ]

    def _session(self, session: Json) -> SessionRow:
        name = session["name"]
        title = (name, "title" if name == self.yabby.chat.session else "")
        when = self.when(session["updated"])
        return SessionRow(name, session, title, session["title"], when, session["state"])

    def _hit(self, hit: Json) -> HitRow:
        return HitRow(hit["seq"], hit, hit["session"], hit["text"], self.when(hit["time"]))

    @act("enter", "Open", Openable)
    async def open(self, row: Openable) -> None:
        await row.open(self)

    @act("n", "New")
    async def new(self) -> None:
        await self.yabby.ask(Form("New session", [Field("name", "Name")], self._start))

    async def _start(self, name: str) -> None:
        await self.yabby.open_session((await self.call("sessions.choose", name=name))["name"])

    @act("r", "Rename", SessionRow)
    async def rename(self, row: SessionRow) -> None:
        save = partial(self.call, "sessions.rename", name=(name := row.data["name"]))
        await self.yabby.ask(Form(f"Rename {name}", [Field("to", "New name", name)], save))

    @act("f", "Fork", SessionRow)
    async def fork(self, row: SessionRow) -> None:
        save = partial(self.call, "sessions.fork", name=(name := row.data["name"]))
        await self.yabby.ask(
            Form(f"Fork {name}", [Field("to", "The copy's name", f"{name}-2")], save)
        )

    @act("w", "Rewind", SessionRow)
    async def rewind(self, row: SessionRow) -> None:
        name = row.data["name"]
        ways = [
            Option("sessions.rewind", "Take back the last turn", "files stay as they are"),
            Option("undo.rewind", "Take it back and restore its files"),
        ]
        if method := await self.yabby.ask(Picker(f"Rewind {name}", ways)):
            done = await self.call(method, name=name)
            self.yabby.say(done["text"] if method == "undo.rewind" else "Taken back.")

    @act("d", "Delete", SessionRow)
    async def delete(self, row: SessionRow) -> None:
        name = row.data["name"]
        if await self.confirm(f"Delete {name}?", "Its history and attachments go for good."):
            await self.call("sessions.delete", name=name)
