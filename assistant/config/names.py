"""Whether what the settings name is there: a guard for a tool that does not exist holds nothing."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Protocol, runtime_checkable

from assistant.config import forms
from assistant.config.document import TypedValue
from assistant.config.permissions import CALL_EVENTS, MATCHER, HookGroup, matcher_names
from assistant.config.rule_syntax import tool_of
from assistant.config.schema import Config
from assistant.core.errors import ConfigError
from assistant.core.tools import Tool
from assistant.manifest import loaded

_SHARING = ("permissions", "memory", "skills")  # the sections whose folders must exist
# Most guards name one of these, which spares loading every tool at start-up.
_USUAL = ("Read", "Edit", "Write", "Bash", "Glob", "Grep", "WebFetch", "WebSearch", "Agent")
# Settings that were copied from Claude Code may name its tools.
_CLAUDE_CODES = (
    *("Task", "MultiEdit", "NotebookEdit", "NotebookRead", "TodoWrite", "TodoRead", "LS", "LSP"),
    *("AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "SlashCommand", "PowerShell", "Monitor"),
    *("TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop", "TaskUpdate", "SendMessage"),
    *("CronCreate", "CronDelete", "CronList", "EnterWorktree", "ExitWorktree"),
    *("KillBash", "ListMcpResourcesTool", "ReadMcpResourceTool", "MCPSearch", "RemoteTrigger"),
    *("TeamCreate", "TeamDelete", "ScheduleWakeup", "PushNotification"),
)


def _all_tools() -> list[str]:
    ours = [tool.name for feature in loaded() for tool in feature.instances("tools", Tool)]
    return [*ours, *_CLAUDE_CODES]


@runtime_checkable
class ToolSource(Protocol):
    """A top-level section that may add tools whose names are known only once they load."""

    def adds_tools(self) -> bool: ...


def _adds_tools(config: Config) -> bool:
    values = (getattr(config, key) for key in config.__struct_fields__)
    return any(isinstance(value, ToolSource) and value.adds_tools() for value in values)


def check_guards(config: Config, servers: list[str], entered: Iterable[TypedValue]) -> None:
    """Raises ConfigError for a rule or a hook's matcher that names no tool."""
    for entry in entered:
        if entry.form is forms.GUARD:
            if tool_of(entry.value).lower() != "calendar":  # a rule for the tools that change one
                _check_tool(tool_of(entry.value), entry, config, servers)
        elif entry.form is MATCHER and entry.where.split(".")[1] in CALL_EVENTS:
            _check_matcher(entry, config, servers)


def _check_matcher(entry: TypedValue, config: Config, servers: list[str]) -> None:
    if (names := matcher_names(entry.value)) is not None:
        for name in names:
            _check_tool(name, entry, config, servers)
        return
    matches = HookGroup(matcher=entry.value).matches
    if any(map(matches, _USUAL)) or "__" in entry.value or _adds_tools(config):
        return
    if not any(map(matches, _all_tools())) and not matches("mcp__server__tool"):
        problem = f"`{entry.value}` matches no tool, so its hooks would never run"
        raise ConfigError(f"{entry.place}: {problem}. Write names, such as Bash|Write.")


def _check_tool(name: str, entry: TypedValue, config: Config, servers: list[str]) -> None:
    def among(tools: Iterable[str]) -> bool:
        return any(fnmatchcase(tool.lower(), name.lower()) for tool in tools)

    if among(_USUAL) or (name.startswith("*") and servers):
        return
    from difflib import get_close_matches

    if name.lower().startswith(("mcp__", "mcp*")):
        if not _absent_server(name, servers):
            return
        prefixes = [f"mcp__{server}" for server in servers]
        near = get_close_matches("__".join(name.split("__")[:2]), prefixes, 1, 0.88)
        if not near:  # a server that is not there has no tools to guard
            return
    elif among(_all_tools()):
        return
    else:
        near = get_close_matches(name[:100].capitalize(), _all_tools(), 1, 0.75)
        if _adds_tools(config) and not near:  # their names are known only once they run
            return
    hint = f"Did you mean {near[0]}?" if near else f"For a command, write Bash({name[:100]}:*)."
    raise ConfigError(f"{entry.place}: `{name[:100]}` names no tool, so it guards nothing. {hint}")


def _absent_server(name: str, servers: list[str]) -> bool:
    prefix, _, rest = name.lower().partition("__")
    wanted = rest.partition("__")[0]
    lowered = (server.lower() for server in servers)
    spellings = [form for own in lowered for form in (own, own.replace(".", "_").replace(" ", "_"))]
    return prefix == "mcp" and not any(fnmatchcase(server, wanted) for server in spellings)


def _is_job(name: str, jobs: Path) -> bool:
    return name == "heartbeat" or (jobs / f"{name}.md").exists()


def idle(
    servers: list[str], entered: Iterable[TypedValue], workspace: Path, jobs: Path
) -> Iterator[str]:
    """What has no effect for now, since the folder, server or job that it names is not there."""
    for entry in entered:
        if entry.form is forms.FOLDER and entry.where.lower().startswith(_SHARING):
            folder = workspace / Path(entry.value.removesuffix("/**")).expanduser()
            if not folder.exists():
                yield f"{entry.place}: there is no folder {folder}."
        elif entry.form is forms.GUARD and _absent_server(tool_of(entry.value), servers):
            yield f"{entry.place}: `{entry.value}` names no server under mcpServers."
        elif entry.form is forms.JOB_NAME and not _is_job(entry.value, jobs):
            yield f"{entry.place}: there is no job {entry.value}, so this caps nothing."
