"""Calendars. These join the prompt once there is one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from assistant.core.messages import Json, ToolResult
from assistant.core.text import shorten
from assistant.core.tools import tool
from assistant.permissions.needs import Asks, Free, Need
from assistant.runtime.toolbox import Context

if TYPE_CHECKING:
    from assistant.features.accounts.calendars import Calendars
    from assistant.features.accounts.event_changes import EventChanges


def _calendars(ctx: Context) -> Calendars:
    from assistant.features.accounts.calendars import Calendars

    return ctx.runtime.service(Calendars)


def _changes(ctx: Context) -> EventChanges:
    from assistant.features.accounts.event_changes import EventChanges

    return ctx.runtime.service(EventChanges)


def _reading(ctx: Context, input: Json) -> list[Need]:
    return [Free("It only reads calendars.")]


@tool("CalendarList", effect="read", needs=_reading, listed=False)
async def list_(
    ctx: Context, start: str = "", end: str = "", query: str = "", calendar: str = ""
) -> ToolResult:
    """List events; by default today's. Days and times are ISO and local; `end` is included."""
    return ToolResult(await _calendars(ctx).agenda(start, end, query, calendar), outside=True)


@tool("CalendarFree", effect="read", needs=_reading, listed=False)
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


def _adding(ctx: Context, input: Json) -> list[Need]:
    return [Asks(f"It adds an event to {_calendars(ctx).plan_new(input).source}.")]


async def _addition(ctx: Context, input: Json) -> tuple[str, str]:
    event = _calendars(ctx).plan_new(input)
    await _calendars(ctx).destination(event)  # so that the owner is not asked in vain
    return event.show(ctx.runtime.settings.zone), "text"


@tool("CalendarAdd", undo="recorded", needs=_adding, preview=_addition, listed=False)
async def add(
    ctx: Context,
    title: str,
    start: str,
    end: str = "",
    location: str = "",
    notes: str = "",
    repeat: str = "",
    calendar: str = "",
) -> ToolResult:
    """Add an event. A start with no time means all day.

    Args:
        repeat: such as weekly, or an RRULE
    """
    texts = {"title": title, "location": location, "notes": notes, "calendar": calendar}
    event = _calendars(ctx).plan_new(texts | {"start": start, "end": end, "repeat": repeat})
    done = f'added "{shorten(title)}" to {event.source}'
    await _changes(ctx).add(event, done, ctx.session)
    text = f"Added.\n{event.show(ctx.runtime.settings.zone)}"
    return ToolResult(text, change=done)


def _changing(ctx: Context, input: Json) -> list[Need]:
    old, new = _calendars(ctx).plan_change(input)
    if not old.repeats:
        what = "an event"
    elif input["series"]:
        what = "every occurrence of an event"
    else:
        what = "one occurrence of an event"
    reason = f"It changes {what}." if new else f"It deletes {what}."
    if old.guests:
        reason += " The server may tell its guests."
    return [Asks(reason, always=False)]


def _difference(ctx: Context, input: Json) -> tuple[str, str]:
    from difflib import unified_diff

    zone = ctx.runtime.settings.zone
    before, after = _calendars(ctx).plan_change(input)
    old = before.show(zone).splitlines()
    new = after.show(zone).splitlines() if after else []
    lines = list(unified_diff(old, new, n=len(old), lineterm=""))[3:]
    return "\n".join(lines or old), "diff"


@tool("CalendarChange", undo="recorded", needs=_changing, preview=_difference, listed=False)
async def change(
    ctx: Context,
    id: str,
    title: str | None = None,
    start: str = "",
    end: str = "",
    location: str | None = None,
    notes: str | None = None,
    delete: bool = False,
    series: bool = False,
) -> ToolResult:
    """Change or delete a listed event: that occurrence, or the whole series."""
    texts = {"id": id, "title": title, "location": location, "notes": notes}
    old, new = _calendars(ctx).plan_change(texts | {"start": start, "end": end, "delete": delete})
    text = f"Changed; its id has too.\n{new.show(ctx.runtime.settings.zone)}" if new else "Deleted."
    done = f'{"changed" if new else "deleted"} "{shorten(old.title)}" in {old.source}'
    await _changes(ctx).change(old, new, series, done, ctx.session)
    return ToolResult(text, change=done, outside=bool(new))
