"""Running the owner's hooks, with Claude Code's input and output."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Callable, Coroutine
from string import Template
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from assistant import network, processes
from assistant.config.permissions import Hook
from assistant.core.errors import EndTurn, YabbyError
from assistant.core.events import Notice
from assistant.core.messages import Json
from assistant.permissions.gate import Gate
from assistant.runtime.hooks.transcript import transcript
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

MAX_TEXT = 10_000
SECONDS = 60  # for a hook with no `timeout`, and the longest that any may hold up Yabby's exit
CLOSING_SECONDS = 2  # what is left to a hook with no `timeout` when Yabby exits
# Found in output that is not of the right form, it must not pass for silence.
_OBJECTION = re.compile(r'"permissionDecision"\s*:\s*"(deny|ask)"|"decision"\s*:\s*"block"')


class Ruling(Struct, rename="camel"):
    behavior: Literal["allow", "deny"]
    updated_input: Json | None = None
    message: str = ""
    interrupt: bool = False


class EventOutput(Struct, rename="camel"):
    permission_decision: Literal["allow", "deny", "ask", "defer"] | None = None
    permission_decision_reason: str | None = None
    updated_input: Json | None = None
    additional_context: str | None = None
    updated_tool_output: Any = None
    updated_mcp_output: Any = field(default=None, name="updatedMCPToolOutput")
    decision: Ruling | None = None


class HookOutput(Struct, rename="camel"):
    continues: bool = field(default=True, name="continue")
    stop_reason: str | None = None
    system_message: str | None = None
    decision: Literal["approve", "block"] | None = None
    reason: str | None = None
    specific: EventOutput = field(default_factory=EventOutput, name="hookSpecificOutput")


class HookResult(Struct):
    """What came of one hook."""

    hook: Hook
    printed: HookOutput = field(default_factory=HookOutput)
    text: str = ""  # its output, if that was not JSON
    block: str | None = None  # its reason, if it blocks
    failure: str | None = None

    @property
    def by(self) -> str:
        return f"hook:{self.hook.name}"

    def sentence(self, what: str) -> str:
        return f"The hook `{self.hook.name}` {what}".strip()[:MAX_TEXT]


class HookState:
    def __init__(self) -> None:
        self.context: dict[int, list[str]] = {}  # for the model, by session, until its next step
        self.started: set[str] = set()  # the sessions that SessionStart has fired for
        self.idle: list[str] = []  # the hooks that the owner was told cannot run
        self.sources: dict[str, str] = {}  # why it is due again, by session


async def fire(
    session: Session,
    event: str,
    subject: str | None = None,
    applies: Callable[[Hook], bool] = lambda hook: hook.rule is None,
    **fields: Any,
) -> list[HookResult]:
    """Run an event's hooks side by side. `subject` is what their matchers are tried on."""
    runtime = session.runtime
    hooks = []
    for group in runtime.config.hooks.get(event, ()):
        if subject is None or group.matches(subject):
            hooks += [hook for hook in group.hooks if applies(hook) and hook not in hooks]
    if not hooks:
        return []
    payload: Json = {
        "hook_event_name": event,
        "session_id": session.name,
        "cwd": str(runtime.workspace.root),
        "permission_mode": Gate(session).mode,
    }
    if session.stored_profile.parent:
        payload |= {"agent_id": session.name, "agent_type": agent_type(session)}
    payload |= fields
    for hook in (hook for hook in hooks if hook.background):
        _start_with_grace(runtime, _in_background(session, hook, payload), [hook])
    waited = (_call(session, hook, payload) for hook in hooks if not hook.background)
    results = await asyncio.gather(*waited)
    for outcome in results:
        _pass_on(session, outcome, quiet=event == "PreToolUse")
    stop = next((outcome for outcome in results if not outcome.printed.continues), None)
    if stop and event not in ("Notification", "PreCompact", "SessionEnd", "SessionStart"):
        reason = stop.sentence(f"stopped this. {stop.printed.stop_reason or ''}")
        if event == "UserPromptSubmit":
            raise YabbyError(reason)
        raise EndTurn(reason)
    return results


def agent_type(session: Session) -> str:
    profile = session.stored_profile
    return str(profile.data.get("agent") or profile.label or profile.kind)


def announce(session: Session, event: str, subject: str, **fields: Any) -> None:
    """Fire an event whose hooks only listen, without waiting for them."""
    groups = session.runtime.config.hooks.get(event, ())
    if hooks := [hook for group in groups for hook in group.hooks]:
        _start_with_grace(session.runtime, fire(session, event, subject, **fields), hooks)


def _start_with_grace(runtime: Runtime, work: Coroutine[Any, Any, Any], hooks: list[Hook]) -> None:
    """Start hooks' work, which gets time to finish if the runtime closes first."""
    task = asyncio.create_task(work)
    grace = min(max(hook.timeout or CLOSING_SECONDS for hook in hooks), SECONDS)

    async def watch() -> None:
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            await asyncio.wait([task], timeout=grace)
            task.cancel()
            await asyncio.wait([task])

    runtime.spawn(watch())


