"""Every conversation."""

from assistant.core.text import dollars
from assistant.rpc.app import AppApi
from assistant.rpc.sessions import SearchHit, SessionsApi, SessionSummary
from assistant.rpc.undo import UndoApi
from assistant.tui.dialogs import Field, FormDialog, Option, Picker
from assistant.tui.draw import joined, text
from assistant.tui.fold import BlockBuilder
from assistant.tui.views.base import Details, Group, Row, View, act, tiles
from assistant.tui.views.sections import Openable

PREVIEW_ENTRIES = 12


class SessionRow(Row[SessionSummary], Openable):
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


class HitRow(Row[SearchHit], Openable):
    async def details(self, view: View) -> Details:
        name = self.data["session"]
        return [text((name, "title")), *await _preview(view, name, 1, self.data["seq"] + 1)]

    async def open(self, view: View) -> None:
        await view.yabby.open_session(self.data["session"], self.data["seq"])


async def _preview(view: View, session: str, limit: int, before: int | None = None) -> Details:
    page = await view.call(AppApi.history, session=session, limit=limit, before=before)
    blocks = BlockBuilder(view.yabby.clock, page["entries"]).blocks
    latest = [block.draw() for block in blocks if block.selectable]
    return latest or [text(("Nothing has been said yet.", "muted"))]


class Sessions(View):
    about = """Every conversation, newest first. The search looks inside them too. A fork is a copy
        to try something else in; rewinding takes back the last turn, and its files if you wish."""
    topics = {"sessions", "history", "turn_started", "turn_ended", "turn_paused"}

    async def load(self, query: str) -> list[Group]:
        sessions = await self.call(SessionsApi.list_, all=True)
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
        hits = await self.call(SessionsApi.search, query=query) if query else []
        return [
            Group("Conversations", map(self._session, chats), "Press n to start one."),
            Group("Messages", map(self._hit, hits), found=True),
            Group("Jobs, subagents and workflows", map(self._session, others)),
        ]

    def _session(self, session: SessionSummary) -> SessionRow:
        name = session["name"]
        title = (name, "title" if name == self.yabby.chat.session else "")
        when = self.when(session["updated"])
        return SessionRow(name, session, title, session["title"], when, session["state"])

    def _hit(self, hit: SearchHit) -> HitRow:
        return HitRow(hit["seq"], hit, hit["session"], hit["text"], self.when(hit["time"]))

    @act("enter", "Open", Openable)
    async def open(self, row: Openable) -> None:
        await row.open(self)

    @act("n", "New")
    async def new(self) -> None:
        await self.yabby.ask(FormDialog("New session", [Field("name", "Name")], self._start))

    async def _start(self, name: str) -> None:
        await self.yabby.open_session((await self.call(SessionsApi.choose, name=name))["name"])

    @act("r", "Rename", SessionRow)
    async def rename(self, row: SessionRow) -> None:
        name = row.data["name"]

        async def save(to: str) -> None:
            await self.call(SessionsApi.rename, name, to)

        await self.yabby.ask(FormDialog(f"Rename {name}", [Field("to", "New name", name)], save))

    @act("f", "Fork", SessionRow)
    async def fork(self, row: SessionRow) -> None:
        name = row.data["name"]

        async def save(to: str) -> None:
            await self.call(SessionsApi.fork, name, to)

        await self.yabby.ask(
            FormDialog(f"Fork {name}", [Field("to", "The copy's name", f"{name}-2")], save)
        )

    @act("w", "Rewind", SessionRow)
    async def rewind(self, row: SessionRow) -> None:
        name = row.data["name"]

        async def turn_only() -> None:
            await self.call(SessionsApi.rewind, name)
            self.yabby.say("Taken back.")

        async def with_files() -> None:
            self.yabby.say((await self.call(UndoApi.rewind, name))["text"])

        ways = [
            Option(turn_only, "Take back the last turn", "files stay as they are"),
            Option(with_files, "Take it back and restore its files"),
        ]
        if rewind := await self.yabby.ask(Picker(f"Rewind {name}", ways)):
            await rewind()

    @act("d", "Delete", SessionRow)
    async def delete(self, row: SessionRow) -> None:
        name = row.data["name"]
        if await self.confirm(f"Delete {name}?", "Its history and attachments go for good."):
            await self.call(SessionsApi.delete, name=name)
