"""The use that one call makes of a rule, and whether a grant was given for that use."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from assistant.core.digest import digest
from assistant.core.events import Binding
from assistant.files import stamp
from assistant.permissions import bindings, rules
from assistant.permissions.bindings import Saved
from assistant.permissions.needs import Fetches, Runs
from assistant.permissions.places import within
from assistant.permissions.shell.parser import Part

if TYPE_CHECKING:
    from assistant.permissions.policy import Policy

SAME_CALL = ""  # in a binding, in place of a rule: for a call that no rule can name
_READ = "to read"
_SEND = "for commands"


class Scope:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.store = policy.gate.state.bindings

    def bind(self, rule: str, subject: rules.Subject) -> Binding | None:
        """What a grant of this rule would be held to; None if the rule itself says all."""
        if not (uses := self._uses(subject)):
            return None
        binding = Binding(digest(rule), uses[0])
        if not isinstance(subject, Fetches):
            loads = self.policy.loads
            binding.folders = list(map(str, loads.folders))
            binding.files = {str(file): str(stamp(file)) for file in loads.files}
        return binding

    def usable(self, own: Sequence[str], subject: rules.Subject) -> list[str]:
        """Those of the standing rules that are unbound, or bound to this use."""
        if not self.store.saved or not isinstance(subject, Part | Runs | Fetches):
            return list(own)
        return [rule for rule in own if self._is_usable(rule, subject)]

    def _is_usable(self, rule: str, subject: rules.Subject) -> bool:
        for holder in self._holders(rule):
            if not self.store.of(holder, rule) or self.holds(holder, rule, subject):
                return True
        return False

    def holds(self, holder: str, rule: str, subject: rules.Subject) -> bool:
        if not self._uses(subject):
            return True
        if rule != SAME_CALL and self.policy.credentials(self.policy.watched):
            return False  # a wildcard has come to match a key
        live = [own.binding for own in self._for_this_use(holder, rule, subject) if not own.changed]
        return any(isinstance(subject, Fetches) or self._scratch_is_as_shown(b) for b in live)

    def _scratch_is_as_shown(self, binding: Binding) -> bool:
        """Sandboxed commands write there without the gate seeing it."""
        policy = self.policy
        files = (file for file in policy.loads.files if within(file, [policy.places.scratch]))
        return all(binding.files.get(str(file)) == str(stamp(file)) for file in files)

    def lapse(self, subject: rules.Subject) -> str | None:
        """The file whose change ended a rule that would otherwise cover this."""
        policy = self.policy
        for rule in policy.gate.allow if self.store.saved else ():
            if policy.rule([rule], subject, allowing=True):
                for holder in self._holders(rule):
                    for own in self._for_this_use(holder, rule, subject):
                        return own.changed or None
        return None

    def _for_this_use(self, holder: str, rule: str, subject: rules.Subject) -> list[Saved]:
        uses = self._uses(subject)
        return [own for own in self.store.of(holder, rule) if own.binding.use in uses]

    def _holders(self, rule: str) -> list[str]:
        gate = self.policy.gate
        holders = [bindings.CONFIG] if rule in gate.config.permissions.allow else []
        own = (profile for profile in gate.profiles if rule in profile.grants)
        return [*holders, *(bindings.for_job(profile.job or "") for profile in own)]

    def _uses(self, subject: rules.Subject) -> list[str]:
        """The use that it makes, then any wider ones that include it. They are stored."""
        if isinstance(subject, Part | Runs):
            return [self._folder]
        if not isinstance(subject, Fetches):
            return []
        port = rules.port_of(subject.url)
        if port is None and subject.by_command:
            return [_SEND]
        on_port = "" if port in (None, 80, 443) else f" on port {port}"
        sending = [_SEND + (on_port or " on the web's usual ports"), _SEND]
        return sending if subject.by_command else [_READ + on_port, *sending]

    @cached_property
    def _folder(self) -> str:
        command = self.policy.command
        use = "in " + " and ".join(map(str, command.folders))
        if command.is_settled:
            return use
        # Which part runs in which folder depends on how the line is put together.
        return f"{use}, for this exact line ({digest(command.line.strip())[:16]})"
