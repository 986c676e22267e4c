"""What a turn may not see when people other than the owner will read its result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from assistant.permissions import rules
from assistant.permissions.places import MEMORY, within
from assistant.store.journal import FAMILY

if TYPE_CHECKING:
    from assistant.runtime.session import Session

GRANT = "Recall"  # in a job's `allow`, it opens all of the owner's memory
REFUSAL = (
    "Others will read this job's result, so the owner's memory is closed to it, as are their mail, "
    f"calendars and jobs. In the job's file, the owner can open memory with `allow: [{GRANT}]`, "
    "and another tool by naming it there."
)
# These show the owner's accounts and jobs, in their results or their errors.
PRIVATE_TOOLS = (
    *("MailSearch", "MailRead", "MailFile", "MailDelete"),
    *("CalendarList", "CalendarFree", "CalendarChange"),
    "Schedule",
)
# Besides the prompt's memory files: the checklist, the daily notes, and the history of them all.
_PRIVATE = (*MEMORY, "HEARTBEAT.md", "memory", ".git")


def may_use_memory(session: Session) -> bool:
    """Whether only the owner reads its result, or they have granted it all the same."""
    if not _is_for_others(session):
        return True
    return any(rules.split(rule) == rules.split(GRANT) for rule in _grants(session))


def prompt_files(session: Session, names: Sequence[str]) -> Sequence[str]:
    """Those of the workspace's files that its prompt may hold."""
    if may_use_memory(session):
        return names
    closed = _closed_paths(session)
    root = session.runtime.workspace.root
    return [name for name in names if not within(root / name, closed)]


def deny_rules(session: Session) -> list[str]:
    """They hold for file tools, searches and commands as the owner's own deny rules do."""
    if not _is_for_others(session):
        return []
    grants = _grants(session)
    tools = [tool for tool in PRIVATE_TOOLS if not any(rules.names_tool(r, tool) for r in grants)]
    if may_use_memory(session):
        return tools
    paths = [*_closed_paths(session), *_kept_for_other_sessions(session)]
    return [*tools, GRANT, *(rules.for_path("Read", path) for path in paths)]


def _is_for_others(session: Session) -> bool:
    return any(member.stored_profile.audience == "others" for member in session.lineage)


def _grants(session: Session) -> list[str]:
    """Only the job's own file counts: not config.yaml, and not a subagent's."""
    return session.root.stored_profile.grants


def _closed_paths(session: Session) -> list[Path]:
    root = session.runtime.workspace.root
    searched = (folder for plugin in session.runtime.plugins for folder in plugin.private_folders())
    paths = [*(root / name for name in _PRIVATE), *(p for p in searched if not within(root, [p]))]
    granted = [
        rules.path_test(pattern, root, allowing=True)
        for name, pattern in map(rules.split, _grants(session))
        if name == "read" and pattern
    ]
    return [path for path in paths if not _is_granted(path, granted)]


def _is_granted(path: Path, granted: Sequence[Callable[[str], bool]]) -> bool:
    """A folder is opened only by a rule that covers whatever it may hold."""
    real = path.resolve()
    probe = real / "any" if real.is_dir() else real
    return any(covers(str(probe)) for covers in granted)


def _kept_for_other_sessions(session: Session) -> list[Path]:
    """Their attachments and long results."""
    runtime = session.runtime
    own = {str(id) for (id,) in runtime.db.run(f"{FAMILY} select id from family", session.root.id)}
    return [path for path in runtime.workspace.kept.glob("[!.]*") if path.name not in own]
