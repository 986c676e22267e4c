"""What the owner's hooks say of a tool call, as one decision. A guard that fails blocks."""

from __future__ import annotations

import os
from typing import Any

from msgspec.structs import replace

from assistant.config.permissions import Hook
from assistant.core.errors import EndTurn
from assistant.core.events import Decision
from assistant.core.messages import Json, ToolCall
from assistant.permissions.gate import Gate
from assistant.runtime.hooks.firing import HookResult, fire
from assistant.runtime.session import Session

_RANK = ("deny", "ask", "allow")


class SessionHooks:
    """What the gate asks of the owner's hooks, for one session."""

    def __init__(self, session: Session) -> None:
        self.session = session

    async def before_tool(self, call: ToolCall) -> Decision | None:
        return await _before_tool(self.session, call)

    async def after_rewrite(self, call: ToolCall, first: Decision) -> Decision:
        return await _after_rewrite(self.session, call, first)

    async def before_asking(self, call: ToolCall, ask: Decision) -> Decision | None:
        return await _before_asking(self.session, call, ask)


async def fire_for_call(
    session: Session, event: str, call: ToolCall, skip: str = "", **fields: Any
) -> list[HookResult]:
    def applies(hook: Hook) -> bool:
        if f"hook:{hook.name}" == skip:
            return False
        tool = session.runtime.tools.all(session).get(call.name)
        return not (hook.rule and tool) or Gate(session).policy_for(tool, call).caught_by(hook.rule)

    input = dict(call.input)
    if isinstance(path := input.get("file_path"), str):
        input["file_path"] = os.path.realpath(session.runtime.workspace.resolve(path))
    fields |= {"tool_name": call.name, "tool_input": input, "tool_use_id": call.id}
    return await fire(session, event, call.name, applies, **fields)


def _one_by_one(call: ToolCall) -> list[ToolCall]:
    """A call for several files or edits, as the single calls that a guard was written for."""
    rest = {key: value for key, value in call.input.items() if key not in ("file_paths", "edits")}
    if call.name == "Edit":
        inputs = [rest | edit for edit in call.input.get("edits") or ()]
    elif call.name in ("Move", "Delete") and (names := call.input.get("file_paths")):
        rest |= {"to": f"{rest['to'].rstrip('/')}/"} if call.name == "Move" else {}
        inputs = [rest | {"file_path": name} for name in (rest.get("file_path"), *names) if name]
    else:
        inputs = []
    return [replace(call, input=input) for input in inputs]


async def _guards_of_parts(session: Session, call: ToolCall, skip: str) -> list[HookResult]:
    """These can object to the call, but not allow it."""
    if not (singles := _one_by_one(call)):
        return await _guards_of_writing(session, call)
    results = []
    for single in singles:
        results += await fire_for_call(session, "PreToolUse", single, skip)
        results += await _guards_of_writing(session, single)
    return results


async def _guards_of_writing(session: Session, call: ToolCall) -> list[HookResult]:
    """Claude Code lacks these tools, so its file guards name Write. They see each end."""
    if call.name not in ("Move", "Delete", "Restore"):
        return []
    groups = session.runtime.config.hooks["PreToolUse"]
    tool = session.runtime.tools.all(session)[call.name]
    own = [hook for group in groups if group.matches(call.name) for hook in group.hooks]
    policy = Gate(session).policy_for(tool, call)
    results = []

    def applies(hook: Hook) -> bool:
        return hook not in own and not hook.background and policy.caught_by(hook.rule or "*")

    for end in policy.files()[: 2 if call.name == "Move" else 1]:
        input = {"file_path": str(end.real), "content": ""}
        fields: Json = {"tool_name": "Write", "tool_input": input, "tool_use_id": call.id}
        results += await fire(session, "PreToolUse", "Write", applies, **fields)
    return results


async def _before_tool(session: Session, call: ToolCall, skip: str = "") -> Decision | None:
    """The strictest answer of the PreToolUse hooks. One with no reason only rewrites the input."""
    results = await fire_for_call(session, "PreToolUse", call, skip)
    objections = filter(None, map(_decision, await _guards_of_parts(session, call, skip)))
    decisions = [
        *filter(None, map(_decision, results)),
        *(d for d in objections if d.verdict != "allow"),
    ]
    decision = min(decisions, key=lambda d: _RANK.index(d.verdict), default=None)
    rewrites = [
        outcome for outcome in results if outcome.printed.specific.updated_input is not None
    ]
    if not rewrites or (decision and decision.verdict == "deny"):
        return decision
    last = rewrites[-1]
    if not decision or decision.verdict == "allow":  # the others allowed a different call
        decision = _decision(last) or Decision("allow", "")
    return Decision(decision.verdict, decision.reason, last.by, last.printed.specific.updated_input)


async def _after_rewrite(session: Session, call: ToolCall, first: Decision) -> Decision:
    """The other hooks see the call as it will run."""
    second = await _before_tool(session, call, skip=first.by)
    if second and second.input not in (None, call.input):
        return Decision("deny", "Two hooks rewrite this call in different ways.", second.by)
    if second and second.reason:
        return min(second, first, key=lambda d: _RANK.index(d.verdict))
    return first


def _decision(outcome: HookResult) -> Decision | None:
    specific = outcome.printed.specific
    reason = specific.permission_decision_reason or outcome.printed.reason or ""
    if outcome.block is not None or specific.permission_decision == "deny":
        return Decision(
            "deny", outcome.sentence(f"blocked it. {outcome.block or reason}"), outcome.by
        )
    if outcome.failure:
        return Decision("deny", outcome.sentence(outcome.failure), outcome.by)
    if not outcome.hook.runs:
        what = f"cannot run here, so you decide in its place. {outcome.hook.prompt}"
        return Decision("ask", outcome.sentence(what), outcome.by)
    if specific.permission_decision in ("ask", "defer"):
        return Decision("ask", outcome.sentence(f"asks first. {reason}"), outcome.by)
    if specific.permission_decision or outcome.printed.decision == "approve":
        return Decision("allow", outcome.sentence(f"allows it. {reason}"), outcome.by)
    return None


async def _before_asking(session: Session, call: ToolCall, ask: Decision) -> Decision | None:
    """A PermissionRequest hook's answer in the owner's place."""
    rules = [
        {"toolName": name, "ruleContent": rest.removesuffix(")")}
        for name, _, rest in (rule.partition("(") for rule in ask.rules)
    ]
    offer = {"type": "addRules", "rules": rules, "behavior": "allow", "destination": "userSettings"}
    results = await fire_for_call(
        session, "PermissionRequest", call, permission_suggestions=[offer] if rules else []
    )
    answers = []
    for outcome in results:
        if (ruling := outcome.printed.specific.decision) and not outcome.failure:
            verb = "allows" if ruling.behavior == "allow" else "denies"
            reason = outcome.sentence(f"{verb} it. {ruling.message}")
            if ruling.behavior == "deny" and ruling.interrupt:
                raise EndTurn(reason)
            answers.append(Decision(ruling.behavior, reason, outcome.by, ruling.updated_input))
    return min(answers, key=lambda d: _RANK.index(d.verdict), default=None)
