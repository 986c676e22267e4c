"""Replacing the older part of a prompt with a summary. The journal keeps everything."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from assistant.core.authorship import BREAK, sentences, unquoted, without_bullet
from assistant.core.conversation import note
from assistant.core.errors import YabbyError
from assistant.core.events import Notice
from assistant.core.messages import Block, Message, Text, ToolResult, edit_blocks
from assistant.features.compaction import window
from assistant.features.compaction.summary import Summary, summarise, transcript
from assistant.permissions.gate import Gate
from assistant.providers.sizes import block_tokens, size
from assistant.runtime.hooks.firing import before_compaction
from assistant.runtime.oversize import fit
from assistant.runtime.prompt import start_epoch
from assistant.runtime.session import Session

MAX_RECENT = 12_000  # tokens kept word for word
MAX_SUMMARY = 2000
MAX_STANDING = 4000  # characters
MIN_ROOM = 600
SUMMARY = "Summary of the earlier conversation. It is a record, not a task; Recall finds the rest."
STANDING = "What the owner asked for earlier, in their words. Where two conflict, the later holds:"
TASK = "The task in hand, word for word:"
# Caught by code, whatever the summary's model overlooks. Other languages rely on the model.
_STANDING_INSTRUCTION = re.compile(
    r"(?i)(?:^|: )(?:(?:please|and|also|but|remember(?: to)?|you (?:must|should)|I want you to)"
    r",? )*(?:always|never(?! ?mind)|whenever|every time|don't ever|do not ever"
    r"|in (?:the )?future)\b|\b(?:from now on|going forward|standing (?:instruction|rule|order)"
    r"|until I say|for the rest of (?:this|the|our) (?:chat|conversation|session))\b"
)


async def compact(
    session: Session, target: int, focus: str | None = None, everything: bool = False
) -> bool:
    """Bring the prompt well under `target` tokens. Returns whether there was anything to do.

    `focus` is given, if only as "", when the owner asked. `everything` is the last resort: no
    recent turn stays, and a task that cannot fit is cut. A failure changes nothing.
    """
    conversation = session.conversation
    before = window.prompt_size(session)
    messages = list(conversation.messages)
    turn = conversation.turn
    fixed = window.fixed_size(session)
    # Where the provider counts more than our estimate does, there is less room than it seems.
    scale = min(1, (fixed + size(messages)) / max(before, 1))
    room = max(int(target * scale) - fixed, MIN_ROOM)
    cut = _cut(messages, min(MAX_RECENT, room // 3), in_turn=bool(turn))
    if everything:
        cut = len(messages)
    old = messages[:cut]
    recent = messages[cut:]
    task = _task(session, recent)
    if everything and sum(map(block_tokens, task)) > room:
        task = [Text(fit(session, b.text, room)) if isinstance(b, Text) else b for b in task]
    # An earlier summary and the task stay in the prompt either way, so they are no gain.
    gain = size(old) - sum(map(block_tokens, [*task, *_earlier_summary(old)]))
    kept = messages
    if old and gain > (room // 5 if focus is None else 0):
        head = await _condense(session, old, room, focus)
        kept = [Message("user", [*head, *task]), *conversation.messages[cut:]]
        if len(kept) > 1 and kept[1].role == "user":  # some chat templates need roles to alternate
            kept[:2] = [Message("user", [*kept[0].blocks, *kept[1].blocks])]
    kept = _shorten_results(session, kept, room * 3 // 4)
    if kept == messages:
        return False
    start_epoch(session, "compaction", kept)
    after = window.prompt_size(session)
    if turn:
        session.record(Notice(f"Compacted the conversation from {before:,} to {after:,} tokens."))
    return True


async def _condense(
    session: Session, old: list[Message], room: int, focus: str | None
) -> list[Block]:
    """What takes the place of the `old` messages, once their facts are saved."""
    conversation = session.conversation
    epoch = conversation.epoch
    turn = conversation.turn
    await before_compaction(session, "auto" if focus is None else "manual", focus or "")
    owners = session.runtime.events.owner_texts(session.id, 1000)[::-1]
    text = "\n".join(transcript(old, set(owners)))
    summary = await summarise(session, text, min(MAX_SUMMARY, room // 5), focus or "")

    def check_unchanged() -> None:
        same = (
            session.conversation is conversation
            and conversation.epoch is epoch
            and conversation.turn is turn
        )
        if not same or conversation.messages[: len(old)] != old:
            raise YabbyError("The conversation moved on meanwhile.")

    check_unchanged()
    await _save_facts(session, summary)
    check_unchanged()
    head: list[Block] = [note(f"{SUMMARY}\n{summary.text}")]
    if standing := _standing(old, owners, summary, min(MAX_STANDING, room)):
        head.append(note("\n".join([STANDING, *standing])))
    return head


def _cut(messages: Sequence[Message], budget: int, in_turn: bool) -> int:
    """Where the part that stays begins: never between a call and its result."""
    cut = len(messages)
    total = 0
    for at in range(len(messages) - 1, 0, -1):
        total += size([messages[at]])
        # The model must get to see what it has not yet answered, however long.
        if total > budget and (cut < len(messages) or not in_turn):
            break
        if not any(isinstance(block, ToolResult) for block in messages[at].blocks):
            cut = at
    return cut if cut < len(messages) or not in_turn else 0


def _earlier_summary(messages: Sequence[Message]) -> list[Text]:
    """The summary and the standing instructions that an earlier compaction left at the start."""
    found = []
    for block, title in zip(
        messages[0].blocks if messages else [], (SUMMARY, STANDING), strict=False
    ):
        if not isinstance(block, Text) or not block.text.startswith(f"<note>{title}"):
            break
        found.append(block)
    return found


def _task(session: Session, recent: Sequence[Message]) -> list[Block]:
    """The messages of this turn that would otherwise be lost."""
    stays = [block for message in recent for block in message.blocks]
    blocks: list[Block] = []
    turn = session.conversation.turn
    for message in turn.messages if turn else []:
        texts = (message.header, message.text, message.attached)
        own: list[Block] = [*(Text(text) for text in texts if text.strip()), *message.images]
        if not all(block in stays for block in own):
            blocks += own
    return [note(TASK), *blocks] if blocks else []


def _standing(
    old: Sequence[Message], owners: Sequence[str], summary: Summary, most: int
) -> list[str]:
    """The owner's standing instructions. Only sentences that they really typed qualify."""
    texts = [b.text for m in old if m.role == "user" for b in m.blocks if isinstance(b, Text)]
    found = [
        line
        for block in _earlier_summary(old)[1:]
        for line in block.text.removesuffix("</note>").splitlines()[1:]
    ]
    quoted = {sentence for line in summary.standing for sentence in sentences(line.strip('-" '))}
    leaving = set(texts)
    for message in (own for own in owners if own in leaving):
        for part in map(without_bullet, re.split(BREAK, unquoted(message))):
            if len(part) < 500 and (
                _STANDING_INSTRUCTION.search(part) or quoted & set(sentences(part))
            ):
                found.append(part)
    kept: list[str] = []
    for line in dict.fromkeys(reversed(found)):  # the newest, if there is no room for all
        most -= len(line)
        if most >= 0:
            kept.insert(0, line)
    return kept


async def _save_facts(session: Session, summary: Summary) -> None:
    profile = session.profile
    owners_chat = profile.kind == "chat" and not profile.guest and not profile.bare
    if summary.facts and owners_chat and Gate(session).mode != "plan":
        for plugin in session.runtime.plugins:
            await plugin.save_facts(session, summary.facts)


def _shorten_results(session: Session, messages: list[Message], budget: int) -> list[Message]:
    """Cut results that do not fit together. Each keeps a pointer to its whole text."""
    results = [b for message in messages for b in message.blocks if isinstance(b, ToolResult)]
    total = size(messages)
    if not results or total <= budget:
        return messages
    spare = budget - (total - sum(map(block_tokens, results)))
    share = max(3 * spare // len(results), 400)  # characters

    def cut(block: Block) -> Block:
        if isinstance(block, ToolResult) and len(block.text) > share + 300:
            return replace(block, text=fit(session, block.text, share))
        return block

    return edit_blocks(messages, cut)
