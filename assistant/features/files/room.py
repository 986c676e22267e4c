"""Whether undo has room for what a change would take away."""

from collections.abc import Sequence
from pathlib import Path

from assistant.changes import disk, expiry
from assistant.core.text import counted
from assistant.permissions.needs import Asks, Need
from assistant.runtime.toolbox import Context


def room_for(ctx: Context, kept: Sequence[Path]) -> list[Need]:
    """A question, if undo would have to keep more than it has room for."""
    size = sum(map(disk.size, kept))
    if not kept or ctx.runtime.service(expiry.Expiry).has_room(ctx.session, size):
        return []
    what = (
        f"{counted(len(kept), 'file')} hold" if kept[1:] else f"{ctx.workspace.show(kept[0])} holds"
    )
    reason = (
        f"{what} {size >> 20:,} MB, and undo keeps "
        f"{expiry.MAX_TURN_BYTES >> 20:,} MB of a turn. It may not be undoable for long."
    )
    return [Asks(reason, always=False)]
