"""OpenClaw's tools in our words, since its skills and AGENTS.md files name them.

A call is translated before the gate, so rules and hooks see only the real tool.
"""

import os
import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from assistant.core.errors import ConfigError, ToolError
from assistant.core.messages import Json, ToolCall
from assistant.features.skills import patches
from assistant.files import read_owner_file
from assistant.permissions.gate import Gate
from assistant.runtime.session import Session

Parameters = dict[str, tuple[str, ...]]

_FILE: Parameters = {"file_path": ("path", "file_path")}
_READ: Parameters = _FILE | {"offset": ("offset", "from"), "limit": ("limit", "lines")}

# Their name: ours, and for each of our parameters their names for it.
_RENAMED: dict[str, tuple[str, Parameters]] = {
    "read": ("Read", _READ),
    "memory_get": ("Read", _READ),
    "view_image": ("Read", {"file_path": ("path", "image")}),
    "image": ("Read", {"file_path": ("path", "image")}),
    "pdf": ("Read", {"file_path": ("path", "pdf")}),
    "write": ("Write", _FILE | {"content": ("content",)}),
    "web_search": ("WebSearch", {"query": ("query",)}),
    "web_fetch": ("WebFetch", {"url": ("url",)}),
    "memory_search": ("Recall", {"query": ("query",)}),
    "sessions_search": ("Recall", {"query": ("query",)}),
    "sessions_spawn": ("Agent", {"prompt": ("task",), "subagent_type": ("agentId",)}),
    "Task": ("Agent", {"prompt": ("prompt",), "subagent_type": ("subagent_type",)}),
}

_INSTEAD = {
    "browser": "ToolSearch finds the browser's tools.",
    "session_status": "The time is at the head of each message, and Manual tells the set-up.",
    "heartbeat_respond": "Just answer, with HEARTBEAT_OK if there is nothing to say.",
    "ask_user": "Ask in your answer.",
    "skill_workshop": "Write skills/NAME/SKILL.md.",
}


def translate(session: Session, call: ToolCall) -> ToolCall | None:
    if call.name in _INSTEAD:
        raise ToolError(f"There is no {call.name} here. {_INSTEAD[call.name]}")
    try:
        if call.name in _RENAMED:
            name, parameters = _RENAMED[call.name]
            input = {ours: _first(call.input, *theirs) for ours, theirs in parameters.items()}
        elif call.name in _REWRITTEN:
            name, input = _REWRITTEN[call.name](call.input)
        elif call.name == "edit":
            name, input = _edit(call.input, partial(_read, session))
        elif call.name == "apply_patch":
            name, input = patches.patch(call.input["input"], partial(_read, session))
        else:
            return None
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        raise ToolError(f"Bad arguments for {call.name}: {error}") from None
    return ToolCall(call.id, name, {k: value for k, value in input.items() if value is not None})


def _read(session: Session, name: str) -> str:
    """This comes before the gate, so it opens only what may be read without asking."""
    gate, path = Gate(session), session.runtime.workspace.resolve(name)
    real = Path(os.path.realpath(path))
    if not (gate.places.is_readable(real) and gate.can_read(path) and real.is_file()):
        raise ToolError(f"Nothing was changed. {name} is no file in a shared folder: use Edit.")
    try:
        return read_owner_file(real)
    except ConfigError as error:
        raise ToolError(str(error)) from None


def _first(input: Json, *keys: str) -> Any:
    return next((input[key] for key in keys if input.get(key) is not None), None)


def _ls(input: Json) -> tuple[str, Json]:
    return "Glob", {"pattern": "*", "path": input.get("path")}


def _edit(input: Json, read: patches.Reader) -> tuple[str, Json]:
    path = _first(input, "path", "file_path")
    changes = [
        (_first(edit, "oldText", "old_string"), _first(edit, "newText", "new_string"))
        for edit in input.get("edits") or [input]
    ]
    if changes[1:]:
        return patches.edits(path, changes, read)
    return "Edit", {"file_path": path, "old_string": changes[0][0], "new_string": changes[0][1]}


def _exec(input: Json) -> tuple[str, Json]:
    if input.get("node") or input.get("host") == "node":
        raise ToolError("Commands run only on this machine.")
    folder = input.get("workdir")
    seconds = _first(input, "timeoutSeconds", "timeout")
    steps = [f"cd {shlex.quote(os.path.expanduser(folder))} || exit"] if folder else []
    steps += (f"export {shlex.quote(f'{k}={v}')}" for k, v in (input.get("env") or {}).items())
    return "Bash", {
        "command": "\n".join([*steps, input["command"]]),
        "timeout": int(float(seconds) * 1000) if seconds else None,
        "sandbox": False if input.get("elevated") is True else None,
        "run_in_background": input.get("background") or None,
    }


def _process(input: Json) -> tuple[str, Json]:
    if input["action"] in ("poll", "log"):
        wait = float(input.get("timeout") or 0) / 1000
        return "BashOutput", {"bash_id": input["sessionId"], "wait": wait}
    if input["action"] in ("kill", "remove"):
        return "KillShell", {"shell_id": input["sessionId"]}
    raise ToolError("A background command can only be polled or killed here.")


def _message(input: Json) -> tuple[str, Json]:
    if input.get("action", "send") != "send":
        raise ToolError("Messages can only be sent here.")
    channel = input.get("channel")
    target = _first(input, "target", "to")
    media = input.get("media")
    return "Message", {
        "text": _first(input, "message", "text") or "",
        "to": ":".join(str(part) for part in (channel, target) if part) or None,
        "files": [media] if media else None,
    }


def _cron(input: Json) -> tuple[str, Json]:
    action = input.get("action")
    job = input.get("job") or {}
    if action in ("list", "status"):
        return "Schedule", {"action": "list"}
    if action in ("remove", "run"):
        action = "try" if action == "run" else action
        return "Schedule", {"action": action, "name": _first(input, "jobId", "id", "name")}
    if action != "add" or job["payload"]["kind"] not in ("systemEvent", "agentTurn"):
        raise ToolError("Use Schedule for this.")
    when = job["schedule"]
    payload = job["payload"]
    return "Schedule", {
        "action": "add",
        "name": job.get("name"),
        "text": _first(payload, "message", "text"),
        "kind": "reminder" if payload["kind"] == "systemEvent" else "prompt",
        "cron": when.get("expr"),
        "timezone": when.get("tz") or ("UTC" if "at" in when else None),
        "every": f"{int(when['everyMs']) // 1000}s" if "everyMs" in when else None,
        "at": when.get("at"),
    }


_REWRITTEN: dict[str, Callable[[Json], tuple[str, Json]]] = {
    "ls": _ls,
    "exec": _exec,
    "bash": _exec,
    "process": _process,
    "message": _message,
    "cron": _cron,
    "automations": _cron,
}
