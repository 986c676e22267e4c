"""The workspace's files, the notes that wait for review, and how memory has changed."""

from assistant.features.memory.api import (
    MemoryApi,
    MemoryChange,
    MemoryFile,
    Passage,
    UnreviewedNote,
)
from assistant.tui.dialogs import Editor
from assistant.tui.draw import Line, facts, text
from assistant.tui.prose import code, formatted
from assistant.tui.views.base import AnyRow, Details, Group, Row, View, act, tiles
from assistant.tui.views.sections import News, Openable, TodaySection


def _size(size: int) -> str:
    return f"{size} B" if size < 1000 else f"{size / 1000:,.1f} kB"


def _head(row: AnyRow) -> Line:
    return Line(text(row.title, style="title"), text(row.right, style="muted"))


class FileRow(Row[MemoryFile]):
    async def details(self, view: View) -> Details:
        content = (await view.call(MemoryApi.read, path=self.data["path"]))["text"]
        return _head(self), formatted(content) if content.strip() else text(("Empty.", "muted"))


class NoteRow(Row[UnreviewedNote], Openable):
    async def details(self, view: View) -> Details:
        note = self.data
        about = facts(("Replaces", note["replaces"]), ("Noted in", note["session"]))
        warning = ("Yabby cannot tell if these are your words, so they wait.", "muted")
        return text(("Unreviewed note", "title")), text(note["text"]), about, text(warning)

    async def open(self, view: View) -> None:
        await view.yabby.show("memory", self.data["id"])


async def _unreviewed(view: View, remark: str = "") -> list[NoteRow]:
    return [
        NoteRow(note["id"], note, note["text"], remark, view.when(note["time"]), "waiting")
        for note in await view.call(MemoryApi.unreviewed)
    ]


class NotesToday(TodaySection):
    topics = {"memory"}

    async def load(self) -> News:
        return News(waiting=await _unreviewed(self.view, "a note to review"))


class PassageRow(Row[str]):
    async def details(self, view: View) -> Details:
        return _head(self), text(self.data)


class ChangeRow(Row[MemoryChange]):
    async def details(self, view: View) -> Details:
        return _head(self), code(self.data["diff"], "diff")


class Memory(View):
    about = """What Yabby knows is in these files. A note that you did not dictate stays out of the
        prompt until you accept it. The search is the one that Yabby itself uses."""
    topics = {"memory", "changes", "turn_ended"}

    async def load(self, query: str) -> list[Group]:
        files = await self.call(MemoryApi.files)
        notes = await _unreviewed(self)
        changes = await self.call(MemoryApi.changes, limit=20)
        prompt = [file for file in files if file["in_prompt"]]
        daily = [file for file in files if file["path"].startswith("memory/")]
        others = [file for file in files if not file["in_prompt"] and "/" not in file["path"]]
        self.summary.show(
            tiles(
                ("to review", (str(len(notes)), "warn" if notes else "")),
                ("in every prompt", _size(sum(file["size"] for file in prompt))),
                ("daily notes", f"{len(daily):,}"),
                ("last changed", self.when(changes[0]["time"]) if changes else "never"),
            )
        )
        found = (await self.call(MemoryApi.search, query=query))["passages"] if query else []
        empty = 'None yet. Say "remember that …" in the chat.'
        return [
            Group("Found", map(self._passage, found), found=True),
            Group("To review", notes),
            Group("In every prompt", map(self._file, prompt)),
            Group("Other files", map(self._file, others)),
            Group("Changes", map(self._change, changes), empty),
            Group("Daily notes", map(self._file, daily)),
        ]

    def _file(self, file: MemoryFile) -> FileRow:
        note = ("too long: cut in the prompt", "warn") if file["oversized"] else ""
        return FileRow(file["path"], file, file["path"], note, _size(file["size"]))

    def _passage(self, passage: Passage) -> PassageRow:
        words = "\n".join(passage["lines"])
        return PassageRow(words, words, passage["source"], words, passage["date"])

    def _change(self, change: MemoryChange) -> ChangeRow:
        note = "undone" if change["undone"] else ""
        state = "off" if change["undone"] else "ok"
        when = self.when(change["time"])
        return ChangeRow(change["id"], change, change["label"], note, when, state)

    @act("enter", "Edit", FileRow)
    async def edit(self, row: FileRow) -> None:
        file = await self.call(MemoryApi.read, path=row.data["path"])

        async def save(edited: str) -> None:
            await self.call(MemoryApi.save, path=file["path"], text=edited, version=file["version"])

        await self.yabby.ask(Editor(file["path"], file["text"], save))

    @act("a", "Accept", NoteRow)
    async def accept(self, row: NoteRow) -> None:
        await self.call(MemoryApi.accept, ids=[row.data["id"]])

    @act("x", "Reject", NoteRow)
    async def reject(self, row: NoteRow) -> None:
        await self.call(MemoryApi.reject, ids=[row.data["id"]])

    @act("u", "Undo", ChangeRow, when=lambda row: not row.data["undone"])
    async def undo(self, row: ChangeRow) -> None:
        self.yabby.say(await self.call(MemoryApi.undo, id=row.data["id"]))
