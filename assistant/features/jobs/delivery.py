"""Carrying what is in the inbox further: to a chat, and to the desktop."""

from __future__ import annotations

import asyncio
import os
import shutil
import sys
from html import escape
from typing import TYPE_CHECKING

from assistant import processes
from assistant.core.messages import Json
from assistant.core.text import shorten, visible
from assistant.runtime.audience import audience_of

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime

_APPLE_SCRIPT = """on run argv
display notification (item 2 of argv) with title (item 1 of argv)
end run"""


def carry(runtime: Runtime, id: int, text: str, source: str, options: Json) -> None:
    """The options are `to` (an address, or `inbox` for none), `files`, `urgent` and `for_others`.

    Only what is marked `for_others` may go to a chat that is not the owner's.
    """
    wanted, now = runtime.config.notifications, runtime.now()
    held_until = 0.0
    if wanted.quiet_hours and not options.get("urgent"):
        end = wanted.quiet_hours.until(runtime.local_now())
        held_until = end.timestamp() if end else 0
    address = options.get("to") or "owner"
    if not options.get("for_others") and audience_of(runtime, address) == "others":
        address = "owner"
    if address != "inbox":
        body = {"text": text, "files": [str(file) for file in options.get("files", ())]}
        runtime.outbox.add(address, body, key=f"inbox:{id}", not_before=held_until)
    if wanted.desktop and (command := _notifier(f"Yabby: {source}", visible(shorten(text, 200)))):
        wait = max(held_until - now, 0)
        runtime.db.after_commit(lambda: runtime.spawn(_notify(runtime, id, command, wait)))


def is_for_others(runtime: Runtime, run: Json) -> bool:
    """Whether a run's result may go to a group: not if a model wrote it for the owner's eyes, as
    when the job's `deliver` changed while the run waited."""
    session = runtime.sessions.find(run["session"]) if run["session"] else None
    return session is None or session.stored_profile.audience == "others"


def _notifier(title: str, text: str) -> list[str] | None:
    if sys.platform == "darwin":
        command = ["osascript", "-e", _APPLE_SCRIPT, title, text]
    elif {"DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        command = ["notify-send", "--app-name=Yabby", "--", title, escape(text, quote=False)]
    else:
        return None
    return command if shutil.which(command[0]) else None


async def _notify(runtime: Runtime, id: int, command: list[str], wait: float) -> None:
    await asyncio.sleep(wait)
    if not wait or runtime.db.value("select not seen from inbox where id = ?", id):
        await processes.run(command, runtime.home.root, os.environ, 10)
