"""Calendars. These join the prompt once there is one."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from assistant.core.errors import ToolError
from assistant.core.messages import Json, ToolResult
from assistant.core.text import shorten
from assistant.features.accounts.follow_ups import FOR_EVENTS, with_follow_ups
from assistant.features.accounts.parameters import Recipients, account_tool, joined
from assistant.permissions.needs import Asks, Free, Need
from assistant.runtime.toolbox import Context

if TYPE_CHECKING:
    from assistant.features.accounts.calendars import Calendars
    from assistant.features.accounts.events import CalendarEvent
    from assistant.features.accounts.invitations import Invitations, Notice
    from assistant.features.accounts.splitting import Course

Reach = Literal["event", "occurrence", "following", "series"]


def _calendars(ctx: Context) -> Calendars:
    from assistant.features.accounts.calendars import Calendars

    return ctx.runtime.service(Calendars)


def _invitations(ctx: Context) -> Invitations:
    from assistant.features.accounts.invitations import Invitations

    return ctx.runtime.service(Invitations)


def _reading(ctx: Context, input: Json) -> list[Need]:
    return [Free("It only reads calendars.")]


@account_tool("CalendarList", question="Read your calendar?", effect="read", needs=_reading)
async def list_(
    ctx: Context, start: str = "", end: str = "", query: str = "", calendar: str = ""
) -> ToolResult:
    """List events; by default today's. Times are ISO and local; `end` is included."""
    agenda = await _calendars(ctx).agenda(start, end, query, calendar)
    return ToolResult(with_follow_ups(agenda, ctx.session, FOR_EVENTS), outside=True)


@account_tool(
    "CalendarFree", question="Look for free time in your calendar?", effect="read", needs=_reading
)
async def free(
    ctx: Context,
    start: str = "",
    end: str = "",
    minutes: int = 30,
    hours: str = "",
    weekends: bool = False,
) -> ToolResult:
    """Find free time across all calendars. Over whole days, `hours` defaults to 09:00-17:00."""
    found = await _calendars(ctx).free(start, end, minutes, hours, weekends)
    return ToolResult(found, outside=True)


async def _shown(
    ctx: Context, event: CalendarEvent, notice: Notice | None = None, exceptions: Sequence[str] = ()
) -> str:
    calendar = await _calendars(ctx).in_words(event.source)
    event = _invitations(ctx).with_guests(event, notice)
    return event.show(ctx.runtime.settings.zone, calendar, exceptions)


def _writing(
    ctx: Context, input: Json, event: CalendarEvent, notice: Notice | None, reason: str
) -> list[Need]:
    """A rule for the calendar covers an event that involves nobody else."""
    from assistant.features.accounts import recipients, times

    rule, *aliases = _calendars(ctx).rules_for(event.source)
    alone = not (notice or event.involves_others or event.guests)
    is_literal = not re.search(r"[*$]", rule)  # a rule would read these as patterns
    # In another zone, the call's times would no longer be those on its card.
    zone = (
        str(ctx.runtime.settings.zone)
        if any(map(times.has_clock, (input["start"], input["end"])))
        else ""
    )
    needs: list[Need] = [Asks(reason, alone and is_literal, rule, aliases, target=zone)]
    if notice:
        mails = f"It mails the event to {', '.join(notice.recipients)}."
        needs += recipients.needs(notice.recipients, mails, coverable=False)
    return needs


async def _warnings(ctx: Context, timed: CalendarEvent | None, notice: Notice | None) -> list[str]:
    """`timed` is the event if it gets a new time."""
    from assistant.features.accounts import recipients

    guests = await recipients.warnings(ctx.session, notice.recipients) if notice else []
    clashes = await _calendars(ctx).clashes(timed) if timed else []
    return [*guests, *(f"{line}." for line in clashes)]


def _plan_new(ctx: Context, input: Json) -> tuple[CalendarEvent, Notice | None]:
    event = _calendars(ctx).plan_new(input)
    return event, _invitations(ctx).notice(event, joined(input["guests"]))


def _adding(ctx: Context, input: Json) -> list[Need]:
    event, notice = _plan_new(ctx, input)
    return _writing(ctx, input, event, notice, "It adds an event to your calendar.")


