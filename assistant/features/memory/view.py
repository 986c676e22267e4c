"""The workspace's files, the notes that wait for review, and how memory has changed."""

from assistant.daemon.protocol import Json
from assistant.tui.dialogs import Editor
from assistant.tui.draw import Line, facts, text
from assistant.tui.prose import code, formatted
from assistant.tui.views.base import Details, Group, Row, View, act, tiles


def _size(size: int) -> str:
    return f"{size} B" if size < 1000 else f"{size / 1000:,.1f} kB"


class Memory(View):
    about = """What Yabby knows is in these files. A note that you did not dictate stays out of the
        prompt until you accept it. The search is the one that Yabby itself uses."""
    topics = {"memory", "changes", "turn_ended"}

    async def load(self, query: str) -> list[Group]:
        files, notes = await self.call("memory.files"), await self.call("memory.unreviewed")
        changes = await self.call("memory.changes", limit=20)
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
        found = (await self.call("memory.search", query=query))["passages"] if query else []
        unreviewed = (
            Row("note", n["id"], n, n["text"], "", self.when(n["time"]), "waiting") for n in notes
        )
        empty = 'None yet. Say "remember that …" in the chat.'
        return [
            Group("Found", map(self._passage, found), found=True),
            Group("To review", unreviewed),
            Group("In every prompt", map(self._file, prompt)),
            Group("Other files", map(self._file, others)),
            Group("Changes", map(self._change, changes), empty),
            Group("Daily notes", map(self._file, daily)),
        ]

    def _file(self, file: Json) -> Row:
        note = ("too long: cut in the prompt", "warn") if file["oversized"] else ""
        return Row("file", file["path"], file, file["path"], note, _size(file["size"]))

    def _passage(self, passage: Json) -> Row:
        words = "\n".join(passage["lines"])
        return Row(
            "passage", words, {"text": words}, passage["source"], words, passage["date"] or ""
        )

    def _change(self, change: Json) -> Row:
        kind, state = ("undone", "off") if change["undone"] else ("change", "ok")
        note, when = "undone" if change["undone"] else "", self.when(change["time"])
        row = Row(kind, change["id"], change, change["label"], note, when, state)
        row.key = "change", change["id"]
        return row

    async def describe(self, row: Row) -> Details:
        item, head = row.data, Line(text(row.title, style="title"), text(row.right, style="muted"))
        match row.kind:
            case "file":
                content = (await self.call("memory.read", path=item["path"]))["text"]
                return head, formatted(content) if content.strip() else text(("Empty.", "muted"))
            case "note":
                about = facts(("Replaces", item["replaces"]), ("Noted in", item["session"]))
                warning = ("You did not dictate this, so Yabby does not use it yet.", "muted")
                return text(("Unreviewed note", "title")), text(item["text"]), about, text(warning)
            case "passage":
                return head, text(item["text"])
        return head, code(item["diff"], "diff")

    @act("enter", "Edit", "file")
    async def edit(self, row: Row) -> None:
        file = await self.call("memory.read", path=row.data["path"])

        async def save(edited: str) -> None:
            await self.call("memory.save", path=file["path"], text=edited, version=file["version"])

        await self.yabby.ask(Editor(file["path"], file["text"], save))

    @act("a", "Accept", "note")
    async def accept(self, row: Row) -> None:
        await self.call("memory.accept", ids=[row.data["id"]])

    @act("x", "Reject", "note")
    async def reject(self, row: Row) -> None:
        await self.call("memory.reject", ids=[row.data["id"]])

    @act("u", "Undo", "change")
    async def undo(self, row: Row) -> None:
        self.yabby.say(await self.call("memory.undo", id=row.data["id"]))
