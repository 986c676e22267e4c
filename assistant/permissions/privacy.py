"""What a turn may not see when people other than the owner will read its result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from assistant.permissions import rules
from assistant.permissions.caller import Caller
from assistant.permissions.places import MEMORY, within

GRANT = "Recall"  # in a job's `allow`, it opens all of the owner's memory
REFUSAL = (
    "Others will read this job's result, so memory is closed to it, as are mail, calendars and "
    f"jobs. In the job's file, `allow: [{GRANT}]` opens memory, and naming another tool there "
    "opens that tool."
)
# These show the owner's accounts and jobs, in their results or their errors.
PRIVATE_TOOLS = (
    *("MailSearch", "MailRead", "MailFile", "MailDelete", "MailAddress", "MailRsvp"),
    *("CalendarList", "CalendarFree", "CalendarChange"),
    "Schedule",
)
# Besides the prompt's memory files: the checklist, the daily notes, and the history of them all.
_PRIVATE = (*MEMORY, "HEARTBEAT.md", "memory", ".git")


def may_use_memory(caller: Caller) -> bool:
    """Whether only the owner reads its result, or they have granted it all the same."""
    if not is_for_others(caller):
        return True
    return any(rules.split(rule) == rules.split(GRANT) for rule in _grants(caller))


def prompt_files(caller: Caller, names: Sequence[str]) -> Sequence[str]:
    """Those of the workspace's files that its prompt may hold."""
    if may_use_memory(caller):
        return names
    closed = _closed_paths(caller)
    root = caller.runtime.workspace.root
    return [name for name in names if not within(root / name, closed)]


def deny_rules(caller: Caller) -> list[str]:
    """They hold for file tools, searches and commands as the owner's own deny rules do."""
    if not is_for_others(caller):
        return []
    grants = _grants(caller)
    tools = [tool for tool in PRIVATE_TOOLS if not any(rules.names_tool(r, tool) for r in grants)]
    if may_use_memory(caller):
        return tools
    paths = [*_closed_paths(caller), *_kept_for_other_sessions(caller)]
    return [*tools, GRANT, *(rules.for_path("Read", path) for path in paths)]


def is_for_others(caller: Caller) -> bool:
    return any(member.stored_profile.audience == "others" for member in caller.lineage)


def _grants(caller: Caller) -> list[str]:
    """Only the job's own file counts: not config.yaml, and not a subagent's."""
    return caller.lineage[-1].stored_profile.grants


def _closed_paths(caller: Caller) -> list[Path]:
    root = caller.runtime.workspace.root
    searched = (folder for plugin in caller.runtime.plugins for folder in plugin.private_folders())
    paths = [*(root / name for name in _PRIVATE), *(p for p in searched if not within(root, [p]))]
    granted = [
        rules.path_test(pattern, root, allowing=True)
        for name, pattern in map(rules.split, _grants(caller))
        if name == "read" and pattern
    ]
    return [path for path in paths if not _is_granted(path, granted)]


def _is_granted(path: Path, granted: Sequence[Callable[[str], bool]]) -> bool:
    """A folder is opened only by a rule that covers whatever it may hold."""
    real = path.resolve()
    probe = real / "any" if real.is_dir() else real
    return any(covers(str(probe)) for covers in granted)


def _kept_for_other_sessions(caller: Caller) -> list[Path]:
    """Their attachments and long results."""
    runtime = caller.runtime
    own = {str(id) for id in runtime.gate_state.decisions.family(caller.lineage[-1].id)}
    return [path for path in runtime.workspace.kept.glob("[!.]*") if path.name not in own]
