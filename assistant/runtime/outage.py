"""Waiting for a model that is unreachable or overloaded, so that work is delayed and not lost."""

from __future__ import annotations

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from itertools import count
from typing import TYPE_CHECKING

from assistant.core.errors import ModelError
from assistant.core.events import DraftDiscarded, Marked, Notice
from assistant.core.messages import ModelRequest, Reply

if TYPE_CHECKING:
    from assistant.runtime.session import Session

# All in seconds.
MESSAGE_WAITS = 3600
WITHOUT_DAEMON = 65
PAUSES = (2, 4, 8, 15, 30)  # the last repeats
TELL_AFTER = 10  # a laptop that wakes needs a moment to find its network
TICK = 0.25

MAX_GARBLED = 3  # replies that break off are paid for, so they are not asked for without end
_MARK = "outage"
_is_essential = ContextVar("is_essential", default=False)


def is_temporary(error: Exception) -> bool:
    return isinstance(error, ModelError) and error.kind in ("transient", "silent")


@contextmanager
def essential() -> Iterator[None]:
    """The turn cannot go on without the model calls made within, so they wait as its own do."""
    token = _is_essential.set(True)
    try:
        yield
    finally:
        _is_essential.reset(token)


def is_worth_waiting(request: ModelRequest) -> bool:
    return request.purpose == "turn" or _is_essential.get()


def _background_work(session: Session) -> str | None:
    """Such as "job briefing", if it works for a run, whose own notices the owner does not see."""
    profile = session.root.stored_profile
    if profile.job:
        return f"job {profile.job}"
    if profile.kind == "task":
        return session.root.name.replace("-", " ")
    return (profile.label or "workflow") if profile.kind == "workflow" else None


def deadline(session: Session, since: float) -> float:
    """Until when the daemon waits. A job's run brings its own limit, where None is no limit."""
    run = session.root.stored_profile.data.get("job", {})
    until = run.get("waits_until", since + MESSAGE_WAITS)
    return math.inf if until is None else float(until)


def waiting_since(session: Session) -> float | None:
    """When it began to wait, if the journal shows that it, or one that works for it, still does."""
    turn = session.conversation.turn
    if turn is None:
        return None
    for mark in turn.marks:
        if mark.name == _MARK and mark.data["step"] == turn.steps:
            return float(mark.data["since"])
    children = session.runtime.sessions.children(session)
    return min(filter(None, map(waiting_since, children)), default=None)


