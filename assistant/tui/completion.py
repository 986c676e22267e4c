"""Offering slash commands and files while the owner types."""

import re

from assistant.rpc.app import AppApi
from assistant.rpc.turn import TurnApi
from assistant.tui.draw import Line, text
from assistant.tui.parts import InApp
from assistant.tui.sheet import Block, Sheet

_COMMAND = re.compile(r"\A/([\w:-]*)\Z")
_FILE = re.compile(r'(?<!\S)@(?:"([^"\n]*)|([^\s"]*))\Z')


class Offer(Block):
    selectable = True

    def __init__(self, word: str, line: Line) -> None:
        super().__init__(line)
        self.word = word


class Completions(InApp, Sheet, can_focus=False):
    _typed: str | None = None  # the text that the offers are for
    _start = 0

    @staticmethod
    def mention(path: str) -> str:
        if " " not in path:
            return f"@{path}"
        return f'@"{path}' if path.endswith("/") else f'@"{path}"'

    async def suggest(self, typed: str) -> None:
        link = self.yabby.link
        offers = []
        if found := _COMMAND.search(typed):
            wanted = found[1].lower()
            fitting = [c for c in await link.call(TurnApi.slash_commands) if wanted in c["name"]]
            for command in sorted(fitting, key=lambda c: not c["name"].startswith(wanted)):
                name = f"/{command['name']} "
                about = text((name, "key"), (command["usage"], "muted"))
                about.pad_right(max(1, 28 - about.cell_len))
                offers.append(Offer(name, Line(text(about, command["help"]))))
        elif found := _FILE.search(typed):
            start = found[1] or found[2] or ""
            for path in await link.call(AppApi.complete_path, text=start, cwd=self.yabby.cwd):
                word = self.mention(path) + ("" if path.endswith("/") else " ")
                offers.append(Offer(word, Line(path)))
        if not found or not offers:
            self.close()
            return
        offers.sort(key=lambda offer: offer.word.strip() != found[0])  # what is typed in full wins
        self._typed = typed
        self._start = found.start()
        self.display = True
        self.fill(offers)
        self.select(offers[0])

    def choice_for(self, typed: str) -> tuple[int, str] | None:
        """Where the chosen word would start, and the word, unless the offers are out of date."""
        if typed == self._typed and isinstance(self.cursor, Offer):
            return self._start, self.cursor.word
        return None

    def close(self) -> None:
        self._typed = None
        self.display = False

    def on_sheet_clicked(self, event: Sheet.Clicked) -> None:
        if isinstance(event.block, Offer):
            self.yabby.chat.composer.complete(self._start, event.block.word)
