"""Carrying what is in the inbox further: to a chat, and to the desktop."""

import asyncio
import os
import shutil
import sys

from assistant import processes
from assistant.core.messages import Json
from assistant.core.text import shorten, visible
from assistant.runtime.audience import audience_of
from assistant.runtime.plugin import Plugin
from assistant.runtime.runtime import Runtime

_APPLE_SCRIPT = """on run argv
display notification (item 2 of argv) with title (item 1 of argv)
end run"""


class Notifications(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def on_inbox_item(self, id: int, text: str, source: str, options: Json) -> None:
        """The options are:

        to          an address, or `inbox` for no chat
        files       paths to send with it
        caption     what a chat gets in place of the text
        buttons     for a chat that has them: each one's label, and the slash command that it runs
        voice       a chat also gets it as a voice note
        urgent      it does not wait for the quiet hours to end
        for_others  it may go to a chat that is not the owner's
        silent      it stays in the inbox: no chat, and no desktop notification
        """
        if options.get("silent"):
            return
        runtime = self.runtime
        held_until = 0 if options.get("urgent") else self._end_of_quiet_hours()
        address = options.get("to") or "owner"
        if not options.get("for_others") and audience_of(runtime, address) == "others":
            address = "owner"
        if address != "inbox":
            files = [str(file) for file in options.get("files", ())]
            body = {"text": options.get("caption", text), "files": files}
            if buttons := options.get("buttons"):
                body["buttons"] = buttons
            runtime.outbox.add(address, body, key=f"inbox:{id}", not_before=held_until)
            if options.get("voice"):
                key = f"inbox:{id}:voice"
                runtime.outbox.add(address, body, kind="voice", key=key, not_before=held_until)
        if not runtime.config.notifications.desktop:
            return
        if command := _desktop_command(f"Yabby: {source}", visible(shorten(text, 200))):
            wait = max(held_until - runtime.now(), 0)
            runtime.db.after_commit(lambda: runtime.spawn(self._notify(id, command, wait)))

    def _end_of_quiet_hours(self) -> float:
        """0 outside them."""
        hours = self.runtime.config.notifications.quiet_hours
        end = hours.until(self.runtime.local_now()) if hours else None
        return end.timestamp() if end else 0

    async def _notify(self, id: int, command: list[str], wait: float) -> None:
        await asyncio.sleep(wait)
        if not wait or self.runtime.inbox.is_unseen(id):
            await processes.run(command, self.runtime.home.root, os.environ, 10)


def _desktop_command(title: str, text: str) -> list[str] | None:
    if sys.platform == "darwin":
        command = ["osascript", "-e", _APPLE_SCRIPT, title, text]
    elif {"DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        from html import escape  # loads a large table

        command = ["notify-send", "--app-name=Yabby", "--", title, escape(text, quote=False)]
    else:
        return None
    return command if shutil.which(command[0]) else None
