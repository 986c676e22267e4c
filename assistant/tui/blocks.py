"""The kinds of block in a conversation."""

import json
import re

import msgspec
from rich.console import Console, Group, RenderableType

from assistant.core import events as e
from assistant.core.messages import Image, ToolCall, ToolResult
from assistant.core.text import counted, dollars, for_owner, headline, shorten
from assistant.rpc.app import DelegatedCall
from assistant.tui import prose
from assistant.tui.draw import Indent, Line, Part, joined, mark, text
from assistant.tui.sheet import Block, Lines, lines_of

FOLDED_LINES = 12  # of a long message or a diff
OPEN_LINES = 400  # of a tool's output; copying gives all of it
FOLDED_STEPS = 4
RAIL = ("  │ ", "line")
_OUTCOMES = {
    "running": "running",
    "awaiting": "waits for you",
    "denied": "denied",
    "skipped": "not run",
    "unknown": "cut off, outcome unknown",
}


def cut(source: str, limit: int) -> tuple[str, list[RenderableType]]:
    """The first lines, and a word on what is left out."""
    head = "\n".join(source[: limit * 200].split("\n")[:limit])
    rest = source[len(head) :].strip()
    more = counted(rest.count("\n") + 1, "more line")
    return head, [text((f"… {more}", "muted"))] if rest else []


class Entry(Block):
    selectable = gap = True
    is_open = False
    seq = 0

    def __init__(self, words: str) -> None:
        self.words = words

    def copied(self) -> str:
        return self.words

    def set_open(self, is_open: bool) -> None:
        self.is_open = is_open
        self.drawn = None


class MessageEntry(Entry):
    """A message to the assistant."""

    def __init__(self, message: e.MessageReceived, when: str) -> None:
        super().__init__(message.text)
        self.message = message
        self.when = when

    def draw(self) -> RenderableType:
        message = self.message
        own = message.author == "owner"
        origin = "" if message.source == "app" else f"via {message.source}"
        role = "accent" if own else "info"
        who = joined([text(("You" if own else message.author, role), style="bold")])
        head = Line(who, joined([origin, self.when], style="muted"))
        words, more = cut(self.words, 10**6 if self.is_open else FOLDED_LINES)
        files = re.findall(r'^<attachment path="(?:.*/)?\w+-(.*)">$', message.attached, re.M)
        attached = [text((f"+ {name}", "info")) for name in files]
        return Indent(Group(head, text(words), *more, *attached), ("┃ ", role))


class Prose(Entry):
    """A reply, or something that arrived in the background from `source`."""

    def __init__(self, words: str, source: str = "", when: str = "") -> None:
        super().__init__(words)
        self.source = source
        self.when = when

    def draw(self) -> RenderableType:
        body = prose.formatted(self.words)
        if not self.source:
            return Indent(body)
        head = Line(text((self.source, "key")), (self.when, "muted"))
        return Indent(Group(head, body), ("┃ ", "info"))


class Streaming(Entry):
    """A reply as it arrives. Only its unsettled end is drawn again, however long it grows."""

    def __init__(self, words: str = "") -> None:
        super().__init__(words)
        self._key: object = None
        self._settled: Lines = []
        self._open = ""
        self._taken = 0

    def lines(self, console: Console, width: int, theme: str) -> Lines:
        if self._key != (width, theme):
            self._key = (width, theme)
            self._settled = []
            self._open = ""
            self._taken = 0
        elif self.drawn and self._taken == len(self.words):
            return self.drawn[1]
        done, gap, self._open = prose.settle(self._open + self.words[self._taken :])
        self._taken = len(self.words)
        if done:
            self._settled += lines_of(console, Prose(done).draw(), width) + ([[]] if gap else [])
        self.drawn = self._key, self._settled + lines_of(console, Prose(self._open).draw(), width)
        return self.drawn[1]


class Thought(Entry):
    def draw(self) -> RenderableType:
        sign = "▾" if self.is_open else "▸"
        head = text(f"{sign} Thinking · {counted(len(self.words.split()), 'word')}", style="muted")
        body = Indent(text((self.words.strip(), "aside")), RAIL)
        return Indent(Group(head, body) if self.is_open else head)


