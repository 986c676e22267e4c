"""How far each chat's history has been read, for services that replay nothing after downtime."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from gateways.adapter import Adapter, Refused

if TYPE_CHECKING:
    from gateways.link import Link

MAX_THREADS = 20  # those that were written in last


def advance(link: Link, positions: dict[str, str], start: bool) -> None:
    """A place that is not yet followed is only taken up with `start`."""
    cursors = link.recall("cursors", {}) if positions else {}
    if moved := {place: at for place, at in positions.items() if start or place in cursors}:
        for place, at in moved.items():
            cursors[place] = max(cursors.pop(place, ""), at, key=lambda it: (len(it), it))
        old = [place for place in cursors if ":" in place][:-MAX_THREADS]
        link.remember("cursors", {place: at for place, at in cursors.items() if place not in old})


async def catch_up(
    adapter: Adapter,
    newest: Callable[[str], Awaitable[str]],
    read: Callable[[str, str], Awaitable[None]],
) -> None:
    """Have `read` take in each place from its cursor. A new chat's cursor starts at its end."""
    link = adapter.link
    access = link.access
    cursors = link.recall("cursors", {})

    async def follow(id: str, is_user: bool) -> None:
        chat = await adapter.direct_chat(id) if is_user else id
        if chat not in cursors:
            advance(link, {chat: await newest(chat)}, start=True)
        link.remember("followed", [*link.recall("followed", []), id])

    async def if_possible(step: Callable[[], Awaitable[None]]) -> None:
        with suppress(Refused):  # the bot has left that chat, or may not read its history
            await link.with_retries(adapter, step)

    for place, after in cursors.items():
        await if_possible(partial(read, place, after))
    users = {*access.owner, *access.guests}
    for id in {*users, *access.groups, *access.private_groups} - {*link.recall("followed", [])}:
        await if_possible(partial(follow, id, id in users))
