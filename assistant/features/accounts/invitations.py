"""Inviting guests, keeping them informed, and answering others' invitations. All go by mail."""

from __future__ import annotations

from collections.abc import Sequence
from email.headerregistry import Address
from typing import Any, NamedTuple

from msgspec.structs import replace

from assistant.changes.record import Record
from assistant.changes.store import IRREVERSIBLE
from assistant.core.errors import ToolError
from assistant.core.messages import Json
from assistant.core.text import shorten
from assistant.features.accounts import composing, editing, events, scheduling, splitting
from assistant.features.accounts.calendars import Calendars
from assistant.features.accounts.contacts import Contacts
from assistant.features.accounts.event_changes import EventChanges, Written
from assistant.features.accounts.events import CalendarEvent, EventSource
from assistant.features.accounts.mail import Mail
from assistant.features.accounts.summaries import MailSummary, address_in
from assistant.features.accounts.times import DAY
from assistant.runtime.session import Session

ANSWERS = {"accept": "Accepted", "decline": "Declined", "tentative": "Tentative"}


class Notice(NamedTuple):
    """The mail that goes with a change to an event."""

    account: str  # that sends it
    recipients: list[str]
    added: Sequence[Address]  # those of them who are new guests


class Answer(NamedTuple):
    """What answering an invitation would do."""

    request: Any
    event: CalendarEvent  # with the calendar that it goes to, if any, as its source
    own: tuple[str, str]  # the owner's name and address


