"""What a rule that "always" would save allows, in plain words."""

import re
from collections.abc import Sequence


def allowed_by(rule: str, uses: Sequence[str] = (), may_lapse: bool = False) -> str:
    """Follows "it may". `uses` are those that it is bound to; the rule itself comes last."""
    name, _, rest = rule.partition("(")
    pattern = rest.removesuffix(")")
    if name == "Bash" and pattern:
        words = _command(pattern, uses, may_lapse)
    elif name == "WebFetch" and pattern:
        words = _site(pattern.removeprefix("domain:"), uses)
    else:
        words = _unbound(name, pattern)
    return f"{words} [{rule}]"


def _calendar(name: str) -> str:
    """For `account` or `account/calendar`."""
    account, _, calendar = name.partition("/")
    if calendar:
        return f'your calendar "{calendar}" (account "{account}")'
    return f'the calendar of your account "{account}"'


def _command(pattern: str, uses: Sequence[str], may_lapse: bool) -> str:
    command = pattern.removesuffix(":*").replace(r"\*", "*")
    any_arguments = " (with any arguments)" if pattern.endswith(":*") else ""
    words = f'run "{command}"{any_arguments} with all your access'
    if uses:
        words += f", only {' and '.join(uses)}"
    return f"{words}, until the model changes code there" if may_lapse else words


def _site(host: str, uses: Sequence[str]) -> str:
    ways = (
        use.replace("for commands", f"let commands send anything to {host}", 1)
        if use.startswith("for commands")
        else use.replace("to read", f"read any page of {host}", 1)
        for use in uses
    )
    return " and ".join(ways) or f"reach {host}"


def _unbound(name: str, pattern: str) -> str:
    match name, bool(pattern):
        case "Bash", False:
            return "run any command with all your access"
        case "Calendar", True:
            return f"add, move, change and delete events with no guests in {_calendar(pattern)}"
        case "MailSend", True:
            return f"write and send mail to {pattern.removeprefix('to:')}"
        case "Install", False:
            return "download and install any Python or npm package, for the sandbox only"
        case "Read", True:
            return f"read {_path(pattern)}"
        case "Edit" | "Write", True:
            return f"change {_path(pattern)}"
        case "Agent", True:
            return f"send anything to the remote agent {pattern}"
        case _, True if name.startswith("mcp__"):
            return f"use the browser on {pattern}, which includes typing and sending forms"
        case _, True:
            return f"use the tool {name} for {pattern}"
    server, _, tool = name.removeprefix("mcp__").partition("__")
    return f"use the tool {f'{tool} of {server}' if tool else name} in any way"


def _path(pattern: str) -> str:
    path = re.sub(r"\\(.)", r"\1", pattern.removeprefix("/").removesuffix("/**"))
    return f"everything in {path}" if pattern.endswith("/**") else f"the file {path}"
