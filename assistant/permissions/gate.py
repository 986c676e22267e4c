"""The one function that every tool call passes: allow, ask or deny, with a reason."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Container, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from assistant.config.permissions import Mode
from assistant.core.events import OWNER_ONLY, Decision
from assistant.core.messages import Json, ToolCall
from assistant.core.tools import Tool
from assistant.files import stamp
from assistant.permissions import privacy, rules
from assistant.permissions.caller import Caller
from assistant.permissions.envfiles import is_env_file
from assistant.permissions.needs import Asks, Need, Reads, Runs, Writes
from assistant.permissions.places import Places
from assistant.permissions.secrets import MASK
from assistant.rpc.approvals import sharing_lead

if TYPE_CHECKING:
    from assistant.permissions.policy import Policy

_STRICTEST_FIRST = ("plan", "dontAsk", "default", "acceptEdits", "bypassPermissions")


class Gate:
    """The settings as they are now, for a caller and its parents. Make one for each call."""

    def __init__(self, caller: Caller) -> None:
        self.caller = caller
        self.environment = caller.runtime
        self.state = self.environment.gate_state
        self.places = Places(self.environment)
        self.config = self.places.settings.config
        self.lineage = caller.lineage
        self.profiles = [member.profile for member in self.lineage]
        # The deny rules that keep the owner's memory from a turn whose result others read.
        self.withheld = privacy.deny_rules(caller)

    @cached_property
    def mode(self) -> Mode:
        """An agent's own mode can only narrow its parent's."""
        *children, root = self.profiles
        modes = [root.mode or self.config.permissions.mode, *(p.mode for p in children if p.mode)]
        if root.has_agent and root.mode == "dontAsk":  # nor can a persona's lift the owner's plan
            modes.append(self.config.permissions.mode)
        mode = min(modes, key=_STRICTEST_FIRST.index)
        barred = self.config.permissions.disable_bypass_permissions_mode
        return "default" if barred and mode == "bypassPermissions" else mode

    @property
    def tainted(self) -> bool:
        """Whether the model may have read text that the owner did not write."""
        return any(member.conversation.outside for member in self.lineage)

    @cached_property
    def deny(self) -> list[str]:
        own = (rule for profile in self.profiles for rule in profile.deny)
        return [*self.withheld, *self.config.permissions.deny, *own]

    @cached_property
    def allow(self) -> list[str]:
        return [*self.config.permissions.allow, *(r for p in self.profiles for r in p.grants)]

    @cached_property
    def closed(self) -> list[str]:
        """The patterns of the paths whose reading is denied or asks."""
        against = map(rules.split, [*self.deny, *self.config.permissions.ask])
        return [pattern for name, pattern in against if pattern and name in rules.READING]

    def policy(self, call: ToolCall, needs: Sequence[Need]) -> Policy:
        from assistant.permissions.policy import Policy

        return Policy(self, call, needs)

    async def decide(self, tool: Tool, call: ToolCall) -> Decision:
        """The first step that answers wins."""
        policy = self.policy_for(tool, call)
        # 1. Deny what no mode allows.
        if denial := self._forbidden(policy):
            return denial
        if self.mode != "plan" and (held := self.caller.conversation.held(call)):
            return replace(
                held.decision
            )  # the tool has its changes judged again as it applies them
        # 2. Deny what a hook blocks. From here on, the call is as the hooks rewrote it.
        policy, hook = await self._consult_hooks(tool, policy)
        if hook and hook.verdict == "deny":
            return hook
        # 3. Deny changes in plan mode.
        if self.mode == "plan" and not (
            tool.effect(policy.call.input) in ("read", "delegate") or policy.only_looks()
        ):
            return Decision("deny", "Plan mode changes nothing.", "mode:plan")
        # 4. Ask where the owner must be asked. 5. Allow by a rule. 6. Apply the defaults.
        decision = policy.weigh(hook if hook and hook.reason else None)
        if self._lacks_inverse(tool, policy, decision):
            decision = Decision("ask", "It cannot be undone.")
        if policy.call.signature in self.caller.conversation.unknown:
            warning = "This call was cut off before, and may have had its effect."
            if decision.verdict == "allow":
                decision = Decision("ask", warning)
            else:
                decision.reason = f"{warning} {decision.reason}"

        if policy.call is not call:
            decision.input = policy.call.input
        if decision.verdict == "ask":
            decision = await self.question(tool, policy, decision)
        if decision.verdict != "deny":
            policy.pin()
        return decision

    def _lacks_inverse(self, tool: Tool, policy: Policy, decision: Decision) -> bool:
        """Whether the defaults alone would run what cannot be undone, whatever the tool needs.

        A command is left out: the defaults run one only in the sandbox, or if it only reads.
        """
        if decision.verdict != "allow" or decision.by != "default" or policy.runs:
            return False
        return tool.undo(self.caller.context(policy.call), policy.call.input) == "impossible"

    async def _consult_hooks(self, tool: Tool, policy: Policy) -> tuple[Policy, Decision | None]:
        """A call that a hook rewrites starts again at step 1."""
        if not self.config.hooks.get("PreToolUse"):
            return policy, None
        hooks = self.caller.call_hooks
        answer = await hooks.before_tool(policy.call)
        if not answer or answer.input is None or answer.verdict == "deny":
            return policy, answer
        policy = self.policy_for(tool, replace(policy.call, input=answer.input))
        denial = self._forbidden(policy)
        return policy, denial or await hooks.after_rewrite(policy.call, answer)

    def would_allow(self, name: str, needs: Sequence[Need]) -> bool:
        """Whether a call of that tool with these needs would run unasked, whatever its input."""
        if self.has_hook(name):
            return False
        on_files = all(isinstance(need, Reads | Writes) for need in needs)
        for rule in (*self.deny, *self.config.permissions.ask):
            # A pattern may be about the input, as in CalendarChange(delete:true).
            if rules.names_tool(rule, name) and (":" in rule or not on_files):
                return False
        policy = self.policy(ToolCall("", name), needs)
        return not self._forbidden(policy) and policy.weigh(None).verdict == "allow"

    def limits(self, name: str) -> bool:
        """Whether any rule, hook or agent's list holds that tool back in particular."""
        only = (rule for profile in self.profiles for rule in profile.only)
        against = (*self.deny, *self.config.permissions.ask, *only)
        return (
            self.has_hook(name)
            or any(rules.names_tool(rule, name) for rule in against)
            or not all(profile.offers(name) for profile in self.profiles)
        )

    def has_hook(self, name: str) -> bool:
        return any(group.matches(name) for group in self.config.hooks.get("PreToolUse", ()))

    def can_read(self, path: Path) -> bool:
        """For a file in a folder that a call may search: whether no rule or key closes it."""
        file = Reads(path)
        policy = self.policy(ToolCall("", "Read"), [file])
        if policy.forbidden() or self.places.credential(file.real):
            return False
        self.environment.secrets.learn(path)
        return not policy.rule(self.config.permissions.ask, file)

    def is_open(self, path: Path) -> bool:
        """Whether a file is in a shared folder, and nothing closes it."""
        return self.places.is_readable(Reads(path).real) and self.can_read(path)

    async def question(self, tool: Tool, policy: Policy, decision: Decision) -> Decision:
        """Add what its card needs to an ask, unless the mode or a hook answers it."""
        call = policy.call
        if answer := await self._answer_in_owners_place(call, decision):
            if answer.input is None or answer.verdict == "deny":
                return replace(answer, input=decision.input)
            call = replace(call, input=answer.input)
            policy = self.policy_for(tool, call)
            decision = self._forbidden(policy) or policy.weigh(answer)
            decision.input = answer.input
            if decision.verdict != "ask":
                return decision
        ctx = self.caller.context(call)
        input = tool.arguments(call.input)
        decision.title = _title(tool, input, policy, decision)
        plain = json.dumps(call.input, indent=2, ensure_ascii=False), "json"
        shown = tool.preview(ctx, input) if tool.preview else plain
        decision.preview, decision.language = shown if isinstance(shown, tuple) else await shown
        decision.preview += "".join(self._show_script(path) for path in policy.scripts())
        if policy.scripts() and policy.loads.is_cut:
            decision.reason += " It may run more files than those shown."
        if tool.warnings:
            decision.reason = " ".join([decision.reason, *await tool.warnings(ctx, input)])
        decision.fingerprint = fingerprint(policy)
        return decision

    async def unless_answered(self, call: ToolCall, ask: Decision) -> Decision:
        """For what a call has changed: the ask, or the answer of the mode or a hook."""
        answer = await self._answer_in_owners_place(call, ask)
        is_rewrite = answer and answer.verdict != "deny" and answer.input is not None
        return answer if answer and not is_rewrite else ask

    async def _answer_in_owners_place(self, call: ToolCall, ask: Decision) -> Decision | None:
        if self.mode == "dontAsk":
            return Decision("deny", f"{ask.reason} This mode never asks.", "mode:dontAsk")
        already_asked = call.id in self.caller.conversation.approvals
        if already_asked or not self.config.hooks.get("PermissionRequest"):
            return None
        answer = await self.caller.call_hooks.before_asking(call, ask)
        return None if answer and answer.verdict != "deny" and ask.by == OWNER_ONLY else answer

    def _show_script(self, path: Path) -> str:
        from assistant.permissions.shell.loads import text_of

        head = f"\n\n# ---- It may run {self.environment.workspace.show(path)}"
        if not self.can_read(path):
            return f"{head}, which is closed to the model and is not shown."
        if (text := text_of(path)) is None:
            return f"{head}, which is not text or is too large to show."
        return f"{head}:\n{text.rstrip()}"

    def policy_for(self, tool: Tool, call: ToolCall) -> Policy:
        ctx = self.caller.context(call)
        input = tool.arguments(call.input)
        needs = tool.needs(ctx, input) if tool.needs else None
        policy = self.policy(call, needs or [Asks(f"No rule covers {tool.name}.")])
        for file in policy.files():
            self.environment.secrets.learn(file.path)
        return policy

    def _forbidden(self, policy: Policy) -> Decision | None:
        call = policy.call
        if any(profile.guest or not profile.offers(call.name) for profile in self.profiles):
            return Decision("deny", f"{call.name} is not among this agent's tools.", "tools")
        saves = call.name.startswith("mcp__") or any(
            isinstance(n, Runs | Writes) for n in policy.needs
        )
        mask = self.environment.secrets.mask_in(call.signature)
        if not mask and (found := MASK.search(call.signature)):
            # It may be from a file that was read before a restart, or that has changed since.
            names = (path.name for file in policy.files() for path in (file.path, file.real))
            mask = found[0] if any(map(is_env_file, names)) else None
        if saves and mask:
            advice = "That part must stay as it is, or be filled in by hand."
            reason = f"{mask} stands for a secret and would replace the real value. {advice}"
            return Decision("deny", reason, "secrets")
        return policy.forbidden()


