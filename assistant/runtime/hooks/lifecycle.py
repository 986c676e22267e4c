"""Firing the hooks that follow a conversation: its start, its messages, its calls and its end."""

from __future__ import annotations

import asyncio
import time

from assistant.config.permissions import EVENTS
from assistant.core import events as e
from assistant.core.errors import EndTurn, YabbyError
from assistant.core.messages import ToolCall, ToolResult, encode
from assistant.core.middleware import Middleware, ToolHandler
from assistant.core.text import headline
from assistant.core.turn import Turn
from assistant.runtime.hooks.calls import fire_for_call
from assistant.runtime.hooks.firing import HookState, add_context, agent_type, announce, fire
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

MAX_CONTINUATIONS = 8  # that Stop hooks may force in one turn
_SOURCES = {"new": "clear", "compaction": "compact"}


class HooksMiddleware(Middleware):
    def __init__(self, session: Session) -> None:
        self.session = session
        self.continued = 0
        self.ending: EndTurn | None = None

    async def before_model(self, turn: Turn) -> None:
        if self.ending:
            raise self.ending
        await _start(self.session)
        if context := self.session.runtime.service(HookState).context.pop(self.session.id, None):
            turn.record(e.NoteAdded("From the owner's hooks:\n" + "\n".join(context)))

    async def wrap_tool_call(self, call: ToolCall, handler: ToolHandler) -> ToolResult:
        began = time.monotonic()
        result = await handler(call)
        fields: dict[str, object] = {"duration_ms": round((time.monotonic() - began) * 1000)}
        if result.is_error:
            fields |= {"error": result.text, "is_interrupt": False}
        elif call.name == "Bash":
            fields["tool_response"] = {"stdout": result.text, "stderr": "", "interrupted": False}
        else:
            fields["tool_response"] = {"text": result.text, "success": True}
        event = "PostToolUseFailure" if result.is_error else "PostToolUse"
        try:
            results = await fire_for_call(self.session, event, call, "", **fields)
        except EndTurn as end:
            self.ending = end  # the call has run, so its result is stored first
            return result
        for outcome in results:
            specific = outcome.printed.specific
            if new := specific.updated_tool_output or specific.updated_mcp_output:
                new = new.get("stdout", new.get("text", new)) if isinstance(new, dict) else new
                result.text = new if isinstance(new, str) else encode(new).decode()
            if outcome.block:
                add_context(self.session, outcome.sentence(f"says: {outcome.block}"))
        return result

    async def after_agent(self, turn: Turn) -> None:
        session = self.session
        child = bool(self.session.stored_profile.parent)
        results = await fire(
            session,
            "SubagentStop" if child else "Stop",
            agent_type(session) if child else None,
            stop_hook_active=self.continued > 0,
            last_assistant_message=turn.conversation.turn.text if turn.conversation.turn else "",
        )
        reasons = [s.sentence(f"says: {s.block}") for s in results if s.block is not None]
        more = any(outcome.printed.specific.additional_context for outcome in results)
        if (reasons or more) and self.continued < MAX_CONTINUATIONS:
            self.continued += 1
            turn.record(e.NoteAdded("\n".join(["Do not stop yet.", *reasons]), needs_reply=True))


async def _start(session: Session) -> None:
    """Fire SessionStart, if it is due."""
    state = session.runtime.service(HookState)
    source = state.sources.pop(session.name, None)
    if session.name not in state.started:
        source = source or ("resume" if len(session.conversation.messages) > 1 else "startup")
    if source is None or session.stored_profile.parent:
        return
    if not state.started:
        session.runtime.spawn(_end_all_at_exit(session.runtime))
    if (idle := _never_run(session.runtime)) != state.idle:
        state.idle = idle
        if idle:
            session.record(e.Notice(f"Yabby cannot run these hooks: {', '.join(idle)}.", "warning"))
    state.started.add(session.name)
    for outcome in await fire(session, "SessionStart", source, source=source):
        if outcome.text:
            add_context(session, outcome.text)


def _never_run(runtime: Runtime) -> list[str]:
    found = (
        f"{event} ({hook.name})" if event in EVENTS else event
        for event, groups in runtime.config.hooks.items()
        for group in groups
        for hook in group.hooks
        if event not in EVENTS or not hook.runs
    )
    return list(dict.fromkeys(found))


def _end(session: Session, reason: str) -> None:
    announce(session, "SessionEnd", reason, reason=reason)


async def _end_all_at_exit(runtime: Runtime) -> None:
    try:
        await asyncio.Event().wait()
    finally:
        for name in runtime.service(HookState).started:
            if runtime.config.hooks.get("SessionEnd") and (session := runtime.sessions.find(name)):
                _end(session, "other")
        await asyncio.sleep(0)


async def on_message(session: Session, message: e.MessageReceived) -> None:
    if message.author == "agent":
        return
    await _start(session)
    for outcome in await fire(session, "UserPromptSubmit", prompt=message.text):
        if outcome.block is not None:
            raise YabbyError(outcome.sentence(f"blocked this message. {outcome.block}"))
        if outcome.text:
            add_context(session, outcome.text)


def on_event(session: Session, event: e.Event) -> None:
    runtime = session.runtime
    match event:
        case e.ApprovalRequested(approval) if approval.completes_card:
            call = approval.call
            _notify(session, "permission_prompt", f"Yabby asks: {headline(call.name, call.input)}")
        case e.Delivered(text, source) if source not in ("hooks", "undo"):
            _notify(session, "delivery", text)
        case e.EpochStarted(reason) if reason in _SOURCES:
            runtime.service(HookState).sources[session.name] = _SOURCES[reason]
            if reason == "new":
                _end(session, "clear")


def on_delete(session: Session) -> None:
    if not session.stored_profile.parent:
        session.runtime.service(HookState).started.discard(session.name)
        _end(session, "other")


def _notify(session: Session, kind: str, message: str) -> None:
    announce(session, "Notification", kind, notification_type=kind, message=message, title="Yabby")
