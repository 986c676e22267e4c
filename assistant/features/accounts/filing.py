"""Filing mail and saving drafts, so that both can be taken back.

A message gets a new uid whenever it moves, so a step knows it by its headers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from email.message import EmailMessage
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from assistant.changes.kinds import Attempt, Kind, Left, Reversed, Step
from assistant.changes.record import Record
from assistant.core.errors import ToolError
from assistant.core.text import counted
from assistant.features.accounts.contacts import sent_folder
from assistant.features.accounts.imap import OPENING_BYTES, Identity, Mailbox
from assistant.features.accounts.mail import Mail
from assistant.features.accounts.summaries import Location, MailSummary
from assistant.files import write_atomically
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Free
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

# move: from `folder` to `target`. copy and uncopy: a Gmail label, which is the folder `target`.
# set and clear: the flag `target`. draft and undraft: the message itself, in `folder`.
Action = Literal["move", "copy", "uncopy", "set", "clear", "draft", "undraft"]
Choice = Callable[[Mailbox], tuple[Action, str]]  # for the open folder: the action and its target
_OPPOSITE: dict[Action, Action] = {
    "move": "move",
    "copy": "uncopy",
    "uncopy": "copy",
    "set": "clear",
    "clear": "set",
    "draft": "undraft",
    "undraft": "draft",
}


class MailStep(Step):
    account: str
    message: Identity
    action: Action
    folder: str
    target: str = ""

    def opposite(self) -> MailStep:
        if self.action == "move":
            return replace(self, folder=self.target, target=self.folder)
        return replace(self, action=_OPPOSITE[self.action])


class Filing(Kind[MailStep]):
    name = "mail"
    step_type = MailStep

    def __init__(self, runtime: Runtime, mail: Mail, record: Record) -> None:
        super().__init__(runtime)
        self.mail = mail
        self.record = record

    async def file(
        self,
        ids: Sequence[str],
        choose: Choice,
        label: Callable[[Sequence[MailStep]], str],
        session: Session,
    ) -> list[MailStep]:
        """File messages, a folder at a time. Gives a step for each that was not yet as wanted.

        `label` names the change, given those steps.
        """
        steps = []
        for (account, _), places in self.mail.by_folder(ids).items():
            steps += await self.mail.use(account, partial(_plan, places, choose))
        if steps:
            self.record.add(self.name, steps, label(steps), session)
        await self.mail.change(ids, lambda box, uids: _carry_out(box, uids, *choose(box)))
        return steps

    async def draft(
        self,
        account: str,
        message: EmailMessage,
        earlier: MailSummary | None,
        label: str,
        session: Session,
    ) -> MailSummary | None:
        """Save a draft, in place of any `earlier` one. None if the server does not show it yet."""
        folder = await self.mail.use(account, lambda box: box.find("Drafts", create=True))
        step = MailStep(account, Identity(str(message["Message-ID"])), "draft", folder)
        steps = [step]
        if earlier:
            copy = self.record.new_copy()
            steps.append(await self.mail.use(account, partial(_plan_removal, earlier.place, copy)))
        change = self.record.add(self.name, steps, label, session)

        def save(box: Mailbox) -> list[MailSummary]:
            box.append(message, "Drafts", rb"\Draft")
            box.open(folder)
            uids = box.locate(step.message)[-1:]
            # So that undo leaves a draft that was edited since.
            step.message = next(iter(box.identify(uids).values()), step.message)
            return [summary for summary, _ in box.fetch(uids, OPENING_BYTES)]

        saved = await self.mail.use(account, save)
        self.record.save(change, steps)
        if earlier:
            await self.mail.use(
                account, lambda box: box.expunge(box.open_at([earlier.place], writable=True))
            )
        return saved[0] if saved else None

    def may_reverse_unasked(self, gate: Gate, steps: Sequence[MailStep]) -> bool:
        """A move may go back to the inbox. Any other folder might be one that gets emptied."""
        if any(step.action == "move" and step.folder.upper() != "INBOX" for step in steps):
            return False
        tools = {"MailDraft" if "draft" in step.action else "MailFile" for step in steps}
        return all(gate.would_allow(name, [Free("It deletes no mail.")]) for name in tools)

    async def reverse(
        self, steps: Sequence[tuple[MailStep, Attempt]]
    ) -> list[Reversed[MailStep] | Left]:
        results: list[MailStep | Left] = []
        for account, group in groupby(steps, key=lambda pair: pair[0].account):
            some = list(group)
            try:
                results += await self.mail.use(account, partial(self._reverse_in, some))
            except ToolError as error:
                results += [Left(f"mail in {account}", str(error), temporary=True)] * len(some)
        return [result if isinstance(result, Left) else _describe(result) for result in results]

    def _reverse_in(
        self, steps: Sequence[tuple[MailStep, Attempt]], box: Mailbox
    ) -> list[MailStep | Left]:
        return [self._apply(box, step.opposite(), attempt) for step, attempt in steps]

    def _apply(self, box: Mailbox, step: MailStep, attempt: Attempt) -> MailStep | Left:
        """Do what a step says, unless it is done already."""
        gone = Left(f"mail in {step.account}", f"a message is no longer in {step.folder}.")
        if step.action == "copy" and _newest(box, step.target, step.message):
            return step
        uids = _newest(box, step.folder, step.message)
        if step.action == "draft":
            if not uids and step.kept:
                content = (self.folder / step.kept).read_bytes()
                box.client.append(step.folder, content, [rb"\Seen", rb"\Draft"])
            return replace(step, kept=None)
        if step.action == "undraft":
            if uids:
                write_atomically(attempt.spare, box.source(uids[0]))
                box.expunge(uids)
            elif not attempt.spare.exists():
                return Left("the draft", "it has been sent, changed or deleted since.")
            return replace(step, kept=attempt.spare.name)
        if not uids:
            is_there = step.action == "move" and _newest(box, step.target, step.message)
            return step if is_there else gone
        if step.action == "uncopy":  # on Gmail this takes off the label, and deletes nothing
            box.expunge(_newest(box, step.target, step.message))
        else:
            _carry_out(box, uids, step.action, step.target)
        return step


def _describe(step: MailStep) -> Reversed[MailStep]:
    if step.action in ("draft", "undraft"):
        verb = "Restored" if step.action == "draft" else "Removed"
        return Reversed(step, f"the draft in {step.account}/{step.folder}", verb)
    verb = "Moved" if step.action == "move" else "Restored"
    return Reversed(step, _name(step, 1), verb, name_for=partial(_name, step))


def _name(step: MailStep, count: int) -> str:
    messages = f"{counted(count, 'message')} in {step.account}"
    if step.action == "move":
        return f"{messages} from {step.folder} to {step.target}"
    mark = step.target.removeprefix("\\")
    return f"the mark {mark} on {messages}"


def _newest(box: Mailbox, folder: str, message: Identity) -> list[int]:
    """Open a folder, and give the uid of the message there, if any."""
    if folder != "INBOX" and not box.client.folder_exists(folder):
        return []
    box.open(folder, writable=True)
    return box.locate(message)[-1:]


def _plan(places: Sequence[Location], choose: Choice, box: Mailbox) -> list[MailStep]:
    """A step for each message that would really change."""
    uids = box.open_at(places)
    folder = box.folder
    action, target = choose(box)
    if action in ("set", "clear"):
        marked = set(box.marked(uids, target))
        uids = [uid for uid in uids if (uid in marked) == (action == "clear")]
    messages = list(box.identify(uids).values())
    if action in ("copy", "uncopy"):
        box.open(target)
        messages = [one for one in messages if bool(box.locate(one)) == (action == "uncopy")]
    if action == "move" and target == folder:
        return []
    return [MailStep(box.name, message, action, folder, target) for message in messages]


def _plan_removal(draft: Location, copy: Path, box: Mailbox) -> MailStep:
    """Keeps the draft in `copy`, for undo."""
    [uid] = box.open_at([draft])
    write_atomically(copy, box.source(uid))
    return MailStep(box.name, box.identify([uid])[uid], "undraft", draft.folder, kept=copy.name)


def _carry_out(box: Mailbox, uids: Sequence[int], action: Action, target: str) -> None:
    if action == "move":
        box.move(uids, target)
    elif action == "copy":
        box.client.copy(uids, target)
    elif action == "uncopy":
        box.client.remove_gmail_labels(uids, [r"\Inbox"], silent=True)
    else:
        box.mark(uids, target, on=action == "set")


def choose(box: Mailbox, wanted: str, folder: str) -> tuple[Action, str]:
    """What one of MailFile's actions means on this server."""
    match wanted:
        case "read" | "unread":
            return "set" if wanted == "read" else "clear", r"\Seen"
        case "flag" | "unflag":
            return "set" if wanted == "flag" else "clear", r"\Flagged"
        case "label" if box.is_gmail:  # its labels are its folders
            return "copy", _destination(box, folder)
        case "label":
            return "set", box.keyword(folder)
        case "archive" if box.is_gmail and box.folder != "INBOX":
            # It may be in the inbox as well, and a move would drop the wrong label.
            return "uncopy", "INBOX"
    return "move", _destination(box, "Archive" if wanted == "archive" else folder)


def _destination(box: Mailbox, wanted: str) -> str:
    """Never Sent: a card's warnings rest on what is there, and filing does not ask."""
    folder = box.filing_folder(wanted)
    if folder == sent_folder(box):
        raise ToolError(f"{folder} is only for mail that the owner sent. Choose another folder.")
    return folder
