"""One session: its conversation, its queue, and the task that works on it."""

from __future__ import annotations

import asyncio
import logging
import sqlite3
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from assistant.config.permissions import Mode
from assistant.core import events as e
from assistant.core.conversation import Conversation
from assistant.core.errors import ConfigError, ModelError, UsageError, Waiting, YabbyError
from assistant.core.loop import end_turn, run_turn
from assistant.core.messages import Json, ModelRequest, Reply, ToolCall, ToolResult, encode
from assistant.core.middleware import Middleware
from assistant.core.tools import Tool
from assistant.core.turn import Turn
from assistant.permissions.caller import CallHooks
from assistant.permissions.gate import Gate, fingerprint
from assistant.rpc.approvals import Card
from assistant.runtime import intake, recorded_calls
from assistant.runtime.oversize import TruncateResults
from assistant.runtime.plugin import Stage
from assistant.runtime.profile import Profile
from assistant.runtime.prompt import PromptBuilder
from assistant.runtime.rejected import StripRejectedContent
from assistant.runtime.replay import Replay
from assistant.runtime.retry import ModelRetry
from assistant.runtime.running import Running
from assistant.runtime.structured import StructuredOutput
from assistant.runtime.toolbox import Context
from assistant.store.usage import UsageStore

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime

log = logging.getLogger(__name__)