def _title(tool: Tool, input: Json, policy: Policy, ask: Decision) -> str:
    """The tool's own question, led by the folders if sharing them is all that the call needs."""
    question = tool.question(input) if callable(tool.question) else tool.question
    is_unconfined = policy.runs and not policy.confined
    if not (question and ask.shares) or ask.other_rules or is_unconfined:
        return question
    lead = sharing_lead(share.folder for share in ask.shares)
    return f"{lead}{question[0].lower()}{question[1:]}"


def fingerprint(policy: Policy, without: Container[Path] = ()) -> str:
    """A digest of the call and its files. An approval holds only while it stays the same."""
    # A folder's own stamp moves whenever anything in it does, which changes nothing about a call.
    states = [(file.real, os.path.isdir(file.real) or stamp(file.real)) for file in policy.files()]
    states += [(path, stamp(path)) for path in policy.scripts()]
    states = [(path, state) for path, state in states if path not in without]
    # A rule may name what the call itself does not, such as the site that a click lands on.
    asks = [need for need in policy.needs if isinstance(need, Asks)]
    rules = [need.rule for need in asks if need.rule]
    targets = [need.target for need in asks if need.target]
    whole = [policy.call.signature, states, *rules, *targets]
    return hashlib.sha256(ascii(whole).encode()).hexdigest()
