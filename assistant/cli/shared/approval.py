"""Showing a call that waits, and taking the owner's answer at a terminal."""

import select
import sys

from assistant.cli.shared.output import remark
from assistant.core.errors import YabbyError
from assistant.daemon.client import Client
from assistant.rpc.approvals import ApprovalsApi, Card, Scope, shares

POLL_SECONDS = 0.5  # between checks of whether another surface has answered
_SCOPES: dict[str, Scope] = {
    "y": "once",
    "yes": "once",
    "t": "turn",
    "a": "always",
    "always": "always",
    "s": "share",
    "share": "share",
}


def describe(card: Card) -> str:
    lines = [f"{card['id']}  {card['asker']} asks: {card['tool']}. {card['reason']}"]
    lines += (f"    {line}" for line in card["preview"].split("\n"))
    if card["outside"]:
        lines.append("  It has read outside text.")
    if card["rules"]:
        lines.append(f"  Always would save: {card['saves']}")
    if card["folders"]:
        lines.append(f"  {shares(card)}")
    return "\n".join(lines)


def ask_at_terminal(client: Client, card: Card) -> bool:
    """Returns whether it was answered, here or elsewhere. Ctrl-D leaves it waiting."""
    import termios

    def is_open() -> bool:
        return any(other["id"] == card["id"] for other in client.call(ApprovalsApi.list_))

    remark(describe(card))
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed ahead is not an answer
    wider = "[t] for this turn, " if card["kind"] == "call" else ""
    wider += "[a] always, " if card["rules"] else ""
    wider += "[s] share, " if card["folders"] else ""
    while is_open():
        print(f"[y] allow once, {wider}[n] deny, or say why not: ", end="", file=sys.stderr)
        sys.stderr.flush()
        while not select.select([sys.stdin], [], [], POLL_SECONDS)[0]:
            if not is_open():
                remark("answered elsewhere")
                return True
        if not (line := sys.stdin.readline()):
            remark("")
            return False
        if typed := line.strip():
            scope = _SCOPES.get(typed.lower())
            why = "" if scope or typed.lower() in ("n", "no") else typed
            try:
                client.call(ApprovalsApi.answer, card["id"], bool(scope), scope or "once", why)
            except YabbyError as error:
                remark(f"yabby: {error}")
    return True