class Session(Turn):
    def __init__(self, runtime: Runtime, id: int, name: str, profile: Profile) -> None:
        self.runtime = runtime
        self.id = id
        self.name = name
        self.stored_profile = profile
        self.draft: list[str] = []  # the reply that is streaming, for a surface that joins late
        self.worker: asyncio.Task[None] | None = None
        self.own_tools: list[Tool] = []  # a Python program's, for as long as it holds this
        self.own_middleware: list[Middleware] = []
        self.replay = Replay(runtime.ledger)
        self._stopper: asyncio.Task[None] | None = None
        self._woken = False

    @cached_property
    def conversation(self) -> Conversation:  # type: ignore[override]
        return self.runtime.journal.load(self.id)

    @cached_property
    def middleware(self) -> Sequence[Middleware]:  # type: ignore[override]
        """Made anew each time a turn starts or resumes."""
        staged: list[tuple[Stage, Middleware]] = [
            (Stage.PROMPT, PromptBuilder(self)),
            (Stage.TRUNCATE, TruncateResults(self)),
            (Stage.REJECTED, StripRejectedContent(self)),
            (Stage.REPLAY, self.replay),
            (Stage.RETRY, ModelRetry(self)),
        ]
        if (schema := self.profile.output_schema) is not None:
            staged.append((Stage.OUTPUT, StructuredOutput(schema)))
        staged += ((Stage.PROGRAM, own) for own in self.own_middleware)
        for plugin in self.runtime.plugins:
            staged += plugin.middleware(self)
        return [middleware for _, middleware in sorted(staged, key=itemgetter(0))]

    # Settings

    @property
    def profile(self) -> Profile:
        """The stored profile, under the options that came with this turn's message."""
        return self.with_options(self.conversation.turn.options if self.conversation.turn else {})

    def with_options(self, options: Json) -> Profile:
        if not options:
            return self.stored_profile
        try:
            return msgspec.convert(msgspec.to_builtins(self.stored_profile) | options, Profile)
        except msgspec.ValidationError as error:
            raise UsageError(f"Bad option: {error}") from None

    def update_profile(self, **changes: Any) -> None:
        self.stored_profile = profile = self.with_options(changes)
        self.runtime.session_store.set_profile(self.id, encode(profile).decode())
        self.runtime.changed("sessions")

    @property
    def model(self) -> str:
        if model := self.profile.model or self.runtime.default_model:
            return model
        raise ConfigError(
            "No model is set up. Run `yabby` to choose one, or set ANTHROPIC_API_KEY, or put "
            f"`model: PROVIDER/NAME` in {self.runtime.home.config}."
        )

    @property
    def mode(self) -> Mode:
        return self.profile.mode or self.runtime.config.permissions.mode

    @property
    def max_steps(self) -> int:
        return self.profile.max_steps or self.runtime.config.max_steps

    @property
    def parent(self) -> Session | None:
        name = self.stored_profile.parent
        return self.runtime.sessions.find(name) if name else None

    @property
    def lineage(self) -> list[Session]:
        """This session, then each one that it works for."""
        parent = self.parent
        return [self, *parent.lineage] if parent else [self]

    @property
    def root(self) -> Session:
        """The session that all this work is for: a chat, a job's run or a workflow's."""
        return self.lineage[-1]

    def total_cost(self) -> float:
        """What it and all that work for it have spent."""
        return self.runtime.service(UsageStore).family_cost(self.id)

    def waiting_approvals(self) -> list[Card]:
        """Its own, then those of the sessions that work for it, nearest first."""
        family = [self]
        for member in family:
            family += self.runtime.sessions.children(member)
        return [card for member in family for card in self.runtime.approvals.waiting(member.id)]

    @property
    def busy(self) -> bool:
        return self.worker is not None and not self.worker.done()

    def load(self) -> Conversation:
        """Read the conversation now, if it is not loaded. Raises DamagedSession."""
        return self.conversation

    def reload(self) -> None:
        """Forget the loaded conversation, since its journal was changed directly."""
        self.__dict__.pop("conversation", None)

    def folder(self) -> Path:
        """Where its attachments and long results are kept. It goes with the last fork."""
        folder = self.runtime.workspace.kept / str(self.id)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    # Driving it

    async def submit(
        self,
        message: e.MessageReceived,
        *,
        files: Sequence[str | Path] = (),
        key: str | None = None,
        steers: bool = True,
    ) -> int:
        """Queue a message, once for each `key`. When this returns it may be acknowledged."""
        item = await intake.accept(self, message, files, key, steers)
        self.wake()
        if message.author != "agent":  # another session's turn would only ask again
            await self.runtime.db.sync()
        return item

    async def outcome(self, item: int) -> e.TurnEnded:
        """How the turn that took a queue item ended. Raises Waiting if it needs the owner."""
        woken = False
        while (row := self.runtime.queue.get(item)) and row["state"] != "dropped":
            if ended := self.runtime.ending(item):
                return ended
            if woken and not self.busy:
                self.checkpoint()
                raise Waiting
            if not woken:
                self.wake()
                woken = True
            await self.settled()
        return e.TurnEnded("stopped", reason="The message was withdrawn.", exit_code=1)

    async def settled(self) -> None:
        if self.worker:
            await asyncio.wait([self.worker])

    def wake(self) -> None:
        """Go on with whatever there is to do. Safe to call at any time."""
        self._woken = True
        if not self.busy and not self.runtime.closing:
            self.worker = self.runtime.spawn(self._work())

    @contextmanager
    def held_for_more(self) -> Iterator[bool]:
        """Break off a turn that has had no reply yet. It goes on after the block, so that a message
        which the block submits is answered with the first. Gives whether there was such a turn.
        """
        turn = self.conversation.turn
        worker = self.worker
        unanswered = turn and not turn.steps and not self.conversation.due_calls()
        if not (unanswered and worker and self.busy) or worker is self._stopper:
            yield False
            return
        released = asyncio.Event()

        async def resume() -> None:
            await asyncio.wait([worker])
            self.emit(e.DraftDiscarded())
            await released.wait()
            self._woken = True
            await self._work()

        worker.cancel()
        self.worker = self.runtime.spawn(resume())
        try:
            yield True
        finally:
            released.set()

    async def stop(
        self,
        reason: str = "Stopped.",
        status: e.TurnStatus = "stopped",
        keep_queue: bool = False,
        then: Callable[[], object] = lambda: None,
    ) -> list[str]:
        """End the turn, its processes and its approvals. Returns the messages that still waited.

        `then` is called before a message that came meanwhile can start the next turn.
        """
        self.runtime.service(Running).end(self)
        queued = [] if keep_queue else self.runtime.queue.waiting(self.id)
        if self.worker and self.worker is not self._stopper:
            self.worker.cancel()
        # The stop takes the worker's place, so that nothing resumes the turn meanwhile.
        self._woken = False
        stopper = self.runtime.spawn(self._stop(self.worker, queued, reason, status, then))
        self.worker = self._stopper = stopper
        stopper.add_done_callback(lambda _: self.wake() if self._woken else None)
        await asyncio.shield(stopper)
        return [message.text for message in queued]

    async def _stop(
        self,
        worker: asyncio.Task[None] | None,
        queued: list[e.MessageReceived],
        reason: str,
        status: e.TurnStatus,
        then: Callable[[], object],
    ) -> None:
        if worker:
            await asyncio.wait([worker])
        if self.runtime.sessions.find(self.name) is not self:  # an earlier stop was a deletion's
            return
        for child in self.runtime.sessions.children(self):
            await child.stop(reason, status)
        with self.runtime.db.atomic():
            self.record(*(e.MessageDropped(message.item, message.text) for message in queued))
            if self.conversation.turn:
                end_turn(self, status, reason)
            elif self.conversation.due_calls():  # a late yes whose turn had not begun
                self.record(e.TurnStarted())
                end_turn(self, status, reason)
            cards = self.runtime.approvals.waiting(self.id)
            self.record(*(e.ApprovalCancelled(card["id"]) for card in cards))
        then()

    async def _work(self) -> None:
        while self._woken:
            self._woken = False
            await self.runtime.db.retrying(self._run_turns, self._on_hold, also=(OSError,))

    async def _run_turns(self) -> None:
        while self._begin():
            await self._run_turn()
            if self.conversation.turn:
                break

    def _on_hold(self, cause: str) -> None:
        self.emit(e.Notice(f"Cannot save, so this turn is on hold: {cause}", "error"))

    def _begin(self) -> bool:
        """Start or resume a turn, if there is cause."""
        self.checkpoint()
        if self.conversation.turn:
            self.runtime.journal.set_state(self.id, "running")
            return True
        waiting = self.runtime.queue.waiting(self.id, limit=1)
        if waiting or self.conversation.due_calls():
            self.record(e.TurnStarted(), *waiting)
        else:
            self.runtime.journal.set_state(self.id, "idle")
        return self.conversation.turn is not None

    async def _run_turn(self) -> None:
        try:
            self.__dict__.pop("middleware", None)
            drivers = (plugin.driver(self) for plugin in self.runtime.plugins)
            if drive := next(filter(None, drivers), None):
                await drive()
            else:
                self.runtime.warm_up(self.profile.model)
                with self.replay.storing():
                    await run_turn(self)
        except sqlite3.OperationalError:
            raise
        except Exception as error:
            log.exception("A turn in %s crashed", self.name)
            end_turn(self, "failed", self.runtime.explain_crash(error))

    # What the loop needs

    def record(self, *events: e.Fact) -> None:
        self.runtime.record(self, events)

    def emit(self, event: e.Event) -> None:
        if isinstance(event, e.TextDelta):
            self.draft.append(event.text)
        elif isinstance(event, e.DraftDiscarded):
            self.draft.clear()
        self.runtime.publish(self, event)

    def has_steering(self) -> bool:
        return self.runtime.queue.count(self.id, steering_only=True) > 0

    def take_steering(self) -> None:
        self.record(*self.runtime.queue.waiting(self.id, steering_only=True))

    def checkpoint(self) -> None:
        if self.runtime.closing:  # the next runtime takes it from here
            raise asyncio.CancelledError

    async def call_model(self, request: ModelRequest) -> Reply:
        runtime = self.runtime
        self.draft.clear()
        # Deltas are not stored, so they are masked here; a secret may span several.
        kinds = (e.ThinkingDelta, e.TextDelta) if request.purpose == "turn" else ()
        masks = {kind: runtime.secrets.stream() for kind in kinds}

        def emit(event: e.ThinkingDelta | e.TextDelta) -> None:
            if masks and (text := masks[type(event)].feed(event.text)):
                self.emit(type(event)(text))

        job = self.profile.job
        count = partial(runtime.ledger.count, self.name, job, request.model, request.purpose)
        try:
            reply = await runtime.models.call(runtime.settings, request, emit, count)
            for kind, mask in masks.items():
                if rest := mask.flush():
                    self.emit(kind(rest))
        except ModelError as error:
            error.garbled |= bool(self.draft)
            raise
        finally:
            self.draft.clear()
        return reply

    async def resolve(self, call: ToolCall) -> tuple[Tool, ToolCall]:
        return await self.runtime.tools.resolve(self, call)

    def context(self, call: ToolCall) -> Context:
        return Context(self, call)

    @property
    def call_hooks(self) -> CallHooks:
        from assistant.runtime.hooks.calls import SessionHooks  # most owners have no hooks

        return SessionHooks(self)

    async def decide(self, tool: Tool, call: ToolCall) -> e.Decision:
        try:
            return await Gate(self).decide(tool, call)
        except (YabbyError, OSError, ValueError) as error:  # such as a path that cannot exist
            return e.Decision("deny", str(error), "error")

    def fingerprint(self, tool: Tool, call: ToolCall, without: Container[Path] = ()) -> str:
        return fingerprint(Gate(self).policy_for(tool, call), without)

    def files_of(self, tool: Tool, call: ToolCall) -> set[Path]:
        return {file.real for file in Gate(self).policy_for(tool, call).files()}

    async def call_tool(self, tool: Tool, call: ToolCall) -> ToolResult:
        return await recorded_calls.run_recorded(self, tool, call)

    def receipt(self, reported: list[str]) -> list[str]:
        return recorded_calls.receipt(self, reported)
