"""The approval panel. It shows a question and reports the answer; it runs nothing.

A letter answers only when it stands alone: the keyboard was quiet before it, the panel had been
there to read, and no other key follows. Any other letter is text, and goes to the input box.
"""

import time

from rich.console import Group, RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.message import Message
from textual.timer import Timer

from assistant.core.text import counted, headline
from assistant.rpc.approvals import Card, always, asked, combined, grouped, offers_always, shares
from assistant.tui.bars import Bar
from assistant.tui.draw import Line, joined, text
from assistant.tui.parts import InApp, after_keys
from assistant.tui.sheet import Sheet

QUIET_BEFORE = 0.8  # seconds
READING_TIME = 0.5
QUIET_AFTER = 0.6

CHOICES = {
    "allow": ("y", "Allow once"),
    "turn": ("t", "This turn"),
    "always": ("a", "Always"),
    "share": ("s", "Share"),
    "edit": ("e", "Edit"),
    "each": ("o", "One by one"),
    "deny": ("n", "Deny"),
    "explain": ("m", "Say why"),
    "later": ("l", "Later"),
}
_FOR_SEVERAL = {"allow": "Allow all", "deny": "Deny all"}


def question(card: Card) -> tuple[RenderableType, RenderableType, RenderableType]:
    """Why it asks, the exact thing that would happen, and what a wider yes would allow."""
    from assistant.tui.prose import code

    exact = card["preview"] or headline(card["tool"], card["input"])
    notes = []
    if offers_always(card):
        notes.append(text((always(card), "info")))
    if card["folders"]:
        notes.append(text((shares(card), "muted")))
    return text(card["reason"]), code(exact, card["language"]), Group(*notes)


