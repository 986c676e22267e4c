"""The models, and whatever else the features connect Yabby to."""

from collections.abc import Sequence
from functools import partial

from assistant.rpc.app import AppApi
from assistant.rpc.daemon import DaemonApi
from assistant.rpc.health import Health
from assistant.tui.dialogs import Action, Option, Picker
from assistant.tui.setup import choose_model
from assistant.tui.views.base import AnyRow, Group, View, act, tiles
from assistant.tui.views.sections import (
    Checkable,
    ConnectionRow,
    ConnectionsSection,
    Pairable,
    Removable,
    sections,
)


class ModelsSection(ConnectionsSection):
    heading = "Models"
    empty = "None. Press n to choose one."
    tile = "models"

    async def load(self, health: list[Health]) -> list[ConnectionRow]:
        rows = []
        for model in await self.view.call(AppApi.models):
            note = model["fault"] or model["role"]
            about = ("Role", model["role"]), ("Server", model["server"])
            rows.append(ConnectionRow(model["name"], not model["fault"], note, *about))
        return rows

    async def ways_to_add(self) -> list[Option[Action]]:
        return [Option(partial(choose_model, self.view.yabby), "Model")]


def _working(rows: Sequence[AnyRow]) -> tuple[str, str]:
    good = sum(row.state == "ok" for row in rows)
    return (str(good), "") if good == len(rows) else (f"{good} of {len(rows)}", "bad")


class Connections(View):
    about = """What Yabby is connected to, and whether each works. Mail and calendars are added in
        a shell, with the command yabby connect."""
    topics = {"health"}

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.sections = [ModelsSection(self), *sections(ConnectionsSection, self)]

    async def load(self, query: str) -> list[Group]:
        health = (await self.call(DaemonApi.status))["health"]
        groups = []
        counts = []
        for section in self.sections:
            rows = await section.load(health)
            groups.append(Group(section.heading, rows, section.empty))
            if section.tile:
                counts.append((section.tile, _working(rows)))
        self.summary.show(tiles(*counts))
        return groups

    @act("n", "Add")
    async def add(self) -> None:
        options = [way for section in self.sections for way in await section.ways_to_add()]
        if add := await self.yabby.ask(Picker("Add a connection", options)):
            await add()

    @act("p", "Pair", Pairable)
    async def pair(self, row: Pairable) -> None:
        await row.pair(self)

    @act("c", "Check", Checkable)
    async def check(self, row: Checkable) -> None:
        self.yabby.say("Checking…")
        await row.check(self)
        self.yabby.clear_notifications()
        self.yabby.say("Checked.")

    @act("d", "Remove", Removable)
    async def delete(self, row: Removable) -> None:
        await row.remove(self)