async def _addition(ctx: Context, input: Json) -> tuple[str, str]:
    event, notice = _plan_new(ctx, input)
    await _calendars(ctx).destination(event.source)  # so that the owner is not asked in vain
    return await _shown(ctx, event, notice), "text"


@account_tool(
    "CalendarAdd",
    question="Add this event?",
    undo="recorded",
    needs=_adding,
    preview=_addition,
    warnings=lambda ctx, input: _warnings(ctx, *_plan_new(ctx, input)),
)
async def add(
    ctx: Context,
    title: str,
    start: str,
    end: str = "",
    location: str = "",
    notes: str = "",
    repeat: str = "",
    guests: Recipients = "",
    calendar: str = "",
) -> ToolResult:
    """Add an event; all day if start has no time. repeat: RRULE. guests get invitations."""
    texts = {"title": title, "location": location, "notes": notes, "calendar": calendar}
    rest = {"start": start, "end": end, "repeat": repeat, "guests": guests}
    event, notice = _plan_new(ctx, texts | rest)
    name = await _calendars(ctx).in_words(event.source)
    done = f'added "{shorten(title)}" to the calendar {name}'
    outcome = await _invitations(ctx).save(None, event, notice, done, ctx.session)
    shown = await _shown(ctx, event, notice)
    clashes = await _calendars(ctx).clashes(event, with_ids=True)
    text = "\n".join([f"Added. {outcome}", shown, *clashes])
    text = with_follow_ups(text, ctx.session, FOR_EVENTS)
    return ToolResult(text, change=done, outside=bool(notice or clashes))


def _plan_change(
    ctx: Context, input: Json
) -> tuple[CalendarEvent, CalendarEvent | None, Notice | None]:
    old, new = _calendars(ctx).plan_change(input)
    reach = _reach(old, input)
    if input["guests"] and not (new and reach in ("event", "series")):
        raise ToolError("Guests are invited to an event that stays, and to the whole of a series.")
    if reach == "following" and old.involves_others:
        raise ToolError(
            "This series has guests or an organiser, whose calendars would not follow if it were "
            "split here. Change one occurrence or the whole series, or use a calendar app."
        )
    return old, new, _invitations(ctx).notice(old, joined(input["guests"]))


def _reach(event: CalendarEvent, input: Json) -> Reach:
    """How much of an event a change is about. Given both, the narrower one holds."""
    if not event.repeats:
        return "event"
    return "following" if input["following"] else "series" if input["series"] else "occurrence"


def _extent(event: CalendarEvent, reach: Reach, name: str) -> str:
    occurrence = f"the occurrence on {event.times[0]:%a %F}"
    return {
        "event": name,
        "occurrence": f"only {occurrence} of {name}",
        "following": f"{occurrence} and all later ones of {name}",
        "series": f"every occurrence of {name}",
    }[reach]


async def _before_and_after(
    ctx: Context, old: CalendarEvent, new: CalendarEvent | None, notice: Notice | None, reach: Reach
) -> tuple[str, str]:
    if reach != "following":
        return await _shown(ctx, old), await _shown(ctx, new, notice) if new else ""

    async def onwards(event: CalendarEvent, course: Course) -> str:
        return await _shown(ctx, replace(event, repeats=course.repeats), None, course.exceptions)

    _, before, after = await _calendars(ctx).plan_split(old, new)
    return await onwards(old, before), await onwards(new, after) if new and after else ""


def _changing(ctx: Context, input: Json) -> list[Need]:
    old, new, notice = _plan_change(ctx, input)
    what = _extent(old, _reach(old, input), "an event")
    reason = f"It changes {what}." if new else f"It deletes {what}."
    if len(old.guests) > len(old.mailed if notice else ()):
        reason += " The server may tell its guests."
    return _writing(ctx, input, old, notice, reason)


async def _about_change(ctx: Context, input: Json) -> list[str]:
    old, new, notice = _plan_change(ctx, input)
    return await _warnings(ctx, new if new and new.times != old.times else None, notice)


async def _difference(ctx: Context, input: Json) -> tuple[str, str]:
    from difflib import unified_diff

    before, after, notice = _plan_change(ctx, input)
    reach = _reach(before, input)
    if reach == "occurrence":  # the rule stays as it is
        before = replace(before, repeats="")
        after = replace(after, repeats="") if after else None
    texts = await _before_and_after(ctx, before, after, notice, reach)
    old, new = (text.splitlines() for text in texts)
    lines = list(unified_diff(old, new, n=len(old), lineterm=""))[3:]
    return "\n".join(lines or old), "diff"


