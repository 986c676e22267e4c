"""Handing a task to a subagent, which is a session of its own, and getting its one answer."""

import asyncio
from weakref import WeakKeyDictionary

from assistant.core import events as e
from assistant.core.errors import ToolError
from assistant.core.messages import ToolResult
from assistant.features.agents.catalog import Subagent, profile_for
from assistant.runtime.oversize import fit
from assistant.runtime.profile import Profile
from assistant.runtime.session import Session
from assistant.runtime.skills_in_use import SkillsInUse
from assistant.runtime.toolbox import Context
from assistant.store.events import Events

MAX_DEPTH = 3
MAX_AT_ONCE = 6  # for one parent; more wait their turn
BRIEFING = "You work for another agent, which sees only your last message: make it complete."

_slots: WeakKeyDictionary[Session, asyncio.Semaphore] = WeakKeyDictionary()


async def delegate(
    ctx: Context, agent: Subagent, prompt: str, skill: str = "", files: list[str] | None = None
) -> ToolResult:
    """Safe to repeat: the same call finds the same session, wherever that has got to.

    `files` are the workspace files in its prompt, if not those that a subagent usually has.
    """
    parent = ctx.session
    name = child_name(parent, ctx.call.id)
    if not prompt.strip():
        raise ToolError("Give the agent a prompt: it sees nothing of this conversation.")
    async with _slots.setdefault(parent, asyncio.Semaphore(MAX_AT_ONCE)):
        sessions = ctx.runtime.sessions
        child = sessions.find(name) or sessions.open(name, _profile(ctx, agent, files))
        for used in filter(None, [*agent.skills, skill]):
            ctx.runtime.service(SkillsInUse).use_skill(child, used)
        task = e.MessageReceived(prompt, source="agent", author="agent")
        task.outside = parent.conversation.outside
        ended = await child.outcome(await child.submit(task, key=name))
    return _result(child, ended)


def child_name(parent: Session, call: str) -> str:
    """By the event that started the call, since some servers use a call's id again."""
    starts = parent.runtime.service(Events).newest_first(parent.id, e.ToolStarted)
    seq = next((start.seq for start in starts if start.event.call.id == call), None)
    return f"agent-{parent.id}-{seq}"


def _profile(ctx: Context, agent: Subagent, files: list[str] | None) -> Profile:
    parent = ctx.session
    inherited = parent.profile
    depth = inherited.data.get("depth", 0) + 1
    if depth > MAX_DEPTH:
        raise ToolError(f"Subagents go only {MAX_DEPTH} deep. Do this task yourself.")
    asked = parent.conversation.turn.messages[-1:] if parent.conversation.turn else []
    # What an answer needs if it comes after the parent's turn is over.
    late = [{"reply_to": message.reply_to, "options": message.options} for message in asked]
    base = Profile(
        kind="subagent",
        label=f"agent {agent.name}" + (f", for {inherited.label}" if inherited.label else ""),
        model=inherited.model,
        max_steps=inherited.max_steps,
        tools=inherited.tools,
        without=inherited.without,
        files=files,
        instructions=BRIEFING,
        parent=parent.name,
        job=inherited.job,
        audience=inherited.audience,
        data={"call": ctx.call.id, "depth": depth, "late": late[0] if late else {}},
    )
    return profile_for(ctx.runtime, agent, base)


def _result(child: Session, ended: e.TurnEnded) -> ToolResult:
    text = ended.text or "It finished without a word."
    if ended.status != "done":
        said = (
            m.text
            for m in reversed(child.conversation.messages)
            if m.role == "assistant" and m.text
        )
        text = f"Unfinished: {child.profile.data['agent']} did not finish. {ended.reason}"
        if last := next(said, ""):
            text += f"\nIts last words: {last}"
        if ended.changes:
            text += f"\nIt had already: {', '.join(ended.changes)}"
    return ToolResult(
        text,
        is_error=ended.status != "done",
        details={"session": child.name},
        change=", ".join(ended.changes) or None,
        outside=child.conversation.outside,
    )


def pass_on_late_answer(session: Session, event: e.TurnEnded | e.ToolFinished) -> None:
    """Pass on the answer of a subagent whose call was closed while it waited for the owner."""
    runtime = session.runtime
    if isinstance(event, e.TurnEnded):
        parent = session.parent
        call = session.stored_profile.data.get("call")
        if parent and call and call not in parent.conversation.started:
            _pass_on(parent, session, event)
    elif child := runtime.sessions.find(child_name(session, event.call.id)):
        # It may have ended between the parent's giving up and now.
        ended = runtime.ending(runtime.queue.find(child.name))
        if ended:
            _pass_on(session, child, ended)


def _pass_on(parent: Session, child: Session, ended: e.TurnEnded) -> None:
    runtime = parent.runtime
    result = _result(child, ended)
    data = child.stored_profile.data
    text = fit(parent, result.text)
    source = f"agent:{data['agent']}"
    if ended.status in ("stopped", "interrupted"):  # no reason for a model call
        parent.record(e.Delivered(text, source, result.outside))
        return
    message = e.MessageReceived(
        text,
        source=source,
        author="agent",
        header=f"[The result of your earlier call to the agent {data['agent']}]",
        outside=result.outside,
        **data["late"],
    )
    if not runtime.queue.find(key := f"{child.name}:answer"):
        runtime.queue.add(parent.id, runtime.storable(message), key, False, runtime.now())
        runtime.db.after_commit(parent.wake)
