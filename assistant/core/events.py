"""Everything that happens in a session. Surfaces render these; the journal stores the facts."""

import re
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct, field

from assistant.core.messages import (
    Block,
    Image,
    Json,
    Message,
    Reply,
    Text,
    ToolCall,
    ToolResult,
    ToolSpec,
    Usage,
)

CallOutcome = Literal["ran", "denied", "invalid", "awaiting", "skipped", "unknown"]

# A decision's `by` for a question that only the owner's answer to that very call settles.
OWNER_ONLY = "owner-only"

# "waiting" is never stored: it is how the Python API reports a pause.
if TYPE_CHECKING:
    TurnStatus = Literal[
        "done", "stopped", "failed", "limit", "interrupted", "budget", "timeout", "waiting"
    ]
else:  # A program's middleware may have stored a status of its own, which must still load.
    TurnStatus = str


class Binding(Struct):
    """What a rule that the owner grants is held to."""

    rule: str  # its digest, since a command may hold private words
    use: str  # such as "in /home/kim/shop" or "to read on port 8080"
    folders: list[str] = []  # a command may load the code in these
    files: dict[str, str] = {}  # and runs these, with their stamps as shown


class Share(Struct):
    """A folder that a question offers to share."""

    folder: str  # as config.yaml would have it
    changes: bool  # whether the call needs to change it, and not only to read it
    rules: list[str] = []  # those of the decision's rules that stand for it


class Decision(Struct):
    """Whether the gate allows a call, denies it or asks the owner, and why."""

    verdict: Literal["allow", "ask", "deny"]
    reason: str  # the same words reach the owner, the model and the journal
    by: str = "default"  # the rule, hook, mode or surface that decided
    input: Json | None = None  # set when a hook rewrote the call
    preview: str = ""  # for an ask: the exact command, diff or message
    language: str = "text"  # how to highlight the preview
    rules: list[str] = []  # for an ask: what "always" would save; none means it is not offered
    bindings: list[Binding] = []  # for an ask: what a grant would be held to
    fingerprint: str = ""  # for an ask: changes when the call or the files it names do
    held: bool = False  # for an ask: the call has run, and it is its changes that wait
    shares: list[Share] = []  # for an ask: the folders that it is about
    title: str = ""  # for an ask: the plain question that heads its card

    @property
    def other_rules(self) -> list[str]:
        """Those that stand for no folder."""
        return [rule for rule in self.rules if not any(rule in own.rules for own in self.shares)]


class Approval(Struct):
    """A request for the owner's answer."""

    id: str
    call: ToolCall
    decision: Decision
    kind: str = "call"  # a yes runs a "call"; any other kind is read by whoever asked
    outside: bool = False  # whether outside text had been read
    together: list[str] = []  # the ids of all on its card, in order, unless it is alone there

    @property
    def completes_card(self) -> bool:
        """True of one approval on each card, so that the owner is called once."""
        return not self.together or self.id == self.together[-1]


class Answer(Struct):
    allow: bool
    scope: Literal["once", "turn", "always", "share"] = "once"
    message: str = ""
    input: Json | None = None  # the call as the owner edited it
    surface: str = "cli"


def _snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


class Event(Struct, tag=_snake_case):
    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class EpochStarted(Event):
    """The prompt was rebuilt. It holds all that later requests begin with."""

    reason: str  # "start", "settings", "new", "compaction", ...
    key: str  # the settings that it was built for
    parts: dict[str, str]  # the system prompt's sections, by name
    tools: list[ToolSpec]
    messages: list[Message] = []
    outside: bool = False
    unknown: list[str] = []


class TurnStarted(Event):
    pass


class MessageReceived(Event):
    text: str
    item: int = 0  # its place in the queue
    source: str = "cli"  # the surface, or such as "job:briefing"
    author: str = "owner"  # "owner" only if the owner typed `text`; else "job", "agent", a name
    header: str = ""  # for the model, ahead of the text: the time, the sender
    attached: str = ""  # for the model, after the text: files, a quote, a hook's context
    images: list[Image] = []
    outside: bool = False
    transcribed: bool = False  # `text` was spoken
    reply_to: str | None = None  # the outbox address that wants the answer
    options: Json = {}  # fields of the session's profile, for this turn only

    @property
    def blocks(self) -> list[Block]:
        """As the model sees it."""
        texts = (self.header, self.text, self.attached)
        return [*(Text(text) for text in texts if text.strip()), *self.images]


class MessageDropped(Event):
    """A queued message was withdrawn before the model saw it."""

    item: int
    text: str


class NoteAdded(Event):
    """Words for the model from Yabby itself. Record it only from inside the turn."""

    text: str
    outside: bool = False
    needs_reply: bool = False
    parts: dict[str, str] = {}  # the prompt sections that it brings up to date


class Delivered(Event):
    """Background output that the owner has seen. It joins the prompt ahead of the next input."""

    text: str
    source: str
    outside: bool = True
    for_model: str = ""  # what the model is told with it, and the owner was not


class ModelReplied(Event):
    reply: Reply


class ApprovalRequested(Event):
    approval: Approval


class ApprovalAnswered(Event):
    approval: Approval
    answer: Answer


class ApprovalCancelled(Event):
    id: str


class ToolStarted(Event):
    call: ToolCall
    decision: Decision


class ToolFinished(Event):
    call: ToolCall
    result: ToolResult
    outcome: CallOutcome = "ran"
    decision: Decision | None = None  # for a denial


class TurnPaused(Event):
    """The turn waits for the owner."""


class TurnEnded(Event):
    status: TurnStatus
    text: str = ""  # the answer
    reason: str = ""  # why, unless done
    changes: list[str] = []
    usage: Usage = field(default_factory=Usage)
    steps: int = 0
    exit_code: int = 0
    output: Any = None  # the answer as a value, where a schema was given


class Notice(Event):
    """For the owner's eyes only, such as a retry or a change of model."""

    text: str
    level: Literal["info", "warning", "error"] = "info"
    unresolved: bool = False  # a failure that nothing made up for, which a job's run reports


class Marked(Event):
    """A fact that belongs to one feature, such as a workflow node's state."""

    name: str
    data: Json = {}


Fact = (
    EpochStarted
    | TurnStarted
    | MessageReceived
    | MessageDropped
    | NoteAdded
    | Delivered
    | ModelReplied
    | ApprovalRequested
    | ApprovalAnswered
    | ApprovalCancelled
    | ToolStarted
    | ToolFinished
    | TurnPaused
    | TurnEnded
    | Notice
    | Marked
)


# The rest are shown live and never stored.


class TextDelta(Event):
    text: str


class ThinkingDelta(Event):
    text: str


class DraftDiscarded(Event):
    """The deltas so far came from a call that failed."""


class Changed(Event):
    """Something that a view lists has changed, such as "sessions" or "jobs"."""

    topic: str
