"""The policy in force, changing it, and the record of its decisions."""

from typing import Any, Literal, NotRequired, Protocol, TypedDict

from assistant import rpc

RuleKind = Literal["deny", "ask", "allow", "preset"]
Verdict = Literal["allow", "ask", "deny"]


class RuleRow(TypedDict):
    kind: RuleKind
    rule: str
    only: NotRequired[str]  # what an allow rule that "always" saved is bound to


class HookRow(TypedDict):
    event: str
    matcher: str
    type: str
    command: str


class PolicySummary(TypedDict):
    mode: str  # the session's, if one was named and it has its own
    default_mode: str
    modes: list[str]
    rules: list[RuleRow]
    directories: list[str]
    writable: list[str]
    hooks: list[HookRow]
    sandbox: str | None  # why it does not work; None if it does


class AuditEntry(TypedDict):
    seq: int
    time: float
    session: str
    tool: str
    call: str  # the call in one line
    input: dict[str, Any]
    verdict: Verdict
    by: str  # the owner, or the rule, hook or mode that decided
    reason: str
    surface: str | None  # where the owner answered, or else where the turn came from


@rpc.group("permissions")
class PermissionsApi(Protocol):
    async def show(self, session: str | None = None) -> PolicySummary:
        """The mode, rules, shared folders and hooks."""

    async def add(self, kind: str, rule: str) -> None:
        """Add a rule to config.yaml. `kind` is a `RuleKind`."""

    async def revoke(self, kind: str, rule: str) -> None:
        """Take a rule out of config.yaml."""

    async def set_mode(self, mode: str, session: str | None = None) -> None:
        """For one session, or with none as the default in config.yaml."""

    async def audit(self, session: str | None = None, limit: int = 100) -> list[AuditEntry]:
        """The decision on each call, newest first, rewound turns included."""
