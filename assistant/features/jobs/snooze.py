"""Getting a reminder again later, as a one-off of its own. Its job stays as it is."""

import re
from datetime import datetime

from assistant.core.errors import UsageError
from assistant.core.text import shorten
from assistant.features.jobs import jobfile, times
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.store import RunStore, StoredRun
from assistant.runtime.runtime import Runtime

USUAL = "10m"
RECENT = 50  # reminders among which a quoted one is looked for


class Snoozer:
    def __init__(self, runtime: Runtime, jobs: Jobs, runs: RunStore) -> None:
        self.runtime = runtime
        self.jobs = jobs
        self.runs = runs

    def in_inbox(self, item: int) -> StoredRun | None:
        kind, _, id = (self.runtime.inbox.key_of(item) or "").partition(":")
        return self.runs.find(int(id)) if kind == "run" and id.isdecimal() else None

    def in_conversation(self, session: str, quote: str) -> StoredRun | None:
        """The reminder that the owner replies to, or else the last that they got."""
        recent = self.runs.last_reminders(session, RECENT)
        if not quote:
            return next(iter(recent or self.runs.last_reminders("main", 1)), None)
        recent += self.runs.last_reminders("main", RECENT)
        quoted = [run for run in recent if _words(run.output)[:200] in _words(quote)]
        return max(quoted, key=lambda run: len(run.output), default=None)

    def snooze(self, run: StoredRun | None, when: str, pressed: bool = False) -> str:
        """Gives the confirmation. Snoozing the same reminder again only moves it.

        A service may report a button as `pressed` again after a restart, which changes nothing.
        """
        if not run or not run.reminded:
            raise UsageError("There is no reminder to snooze there.")
        zone = self.runtime.settings.zone
        when = when.strip().lower().removeprefix("until ") or USUAL
        if when.isdecimal():
            when += "m"
        elif when == "tomorrow":
            when += datetime.fromtimestamp(run.due, zone).strftime(" %H:%M")
        about = f"snoozed: {when}"
        keys = {"kind": "reminder", "at": when, "keep": False, "description": about}
        keys |= {"deliver": run.reminded, "session": run.joined}
        name = f"{jobfile.slug(run.job.partition('-snoozed-')[0])}-snoozed-{run.id}"
        if self.runs.last_delivered(name):
            raise UsageError("That reminder has come again since. Snooze the newer one.")
        self.jobs.refresh()
        job = self.jobs.all.get(name)
        if not (pressed and job and job.keys.description == about):
            job = self.jobs.save(name, self.jobs.draft(name, run.output, keys, bool(job))[1])
        due = job.after(0) or 0
        return f"Snoozed until {times.local(due, zone)}: {shorten(run.output, 80)}"


def _words(text: str) -> str:
    """A chat gives a message back without its Markdown."""
    return " ".join(re.findall(r"[^\W_]+", text)) or text
