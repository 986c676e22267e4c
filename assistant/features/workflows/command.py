"""A `run` command. The gate, the hooks and the owner see a Bash call; it also gets its inputs."""

from contextvars import ContextVar
from typing import Any

from assistant.core.messages import Json, ToolResult
from assistant.core.text import shorten
from assistant.core.tools import Tool
from assistant.features.shell import tools as shell
from assistant.features.workflows.spec import Node
from assistant.processes import MAX_OUTPUT
from assistant.runtime.toolbox import Context

DEFAULT_SECONDS = 600
STDIN: ContextVar[str] = ContextVar("stdin")  # not in the call, which a hook may rewrite


def arguments(node: Node, command: str, key: str) -> Json:
    return {
        "command": command,
        "sandbox": node.sandbox,
        "timeout": round((node.timeout or DEFAULT_SECONDS) * 1000),
        "description": f"workflow node {key}",  # two items' calls are not repeats of each other
    } | ({"hosts": node.hosts} if node.hosts else {})


async def _run(ctx: Context, **input: Any) -> ToolResult:
    own = shell.bash.arguments(input)
    seconds = own["timeout"] / 1000
    stdin = STDIN.get().encode(errors="replace")
    hosts = own["hosts"] or ()
    done = await shell.execute(ctx, own["command"], seconds, own["sandbox"], hosts, stdin)
    if done.code is None:
        return ToolResult(f"it passed its time limit of {seconds:g} s.", is_error=True)
    if len(done.stdout.encode()) >= MAX_OUTPUT:
        return ToolResult(f"its output passed the limit of {MAX_OUTPUT >> 20} MB.", is_error=True)
    said = (done.stdout + done.stderr if done.code else done.stderr).strip()
    return ToolResult(
        f"Exit code {done.code}\n{said}".strip(),
        is_error=done.code != 0,
        details={"finished": {"code": done.code, "stdout": done.stdout}},
        change=None if own["sandbox"] else f"ran {shorten(own['command'], 40)}",
        outside=bool(done.stdout or done.stderr),
    )


def _needs(ctx: Context, input: Json) -> Any:
    assert shell.bash.needs
    return shell.bash.needs(ctx, shell.bash.arguments(input))


def _preview(ctx: Context, input: Json) -> tuple[str, str]:
    return f"{input['command']}\n# standard input: {STDIN.get()}", "bash"


BASH = Tool(
    _run,
    "Bash",
    question="Run this command?",
    effect=shell.bash.effect,
    undo=shell.bash.undo,
    needs=_needs,
    preview=_preview,
    schema={},
)
