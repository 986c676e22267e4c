"""Skills in the app's Connections view."""

import os

from rich.console import Group as Stack

from assistant.features.skills.api import InstallReport, SkillsApi
from assistant.rpc.health import Health
from assistant.tui.dialogs import Action, Confirm, Field, FormDialog, Option
from assistant.tui.draw import facts, text
from assistant.tui.views.sections import ConnectionRow, ConnectionsSection


class SkillsSection(ConnectionsSection):
    place = 40
    topics = {"skills"}
    heading = "Skills"
    empty = "None. Press n to install one."
    tile = "skills"

    async def load(self, health: list[Health]) -> list[ConnectionRow]:
        return [
            ConnectionRow(
                skill["name"],
                skill["available"],
                skill["reason"] or skill["description"],
                ("Ignored keys", ", ".join(skill["ignored"])),
            )
            for skill in await self.view.call(SkillsApi.list_)
        ]

    async def ways_to_add(self) -> list[Option[Action]]:
        return [Option(self._add_skill, "Skill")]

    async def _add_skill(self) -> None:
        found: list[InstallReport] = []

        async def install(source: str, dry_run: bool = True) -> None:
            if os.path.exists(path := os.path.expanduser(source)):
                source = os.path.abspath(path)
            found[:] = await self.view.call(SkillsApi.install, source=source, dry_run=dry_run)

        where = Field("source", "A folder, or a git address")
        if not (
            given := await self.view.yabby.ask(FormDialog("Install a skill", [where], install))
        ):
            return
        cards = (
            Stack(
                text((skill["name"], "bold"), "  ", (skill["description"], "muted")),
                facts(("Scripts", ", ".join(skill["scripts"])), ("Note", skill["reason"])),
            )
            for skill in found
        )
        if await self.view.yabby.ask(Confirm("Install this?", *cards)):
            await install(given["source"], dry_run=False)
            for skill in found:
                self.view.yabby.say(f"{skill['name']}: {skill['reason'] or 'installed.'}")