@account_tool(
    "CalendarChange",
    question=lambda input: "Delete this event?" if input["delete"] else "Change this event?",
    undo="recorded",
    needs=_changing,
    preview=_difference,
    warnings=_about_change,
)
async def change(
    ctx: Context,
    id: str,
    title: str | None = None,
    start: str = "",
    end: str = "",
    location: str | None = None,
    notes: str | None = None,
    guests: Recipients = "",
    delete: bool = False,
    series: bool = False,
    following: bool = False,
) -> ToolResult:
    """Change or delete a listed event. Give only what changes.

    Args:
        start: ISO and local; without `end`, the event keeps its length
        series: every occurrence, past ones too; by default only the listed one
        following: this and all later ones
        guests: more addresses to invite
    """
    texts = {"id": id, "title": title, "location": location, "notes": notes, "guests": guests}
    rest = {"start": start, "end": end, "delete": delete, "series": series, "following": following}
    old, new, notice = _plan_change(ctx, texts | rest)
    reach = _reach(old, rest)
    _, shown = await _before_and_after(ctx, old, new, notice, reach)
    what = _extent(old, reach, f'"{shorten(old.title)}"')
    where = f"the calendar {await _calendars(ctx).in_words(old.source)}"
    done = f"{'changed' if new else 'deleted'} {what} in {where}"
    outcome = await _invitations(ctx).save(
        old, new, notice, done, ctx.session, series=series, following=reach == "following"
    )
    # Without its title, which may be a stranger's text.
    when = "" if old.repeats else f" of {old.times[0]:%a %F}"
    extent = _extent(old, reach, f"the event{when}")
    others = " The other occurrences stay as they were." * (reach in ("occurrence", "following"))
    text = f"{'Changed' if new else 'Deleted'} {extent} in {where}.{others}\n{outcome}".strip()
    if new:
        has_moved = new.times != old.times
        clashes = await _calendars(ctx).clashes(new, with_ids=True) if has_moved else []
        text = "\n".join([text, shown, *clashes, "", "Its old id no longer holds."])
    return ToolResult(text, change=done, outside=bool(new or notice))


def _answering(ctx: Context, input: Json) -> list[Need]:
    from assistant.features.accounts import composing, recipients

    organiser = _invitations(ctx).invitation(input["id"]).organiser
    to = [one.addr_spec for one in composing.addresses(organiser)]
    reason = f"It answers an invitation, by mail to {', '.join(to)}."
    # Which calendar holds the event is not known yet, so a guard on any of them applies.
    calendars = _calendars(ctx).accounts.config.calendars
    rules = [f"Calendar({name})" for name, account in calendars.items() if account.url]
    own = [Asks(reason, always=False, rule=rule) for rule in (None, *rules)]
    return [*own, *recipients.needs(to, reason, coverable=False)]


async def _answer(ctx: Context, input: Json) -> tuple[str, str]:
    _, event, (_, address) = await _invitations(ctx).plan_answer(input)
    lines = [f"Answer: {input['answer']}", f"From: {address}"]
    if input["note"]:
        lines.append(f"Note: {input['note']}")
    return "\n".join([*lines, "", await _shown(ctx, event)]), "text"


async def _about_organiser(ctx: Context, input: Json) -> list[str]:
    from assistant.features.accounts import recipients

    organiser = _invitations(ctx).invitation(input["id"]).organiser
    return await recipients.warnings(ctx.session, [organiser])


@account_tool(
    "MailRsvp",
    question="Answer this invitation?",
    undo="recorded",
    needs=_answering,
    preview=_answer,
    warnings=_about_organiser,
)
async def rsvp(
    ctx: Context,
    id: str,
    answer: Literal["accept", "decline", "tentative"],
    note: str = "",
    calendar: str = "",
) -> ToolResult:
    """Accept or decline the invitation in a mail. Tells the organiser, and updates the calendar.

    Args:
        id: the mail's
        note: for the organiser
    """
    input = {"id": id, "answer": answer, "note": note, "calendar": calendar}
    text = await _invitations(ctx).answer(input, ctx.session)
    return ToolResult(text, change=f"answered an invitation: {answer}", outside=True)