class Invitations:
    def __init__(
        self,
        mail: Mail,
        contacts: Contacts,
        calendars: Calendars,
        changes: EventChanges,
        record: Record,
    ) -> None:
        self.mail = mail
        self.contacts = contacts
        self.calendars = calendars
        self.changes = changes
        self.record = record
        self.accounts = mail.accounts

    # The owner's own events

    def notice(self, event: CalendarEvent, guests: str) -> Notice | None:
        """Whom to write to when an event is added or changed, with these new `guests`."""
        known = set(map(address_in, event.guests))
        given = composing.addresses(guests) if guests.strip() else []
        added = {one.addr_spec.lower(): one for one in given if one.addr_spec.lower() not in known}
        if not added and not event.mailed:
            return None
        if not (account := self._organising_account(event)):
            if added:
                raise ToolError(f"Only its organiser, {event.organiser}, can invite to it.")
            return None
        # A list of who takes part often names the owner too.
        added.pop(self.accounts.config.mail[account].address.lower(), None)
        mailed = [one.addr_spec for text in event.mailed for one in composing.addresses(text)]
        recipients = [*mailed, *(one.addr_spec for one in added.values())]
        return Notice(account, recipients, list(added.values())) if recipients else None

    def _organising_account(self, event: CalendarEvent) -> str | None:
        """For an event with no organiser yet: the calendar's own mail account, or the first."""
        sending = {name: one for name, one in self.accounts.config.mail.items() if one.smtp}
        by_address = {one.address.lower(): name for name, one in sending.items()}
        if event.organiser:
            return by_address.get(address_in(event.organiser))
        if not sending:
            raise ToolError("Invitations go by mail. `yabby connect mail` adds an account for it.")
        calendar = event.source.account
        user = self.accounts.config.calendars[calendar].user or ""
        default = calendar if calendar in sending else next(iter(sending))
        return by_address.get(user.lower(), default)

    def with_guests(self, event: CalendarEvent, notice: Notice | None) -> CalendarEvent:
        """As it will be, for the owner to see."""
        if not notice:
            return event
        organiser = event.organiser or self.accounts.config.mail[notice.account].address
        return replace(event, organiser=organiser, guests=[*event.guests, *map(str, notice.added)])

    async def save(
        self,
        old: CalendarEvent | None,
        new: CalendarEvent | None,
        notice: Notice | None,
        label: str,
        session: Session,
        *,
        series: bool = False,
        following: bool = False,
    ) -> str:
        """Add, change or delete an event, and tell its guests. Gives a line for each of those."""
        event = new or old
        assert event
        now = self.calendars.now
        organiser = await self._own(notice.account) if notice else ("", "")

        def edit(text: str) -> list[bytes | None]:
            if old and following:
                return splitting.split(text, old, new, now).files
            content = (
                editing.change(text, old, new, series, now) if old else editing.create(event, now)
            )
            if not (content and notice and notice.added):
                return [content]
            guests = [(one.display_name, one.addr_spec) for one in notice.added]
            return [scheduling.add_guests(content, organiser, guests)]

        written = await self.changes.write(event.source, edit, label, session)
        if old and len(old.guests) > len(old.mailed if notice else ()):
            told = f'may have told the guests of "{shorten(old.title)}"'
            self.record.add(IRREVERSIBLE, [], told, session)
        lines = []
        if new and (id := self.calendars.id_of(new, written.url, written.after)):
            lines.append(f"Id: {id}")
        if notice:
            try:
                lines.append(await self._tell(notice, old, new, written, session))
            except ToolError as error:  # with the id, a second try need not add the event again
                failed = f"The calendar is changed, but mailing guests failed: {error}"
                raise ToolError("\n".join([failed, *lines])) from None
        return "\n".join(lines)

    async def _tell(
        self,
        notice: Notice,
        old: CalendarEvent | None,
        new: CalendarEvent | None,
        written: Written,
        session: Session,
    ) -> str:
        event = new or old
        assert event
        now = self.calendars.now
        heading = "Updated invitation" if old and old.mailed else "Invitation"
        subject = f"{heading if new else 'Cancelled'}: {event.title}"
        text = self.with_guests(event, notice).show(now.tzinfo)
        file = written.after or written.before
        calendar = scheduling.for_guests(file, now, cancelled=not written.after)
        to = ", ".join(notice.recipients)
        notes = await self._send(notice.account, to, subject, text, calendar, session)
        return f"Mailed to {to}. {notes}".strip()

    # Others' events

    def invitation(self, id: str) -> MailSummary:
        summary = self.mail.summary(id)
        if not summary.organiser:
            raise ToolError("That shows no invitation to answer. If it is long, MailRead it first.")
        composing.addresses(summary.organiser)
        self.mail.check_can_send(summary.place.account)
        return summary

    async def plan_answer(self, input: Json) -> Answer:
        summary = self.invitation(input["id"])
        request = scheduling.request_in(await self.mail.message(summary))
        if request is None or scheduling.organiser_of(request) != summary.organiser:
            raise ToolError("That shows no invitation to answer.")
        event = events.invited(request, self.calendars.now.tzinfo)[0]
        source = await self._keeper(event, input["calendar"], input["answer"] != "decline")
        own = await self._own(summary.place.account)
        if source.url:  # so that the owner is not asked about a stale or forged invitation
            async with self.calendars.connect(source.account) as dav:
                present, _ = await dav.get(source.url)
            scheduling.answered(request, present, own, ANSWERS[input["answer"]].upper())
        return Answer(request, replace(event, source=source), own)

    async def _keeper(self, event: CalendarEvent, calendar: str, adding: bool) -> EventSource:
        """Where the event is already, as some servers put it there, or else where it goes."""
        if not any(one.url for one in self.accounts.config.calendars.values()):
            return EventSource("")
        start, end = event.span(self.calendars.now.tzinfo)
        # A new version may have moved it.
        near, _ = await self.calendars.between((start - 60 * DAY, end + 60 * DAY), "")
        if same := [one for one in near if one.uid == event.uid and one.source.url]:
            return same[0].source
        if not adding:
            return EventSource("")
        source = self.calendars.writable(calendar)
        await self.calendars.destination(source)  # so that the owner is not asked in vain
        return source

    async def answer(self, input: Json, session: Session) -> str:
        summary = self.invitation(input["id"])
        request, event, own = await self.plan_answer(input)
        word = ANSWERS[input["answer"]]
        status = word.upper()
        kept = "It is in no calendar."
        if event.source.account:
            where = f"the calendar {await self.calendars.in_words(event.source)}"
            label = f'marked "{shorten(event.title)}" as {word.lower()} in {where}'
            await self.changes.write(
                event.source,
                lambda present: [scheduling.answered(request, present, own, status)],
                label,
                session,
            )
            kept = f"It is marked so in {where}."
        reply = scheduling.reply(request, own, status, self.calendars.now)
        heading = f"{word}: {event.title}"
        try:
            notes = await self._send(
                summary.place.account, summary.organiser, heading, input["note"], reply, session
            )
        except ToolError as error:
            raise ToolError(f"{error} {kept}".strip()) from None
        return f"{word}, and told {summary.organiser}. {kept} {notes}".strip()

    async def _own(self, account: str) -> tuple[str, str]:
        return await self.contacts.own_name(account), self.accounts.config.mail[account].address

    async def _send(
        self, account: str, to: str, subject: str, text: str, calendar: Any, session: Session
    ) -> str:
        message = composing.compose(self.accounts.config.mail[account], {"To": to}, subject, None)
        composing.sign(message, await self.contacts.own_name(account))
        scheduling.enclose(message, text or subject, calendar)
        if session.profile.job:  # so that other machines do not answer it
            message["Auto-Submitted"] = "auto-generated"
        # Beforehand, since a send that is cut off may have gone out.
        what = f'"{shorten(subject)}" to {to}'
        change = self.record.add(IRREVERSIBLE, [], f"tried to send {what}", session)
        notes = await self.mail.send(account, message)
        self.record.relabel(change, f"sent {what}")
        return notes
