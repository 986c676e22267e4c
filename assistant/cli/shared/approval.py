"""Showing a call that waits, and taking the owner's answer at a terminal."""

import select
import sys

from assistant.cli.shared.output import remark
from assistant.core.errors import YabbyError
from assistant.daemon.client import Client
from assistant.rpc.approvals import (
    ApprovalsApi,
    Card,
    Scope,
    always,
    as_item,
    asked,
    combined,
    commands_for,
    grouped,
    offers_always,
    shares,
    to_answer,
)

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


def describe(cards: list[Card]) -> str:
    """Each question, with the commands that answer it."""
    return "\n\n".join(map(_with_commands, grouped(cards)))


def _with_commands(group: list[Card]) -> str:
    commands = commands_for(group)
    width = max(map(len, commands))
    choices = (f"  {command:{width}}  {meaning}" for command, meaning in commands.items())
    return "\n".join([_question(group), "To answer, run one of these:", *choices])


def _question(group: list[Card]) -> str:
    whole = combined(group)
    head = f"{whole['title']} Asked {asked(whole)}"
    reasons = [f"  {line}" for line in whole["reason"].split("\n")]
    if len(group) == 1:
        return "\n".join([f"{head} (id {whole['id']}).", *reasons, *_exact(whole, "    ")])
    lines = [f"{head}.", *reasons]
    for number, card in enumerate(group, 1):
        lines += [f"  {as_item(number, card)} (id {card['id']})", *_exact(card, "       ")]
    return "\n".join(lines)


def _exact(card: Card, indent: str) -> list[str]:
    return [f"{indent}{line}" for line in card["preview"].removesuffix("\n").split("\n")]


def ask_at_terminal(client: Client, cards: list[Card]) -> bool:
    """Returns whether they were answered, here or elsewhere. Ctrl-D leaves the rest waiting."""
    return all(_ask(client, group) for group in grouped(cards))


def _ask(client: Client, group: list[Card]) -> bool:
    import termios

    card = combined(group)
    several = len(group) > 1
    ids = {own["id"] for own in group}

    def is_open() -> bool:
        return any(other["id"] in ids for other in client.call(ApprovalsApi.list_))

    if not is_open():
        return True
    remark(_question(group))
    if offers_always(card):
        remark(f"  {always(card)}")
    if card["folders"]:
        remark(f"  {shares(card)}")
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed ahead is not an answer
    wider = "[t] for this turn, " if card["kind"] == "call" and not card["needs_own_answer"] else ""
    wider += "[a] always, " if offers_always(card) else ""
    wider += "[s] share, " if card["folders"] else ""
    choices = f"[y] allow once, {wider}[n] deny"
    if several:
        choices = f"[y] allow all, [o] one by one, {wider}[n] deny all"
    while is_open():
        print(f"{choices}, or say why not: ", end="", file=sys.stderr)
        sys.stderr.flush()
        while not select.select([sys.stdin], [], [], POLL_SECONDS)[0]:
            if not is_open():
                remark("answered elsewhere")
                return True
        if not (line := sys.stdin.readline()):
            remark("")
            return False
        typed = line.strip()
        if several and typed.lower() == "o":
            return all(_ask(client, [own]) for own in group)
        if typed:
            scope = _SCOPES.get(typed.lower())
            why = "" if scope or typed.lower() in ("n", "no") else typed
            try:
                for id, whole in to_answer(group):
                    given = bool(scope), scope or "once", why
                    client.call(ApprovalsApi.answer, id, *given, whole_card=whole)
            except YabbyError as error:
                remark(f"yabby: {error}")
    return True
