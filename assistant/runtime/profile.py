"""What makes one session differ from another."""

from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from assistant.config.permissions import Mode
from assistant.core.messages import Json

Audience = Literal["owner", "others"]


class Profile(Struct, omit_defaults=True, forbid_unknown_fields=True):
    kind: str = "chat"  # or "job", "subagent", "workflow", ...
    label: str | None = None  # who asks, on an approval card: "job briefing"
    model: str | None = None
    mode: Mode | None = None
    max_steps: int | None = None
    tools: list[str] | None = None  # the only ones that it may call; None for all
    without: list[str] = []  # tools that it may not call, whatever `tools` says
    grants: list[str] = []  # allow rules of its own
    deny: list[str] = []  # deny rules of its own
    only: list[str] = []  # a tool that these rules name may be used only as they say
    max_cost: float | None = None  # the most that it may spend in dollars, with all its helpers
    guest: bool = False  # not the owner's: no private memory, files or tools
    audience: Audience = "owner"  # who reads its result; it binds all that work for it too
    files: list[str] | None = None  # the workspace files in its prompt; None for the usual
    memory: str | None = None  # the workspace file for its lasting facts, if not MEMORY.md
    instructions: str | None = None  # more for its system prompt
    bare: bool = False  # whether `instructions` is all of its system prompt
    output_schema: Json | None = None  # what its answers must fit; see TurnEnded.output
    auto_named: bool = False  # nobody named it, as for one `yabby run`, so nobody goes back to it
    parent: str | None = None  # the session that waits for this one
    started_by: int | None = None  # the id of the conversation that began it, and does not wait
    asked_in: str | None = None  # with `started_by`: the address of the chat, or `inbox` in the app
    job: str | None = None  # the job that its spending counts against
    data: Json = {}  # for features, each under its own key

    @property
    def has_agent(self) -> bool:
        return "agent" in self.data

    def limits(self) -> "Profile":
        """Just the model and what narrows its calls, for work that is started under this one."""
        return Profile(
            model=self.model,
            mode=self.mode,
            tools=self.tools,
            without=self.without,
            deny=self.deny,
            only=self.only,
        )

    def on_behalf_of(self, chat: "Profile") -> "Profile":
        """For a job that reports to a chat: if that has a persona, with its text and its limits."""
        if "persona" not in chat.data:
            return self
        return replace(
            self,
            mode="plan" if chat.mode == "plan" else self.mode,
            tools=chat.tools,
            without=chat.without,
            deny=chat.deny,
            only=chat.only,
            files=chat.files,
            memory=chat.memory,
            instructions="\n\n".join(filter(None, [chat.instructions, self.instructions])),
        )

    def names(self, tool: str) -> bool:
        """Whether its list of tools or one of its grants singles that tool out."""
        return tool in (self.tools or ()) or any(g.partition("(")[0] == tool for g in self.grants)

    def offers(self, tool: str) -> bool:
        if self.tools is None and not self.without:
            return True

        def among(names: list[str]) -> bool:
            return any(fnmatchcase(tool, name) or tool.startswith(f"{name}__") for name in names)

        return (self.tools is None or among(self.tools)) and not among(self.without)
