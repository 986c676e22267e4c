"""Approvals as chat messages."""

from assistant.core.errors import YabbyError
from assistant.core.events import Answer
from assistant.core.text import visible
from assistant.rpc.approvals import Card, Scope, shares
from assistant.runtime import answers
from assistant.runtime.runtime import Runtime
from gateways.adapter import Buttons
from gateways.markdown import BOLD, CODE, Text, TextRun
from gateways.routing import card_key

MAX_PREVIEW = 12_000  # characters
VERDICT_ROOM = 60  # of a message's limit, kept free for the line that an answer adds
_CHOICES = {  # each one's button, and the word to type where there are none
    "once": ("Allow once", "yes"),
    "always": ("Always", "always"),
    "share": ("Share folder", "share"),
    "deny": ("Deny", "no"),
    "turn": ("This turn", "turn"),
}
_ALLOWED: dict[Scope, str] = {
    "once": "Allowed",
    "always": "Always allowed",
    "share": "Allowed and shared",
    "turn": "Allowed for this turn",
}
TYPED = {word: choice for choice, (_, word) in _CHOICES.items()}
TYPED |= {"y": "once", "allow": "once", "n": "deny", "deny": "deny"}


def text(card: Card, typed: bool) -> Text:
    """Built from runs, not Markdown, so that nothing in the call can restyle or hide itself."""
    preview = visible(card["preview"][:MAX_PREVIEW])
    hidden = len(card["preview"]) - MAX_PREVIEW
    title = f"Allow {card['tool']}?" if card["kind"] == "call" else "Do you approve?"
    runs = [TextRun(visible(title), (BOLD,)), TextRun(visible(f"\n{card['reason']}\n"))]
    if preview.strip():
        runs += [TextRun(preview, (("pre", ""),)), TextRun("\n")]
    if hidden > 0:
        warning = (
            f"{hidden:,} more characters do not fit here, so it cannot be allowed from a chat. "
            "Read it in the terminal app or with `yabby approvals`.\n"
        )
        runs.append(TextRun(warning, (BOLD,)))
    if card["outside"]:
        runs.append(TextRun("This conversation has read text that you did not write.\n"))
    if "always" in _offered(card):
        runs += [TextRun("Always saves "), TextRun(visible(card["saves"]), (CODE,)), TextRun("\n")]
    if "share" in _offered(card):
        runs.append(TextRun(visible(f"{shares(card)}\n")))
    runs += [TextRun(visible(f"Asked by {card['asker']}, id ")), TextRun(card["id"], (CODE,))]
    if typed:
        words = [_CHOICES[choice][1] for choice in _offered(card)]
        others = f"{', '.join(words[:-1])} or " if words[:-1] else ""
        runs.append(TextRun(f"\nReply {others}{words[-1]}."))
    return runs


def buttons(card: Card) -> Buttons:
    return [(_CHOICES[choice][0], f"{choice}:{card['id']}") for choice in _offered(card)]


def _fits(card: Card) -> bool:
    return len(card["preview"]) <= MAX_PREVIEW


def _offered(card: Card) -> list[str]:
    if not _fits(card):
        return ["deny"]
    applies = {"always": card["rules"], "share": card["folders"], "turn": card["kind"] == "call"}
    return [choice for choice in _CHOICES if applies.get(choice, True)]


def verdict(card: Card) -> Text:
    given = card["answer"]
    if not given:
        return [TextRun("\n"), TextRun("Withdrawn.", (BOLD,))]
    word = _ALLOWED[given["scope"]] if given["allow"] else "Denied"
    return [TextRun("\n"), TextRun(f"{word} ({given['surface'][:12]}).", (BOLD,))]


def answer(runtime: Runtime, surface: str, data: str) -> str:
    """Give the owner's answer, as a button's data has it. Returns what to say back."""
    choice, _, id = data.partition(":")
    if choice not in _CHOICES:
        return "That is not one of the choices."
    scope = next((scope for scope in _ALLOWED if scope == choice), None)
    given = Answer(scope is not None, scope or "once", surface=surface)
    try:
        if given.allow and not _fits(runtime.approvals.card(id)):
            return (
                "It is too long to show here. Answer in the terminal app or with `yabby approve`."
            )
        answers.answer(runtime, id, given)
    except YabbyError as error:
        return str(error)
    return "Allowed." if given.allow else "Denied."


def approval_answered(runtime: Runtime, address: str, replies_to: str, typed: bool) -> str | None:
    """The approval that a typed yes or no is for, if there can be no doubt.

    That is the card replied to or, where there are no buttons, the only one waiting in the chat
    if nothing has been said since. Any other yes is an answer to the model.
    """
    shown = {
        card["id"]: row
        for card in runtime.approvals.waiting()
        for row in runtime.outbox.keyed(card_key(card["id"]))
        if row["address"] == address and row["state"] == "sent"
    }
    if replies_to:
        return next((id for id, row in shown.items() if row["message"] == replies_to), None)
    if typed and len(shown) == 1:
        [(id, row)] = shown.items()
        if row["id"] == runtime.db.get(last_said(address)):
            return id
    return None


def last_said(address: str) -> str:
    """The key for the row that was sent last. After quiet hours that is not the newest one."""
    return f"gateways.last_said.{address}"
