"""Requests for the owner's answer."""

from collections.abc import Iterable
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


class Allowance(TypedDict):
    """One thing that "always" would allow."""

    words: str  # such as "read everything in ~/Documents"
    folder: str  # empty unless it is a folder to share
    changes: bool  # whether that folder may be changed too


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
    allows: list[Allowance]  # the same in words, with what the rules would be held to
    saves: str  # those words in one line
    job: str  # the job for which alone "always" would hold, if it would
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


def in_words(allows: list[Allowance]) -> str:
    return "; ".join(own["words"] for own in allows)


def only_opens_to_changes(allows: list[Allowance]) -> bool:
    return bool(allows) and all(own["changes"] for own in allows)


def always(card: Card) -> str:
    """What "always" would do, in the words of every surface."""
    who = f"the job {card['job']}" if card["job"] else "it"
    return f"If you choose Always, {who} may do this from now on, without asking: {card['saves']}."


def asked(card: Card) -> str:
    """Who asks, such as `in your main chat`."""
    kind, _, name = card["asker"].partition(" ")
    if kind == "chat":
        return "in your main chat" if name == "main" else f"in the chat {name}"
    return f"by {'the ' if kind in ('job', 'agent', 'workflow') else ''}{card['asker']}"


def in_one_line(card: Card) -> str:
    """For a list, such as `Read this file? notes.md`."""
    repeats = len(card["together"]) > 1 and _needs_only_folders(card)
    question = f"{_deed(card)}?" if repeats else card["title"]
    return f"{question} {subject_of(card['tool'], card['input'])}".rstrip()


def shares(card: Card) -> str:
    """What "share" would do, in the words of every surface."""
    return f"Share lets it read and change {' and '.join(card['folders'])}, with undo."


def grouped(cards: list[Card]) -> list[list[Card]]:
    """Those that are shown as one question, side by side."""
    groups: dict[tuple[str, ...], list[Card]] = {}
    for card in cards:
        key = [*card["together"], card["tool"] if card["needs_own_answer"] else ""]
        groups.setdefault(tuple(key), []).append(card)
    return list(groups.values())


def to_answer(group: list[Card]) -> list[tuple[str, bool]]:
    """The answers that settle a question: each one's id, and whether it is for the whole card."""
    if group[0]["needs_own_answer"]:
        waiting = [card for card in group if card["state"] == "waiting"]
        return [(card["id"], False) for card in waiting or group]
    return [(group[0]["id"], len(group) > 1)]


def sharing_lead(folders: Iterable[str]) -> str:
    """How a question begins if sharing these folders is all that it needs."""
    return f"Share {' and '.join(folders)} to "


def _needs_only_folders(card: Card) -> bool:
    return card["title"].startswith(sharing_lead(card["folders"]))


def _deed(card: Card) -> str:
    """Its question as a statement, without the folders, which the whole card names."""
    deed = card["title"].removeprefix(sharing_lead(card["folders"])).removesuffix("?")
    return deed[:1].upper() + deed[1:]


def as_item(number: int, card: Card) -> str:
    """A call's heading among several. It is no question, since the card asks only one."""
    return f"{number}. {_deed(card)}"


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
    previews = (f"# {as_item(number, card)}\n{card['preview']}" for number, card in numbered)
    languages = {card["language"] for card in group}
    whole = first.copy()
    whole["tool"] = f"{len(group)} calls"
    whole["input"] = {}
    whole["reason"] = "\n".join(lines) if len(reasons) > 1 else first["reason"]
    whole["preview"] = "\n\n".join(previews)
    whole["language"] = first["language"] if len(languages) == 1 else "text"
    whole["rules"] = list(dict.fromkeys(rule for card in group for rule in card["rules"]))
    whole["allows"] = _widest(own for card in group for own in card["allows"])
    whole["saves"] = _saves_by_call(group, whole["allows"])
    folders = dict.fromkeys(folder for card in group for folder in card["folders"])
    whole["folders"] = [own for own in folders if not any(_is_below(own, f) for f in folders)]
    whole["always_is_share"] = only_opens_to_changes(whole["allows"]) and not first["job"]
    lead = f"{sharing_lead(whole['folders'])}do" if all(map(_needs_only_folders, group)) else "Do"
    whole["title"] = f"{lead} these {len(group)} things?"
    return whole


def _saves_by_call(group: list[Card], allows: list[Allowance]) -> str:
    """On a card that mixes kinds, which calls each allowance is for, and which calls get none."""
    if not allows or all(map(_needs_only_folders, group)):
        return in_words(allows)
    calls: dict[str, list[int]] = {}  # by what is saved for them
    for number, card in enumerate(group, 1):
        saved = [wide for wide in allows if any(_covers(wide, own) for own in card["allows"])]
        calls.setdefault(in_words(saved), []).append(number)
    if len(calls) == 1:
        return in_words(allows)

    def named(numbers: list[int]) -> str:
        deeds = dict.fromkeys(_deed(group[number - 1]) for number in numbers)
        listed = ", ".join(map(str, numbers))
        return f"number{'s' if numbers[1:] else ''} {listed} ({'; '.join(deeds)})"

    once = calls.pop("", [])
    words = "; ".join(f"for {named(numbers)}, {saved}" for saved, numbers in calls.items())
    return f"{words}. It allows {named(once)} only this once" if once else words


def _widest(allows: Iterable[Allowance]) -> list[Allowance]:
    """Each once, and none that another covers."""
    distinct = list({own["words"]: own for own in allows}.values())
    return [
        own
        for own in distinct
        if not any(wide is not own and _covers(wide, own) for wide in distinct)
    ]


def _covers(wide: Allowance, own: Allowance) -> bool:
    if not wide["folder"] or wide["changes"] < own["changes"]:
        return wide == own
    return own["folder"] == wide["folder"] or _is_below(own["folder"], wide["folder"])


def _is_below(folder: str, other: str) -> bool:
    return folder.startswith(f"{other}/")


def commands_for(group: list[Card], program: str = "yabby ") -> dict[str, str]:
    """Each command that answers this card, with what it does. In a chat, `program` is a slash."""
    card = combined(group)
    several = len(group) > 1
    if several and card["needs_own_answer"]:
        return {
            f"{program}{verb} {own['id']}": f"{does} number {number}."
            for verb, does in (("approve", "Allow"), ("deny", "Deny"))
            for number, own in enumerate(group, 1)
        }
    approve = f"{program}approve {card['id']}{' --all' if several else ''}"
    what = "both" if len(group) == 2 else f"all {len(group)}" if several else "it"
    commands = {approve: f"Allow {what} once."}
    if card["kind"] == "call" and card["rules"]:
        commands[f"{approve} --turn"] = "Allow more of the same too, until this request is done."
    if offers_always(card):
        commands[f"{approve} --always"] = always(card)
    if card["folders"]:
        commands[f"{approve} --share"] = shares(card)
    if several:
        commands[f"{program}approve ID"] = "Allow just one, by its id above."
        return commands | {f"{program}deny ID": "Deny just one."}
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
