"""Checking the owner's own keys, since Textual passes over what it does not know."""

from difflib import get_close_matches

from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import Keys, key_to_character

from assistant.tui import views
from assistant.tui.approval import CHOICES
from assistant.tui.chat import Chat
from assistant.tui.composer import Composer
from assistant.tui.sheet import Sheet
from assistant.tui.transcript import Transcript
from assistant.tui.views.base import View

MODIFIERS = {"ctrl", "alt", "shift", "super"}
SPELLINGS = {"esc": "escape", "pgup": "pageup", "pgdn": "pagedown", "return": "enter"}


def checked(keys: dict[str, str], app: type[DOMNode]) -> tuple[dict[str, str], list[str]]:
    """The keys that can be used, spelt as Textual spells them, and what is wrong with the rest."""
    parts: list[type[DOMNode]] = [app, Chat, Composer, Sheet, Transcript, View]
    parts += map(views.kind, views.VIEWS)
    ids = {key.id for part in parts for key in Binding.make_bindings(part.BINDINGS) if key.id}
    ids |= {f"approval.{choice}" for choice in CHOICES}
    good = {}
    faults = []
    for id, given in keys.items():
        spelt = [_spelt(key.strip()) for key in given.split(",")]
        if id not in ids:
            near = "".join(f" Did you mean {name}?" for name in get_close_matches(id, ids, 1))
            faults.append(f"no action has the id {id}.{near}")
        elif not all(spelt):
            faults.append(f"{id} has {given!r}, which is not a key such as x, f5 or ctrl+k.")
        else:
            good[id] = ",".join(spelt)
    return good, faults


def _spelt(key: str) -> str:
    """Empty if it is not a key."""
    if len(key) == 1:
        return key
    *held, last = key.lower().split("+")
    last = SPELLINGS.get(last, last)
    known = len(last) == 1 or last in list(Keys) or key_to_character(last)
    return "+".join([*held, last]) if known and MODIFIERS.issuperset(held) else ""
