"""Turning a session's events into blocks."""

from assistant.core import events as e
from assistant.core.messages import Reply, Text, Thinking, ToolCall
from assistant.rpc.sessions import HistoryEntry
from assistant.tui.blocks import (
    CallEntry,
    Entry,
    MessageEntry,
    Prose,
    Receipt,
    Remark,
    Streaming,
    Thought,
)
from assistant.tui.draw import Clock
from assistant.tui.sheet import Block
from assistant.tui.updates import Update, decode

_EPOCHS = {"new": "A fresh start.", "compaction": "Earlier messages were summarised."}


class BlockBuilder:
    def __init__(self, clock: Clock, entries: list[HistoryEntry], is_open: bool = False) -> None:
        self.clock = clock
        self.is_open = is_open
        self.blocks: list[Block] = []
        self.calls: dict[str, CallEntry] = {}  # those that have no final result yet
        self.changes: list[str] = []  # of the running turn, one line for each
        self.reply: Streaming | None = None
        self.thought: Thought | None = None
        for entry in entries:
            self.take(decode(entry))

    def add(self, block: Block, seq: int | None = None) -> None:
        if isinstance(block, Entry):
            block.seq = seq or 0
            block.is_open = self.is_open
        self.blocks.append(block)

    def take(self, update: Update) -> None:
        seq = update.seq
        match update.event:
            case e.TextDelta(words):
                self.stream(words)
            case e.ThinkingDelta(words):
                self._think(words)
            case e.DraftDiscarded():
                self._drop_drafts()
            case e.MessageReceived() as message:
                self.add(MessageEntry(message, self.clock.show(update.time)), seq)
            case e.Delivered(words, source):
                self.add(Prose(words, source, self.clock.show(update.time)), seq)
            case e.ModelReplied(reply):
                self._drop_drafts()
                self._add_reply(reply, seq)
            case e.ApprovalRequested(e.Approval(call=call, kind="call")):
                self._call(call, "awaiting", seq)
            case e.ToolStarted(call):
                self._call(call, "running", seq)
            case e.ToolFinished(call, result, outcome):
                block = self._call(call, outcome, seq)
                if outcome != "awaiting":
                    block.result = result
                    del self.calls[call.id]
                if result.change:
                    self.changes += result.details.get("changes", [result.change])
            case e.Notice(words, level):
                self.add(Remark(words, level), seq)
            case e.EpochStarted(reason) if reason in _EPOCHS:
                self.add(Remark(_EPOCHS[reason]), seq)
            case e.TurnEnded() as ended:
                self._drop_drafts()
                if ended.reason:
                    self.add(Remark(ended.reason, _level(ended)), seq)
                self.add(Receipt(ended, self.changes), seq)
                self.changes = []

    def stream(self, words: str) -> None:
        if not self.reply:
            self.reply = Streaming()
            self.add(self.reply)
        self.reply.words += words

    def _think(self, words: str) -> None:
        if not self.thought:
            self.thought = Thought("")
            self.add(self.thought)
        self.thought.words += words
        self.thought.drawn = None

    def _add_reply(self, reply: Reply, seq: int | None) -> None:
        for block in reply.blocks:
            match block:
                case Text(words) if words.strip():
                    self.add(Prose(words), seq)
                case Thinking(words) if words.strip():
                    self.add(Thought(words), seq)

    def _drop_drafts(self) -> None:
        for draft in filter(None, (self.reply, self.thought)):
            self.blocks.remove(draft)
        self.reply = None
        self.thought = None

    def _call(self, call: ToolCall, outcome: str, seq: int | None) -> CallEntry:
        block = CallEntry(call, outcome)
        if earlier := self.calls.get(call.id):
            block.steps = earlier.steps
            block.seq = earlier.seq
            block.is_open = earlier.is_open
            self.blocks[self.blocks.index(earlier)] = block
        else:
            self.add(block, seq)
        self.calls[call.id] = block
        return block


def _level(ended: e.TurnEnded) -> str:
    return "error" if ended.status == "failed" else "warning"
