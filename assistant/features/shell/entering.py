"""A command that enters an unshared folder needs it, whether or not its call says so."""

import os
import re

from assistant.core.errors import ToolError
from assistant.core.messages import ToolCall
from assistant.permissions import folders, sandbox, sharing
from assistant.permissions.gate import Gate
from assistant.permissions.places import within
from assistant.permissions.shell.parser import parse
from assistant.runtime.session import Session

_CD = re.compile(r"\bcd\s")
_IN_FULL = ("/", "~/", "$HOME/", "${HOME}/")


def unnamed_folders(session: Session, call: ToolCall) -> list[str]:
    """What a Bash call without `folders` should have there. The gate judges them as any others."""
    command = call.input.get("command")
    if call.input.get("folders") or call.input.get("sandbox") not in (True, None):
        return []
    if asked := session.conversation.approvals.get(call.id):
        if asked.answer and asked.answer.input is not None:
            return []  # the owner has rewritten the call
        # As on its card, though the answer may have opened them since.
        return list(asked.approval.call.input.get("folders") or ())
    if not (isinstance(command, str) and _CD.search(command)) or sandbox.problem():
        return []
    gate = Gate(session)
    gate.places.ruled = sharing.opened_by_rules(gate)
    return [name for name in _entered(command) if _can_be_offered(session, gate, name)]


def _entered(command: str) -> list[str]:
    """The folders that follow a `cd`, if they are spelt in full."""
    names = (
        word.text if word.literal else re.sub(r"['\"]", "", word.text)
        for part in parse(command).parts
        if part.texts[:1] == ["cd"]
        for word in part.words[1:2]
    )
    return list(dict.fromkeys(name for name in names if name.startswith(_IN_FULL)))


def _can_be_offered(session: Session, gate: Gate, name: str) -> bool:
    path = session.runtime.workspace.resolve(name)
    if not os.path.isdir(path):
        return False
    try:
        lendable = sharing.lendable(session.runtime, [path])
    except ToolError:
        return False
    places = gate.places
    return any(
        within(folder, [folders.home()])
        and not places.is_readable(folder)
        and places.folder_of(folder)
        for folder in lendable
    )
