"""How this installation stands now: its set-up, spending, faults, questions and changes."""

from datetime import datetime

from assistant.changes.files import Files
from assistant.changes.store import Change, ChangeStore
from assistant.changes.versions import deleted_by
from assistant.core.messages import ToolResult
from assistant.core.text import headline, valid_unicode
from assistant.features.cost.methods import CostMethods
from assistant.features.cost.report_text import report_lines
from assistant.features.cost.spending import Spending
from assistant.permissions.gate import Gate
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from assistant.version import __version__

MAX_LISTED = 30  # lines of one list
MAX_NAMED = 5  # of the files that one change deleted


async def status(session: Session) -> ToolResult:
    runtime = session.runtime
    spending = await runtime.service(CostMethods).report(days=7, limit=3)
    # These quote servers, files and calls, so they count as outside text.
    quoting = {
        "Broken": _health(runtime, ok=False),
        "Waiting for the owner's answer": _waiting(runtime),
        "Changed today, newest first": _changed_today(session),
    }
    paragraphs = [
        "\n".join([*_setup(session), *_health(runtime, ok=True)]),
        "\n".join(["Spent on models", *filter(None, report_lines(spending))]),
        *(_list(title, lines) for title, lines in quoting.items()),
    ]
    return ToolResult("\n\n".join(paragraphs), outside=any(quoting.values()))


def _setup(session: Session) -> list[str]:
    runtime = session.runtime
    permissions = runtime.config.permissions
    chats = [service for plugin in runtime.plugins for service in plugin.chat_services()]
    return [
        f"Yabby {__version__}, {'with' if runtime.is_daemon else 'without'} a daemon",
        f"Settings: {runtime.home.config}",
        f"Model: {session.model}",
        f"Time zone: {runtime.settings.zone}",
        f"Permission mode: {session.mode}",
        f"Also readable: {permissions.directories}; writable: {permissions.writable}",
        f"Rules: allow {permissions.allow}; ask {permissions.ask}; deny {permissions.deny}",
        'Only the owner can take one back: `yabby permissions revoke allow "RULE"`, or in the app',
        f"Chat services: {chats}",
        *(fact for plugin in runtime.plugins for fact in plugin.setup_facts()),
    ]


def _health(runtime: Runtime, ok: bool) -> list[str]:
    rows = (row for row in runtime.health() if row["ok"] == ok)
    return [f"{row['kind']} {row['name']}: {row['detail']}" for row in rows]


def _waiting(runtime: Runtime) -> list[str]:
    return [
        f"{card['id']} {card['asker']}: {headline(card['tool'], card['input'])}"
        for card in runtime.approvals.waiting()
    ]


def _changed_today(session: Session) -> list[str]:
    runtime = session.runtime
    midnight = runtime.service(Spending).midnight()
    return [
        f"{datetime.fromtimestamp(change.time, midnight.tzinfo):%H:%M} {change.label}"
        + (" (undone)" if change.undone else _deleted_names(session, change))
        for change in runtime.service(ChangeStore).newest(None, MAX_LISTED + 1)
        if change.time >= midnight.timestamp()
    ]


def _deleted_names(session: Session, change: Change) -> str:
    """Those that its label only counts."""
    deleted = deleted_by(session.runtime.service(Files), change)
    if all(session.runtime.workspace.show(path) in change.label for path in deleted):
        return ""
    gate = Gate(session)
    names = ", ".join(path.name for path in deleted[:MAX_NAMED] if gate.is_open(path))
    more = " and more" if deleted[MAX_NAMED:] else ""
    return valid_unicode(f" (gone: {names}{more})") if names else ""


def _list(title: str, lines: list[str]) -> str:
    if not lines:
        return f"{title}: nothing"
    listed = [f"- {line}" for line in lines[:MAX_LISTED]]
    more = ["- and more"] if len(lines) > MAX_LISTED else []
    return "\n".join([f"{title}:", *listed, *more])