class Outage:
    """One model call's wait. Its start is in the journal, so a restart says nothing twice."""

    def __init__(self, session: Session, began: float) -> None:
        """`began` is the monotonic time of the first attempt."""
        self.session = session
        self.runtime = session.runtime
        self.began = began
        self.since = waiting_since(session) or self.runtime.now()

    async def wait(self, error: ModelError, try_again: Callable[[], Awaitable[Reply]]) -> Reply:
        if self._time_left() <= (error.retry_after or 0):
            raise error
        self._announce(error)
        garbled = 0
        with (
            self.runtime.service(TimeLimits).paused(self.session),
            self.runtime.service(Outages).counting(error),
        ):
            for attempt in count():
                self.session.emit(DraftDiscarded())
                usual = PAUSES[min(attempt, len(PAUSES) - 1)]
                await self._sleep(max(usual, error.retry_after or 0))
                if self._time_left() <= 0:
                    break
                try:
                    return await try_again()
                except ModelError as newer:
                    garbled += newer.garbled
                    if not is_temporary(newer) or garbled >= MAX_GARBLED:
                        raise
                    error = newer
                self._tell_of_background_work(error)
        raise ModelError(f"{_sentence(error)} {self._why_given_up()}", error.kind)

    def _time_left(self) -> float:
        if self.runtime.is_daemon:
            return deadline(self.session, self.since) - self.runtime.now()
        return self.began + WITHOUT_DAEMON - time.monotonic()

    async def _sleep(self, seconds: float) -> None:
        """In short steps, to notice a shutdown, and the time that a laptop slept."""
        end = time.monotonic() + seconds
        while self._time_left() > 0 and (left := end - time.monotonic()) > 0:
            await asyncio.sleep(min(left, TICK))
            self.session.checkpoint()

    def _announce(self, error: ModelError) -> None:
        """In the conversation that the work is for, since that is where the owner looks."""
        session = self.session
        root = session.root
        with self.runtime.db.atomic():
            if waiting_since(root) is None:
                text = f"{_sentence(error)} Waiting for the model. {self._how_long()}"
                root.record(Notice(text, "warning"))
            if waiting_since(session) is None and session.conversation.turn:
                step = session.conversation.turn.steps
                session.record(Marked(_MARK, {"since": self.since, "step": step}))

    def _tell_of_background_work(self, error: ModelError) -> None:
        work = _background_work(self.session)
        if work and self.runtime.is_daemon and time.monotonic() - self.began >= TELL_AFTER:
            text = f"The {work} is waiting for its model, and goes on when that is back. {error}"
            self.runtime.notify_owner(text, "yabby", key=f"outage:{self.session.root.name}")

    def _has_own_limit(self) -> bool:
        return "waits_until" in self.session.root.stored_profile.data.get("job", {})

    def _how_long(self) -> str:
        if not self.runtime.is_daemon:
            return "Trying for about a minute."
        if self._has_own_limit():
            return "The job goes on when it is back."
        return "This goes on by itself if it is back within an hour; /stop ends it."

    def _why_given_up(self) -> str:
        if not self.runtime.is_daemon:
            return "Gave up after about a minute. With the daemon running, it waits for an hour."
        if self._has_own_limit():
            return "The model was not back within the job's `missed` limit."
        return "The model was not back within an hour. Write again to go on."


def _sentence(error: ModelError) -> str:
    text = str(error)
    return text if text.endswith((".", "?", "!")) else f"{text}."


class Outages:
    """The model calls that are waiting now, for `yabby status`."""

    def __init__(self) -> None:
        self._causes: list[ModelError] = []

    @contextmanager
    def counting(self, cause: ModelError) -> Iterator[None]:
        self._causes.append(cause)
        try:
            yield
        finally:
            self._causes.remove(cause)

    def describe(self) -> str | None:
        if not self._causes:
            return None
        return f"{_sentence(self._causes[-1])} Turns waiting for it: {len(self._causes)}."


class TimeLimits:
    """Limits on a session's work, whose clocks stand still while it waits for a model."""

    def __init__(self) -> None:
        self._timeouts: dict[asyncio.Timeout, int] = {}  # with the id of each one's session
        self._left: dict[asyncio.Timeout, float] = {}  # seconds, for those that stand still
        self._waits: Counter[int] = Counter()  # by session id

    @asynccontextmanager
    async def limit(self, session: Session, seconds: float | None) -> AsyncIterator[None]:
        """Raises TimeoutError, as `asyncio.timeout` does."""
        async with asyncio.timeout(seconds) as timeout:
            self._timeouts[timeout] = session.id
            self._adjust()
            try:
                yield
            finally:
                del self._timeouts[timeout]
                self._left.pop(timeout, None)

    @contextmanager
    def paused(self, session: Session) -> Iterator[None]:
        waiting = Counter(member.id for member in session.lineage)
        self._waits += waiting
        self._adjust()
        try:
            yield
        finally:
            self._waits -= waiting
            self._adjust()

    def _adjust(self) -> None:
        now = asyncio.get_running_loop().time()
        for timeout, session_id in self._timeouts.items():
            end = timeout.when()
            if self._waits[session_id] and end is not None and not timeout.expired():
                self._left[timeout] = end - now
                timeout.reschedule(None)
            elif not self._waits[session_id] and timeout in self._left:
                timeout.reschedule(now + self._left.pop(timeout))