class ApprovalPanel(InApp, Vertical, can_focus=True):
    BINDINGS = [("escape", "leave", "Back to the input")]

    class Chosen(Message):
        def __init__(self, group: list[Card], choice: str) -> None:
            super().__init__()
            self.group = group
            self.choice = choice

    def __init__(self) -> None:
        super().__init__()
        self.groups: list[list[Card]] = []  # one for each question that waits
        self.group: list[Card] = []  # the calls in sight
        self.card: Card | None = None  # and they as one question
        self.why = Sheet(id="why")
        self.exact = Sheet(id="exact")
        self.notes = Sheet(id="notes")
        self.parts = self.why, self.exact, self.notes
        for part in self.parts:
            part.can_focus = False
        self.head = Bar(self._head)
        self.buttons = Bar(self._buttons, id="choices")
        self._put_off: set[str] = set()  # these wait under Today
        self._one_by_one: set[str] = set()
        self._waiting: list[Card] = []
        self._shown = self._typed = 0.0
        self._held: tuple[str, str, Timer] | None = None  # the choice, its letter, its wait

    def compose(self) -> ComposeResult:
        yield from (self.head, *self.parts, self.buttons)

    def offer(self, cards: list[Card], first: str | None = None) -> None:
        """The question in sight stays until it is answered, whatever else arrives."""
        self._waiting = cards
        self._put_off -= {id for card in cards if card["id"] == first for id in card["together"]}
        own = self.yabby.chat.session
        cards = [card for card in cards if card["id"] not in self._put_off]
        cards.sort(key=lambda card: card["session"] != own)
        self.groups = []
        for group in grouped(cards):
            is_split = group[0]["id"] in self._one_by_one
            self.groups += [[card] for card in group] if is_split else [group]
        wanted = {first} if first else {card["id"] for card in self.group}
        in_sight = (group for group in self.groups if any(card["id"] in wanted for card in group))
        self.group = next(in_sight, self.groups[0] if self.groups else [])
        card = combined(self.group) if self.group else None
        changed = card != self.card
        self.card = card
        self.display = card is not None
        self.head.refresh()
        if not changed:
            return
        self._release()
        self.restart_guard()
        if card:
            for part, content in zip(self.parts, question(card), strict=True):
                part.show(content)
                part.scroll_to(y=0, animate=False)
            self.notes.display = offers_always(card) or bool(card["folders"])
            self._count_hidden_lines()
            self.buttons.refresh(layout=True)
            self.show_readiness()
        elif self.has_focus:
            self.action_leave()

    def restart_guard(self) -> None:
        self._shown = time.monotonic()

    def on_show(self) -> None:
        self.restart_guard()

    @property
    def choices(self) -> dict[str, tuple[str, str]]:
        keys = self.yabby.keys
        is_call = self.card is not None and self.card["kind"] == "call"
        several = len(self.group) > 1
        labels = _FOR_SEVERAL if several else {}
        # A saved draft leaves as it is in the mailbox, so its call holds nothing to edit.
        card = self.card
        sends_a_draft = card and card["tool"] == "MailSend" and card["input"].get("draft")
        offered = {
            "always": self.card is not None and offers_always(self.card),
            "share": self.card is not None and bool(self.card["folders"]),
            "edit": is_call and not several and not sends_a_draft,
            "each": several,
            "turn": is_call and not several,
        }
        return {
            name: (keys.get(f"approval.{name}", key), labels.get(name, label))
            for name, (key, label) in CHOICES.items()
            if offered.get(name, True)
        }

    @property
    def parts_in_sight(self) -> list[Sheet]:
        return [part for part in self.parts if part.display]

    @property
    def _listening(self) -> bool:
        composer = self.yabby.chat.composer
        return self.has_focus or (composer.has_focus and not composer.text)

    def _head(self) -> RenderableType:
        if not (card := self.card):
            return ""
        path = card["input"].get("file_path")
        what = text((f"◆ {card['title']}", "warn"), f" {path}" if path else "", style="bold")
        count = len(self.groups)
        place = count > 1 and f"{self.groups.index(self.group) + 1} of {count}"
        hidden = int(sum(part.max_scroll_y - part.scroll_y for part in self.parts_in_sight))
        more = hidden > 0 and (f"{counted(hidden, 'more line')}: PgDn", "warn")
        return Line(what, joined([more or "", f"asked {asked(card)}", place or ""], style="muted"))

    def on_mount(self) -> None:
        for part in self.parts:
            self.watch(part, "scroll_y", self._count_hidden_lines)

    def on_resize(self) -> None:
        self._count_hidden_lines()

    def _count_hidden_lines(self) -> None:
        self.call_after_refresh(self.head.refresh)

    def _buttons(self) -> RenderableType:
        live = self._listening
        parts = []
        for name, (key, label) in self.choices.items():
            held = self._held and self._held[0] == name
            role = "button" if held or (name == "allow" and live and not self._held) else ""
            part = text((f" {key}", role or ("key" if live else "muted")), (f" {label} ", role))
            part.apply_meta({"choice": name})
            parts.append(part)
        return Text("").join(parts)

    def show_readiness(self) -> None:
        """Say whether a letter would answer now."""
        self.border_subtitle = None if self._listening else "Tab to answer"
        self.buttons.refresh()

    def intercept(self, event: events.Key | events.Paste) -> bool:
        """Sees every key before any widget does. True means that it has used this one."""
        key = event.key if isinstance(event, events.Key) else ""
        typing = not isinstance(event, events.Key) or event.is_printable
        quiet = event.time - self._typed > QUIET_BEFORE
        if typing or key in ("enter", "backspace"):
            self._typed = event.time
        if self._held and key == "enter":
            self._confirm()
            return True
        if self._held and key in ("escape", "backspace"):
            self._release(as_text=False)
            return True
        self._release()
        if not self.card or not typing or not self.yabby.chat.in_front:
            return False
        choice = next((name for name, (own, _) in self.choices.items() if own == key), None)
        if choice and quiet and self._listening and event.time - self._shown > READING_TIME:
            self._held = choice, key, after_keys(self, QUIET_AFTER, self._confirm)
            self.buttons.refresh()
            return True
        if self.has_focus:
            self.action_leave()
        return False

    def _release(self, as_text: bool = True) -> None:
        if self._held:
            _, letter, timer = self._held
            self._held = None
            timer.stop()
            self.buttons.refresh()
            if as_text:
                self.yabby.chat.composer.insert(letter)
                self.action_leave()

    def _confirm(self) -> None:
        if self._held:
            choice = self._held[0]
            self._release(as_text=False)
            self._choose(choice)

    def _choose(self, choice: str) -> None:
        if self.card and choice == "later":
            self._put_off.update(card["id"] for card in self.group)
            self.offer(self._waiting)
        elif self.card and choice == "each":
            self._one_by_one.update(self.card["together"])
            self.offer(self._waiting)
        elif self.card:
            self.post_message(self.Chosen(self.group, choice))

    def on_click(self, event: events.Click) -> None:
        if (choice := event.style.meta.get("choice")) and event.time - self._shown > READING_TIME:
            self._choose(choice)

    def action_leave(self) -> None:
        self.screen.set_focus(self.yabby.chat.composer)