class CallEntry(Entry):
    """A tool call, folded to one line with its outcome."""

    def __init__(self, call: ToolCall, outcome: str) -> None:
        super().__init__(headline(call.name, call.input))
        self.call = call
        self.outcome = outcome
        self.result: ToolResult | None = None
        self.steps: list[CallEntry] = []  # the calls of the subagent that it started

    @classmethod
    def of_subagent(cls, step: DelegatedCall) -> "CallEntry":
        block = cls(msgspec.convert(step["call"], ToolCall), step["outcome"])
        if "result" in step:
            block.result = msgspec.convert(step["result"], ToolResult)
        block.steps = [cls.of_subagent(inner) for inner in step.get("steps", [])]
        return block

    def follows_closely(self, other: Block) -> bool:
        return isinstance(other, CallEntry | Thought)

    def copied(self) -> str:
        return (self._diff or self.result.text) if self.result else self.words

    @property
    def pictures(self) -> list[Image]:
        return self.result.images if self.result else []

    @property
    def _diff(self) -> str:
        return str(self.result.details.get("diff", "")) if self.result else ""

    @property
    def _output(self) -> str:
        return for_owner(self.result.text, self.result.details).strip() if self.result else ""

    @property
    def _failed(self) -> bool:
        return bool(self.result and self.result.is_error and self.outcome in ("ran", "invalid"))

    def head(self) -> Line:
        name = self.call.name
        sign = mark("failed" if self._failed else self.outcome)
        subject = self.words[len(name) + 1 : -1]
        return Line(text(sign, " ", (name, "bold"), " ", (subject, "muted")), self._summary())

    def _summary(self) -> Part:
        if self.outcome in _OUTCOMES or not self.result:
            return _OUTCOMES.get(self.outcome, ""), mark(self.outcome)[1]
        if self._failed:
            return "failed", "bad"
        if self.steps:
            return counted(len(self.steps), "step"), "muted"
        if "\n@@" in self._diff:
            hunks = self._diff[self._diff.index("\n@@") :]
            added = hunks.count("\n+")
            removed = hunks.count("\n-")
            return text((f"+{added}", "good"), " ", (f"−{removed}", "bad"))
        output = self._output
        lines = output.count("\n") + 1
        fits = lines == 1 and min(len(output), 40) + len(self.words) < 70  # the call comes first
        return shorten(output, 40) if fits or not output else counted(lines, "line"), "muted"

    def draw(self) -> RenderableType:
        parts: list[RenderableType] = []
        if self.is_open and not self._diff:
            parts.append(self._input())
        steps = self.steps if self.is_open else self.steps[-FOLDED_STEPS:]
        if earlier := len(self.steps) - len(steps):
            parts.append(text((f"… {counted(earlier, 'earlier step')}", "muted")))
        for step in steps:
            parts.append(step.tree())
        if self._diff:
            diff, more = cut(self._diff, OPEN_LINES if self.is_open else FOLDED_LINES)
            parts += [prose.code(diff, "diff"), *more]
        elif self.result and (self.is_open or self._failed):
            output, more = cut(self._output, OPEN_LINES if self.is_open else 4)
            parts += [text((output, "bad" if self._failed else "muted")), *more]
        if self.pictures and self.pictures[0].data:  # those from earlier are loaded when opened
            from assistant.tui.picture import Picture

            parts += map(Picture, self.pictures if self.is_open else self.pictures[:1])
        if self.pictures:
            parts.append(text(("Picture · Tab, ↑ to here, then o to open", "muted")))
        return Indent(Group(self.head(), Indent(Group(*parts), ("│ ", "line"))))

    def _input(self) -> RenderableType:
        command = self.call.input.get("command")
        if isinstance(command, str):
            return prose.code(command, "bash")
        return prose.code(json.dumps(self.call.input, indent=2, ensure_ascii=False), "json")

    def tree(self) -> Group:
        inner = (step.tree() for step in self.steps[-FOLDED_STEPS:])
        return Group(self.head(), Indent(Group(*inner), ("│ ", "line")))


class Remark(Entry):
    """A word from Yabby itself."""

    def __init__(self, words: str, level: str = "info") -> None:
        super().__init__(words)
        self.role = {"warning": "warn", "error": "bad"}.get(level, "muted")

    def draw(self) -> RenderableType:
        sign = "·" if self.role == "muted" else "!"
        return Indent(text((self.words, self.role)), "    ", (f"  {sign} ", self.role))


class Receipt(Entry):
    """What a turn really changed and cost, from the journal rather than the model's word.

    `each` has a line for each change. If the receipt sums some of them up, it opens to show them.
    """

    gap = False

    def __init__(self, ended: e.TurnEnded, each: list[str]) -> None:
        self.ended = ended
        self.folded = [line for line in dict.fromkeys(each) if line not in ended.changes]
        self.selectable = bool(self.folded)
        super().__init__("\n".join([*ended.changes, *self.folded]))

    def draw(self) -> RenderableType:
        changes = [(change, "good") for change in self.ended.changes]
        cost = dollars(self.ended.usage.cost or 0), "muted"
        line = joined([*(changes or [("nothing changed", "muted")]), cost])
        sign = ("▾" if self.is_open else "▸") if self.folded else "└"
        inside = [text((change, "muted")) for change in self.folded] if self.is_open else []
        return Indent(Group(line, *inside), "    ", (f"  {sign} ", "muted"))
