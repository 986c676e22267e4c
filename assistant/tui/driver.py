"""Textual's terminal driver, without its ten wake-ups a second."""

import os
import select
import signal
import socket
import time
from codecs import getincrementaldecoder
from types import SimpleNamespace

from textual import constants, messages
from textual._ansi_sequences import ANSI_SEQUENCES_KEYS
from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message

# Most terminals send Alt as an Escape before the key. Textual would read Alt+Enter as Enter,
# and Alt+1 as the sign that it gives on a Mac.
for sent, name in [("\r", "enter"), *((digit, digit) for digit in "123456789")]:
    ANSI_SEQUENCES_KEYS[f"\x1b{sent}"] = (SimpleNamespace(value=f"alt+{name}"),)  # type: ignore


class SleepingDriver(LinuxDriver):
    def start_application_mode(self) -> None:
        self._wakeup, self._waker = socket.socketpair()  # closing one end wakes the other
        # Quitting restores the terminal. With a handler of its own, the loop also wakes for
        # Textual's signals, such as the one after `fg`, whichever thread receives them.
        self._loop.add_signal_handler(signal.SIGTERM, self._app.call_later, self._app.action_quit)
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def disable_input(self) -> None:
        self._waker.close()
        super().disable_input()

    def run_input_thread(self) -> None:
        parser = XTermParser()
        decode = getincrementaldecoder("utf-8")("replace").decode
        timeout = None
        with self._wakeup as wakeup:
            while wakeup not in (ready := select.select([self.fileno, wakeup], [], [], timeout)[0]):
                arrived = time.monotonic()
                if not ready:  # only silence tells the Escape key from the start of a sequence
                    found = parser.tick()
                    timeout = None
                elif not (typed := os.read(self.fileno, 4096)):  # the terminal has gone
                    self.send_message(messages.ExitApp())
                    return
                else:
                    text = decode(typed)
                    timeout = constants.ESCAPE_DELAY
                    found = parser.feed(text) if text else ()
                self._loop.call_soon_threadsafe(self._deliver, list(found), arrived)

    def _deliver(self, found: list[Message], arrived: float) -> None:
        """What came together stays together, or a busy machine would make a paste look typed."""
        for message in found:
            message.time = arrived
            self.process_message(message)
