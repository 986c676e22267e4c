"""Running commands."""

import asyncio
import re
from collections.abc import Sequence
from functools import partial

from assistant.core.errors import ToolError
from assistant.core.messages import Json, ToolResult
from assistant.core.text import shorten
from assistant.core.tools import Effect, Undo, tool
from assistant.core.turn import new_id
from assistant.permissions import sandbox as jail
from assistant.permissions import sharing
from assistant.permissions.credentials import without_keys
from assistant.permissions.needs import Free, Need, Runs
from assistant.permissions.shell.parser import parse
from assistant.processes import Finished, Output
from assistant.runtime.running import BackgroundCommand, Running
from assistant.runtime.toolbox import Context

DEFAULT_TIMEOUT_MS = 120_000
MAX_TIMEOUT_MS = 600_000
BACKGROUND_SECONDS = 8 * 3600
MAX_BACKGROUND = 16
MAX_COMMAND_BYTES = 120_000  # the system takes no longer argument


def _hosts(hosts: Sequence[str] | None) -> list[str]:
    """Each as `name` or `name:port`. Models often give a whole address."""
    plain = [re.sub(r"^\w+://|/.*", "", host.strip().lower()).rstrip(".") for host in hosts or ()]
    for host in plain:
        if not re.fullmatch(r"([a-z0-9_.-]+|\[[0-9a-f:.]+\])(:[0-5]?\d{1,4}|:6[0-5]\d{3})?", host):
            raise ToolError(f"{host!r} is no host. Name each one, as in api.example.com.")
    return plain


def _needs(ctx: Context, input: Json) -> list[Need]:
    command = input["command"]
    if "\0" in command or len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
        raise ToolError(f"A command is at most {MAX_COMMAND_BYTES:,} bytes of text. Use a script.")
    folders = sharing.lendable(ctx.runtime, map(ctx.path, input["folders"] or ()))
    return [Runs(command, input["sandbox"], _hosts(input["hosts"]), folders)]


def _is_confined(sandbox: bool | None) -> bool:
    return sandbox in (True, None) and not jail.problem()


def _changes_nothing(command: object) -> bool:
    return isinstance(command, str) and parse(command).changes_nothing


def _effect(input: Json) -> Effect:
    return "local" if _is_confined(input.get("sandbox")) and not input.get("hosts") else "outside"


def _undo(ctx: Context, input: Json) -> Undo:
    if not _is_confined(input.get("sandbox")):
        return "needless" if _changes_nothing(input.get("command")) else "impossible"
    if not input.get("hosts"):
        return "needless"  # what it changes is recorded as it is applied
    # A job that polls the hosts that it was granted would otherwise report a change at each run.
    return "reported" if ctx.session.root.profile.job else "impossible"


async def execute(
    ctx: Context,
    command: str,
    seconds: float,
    sandbox: bool = True,
    hosts: Sequence[str] = (),
    stdin: bytes | None = None,
    output: Output | None = None,
    folders: Sequence[str] = (),
) -> Finished:
    """Run what the gate has allowed as a Bash call."""
    from assistant.features.shell import execute as executing

    lent = sharing.lendable(ctx.runtime, map(ctx.path, folders))
    runs = Runs(command, sandbox, _hosts(hosts), lent)
    return await executing.execute(ctx.session, ctx.call, runs, seconds, stdin, output)


def _status(code: int | None) -> str:
    return {0: "", None: "Timed out.\n"}.get(code, f"Exit code {code}\n")


def _preview(ctx: Context, input: Json) -> tuple[str, str]:
    lines = [input["command"]]
    if input["hosts"] and input["sandbox"]:
        lines.append(f"# It may reach {', '.join(_hosts(input['hosts']))}.")
    if input["folders"] and input["sandbox"]:
        lines.append(f"# It may read and change {', '.join(input['folders'])}.")
    if input["run_in_background"]:
        lines.append("# It goes on running in the background.")
    return "\n".join(lines), "bash"


def _question(input: Json) -> str:
    return f"Run this command{'' if _is_confined(input['sandbox']) else ' outside the sandbox'}?"


