"""The policy in force, changing it, and the record of its decisions."""

from typing import Any, get_args

from assistant.config.permissions import Mode
from assistant.core.errors import UsageError
from assistant.core.messages import Json
from assistant.permissions import sandbox
from assistant.permissions.audit import trail
from assistant.permissions.bindings import CONFIG, Bindings
from assistant.runtime.runtime import Runtime

_KINDS = {"deny": "deny", "ask": "ask", "allow": "allow", "preset": "presets"}


def show(runtime: Runtime, session: str | None = None) -> Json:
    """`rules` have a `kind`, a `rule` and perhaps `only`. `sandbox` is null, or why it fails."""
    config = runtime.config
    permissions = config.permissions
    own = runtime.sessions.open(session).profile.mode if session else None
    return {
        "mode": own or permissions.mode,
        "default_mode": permissions.mode,
        "modes": get_args(Mode),
        "rules": [
            {"kind": kind, "rule": rule} | (_bound(runtime, rule) if kind == "allow" else {})
            for kind, key in _KINDS.items()
            for rule in getattr(permissions, key)
        ],
        "directories": permissions.directories,
        "writable": permissions.writable,
        "hooks": [
            {"event": event, "matcher": group.matcher, "type": hook.type, "command": name}
            for event, groups in config.hooks.items()
            for group in groups
            for hook in group.hooks
            for name in [runtime.secrets.mask(hook.name)]
        ],
        "sandbox": sandbox.problem(),
    }


def _bound(runtime: Runtime, rule: str) -> Json:
    uses = [
        own.binding.use + (f" (lapsed: {own.changed} changed)" if own.changed else "")
        for own in runtime.service(Bindings).of(CONFIG, rule)
    ]
    return {"only": "; ".join(uses)} if uses else {}


def add(runtime: Runtime, kind: str, rule: str) -> None:
    """`kind` is allow, ask, deny or preset."""
    from assistant.config.edit import extend_config

    extend_config(runtime.home, _key(kind), [rule.strip()])
    if kind == "allow":  # now it is the owner's own, and means all that it says
        runtime.service(Bindings).drop(CONFIG, rule.strip())
    runtime.changed("config")


def revoke(runtime: Runtime, kind: str, rule: str) -> None:
    from assistant.config.edit import edit_config

    def without(old: Any) -> Any:
        items = old if isinstance(old, list) else [old]
        if rule not in items:
            raise UsageError(f"There is no {kind} rule {rule} in {runtime.home.config}.")
        while rule in items:
            items.remove(rule)
        return items or None

    edit_config(runtime.home, _key(kind), without)
    if kind == "allow":
        runtime.service(Bindings).drop(CONFIG, rule)
    runtime.changed("config")


def set_mode(runtime: Runtime, mode: str, session: str | None = None) -> None:
    """For one session, or with none as the default in config.yaml."""
    from assistant.config.edit import set_config

    if session:
        runtime.sessions.open(session).update_profile(mode=mode)
    else:
        set_config(runtime.home, "permissions.mode", mode)
    runtime.changed("config")


def audit(runtime: Runtime, session: str | None = None, limit: int = 100) -> list[Json]:
    """Newest first: `time`, `session`, `tool`, `call`, `verdict`, `by`, `reason`, `surface`."""
    return trail(runtime.db, runtime.sessions.get(session).id if session else None, limit)


def _key(kind: str) -> str:
    if kind not in _KINDS:
        raise UsageError(f"The kinds of rule are {', '.join(_KINDS)}.")
    return f"permissions.{_KINDS[kind]}"
