"""A conversation's state, built from its events. Replaying the journal rebuilds it exactly."""

from collections import deque

from msgspec import Struct, field

from assistant.core import events as e
from assistant.core.messages import Block, Json, Message, Text, ToolCall, ToolResult, Usage
from assistant.core.text import headline_for_model

MAX_DELIVERIES = 30  # of those since the last input, the newest join the prompt


def note(text: str) -> Text:
    return Text(f"<note>{text}</note>")


def _is_permissive(option: str, value: object) -> bool:
    if option == "mode":
        return value in ("bypassPermissions", "acceptEdits")
    return option == "grants"


class OpenApproval(Struct):
    """An approval whose call has not finished, with the owner's answer once there is one."""

    approval: e.Approval
    answer: e.Answer | None = None


class TurnProgress(Struct):
    """The turn so far."""

    messages: list[e.MessageReceived] = []
    steps: int = 0
    text: str = ""
    changes: list[str] = []
    usage: Usage = field(default_factory=Usage)
    marks: list[e.Marked] = []
    history: list[tuple[ToolCall, int]] = []  # each finished call, with a hash of it and its result

    @property
    def options(self) -> Json:
        """A mid-turn message inherits earlier restrictions, but no grants or permissive mode."""
        merged: Json = {}
        for message in self.messages[:-1]:
            given = message.options.items()
            merged |= {key: value for key, value in given if not _is_permissive(key, value)}
        return merged | self.messages[-1].options if self.messages else {}


class Conversation:
    def __init__(self) -> None:
        self.epoch: e.EpochStarted | None = None
        self.parts: dict[str, str] = {}  # the prompt's sections as the model last heard of them
        self.messages: list[Message] = []
        self.turn: TurnProgress | None = None
        self.outside = False
        self.needs_reply = False
        self.last_usage = Usage()  # of the newest reply in this epoch
        self.open: dict[str, ToolCall] = {}  # calls that still lack a result
        self.started: set[str] = set()
        self.approvals: dict[str, OpenApproval] = {}  # by call id
        self.unknown: set[str] = set()  # signatures of calls that were cut off
        self.call_ids: set[str] = set()
        self._results: dict[str, ToolResult | None] = {}  # in the calls' order, however they end
        self._held: list[Block] = []  # nothing may come between a call and its result
        self._deliveries: deque[Block] = deque(maxlen=MAX_DELIVERIES)

    def due_calls(self) -> list[ToolCall]:
        """Calls that were answered after the conversation had moved on, then the open ones."""
        late = (
            asked.approval.call
            for id, asked in self.approvals.items()
            if asked.answer and asked.approval.kind == "call" and id not in self.open
        )
        return [*late, *self.open.values()]

    def held(self, call: ToolCall) -> e.Approval | None:
        """The owner's yes to the changes of a call that has run, and must not run again."""
        asked = self.approvals.get(call.id)
        if asked and asked.answer and asked.answer.allow and asked.answer.input is None:
            return asked.approval if asked.approval.decision.held else None
        return None

    def apply(self, event: e.Event) -> None:
        turn = self.turn or TurnProgress()
        self.outside |= getattr(event, "outside", False)
        match event:
            case e.EpochStarted():
                self._start_epoch(event)
            case e.TurnStarted():
                self.turn = TurnProgress()
            case e.TurnEnded():
                self.turn = None
                self.needs_reply = False
            case e.MessageReceived():
                turn.messages.append(event)
                turn.history.clear()
                self._prompt(event.blocks)
            case e.NoteAdded():
                self.parts |= event.parts
                self.needs_reply |= event.needs_reply
                self._add([note(event.text)])
            case e.Delivered():
                sent = f"Sent to the owner by {event.source}:\n{event.text}"
                self._deliveries.append(note(f"{event.for_model}\n{sent}".lstrip()))
            case e.ModelReplied():
                self._reply(event, turn)
            case e.ApprovalRequested(approval):
                self.approvals[approval.call.id] = OpenApproval(approval)
                if approval.decision.held:  # nothing has taken effect, so it waits like any other
                    self.started.discard(approval.call.id)
            case e.ApprovalAnswered(approval, answer):
                self.approvals[approval.call.id] = OpenApproval(approval, answer)
            case e.ApprovalCancelled(id):
                self.approvals = {
                    call_id: asked
                    for call_id, asked in self.approvals.items()
                    if asked.approval.id != id
                }
            case e.ToolStarted(call):
                self.started.add(call.id)
                self.unknown.discard(call.signature)
            case e.Marked():
                turn.marks.append(event)
            case e.ToolFinished():
                self._finish(event, turn)

    def _start_epoch(self, epoch: e.EpochStarted) -> None:
        self.epoch = epoch
        self.parts = dict(epoch.parts)
        self.messages = list(epoch.messages)
        self.outside = epoch.outside
        self.unknown = set(epoch.unknown)
        self.last_usage = Usage()
        blocks = (block for message in self.messages for block in message.blocks)
        self.call_ids = {block.id for block in blocks if isinstance(block, ToolCall)}
        self.call_ids.update(self.approvals)
        if not self.messages:
            self._deliveries.clear()

    def _reply(self, event: e.ModelReplied, turn: TurnProgress) -> None:
        reply = event.reply
        total = turn.usage
        if reply.text or reply.calls:  # providers refuse an empty message
            self.messages.append(Message("assistant", reply.blocks, reply.model))
        self.open = {call.id: call for call in reply.calls}
        self._results = dict.fromkeys(self.open)
        self.call_ids.update(self.open)
        self.needs_reply = False
        self.last_usage = reply.usage
        turn.steps += 1
        turn.text = reply.text
        for name in total.__struct_fields__:
            setattr(total, name, (getattr(total, name) or 0) + (getattr(reply.usage, name) or 0))

    def _finish(self, event: e.ToolFinished, turn: TurnProgress) -> None:
        call = event.call
        result = event.result
        self.outside |= result.outside
        if event.outcome != "awaiting" or call.id in self.started:
            self.approvals.pop(call.id, None)
        self.started.discard(call.id)
        if event.outcome == "unknown":
            self.unknown.add(call.signature)
        if result.change and result.change not in turn.changes:
            turn.changes.append(result.change)
        turn.history.append((call, hash((call.signature, result.text))))
        if self.open.pop(call.id, None):
            self._results[call.id] = result
            if not self.open:
                self._append([done for done in self._results.values() if done])
            self._prompt([])
        else:
            what = headline_for_model(call.name, call.input)
            text = f"The owner has now answered {what}. Result:\n"
            self._prompt([note(text + result.text), *result.images])

    def _prompt(self, blocks: list[Block]) -> None:
        self.needs_reply = True
        self._add([*self._deliveries, *blocks])
        self._deliveries.clear()

    def _add(self, blocks: list[Block]) -> None:
        self._held += blocks
        if self._held and not self.open:
            self._append(self._held)
            self._held = []

    def _append(self, blocks: list[Block]) -> None:
        joins = self.messages and self.messages[-1].role == "user"
        earlier = self.messages.pop().blocks if joins else []
        self.messages.append(Message("user", [*earlier, *blocks]))