@tool("Bash", question=_question, effect=_effect, undo=_undo, needs=_needs, preview=_preview)
async def bash(
    ctx: Context,
    command: str,
    timeout: int | None = None,
    sandbox: bool = True,
    hosts: list[str] | None = None,
    folders: list[str] | None = None,
    run_in_background: bool = False,
) -> ToolResult:
    """Run a shell command in the workspace. The sandbox writes in shared folders, with undo, and
    reaches only `hosts`; sandbox=false asks the owner.

    Args:
        timeout: milliseconds
        folders: unshared ones to read or change
    """
    harmless = _is_confined(sandbox) or _changes_nothing(command)
    change = None if harmless else f"ran {shorten(command, 40)}"
    run = partial(execute, ctx, command, sandbox=sandbox, hosts=hosts or (), folders=folders or ())
    if run_in_background:
        known = ctx.runtime.service(Running).background
        if sum(not other.task.done() for other in known.values()) >= MAX_BACKGROUND:
            raise ToolError(f"{MAX_BACKGROUND} commands already run. Stop one with KillShell.")
        for old in [id for id, other in known.items() if other.task.done()][:-MAX_BACKGROUND]:
            del known[old]
        seconds = min((timeout or 0) / 1000 or BACKGROUND_SECONDS, BACKGROUND_SECONDS)
        id = new_id(3)
        output = Output()
        masks = {fd: ctx.runtime.secrets.stream() for fd in output.streams}
        task = ctx.runtime.spawn(run(seconds, output=output))
        known[id] = BackgroundCommand(ctx.session.id, task, output, masks)
        ctx.runtime.spawn(
            ctx.runtime.service(Running).report_failure(ctx.session, command, known[id])
        )
        text = (
            f'Started. Call BashOutput(bash_id="{id}") to read it, KillShell(shell_id) to stop it.'
        )
        return ToolResult(text, change=change, details={"id": id})
    seconds = min(timeout if timeout and timeout > 0 else DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS) / 1000
    done = await run(seconds)
    status = _status(done.code)
    if done.code is None:
        status = f"Timed out after {seconds:g} s. `timeout` is in milliseconds.\n"
    gap = "" if done.stdout[-1:] in ("", "\n") else "\n"
    return ToolResult(
        (status + done.stdout + gap + done.stderr).rstrip(),
        is_error=done.code != 0,
        # With hosts, the call's own line is that it cannot be undone.
        change=change or (None if hosts else done.change),
        outside=bool(done.stdout or done.stderr),
    )


def _own(ctx: Context, input: Json) -> list[Need]:
    return [Free("It concerns a command that this conversation started.")]


def _find(ctx: Context, id: str) -> BackgroundCommand:
    command = ctx.runtime.service(Running).background.get(id)
    if not command or command.session != ctx.session.id:
        raise ToolError(f"There is no command {id}. A restart of Yabby ends them all.")
    return command


def _report(command: BackgroundCommand) -> ToolResult:
    """What it has printed since the last look."""
    task = command.task
    text = ""
    for fd, stream in command.output.streams.items():
        # While it runs, the last character may be incomplete.
        size = len(stream if task.done() else stream.rstrip(bytes(range(0x80, 0x100))))
        text += command.masks[fd].feed(stream[:size].decode(errors="replace"))
        text += command.masks[fd].flush() if task.done() else ""
        del stream[:size]
    if not task.done():
        state = "Still running.\n"
    else:
        state = "Stopped.\n" if task.cancelled() else _status(task.result().code) or "Finished.\n"
    command.end_was_read = task.done()
    failed = task.done() and not task.cancelled() and task.result().code != 0
    return ToolResult(without_keys(state + text).rstrip(), is_error=failed, outside=bool(text))


@tool("BashOutput", question="Read this command's output?", effect="read", needs=_own, listed=False)
async def bash_output(ctx: Context, bash_id: str, wait: float = 0) -> ToolResult:
    """Read a background command's new output, after up to `wait` seconds for it to end."""
    command = _find(ctx, bash_id)
    await asyncio.wait([command.task], timeout=min(max(wait, 0.05), MAX_TIMEOUT_MS / 1000))
    return _report(command)


@tool(
    "KillShell",
    question="Stop this command?",
    effect="local",
    undo="needless",
    needs=_own,
    listed=False,
)
async def kill_shell(ctx: Context, shell_id: str) -> ToolResult:
    """Stop a background command."""
    command = _find(ctx, shell_id)
    command.task.cancel()
    await asyncio.wait([command.task])
    return _report(command)
