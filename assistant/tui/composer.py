"""The input box."""

import os
import shlex
from contextlib import suppress
from functools import partial

from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.widgets import TextArea

from assistant.core.text import visible
from assistant.tui.completion import Completions
from assistant.tui.parts import after_keys

# No hand is this quick, so an Enter this soon after another key is from a paste or a script.
PASTE_GAP_SECONDS = 0.05
PASTE_END_SECONDS = 0.15  # a paste would have gone on by now


class TextBox(TextArea):
    """A text area whose cursor does not blink, so that an idle app draws nothing."""

    def on_mount(self) -> None:
        self.cursor_blink = self.highlight_cursor_line = False


class Composer(TextBox):
    BINDINGS = [
        Binding("enter", "send(True)", "Send, or steer a turn", id="input.send"),
        Binding("alt+enter,ctrl+s", "send(False)", "Queue for after this turn", id="input.queue"),
        Binding("ctrl+j,shift+enter", "new_line", "New line", id="input.new_line"),
        Binding("up", "recall(-1)", "Earlier input", id="input.earlier"),
        Binding("down", "recall(1)", "Later input", id="input.later"),
    ]

    class Submitted(Message):
        def __init__(self, text: str, steers: bool) -> None:
            super().__init__()
            self.text = text
            self.steers = steers

    def __init__(self, completions: Completions) -> None:
        super().__init__(placeholder="Message Yabby")
        self.completions = completions
        self.sent: list[str] = []
        self._recalled = 0  # how far back in `sent`
        self._unfinished = ""
        self._last_key = events.Key("", None)

    def put(self, text: str) -> None:
        """Add text without losing what is there."""
        if text:
            self.insert(("\n" if self.text else "") + visible(text), self.document.end)
            self.move_cursor(self.document.end)

    async def _on_key(self, event: events.Key) -> None:
        previous = self._last_key.key
        pasted = event.time - self._last_key.time < PASTE_GAP_SECONDS
        self._last_key = event
        if event.is_printable and not event.key.startswith("alt+"):
            return
        typed_before = previous not in ("up", "down", "left", "right", "backspace", "")
        if pasted and typed_before and event.key in ("enter", "ctrl+j", "tab"):
            if (previous, event.key) != ("enter", "ctrl+j"):  # CRLF is one line end
                self._type("\t" if event.key == "tab" else "\n")
            if event.key == "enter" and self.document.line_count == 2:
                after_keys(self, PASTE_END_SECONDS, partial(self._send_lone_line, event))
        elif not self._steer_completions(event.key):
            # Run here and now: bubbling up to the app would let later keys overtake this one.
            active = self.screen.active_bindings.get(event.key)
            if not active or active.node is not self:
                return
            if not await self.app.run_action(active.binding.action, self):
                return
        event.prevent_default()
        event.stop()

    def _send_lone_line(self, enter: events.Key) -> None:
        """One line, an Enter and then silence is a message, however quickly it was typed."""
        active = self.screen.active_bindings.get("enter")
        sends = active and active.binding.id == "input.send"
        if sends and self._last_key is enter and self.text.endswith("\n"):
            self.action_send(True)

    async def _on_paste(self, event: events.Paste) -> None:
        event.prevent_default()
        event.stop()
        text = event.text.replace("\r\n", "\n").replace("\r", "\n")
        with suppress(ValueError):  # a file dropped on the terminal arrives as its quoted path
            paths = shlex.split(text) if len(text) < 4096 else []
            if paths and all(os.path.isabs(path) and os.path.isfile(path) for path in paths):
                text = "".join(f"{Completions.mention(path)} " for path in paths)
        self._type(visible(text))

    def _type(self, text: str) -> None:
        self.replace(text, *self.selection, maintain_selection_offset=False)

    @property
    def before_cursor(self) -> str:
        return self.get_text_range((0, 0), self.cursor_location)

    def _steer_completions(self, key: str) -> bool:
        menu = self.completions
        before = self.before_cursor
        if not (choice := menu.choice_for(before)):
            return False
        start, word = choice
        if key in ("up", "down"):
            menu.action_move(-1 if key == "up" else 1)
        elif key == "escape":
            menu.close()
        elif key == "tab" or (key == "enter" and before[start:] != word.strip()):
            self.complete(start, word)
        else:
            return False
        return True

    def complete(self, start: int, word: str) -> None:
        row, column = self.cursor_location
        begins = row, column - len(self.before_cursor) + start
        self.replace(word, begins, (row, column), maintain_selection_offset=False)
        self.completions.close()

    def action_send(self, steers: bool) -> None:
        if (text := self.text.strip("\n")).strip():
            self.sent.append(text)
            self._recalled = 0
            self.clear()
            self.post_message(self.Submitted(text, steers))

    def action_new_line(self) -> None:
        self._type("\n")

    def action_recall(self, step: int) -> None:
        here = self.cursor_location
        moves = self.navigator
        at_edge = moves.is_first_wrapped_line if step < 0 else moves.is_last_wrapped_line
        back = self._recalled - step
        if not at_edge(here) or not 0 <= back <= len(self.sent):
            (self.action_cursor_up if step < 0 else self.action_cursor_down)()
            return
        if not self._recalled:
            self._unfinished = self.text
        self._recalled = back
        self.clear()
        self.put(self.sent[-back] if back else self._unfinished)

    @property
    def is_recalling(self) -> bool:
        return self._recalled > 0 and self.text == self.sent[-self._recalled]
