"""Approvals as chat messages."""

import json

from assistant.core.errors import YabbyError
from assistant.core.events import Answer
from assistant.core.text import shorten, visible
from assistant.rpc.approvals import (
    Card,
    Scope,
    always,
    asked,
    combined,
    grouped,
    offers_always,
    shares,
    to_answer,
)
from assistant.runtime import answers
from assistant.runtime.runtime import Runtime
from gateways.adapter import Buttons, Incoming
from gateways.markdown import BOLD, CODE, Text, TextRun
from gateways.routing import calls_of, queue_card, rows_showing, service

MAX_PREVIEW = 12_000  # characters
VERDICT_ROOM = 60  # of a message's limit, kept free for the line that an answer adds
CLOCK_SLACK = 5  # seconds by which a service's clock may be behind this machine's
_WHOLE_CARD = "+"
_FOR_SEVERAL = {"once": "Allow all", "deny": "Deny all"}
_CHOICES = {  # each one's button, and the word to type where there are none
    "once": ("Allow once", "yes"),
    "always": ("Always", "always"),
    "share": ("Share folder", "share"),
    "deny": ("Deny", "no"),
    "turn": ("This turn", "turn"),
    "each": ("One by one", "each"),
}
_ALLOWED: dict[Scope, str] = {
    "once": "Allowed",
    "always": "Always allowed",
    "share": "Allowed and shared",
    "turn": "Allowed for this turn",
}
TYPED = {word: choice for choice, (_, word) in _CHOICES.items()}
TYPED |= {"y": "once", "allow": "once", "n": "deny", "deny": "deny"}


def text(group: list[Card], typed: bool) -> Text:
    """Built from runs, not Markdown, so that nothing in the call can restyle or hide itself."""
    card = combined(group)
    offered = _offered(group)
    preview = visible(card["preview"][:MAX_PREVIEW])
    hidden = len(card["preview"]) - MAX_PREVIEW
    runs = [TextRun(visible(card["title"]), (BOLD,)), TextRun(visible(f"\n{card['reason']}\n"))]
    if preview.strip():
        runs += [TextRun(preview, (("pre", ""),)), TextRun("\n\n")]
    if hidden > 0:
        warning = (
            f"{hidden:,} more characters do not fit here, so it cannot be allowed from a chat. "
            "Read it in the terminal app or with `yabby approvals`.\n"
        )
        runs.append(TextRun(warning, (BOLD,)))
    if "always" in offered:
        runs.append(TextRun(visible(f"{always(card)}\n")))
    if "share" in offered:
        runs.append(TextRun(visible(f"{shares(card)}\n")))
    asker = f"Asked {asked(card)}. Reference: "
    runs += [TextRun(visible(asker)), TextRun(" ".join(own["id"] for own in group), (CODE,))]
    if typed:
        words = [_CHOICES[choice][1] for choice in offered]
        others = f"{', '.join(words[:-1])} or " if words[:-1] else ""
        runs.append(TextRun(f"\nReply {others}{words[-1]}."))
    return runs


def buttons(group: list[Card]) -> Buttons:
    labels = _FOR_SEVERAL if len(group) > 1 else {}
    ids = [card["id"] for card in group]
    return [(labels.get(own, _CHOICES[own][0]), _data(own, ids)) for own in _offered(group)]


def _data(choice: str, ids: list[str]) -> str:
    """What a button brings back."""
    return f"{choice}:{ids[0]}{_WHOLE_CARD if len(ids) > 1 else ''}"


def _fits(card: Card) -> bool:
    return len(card["preview"]) <= MAX_PREVIEW


def _offered(group: list[Card]) -> list[str]:
    """At most five, which is all that Discord puts in a row."""
    card = combined(group)
    several = len(group) > 1
    if not _fits(card):
        return ["deny", "each"] if several else ["deny"]
    applies = {
        "always": offers_always(card),
        "share": card["folders"],
        "turn": card["kind"] == "call" and not several,
        "each": several,
    }
    return [choice for choice in _CHOICES if applies.get(choice, True)]


