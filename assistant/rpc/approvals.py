"""Requests for the owner's answer."""

from typing import Any, Literal, Protocol, TypedDict

from assistant import rpc
from assistant.core.text import subject_of

ApprovalState = Literal["waiting", "allowed", "denied", "cancelled"]
Scope = Literal["once", "turn", "always", "share"]


class GivenAnswer(TypedDict):
    allow: bool
    scope: Scope
    message: str
    input: dict[str, Any] | None
    surface: str


class Card(TypedDict):
    """All that a surface shows of an approval. `combined` makes one of several."""

    id: str
    session: str
    tool: str
    input: dict[str, Any]
    title: str  # a plain question, such as "Send this mail?"
    reason: str
    kind: str  # "call", or a feature's own
    asker: str  # such as "chat main" or "job briefing"
    preview: str  # the exact command, diff or message
    language: str  # how to highlight the preview
    rules: list[str]  # what "always" would save; none means that it is not offered
    saves: str  # the same in words, with what the rules would be held to
    folders: list[str]  # what "share" would open to reading and changing; none: it is not offered
    always_is_share: bool  # "always" would do just what "share" does, so only "share" is shown
    outside: bool  # whether outside text had been read
    together: list[str]  # the ids of all the calls on its card, its own among them
    needs_own_answer: bool  # a yes to the whole card leaves it waiting
    time: float
    state: ApprovalState
    answer: GivenAnswer | None


def offers_always(card: Card) -> bool:
    return bool(card["rules"]) and not card["always_is_share"]


def in_one_line(card: Card) -> str:
    """For a list, such as `Read this file? notes.md`."""
    return f"{card['title']} {subject_of(card['tool'], card['input'])}".rstrip()


def shares(card: Card) -> str:
    """What "share" would do, in the words of every surface."""
    return f"Share lets it read and change {' and '.join(card['folders'])}, with undo."


def grouped(cards: list[Card]) -> list[list[Card]]:
    """Those that one answer can settle, side by side."""
    groups: dict[tuple[str, ...], list[Card]] = {}
    for card in cards:
        key = [card["id"]] if card["needs_own_answer"] else card["together"]
        groups.setdefault(tuple(key), []).append(card)
    return list(groups.values())


def combined(group: list[Card]) -> Card:
    """Several calls as one question, under the first one's id."""
    first = group[0]
    if len(group) == 1:
        return first
    numbered = list(enumerate(group, 1))
    reasons: dict[str, list[str]] = {}
    for number, card in numbered:
        reasons.setdefault(card["reason"], []).append(str(number))
    lines = (f"{', '.join(numbers)}: {reason}" for reason, numbers in reasons.items())
    previews = (f"# {number}. {card['title']}\n{card['preview']}" for number, card in numbered)
    languages = {card["language"] for card in group}
    whole = first.copy()
    whole["tool"] = f"{len(group)} calls"
    whole["title"] = f"Do these {len(group)} things?"
    whole["input"] = {}
    whole["reason"] = "\n".join(lines)
    whole["preview"] = "\n\n".join(previews)
    whole["language"] = first["language"] if len(languages) == 1 else "text"
    whole["rules"] = list(dict.fromkeys(rule for card in group for rule in card["rules"]))
    whole["saves"] = "; ".join(dict.fromkeys(card["saves"] for card in group if card["rules"]))
    whole["folders"] = list(dict.fromkeys(folder for card in group for folder in card["folders"]))
    whole["always_is_share"] = all(card["always_is_share"] for card in group if card["rules"])
    return whole


def commands_for(group: list[Card], program: str = "yabby ") -> dict[str, str]:
    """Each command that answers this card, with what it does. In a chat, `program` is a slash."""
    card = combined(group)
    several = len(group) > 1
    approve = f"{program}approve {card['id']}{' --all' if several else ''}"
    commands = {approve: f"Allow {f'all {len(group)}' if several else 'it'} once."}
    if card["kind"] == "call" and card["rules"]:
        commands[f"{approve} --turn"] = "Allow its like too, until this turn ends."
    if offers_always(card):
        commands[f"{approve} --always"] = f"Always would save: {card['saves']}"
    if card["folders"]:
        commands[f"{approve} --share"] = shares(card)
    if several:
        commands[f"{program}approve ID"] = "Allow one of them."
        return commands | {f"{program}deny ID": "Deny one of them."}
    return commands | {f"{program}deny {card['id']}": "Deny it."}


def how_to_answer(cards: list[Card]) -> str:
    """The commands for the first question that waits, in one line."""
    *others, last = (f"`{command}`" for command in commands_for(grouped(cards)[0]))
    return f"{', '.join(others)} or {last}"


class Answered(TypedDict):
    session: str | None  # the one to follow, if a turn goes on
    after: int  # the event from which to follow it


@rpc.group("approvals")
class ApprovalsApi(Protocol):
    async def list_(self, session: str | None = None) -> list[Card]:
        """Those that wait, oldest first: all, or those of a session and all that work for it."""

    async def answer(
        self,
        id: str,
        allow: bool,
        scope: Scope = "once",
        message: str = "",
        input: dict[str, Any] | None = None,
        surface: str = "cli",
        whole_card: bool = False,
    ) -> Answered:
        """The first answer wins. `input` is the call as the owner edited it.

        With `whole_card`, it is for each call on that card that needs no answer of its own.
        """
