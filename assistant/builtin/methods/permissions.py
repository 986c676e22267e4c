"""The policy in force, changing it, and the record of its decisions."""

from typing import Any, get_args

from assistant.config.permissions import Mode
from assistant.core.errors import UsageError
from assistant.permissions import sandbox
from assistant.permissions.bindings import CONFIG, Bindings, Saved
from assistant.rpc.permissions import (
    AuditEntry,
    HookRow,
    PermissionsApi,
    PolicySummary,
    RuleKind,
    RuleRow,
)
from assistant.runtime.runtime import Runtime
from assistant.runtime.sessions import Sessions
from assistant.store.decisions import Decisions

_KINDS = {"deny": "deny", "ask": "ask", "allow": "allow", "preset": "presets"}


class PermissionsMethods(PermissionsApi):
    def __init__(
        self, runtime: Runtime, sessions: Sessions, bindings: Bindings, decisions: Decisions
    ) -> None:
        self.runtime = runtime
        self.sessions = sessions
        self.bindings = bindings
        self.decisions = decisions

    async def show(self, session: str | None = None) -> PolicySummary:
        config = self.runtime.config
        permissions = config.permissions
        own_mode = self.sessions.open(session).profile.mode if session else None
        mask = self.runtime.secrets.mask
        return PolicySummary(
            mode=own_mode or permissions.mode,
            default_mode=permissions.mode,
            modes=list(get_args(Mode)),
            rules=[
                self._rule_row(kind, rule)
                for kind in get_args(RuleKind)
                for rule in getattr(permissions, _KINDS[kind])
            ],
            directories=permissions.directories,
            writable=permissions.writable,
            hooks=[
                HookRow(event=event, matcher=group.matcher, type=hook.type, command=mask(hook.name))
                for event, groups in config.hooks.items()
                for group in groups
                for hook in group.hooks
            ],
            sandbox=sandbox.problem(),
        )

    def _rule_row(self, kind: RuleKind, rule: str) -> RuleRow:
        row = RuleRow(kind=kind, rule=rule)
        if kind == "allow" and (bound := self.bindings.of(CONFIG, rule)):
            row["only"] = "; ".join(map(_describe, bound))
        return row

    async def add(self, kind: str, rule: str) -> None:
        from assistant.config.edit import extend_config

        extend_config(self.runtime.home, _key(kind), [rule.strip()])
        if kind == "allow":  # a rule that the owner wrote is bound to nothing
            self.bindings.drop(CONFIG, rule.strip())
        self.runtime.changed("config")

    async def revoke(self, kind: str, rule: str) -> None:
        from assistant.config.edit import edit_config

        home = self.runtime.home

        def without(old: Any) -> Any:
            items = old if isinstance(old, list) else [old]
            if rule not in items:
                raise UsageError(f"There is no {kind} rule {rule} in {home.config}.")
            while rule in items:
                items.remove(rule)
            return items or None

        edit_config(home, _key(kind), without)
        if kind == "allow":
            self.bindings.drop(CONFIG, rule)
        self.runtime.changed("config")

    async def set_mode(self, mode: str, session: str | None = None) -> None:
        from assistant.config.edit import set_config

        if session:
            self.sessions.open(session).update_profile(mode=mode)
        else:
            set_config(self.runtime.home, "permissions.mode", mode)
        self.runtime.changed("config")

    async def audit(self, session: str | None = None, limit: int = 100) -> list[AuditEntry]:
        return self.decisions.audit(self.sessions.get(session).id if session else None, limit)


def _describe(saved: Saved) -> str:
    if saved.changed:
        return f"{saved.binding.use} (lapsed: {saved.changed} changed)"
    return saved.binding.use


def _key(kind: str) -> str:
    if kind not in _KINDS:
        raise UsageError(f"The kinds of rule are {', '.join(_KINDS)}.")
    return f"permissions.{_KINDS[kind]}"
