"""Which changes to a job only move it, and so need no question."""

from msgspec.structs import replace

from assistant.features.jobs.jobfile import Job

_TIMING = ("cron", "every", "at", "timezone", "until", "once")
_COMPARED = 100  # runs, whose span shows how often a job runs
_LEEWAY = 0.98  # a change of the clocks shortens a span a little
HOUR = 3600
DAY = 86400


def only_moves(old: Job, new: Job, planned: float | None, now: float) -> bool:
    """Whether it does the same as before, no more often and for no longer.

    `planned` is the time of its next run so far.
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
    if not new.is_one_off and _span(new, now) < _span(old, now) * _LEEWAY:
        return False
    runs_a_command = old.keys.kind == "command" or old.keys.gate
    return not (runs_a_command and _hastens(new, planned, now))


def _hastens(job: Job, planned: float | None, now: float) -> bool:
    """Running a command asks, so a move must leave the owner time to undo it."""
    due = job.after(0 if job.is_one_off else now)
    if not due or job.keys.paused:
        return False
    return not planned or (due < planned and (due < now + HOUR or due < planned - DAY))


def _span(job: Job, now: float) -> float:
    first = last = job.next_beat(now) or now
    for _ in range(_COMPARED):
        last = job.next_beat(last) or last
    return last - first
