"""Which changes to a job only move it or take grants away, and so need no question."""

from datetime import datetime
from itertools import pairwise

from msgspec.structs import replace

from assistant.features.jobs.jobfile import Job

_TIMING = ("cron", "every", "at", "timezone", "until", "once")
_COMPARED = 100  # runs, whose gaps show how often a job runs
# A change of the clocks, or starting on another day of the week, shortens gaps a little.
_LEEWAY_IN_ALL = 0.98
_LEEWAY_FOR_ONE = 0.9
HOUR = 3600


def only_narrows(old: Job, new: Job, planned: float | None, now: datetime) -> bool:
    """Whether it gains no grant, and is otherwise the same or only moved."""
    if not set(new.keys.allow) <= set(old.keys.allow):
        return False
    rest = replace(new, keys=replace(new.keys, allow=old.keys.allow))
    is_same = (rest.keys, rest.text) == (old.keys, old.text)
    return is_same or _only_moves(old, rest, planned, now)


def _only_moves(old: Job, new: Job, planned: float | None, now: datetime) -> bool:
    """Whether it does the same as before, no more often and for no longer.

    `planned` is the time of its next run so far, and `now` is in the owner's zone.
    """
    timing = {key: getattr(old.keys, key) for key in _TIMING}
    if old.ended or old.timed != new.timed or new.text != old.text:
        return False
    if replace(new.keys, **timing) != old.keys:
        return False
    if new.deadline > old.deadline or (old.keys.once and not new.keys.once):
        return False
    if not old.timed:
        return True
    if old.is_one_off and not (new.is_one_off and (planned or old.keys.paused)):
        return False  # it would run a second time
    if not new.is_one_off and _runs_more_often(old, new, now.timestamp()):
        return False
    runs_a_command = old.keys.kind == "command" or old.keys.gate
    return not (runs_a_command and _hastens(new, planned, now))


def _hastens(job: Job, planned: float | None, now: datetime) -> bool:
    """Running a command asks, so a move must leave the owner time to undo it.

    A run may come earlier only on the same day, so that many small moves do no more than one.
    """
    due = job.after(0 if job.is_one_off else now.timestamp())
    if not due or job.keys.paused:
        return False
    if not planned:
        return True
    day = datetime.fromtimestamp(planned, now.tzinfo).replace(hour=0, minute=0, second=0)
    return due < planned and due < max(day.timestamp(), now.timestamp() + HOUR)


def _runs_more_often(old: Job, new: Job, now: float) -> bool:
    """In all, or in bursts."""
    if old.keys.every and new.keys.every:
        return new.keys.every < old.keys.every
    before, after = _gaps(old, now), _gaps(new, now)
    return sum(after) < sum(before) * _LEEWAY_IN_ALL or min(after) < min(before) * _LEEWAY_FOR_ONE


def _gaps(job: Job, now: float) -> list[float]:
    """The seconds between its coming runs."""
    runs = [job.next_beat(now) or now]
    for _ in range(_COMPARED):
        runs.append(job.next_beat(runs[-1]) or runs[-1])
    return [later - earlier for earlier, later in pairwise(runs)]
