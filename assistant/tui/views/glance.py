"""Today in brief, beside the chat when the window is wide enough."""

from textual.app import ComposeResult

from assistant.tui.sheet import Sheet
from assistant.tui.views.base import AnyRow, Group
from assistant.tui.views.today import Today


class Glance(Today, can_focus_children=False):
    def compose(self) -> ComposeResult:
        yield self.rows

    async def load(self, query: str) -> list[Group]:
        groups = [group for group in await super().load(query) if group.heading != "Earlier"]
        for group in groups:
            group.empty = group.empty and "Nothing."
            for row in group.rows:
                row.note = ""
        return groups + [group for news in self.news for group in news.beside_chat]

    def choose(self, row: AnyRow | None) -> None:
        """It has no cursor."""

    async def on_sheet_clicked(self, event: Sheet.Clicked) -> None:
        event.prevent_default()
        self.app.call_later(self.yabby.show, "today")