async def _in_background(session: Session, hook: Hook, payload: Json) -> None:
    _pass_on(session, await _call(session, hook, payload), quiet=False)


def _pass_on(session: Session, outcome: HookResult, quiet: bool) -> None:
    if context := outcome.printed.specific.additional_context:
        add_context(session, context)
    failed = outcome.sentence(outcome.failure) if outcome.failure and not quiet else None
    for text in filter(None, (outcome.printed.system_message, failed)):
        if session.runtime.sessions.find(session.name):
            session.record(Notice(text[:MAX_TEXT], "warning", unresolved=text == failed))
        else:
            session.runtime.notify_owner(text[:MAX_TEXT], "hooks")


def add_context(session: Session, text: str) -> None:
    session.runtime.service(HookState).context.setdefault(session.id, []).append(text[:MAX_TEXT])


async def _call(session: Session, hook: Hook, payload: Json) -> HookResult:
    runtime = session.runtime
    if not hook.runs:
        return HookResult(hook)
    try:
        with transcript(session) as path:
            paths = {"transcript_path": path}
            if "agent_id" in payload:
                paths["agent_transcript_path"] = path
            body = runtime.storable(payload | paths)
            done = await (_post if hook.type == "http" else _run)(runtime, hook, body)
    except (OSError, ValueError) as error:
        return HookResult(hook, failure=f"failed: {error}")
    return _parse_output(hook, done)


def _parse_output(hook: Hook, done: processes.Finished) -> HookResult:
    outcome = HookResult(hook)
    output = done.stdout.removeprefix("\ufeff").strip()
    if output.startswith("{"):
        try:
            outcome.printed = msgspec.json.decode(output, type=HookOutput)
        except msgspec.DecodeError as error:
            outcome.failure = f"printed JSON that cannot be used: {error}."
    elif done.code == 0:
        outcome.text = output
    printed = outcome.printed
    errors = done.stderr.strip()
    if _OBJECTION.search(output) and not (printed.decision or printed.specific.permission_decision):
        fix = "Print one JSON object alone, with permissionDecision inside hookSpecificOutput."
        outcome.failure = outcome.failure or f"printed a decision that cannot be used. {fix}"
    if done.code == 2 or printed.decision == "block":
        outcome.block = printed.reason or printed.specific.permission_decision_reason or errors
        outcome.failure = None
    elif done.code is None:
        return HookResult(hook, failure=f"timed out after {hook.timeout or SECONDS:g} s.")
    elif done.code:
        what = "is missing" if done.code == 127 else "failed"
        outcome.failure = f"{what} (exit {done.code}). {errors}"
    return outcome


async def _run(runtime: Runtime, hook: Hook, body: bytes) -> processes.Finished:
    folder = runtime.workspace.root
    named = {name: v for name, v in runtime.settings.dotenv.items() if f"${{{name}" in hook.command}
    env = named | os.environ | {"CLAUDE_PROJECT_DIR": str(folder)}
    words = [hook.shell, "-c", hook.command]
    if hook.args is not None:
        program = os.path.expanduser(Template(hook.command).safe_substitute(env))
        words = [program, *(w.replace("${CLAUDE_PROJECT_DIR}", str(folder)) for w in hook.args)]
    seconds = hook.timeout or SECONDS
    return await processes.run(words, folder, env, seconds, stdin=body, track=runtime.track)


async def _post(runtime: Runtime, hook: Hook, body: bytes) -> processes.Finished:
    import httpx2

    from assistant.download import read_body

    def value(found: re.Match[str]) -> str:
        return runtime.settings.env.get(found[1], "") if found[1] in hook.allowed_env_vars else ""

    headers = {name: re.sub(r"\$\{?(\w+)\}?", value, text) for name, text in hook.headers.items()}
    headers = {"Content-Type": "application/json"} | headers
    try:
        async with (
            asyncio.timeout(hook.timeout or SECONDS),
            network.client(timeout=None) as client,
            client.stream("POST", hook.url, content=body, headers=headers) as response,
        ):
            answer = (await read_body(response)).decode(errors="replace")
    except TimeoutError:
        return processes.Finished(None, "", "")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise OSError(str(error) or type(error).__name__) from None
    if not response.is_success:
        raise OSError(f"it answered {response.status_code}.")
    if answer.strip()[:1] not in ("", "{"):
        raise OSError("its answer is not a JSON object.")
    return processes.Finished(0, answer, "")


async def before_compaction(session: Session, trigger: str, instructions: str = "") -> None:
    """`trigger` is "auto" or "manual". Raises YabbyError if a hook blocks it."""
    fields: Json = {"trigger": trigger, "custom_instructions": instructions}
    for outcome in await fire(session, "PreCompact", trigger, **fields):
        if outcome.block is not None:
            raise YabbyError(outcome.sentence(f"blocked the compaction. {outcome.block}"))