def verdict(group: list[Card]) -> Text:
    """The last line, on what has been answered so far."""
    outcomes = [_outcome(card) for card in group]
    if not any(outcomes):
        return []
    if len(set(outcomes)) == 1:
        line = outcomes[0]
    else:
        numbers: dict[str, list[str]] = {}
        for number, card in enumerate(group, 1):
            given = card["answer"]
            state = _ALLOWED[given["scope"]].lower() if given and given["allow"] else card["state"]
            numbers.setdefault(state, []).append(str(number))
        states = (f"{state} {', '.join(own)}" for state, own in numbers.items())
        line = shorten("; ".join(states).capitalize(), VERDICT_ROOM - 10) + "."
    return [TextRun("\n"), TextRun(line, (BOLD,))]


def _outcome(card: Card) -> str:
    if given := card["answer"]:
        word = _ALLOWED[given["scope"]] if given["allow"] else "Denied"
        return f"{word} ({given['surface'][:12]})."
    return "" if card["state"] == "waiting" else "Withdrawn."


def answer(runtime: Runtime, surface: str, data: str) -> str:
    """Give the owner's answer, as a button's data has it. Returns what to say back."""
    choice, _, id = data.removesuffix(_WHOLE_CARD).partition(":")
    if choice not in _CHOICES:
        return "That is not one of the choices."
    scope = next((scope for scope in _ALLOWED if scope == choice), None)
    given = Answer(scope is not None, scope or "once", surface=surface)
    try:
        group = [runtime.approvals.card(id)]
        if data.endswith(_WHOLE_CARD):
            on_card = [runtime.approvals.card(other) for other in group[0]["together"]]
            group = next(own for own in grouped(on_card) if group[0] in own)
        if choice == "each":
            return _send_one_by_one(runtime, surface, group)
        if given.allow and not _fits(combined(group)):
            return (
                "It is too long to show here. Answer in the terminal app or with `yabby approve`."
            )
        for own, whole_card in to_answer(group):
            (answers.answer_card if whole_card else answers.answer)(runtime, own, given)
    except YabbyError as error:
        return str(error)
    return "Allowed." if given.allow else "Denied."


def _send_one_by_one(runtime: Runtime, surface: str, group: list[Card]) -> str:
    waiting = [card for card in group if card["state"] == "waiting"]
    for row in rows_showing(runtime, group[0]):
        if service(row["address"]) == surface:
            for card in waiting:
                queue_card(runtime, [card], row["address"], json.loads(row["body"])["origin"])
    return "Answer each on its own card." if waiting else "They were answered already."


def typed_answer(runtime: Runtime, address: str, parts: list[Incoming]) -> str | None:
    """The button that a typed yes or no stands for, if there can be no doubt.

    It is for the card replied to, or for the only one waiting in the chat if nothing has been said
    since. Any other yes is an answer to the model, and so is one that is forwarded or spoken.
    """
    message = parts[0]
    choice = TYPED.get(message.text.lower().strip(" .!\n"))
    if not choice or len(parts) > 1 or message.forwarded or message.files:
        return None
    shown = {
        row["id"]: row
        for card in runtime.approvals.waiting()
        for row in rows_showing(runtime, card)
        if row["address"] == address and row["state"] == "sent"
    }
    if message.replies_to:
        row = next((row for row in shown.values() if row["message"] == message.replies_to), None)
    else:
        # After an outage in either direction, a yes to something else may arrive after the card.
        is_older = 0 < message.sent < runtime.db.get(last_card_at(address), 0) - CLOCK_SLACK
        is_alone = len(shown) == 1 and not is_older
        row = shown.get(runtime.db.get(last_said(address))) if is_alone else None
    if not row:
        return None
    ids = calls_of(json.loads(row["body"]))
    return None if choice == "each" and len(ids) == 1 else _data(choice, ids)


def last_said(address: str) -> str:
    """The key for the row that was sent last. After quiet hours that is not the newest one."""
    return f"gateways.last_said.{address}"


def last_card_at(address: str) -> str:
    """The key for when the last card went out."""
    return f"gateways.last_card_at.{address}"
