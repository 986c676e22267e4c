"""Settings for the gate, which may be copied from Claude Code.

An unknown key is a warning, unless it looks like a misspelt guard or could hold guards.
"""

import re
from typing import Annotated, ClassVar, Literal

from msgspec import Meta, field

from assistant.config.document import Section
from assistant.config.forms import COMMAND, Argument, Folder, Form, Grant, Guard, Word, split_rules

Mode = Literal["default", "plan", "acceptEdits", "dontAsk", "bypassPermissions"]
Preset = Literal["git", "gh", "docker", "systemctl"]

EVENTS = (
    *("SessionStart", "UserPromptSubmit", "PreToolUse", "PermissionRequest", "PostToolUse"),
    *("PostToolUseFailure", "Notification", "Stop", "SubagentStop", "PreCompact", "SessionEnd"),
)
CALL_EVENTS = ("PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure")
# Claude Code has these too, and they are no misspelling of the above.
_OTHER_EVENTS = (
    *("PostToolBatch", "PostCompact", "SubagentStart", "PermissionDenied", "UserPromptExpansion"),
)


def _event(name: str) -> str:
    """An unknown event loads and is reported, unless it is a slip or sounds like a guard."""
    if name in (*EVENTS, *_OTHER_EVENTS):
        return name
    from difflib import get_close_matches

    known = {event.lower(): event for event in EVENTS}
    sounds_like_guard = re.search("(?i)^pre|before|tool|permission|prompt", name)
    for near in get_close_matches(name[:100].lower(), known, 1, 0 if sounds_like_guard else 0.8):
        raise ValueError(f"there is no event `{name}`; the nearest is `{known[near]}`")
    return name


def matcher_names(matcher: str) -> list[str] | None:
    """The names that a matcher lists, or None if it is a regular expression."""
    if not re.fullmatch(r"[\w\-, |]+", matcher):
        return None
    return re.findall(r"[\w-]+", matcher)


MATCHER = Form("matcher", expands=False)
Event = Annotated[str, Form("event", parse=_event)]


class Verbatim(str):
    """Text whose `${NAME}` is left for a shell to expand."""

    verbatim = True

    @classmethod
    def parse(cls, text: str) -> "Verbatim":
        return cls(COMMAND.parse(text))


class Permissions(Section):
    strict_lists = True
    guards: ClassVar = ("deny", "ask", "mode", "default_mode", "disable_bypass_permissions_mode")

    chosen: Mode | None = field(default=None, name="mode")  # for a call that no rule covers
    directories: list[Folder] = []  # also readable
    writable: list[Folder] = []  # also writable, with undo
    allow: list[Grant] = []  # calls that run without asking, in Claude Code's syntax
    ask: list[Guard] = []  # calls that always ask
    deny: list[Guard] = []  # calls that never run
    presets: list[Preset] = []  # programs whose read-only commands may run outside the sandbox
    secrets: dict[str, list[Grant]] = {}  # by variable, who gets it: Bash(gh:*) or Skill(NAME)
    secrets_with_packages: list[Word] = []  # a command with these may load installed packages
    default_mode: Literal[Mode, "manual", "auto"] = "default"  # Claude Code's name for `mode`
    additional_directories: list[Folder] = []  # Claude Code's name for `directories`
    disable_bypass_permissions_mode: str = ""  # `disable` makes that mode act as `default`

    def __post_init__(self) -> None:
        self.directories = [*self.directories, *self.additional_directories]

    @property
    def mode(self) -> Mode:
        copied = self.default_mode
        return self.chosen or ("default" if copied == "manual" or copied == "auto" else copied)

    @mode.setter
    def mode(self, mode: Mode) -> None:
        self.chosen = mode


class Hook(Section):
    guards: ClassVar = ("command", "args", "type")

    type: str = "command"  # or http; any other cannot run here
    command: Verbatim = Verbatim()  # for `sh -c`; it gets the event as JSON on standard input
    args: list[Argument] | None = None  # if given, `command` starts with these and no shell
    shell: str = "sh"  # what runs `command`
    url: str = ""  # where the event is posted
    headers: dict[str, str] = {}  # sent with it
    allowed_env_vars: list[Word] = field(default_factory=list, name="allowedEnvVars")  # in headers
    timeout: Annotated[float, Meta(gt=0)] | None = None  # seconds; default: 60, or 2 at exit
    background: bool = field(default=False, name="async")  # not waited for; decides nothing
    rule: Guard | None = field(default=None, name="if")  # only for calls that this rule matches
    async_rewake: bool = False  # the same as `async`
    prompt: Verbatim = Verbatim()  # of a type that cannot run here: shown to you instead
    status_message: str = field(default="", name="statusMessage")  # accepted, not shown

    def __post_init__(self) -> None:
        self.type = self.type.lower()
        if not self.name:
            raise ValueError(f"`{'url' if self.type == 'http' else 'command'}` is missing")
        if self.rule and len(split_rules(self.rule)) > 1:
            raise ValueError("`if` takes one rule; write a hook for each")
        self.background |= self.async_rewake

    @property
    def runs(self) -> bool:
        return self.type in ("command", "http")

    @property
    def name(self) -> str:
        return {"http": self.url, "command": self.command}.get(self.type, f"type: {self.type}")


class HookGroup(Section):
    strict_lists = True
    guards: ClassVar = ("matcher", "hooks", "command")

    matcher: Annotated[str, MATCHER] = ""  # names split by |, or a regular expression
    hooks: list[Hook] = []  # they run side by side

    def __post_init__(self) -> None:
        try:
            self.matches("")
        except re.error as error:
            raise ValueError(f"the matcher is not a regular expression: {error}") from None
        # Bash(rm:*) is a valid regular expression too, but one that matches no tool.
        rule = re.fullmatch(r"(Bash|Read|Edit|Write|WebFetch)\(.*[ :/*].*\)", self.matcher)
        if rule and not self.matches(rule[1]):
            raise ValueError(
                f"a matcher is a tool's name; put {self.matcher} under the hook's `if`"
            )

    def matches(self, name: str) -> bool:
        if name == "Agent" and self.matches("Task"):  # its earlier name in Claude Code
            return True
        if (names := matcher_names(self.matcher.lower())) is not None:
            return name.lower() in names
        return self.matcher == "*" or bool(re.search(self.matcher, name))
