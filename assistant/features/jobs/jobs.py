"""The jobs that exist: their files as last read, and when each is next due."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from assistant.config.file_names import left_by_editor
from assistant.core.errors import ConfigError, UsageError
from assistant.core.messages import Json
from assistant.features.jobs import heartbeat, jobfile, times
from assistant.features.jobs.config import Heartbeat, JobsConfig
from assistant.features.jobs.jobfile import Job
from assistant.features.jobs.store import JobStore
from assistant.files import read_owner_file, stamp
from assistant.runtime.runtime import Runtime


class JobFile(NamedTuple):
    """A job is read again when any of this changes."""

    path: str
    stamp: object
    zone: ZoneInfo
    why_unused: str | None = None
    heartbeat: Heartbeat | None = None


class Jobs:
    def __init__(self, runtime: Runtime, states: JobStore) -> None:
        self.runtime = runtime
        self.db = runtime.db
        self.states = states
        self.folder = runtime.home.jobs
        self.all: dict[str, Job] = {}
        self.faults: dict[str, str] = {}  # by name, for files that cannot be read
        self.on_change: list[Callable[[str], None]] = []  # gets the name
        self._read: dict[str, JobFile] = {}  # by name
        self.refresh()

    def refresh(self) -> None:
        """Read the files that have changed."""
        settings = self.runtime.settings
        found: dict[str, JobFile] = {}
        for file in self._files():
            name = file.name[:-3] if file.name.lower().endswith(".md") else file.name
            why = jobfile.why_unused(Path(file.path))
            if why or name != file.name:
                if name in found:  # such as bins.md and bins.MD
                    name = file.name
                    why = why or f"{file.path} is not used: another job has its name. Rename it."
                found[name] = JobFile(file.path, stamp(file.path), settings.zone, why)
        if clash := found.pop(heartbeat.NAME, None):
            text = f"{clash.path} does not run: the name belongs to HEARTBEAT.md. Rename the file."
            self.runtime.notify_owner(text, "scheduler", key=f"job-file:{clash.path}:{clash.stamp}")
        checklist = heartbeat.checklist(settings)
        config = settings.of(JobsConfig).heartbeat
        found[heartbeat.NAME] = JobFile(
            str(checklist), stamp(checklist), settings.zone, heartbeat=config
        )
        before = self._read
        if changed := [name for name in found | before if found.get(name) != before.get(name)]:
            with self.db.atomic():
                for name in changed:
                    self._load(name, found.get(name))
                self.runtime.changed("jobs")
            self._read = found
        for name in changed:
            self._announce(name)

    def reload(self, name: str) -> None:
        """Take in a change to a job's state, while its file is the same."""
        with self.db.atomic():
            self._load(name, self._read.get(name))
            self.runtime.changed("jobs")
        self._announce(name)

    def _announce(self, name: str) -> None:
        for listener in self.on_change:
            listener(name)

    def _files(self) -> list[os.DirEntry[str]]:
        if self.folder.is_symlink() and not self.folder.exists():
            text = f"No job runs: {self.folder} is a link to a folder that is not there."
            self.runtime.notify_owner(
                text, "scheduler", key=f"job-folder:{os.lstat(self.folder).st_ino}"
            )
            return []
        self.folder.mkdir(exist_ok=True)
        files = [file for file in os.scandir(self.folder) if not left_by_editor(file.name)]
        files.sort(key=lambda file: not file.name.endswith(".md"))
        return [file for file in files if file.name.isprintable()]

    def _load(self, name: str, file: JobFile | None) -> None:
        self.all.pop(name, None)
        self.faults.pop(name, None)
        try:
            if name == heartbeat.NAME:
                job = heartbeat.job(self.runtime.settings)
            elif file and file.why_unused:
                raise ConfigError(file.why_unused)
            else:
                job = jobfile.read(Path(file.path), self.runtime.settings.zone) if file else None
        except ConfigError as error:  # its due times are kept, to be accounted for once it is fixed
            self.faults[name] = str(error)
            text = f"The job {name} cannot run until its file is fixed.\n\n{error}"
            self.runtime.notify_owner(
                text, "scheduler", key=f"job-file:{error}:{file and file.stamp}"
            )
            return
        if job:
            if self.has_ended(job):
                job.ended = job.keys.paused = True
            elif self.states.get(name).ended:
                self.states.set_ended(name, None)
            self.all[name] = job
            self._plan(job)
        else:
            self.states.clear_schedule(name)

    def has_ended(self, job: Job) -> bool:
        """By the database, which knows it a moment before `job.ended` does."""
        can_end = job.keys.once or job.keys.until
        return bool(can_end) and self.states.get(job.name).ended == job.terms

    def _plan(self, job: Job) -> None:
        """Start from now if the schedule is new. A change to anything else keeps its place."""
        keys = job.keys
        # This text is stored, so a change to its form would start every job afresh.
        trigger = f"{keys.cron or keys.every or keys.at or keys.watch or keys.mail} "
        trigger += f"{keys.at} " if keys.every and keys.at else ""
        trigger += f"{keys.at and keys.timezone} "
        schedule = f"{trigger}{(keys.cron or keys.at) and job.zone} {keys.paused}"
        state = self.states.get(job.name)
        if state.schedule != schedule:
            due = job.after(0 if job.is_one_off else self.runtime.now())
            # A one-off that has run stays done when its owner moves to another zone.
            same_time = due == state.last or state.schedule.startswith(trigger)
            if job.is_one_off and state.last and same_time:
                self.states.set_schedule(job.name, schedule, None, state.last)
            else:
                self.states.set_schedule(job.name, schedule, None if keys.paused else due, None)
            self.states.set_seen_files(job.name, None)
            if keys.mail:
                from assistant.features.accounts.watch import forget_cursor

                forget_cursor(self.runtime, f"job:{job.name}")
        elif state.next and state.next > job.deadline:
            self.states.set_next(job.name, None)
        elif not state.next and job.timed and not keys.paused:  # its `until` may have been raised
            self.states.set_next(job.name, job.after(max(self.runtime.now(), state.last or 0)))

    def get(self, name: str) -> Job:
        self.refresh()
        if name in self.faults:
            raise ConfigError(self.faults[name])
        if name not in self.all:
            raise UsageError(f"There is no job {name}. `yabby jobs list` shows them.")
        return self.all[name]

    def path(self, name: str) -> Path:
        """Where a job's file is, or would be."""
        if name == heartbeat.NAME:
            raise UsageError("The heartbeat is set by HEARTBEAT.md and `heartbeat` in config.yaml.")
        known = self._read.get(name)
        return Path(known.path) if known else jobfile.path_of(self.folder, name)

    def source(self, name: str) -> str:
        """The job's file, even if it is faulty."""
        self.refresh()
        if name not in self.faults:
            self.get(name)
        return read_owner_file(Path(self._read[name].path))

    # Changing them

    def draft(
        self, name: str | None, text: str, keys: Json, update: bool = False
    ) -> tuple[Job, str]:
        """The job that these words would make, and its source. Nothing is saved.

        In an update, an empty value takes its key out.
        """
        self.refresh()
        zone = self.runtime.settings.zone
        now = self.runtime.now()
        path = self.path(name or jobfile.free_name(self.folder, text))
        keys = {key: value for key, value in keys.items() if value is not None}

        def merge(header: Json) -> None:
            if any(keys.get(trigger) for trigger in jobfile.TRIGGERS):
                for trigger in jobfile.TRIGGERS:
                    header.pop(trigger, None)
                if not keys.get("mail"):
                    header.pop("match", None)
            header.update(keys)
            for key in [key for key, value in keys.items() if value in ("", [])]:
                del header[key]

        def source() -> str:
            return jobfile.edited(path, merge, text) if update else jobfile.render(keys, text)

        def parsed() -> Job:
            try:
                return jobfile.parse(source(), path, zone)
            except ConfigError as error:  # its line is in no file yet
                raise UsageError(
                    re.sub(rf"^{re.escape(str(path))}:\d+: ", "", str(error))
                ) from None

        if update:
            self.get(path.stem)
        elif path.exists():
            raise UsageError(f"There is already a job {name}. Change it, or pick another name.")
        moments = {key: str(keys[key]) for key in ("at", "until") if keys.get(key)}
        if moments:
            keys |= dict.fromkeys(moments, "2000-01-01T00:00")  # to learn the zone that they are in
            own_zone = parsed().zone
            for key, words in moments.items():
                whole = times.with_time(words) if key == "until" else words
                pinned = times.pin(whole, now, own_zone)
                keys[key] = words if pinned == whole else pinned
        job = parsed()
        passed = f"has passed: it is {times.local(now, job.zone)} ({job.zone})."
        if "at" in moments and not job.next_beat(now - 60):
            raise UsageError(f"{moments['at']} {passed}")
        if "until" in moments and job.deadline < now:
            raise UsageError(f"{moments['until']} {passed}")
        if not update and job.keys.until and job.timed and not job.after(now - 60):
            raise UsageError("It would never run: `until` comes before its first time.")
        return job, source()

    def save(self, name: str, source: str) -> Job:
        jobfile.save(self.path(name), source)
        return self.get(name)

    def pause(self, name: str, paused: bool) -> Job:
        def change(header: Json) -> None:
            if paused:
                header["paused"] = True
            else:
                header.pop("paused", None)

        job = self.get(name)
        if not paused:
            self._start_again(job)
        if name == heartbeat.NAME:
            from assistant.config.edit import set_config

            set_config(self.runtime.home, "heartbeat.paused", paused or None)
            return self.get(name)
        return self.save(name, jobfile.edited(self.path(name), change))

    def _start_again(self, job: Job) -> None:
        """Take back its end, and any skip."""
        if job.deadline < self.runtime.now():
            raise UsageError(f"The `until` of {job.name} has passed. Give it a later one.")
        with self.db.atomic():
            self.states.set_ended(job.name, None)
            if self.skipped(job):
                self.states.set_next(job.name, self.upcoming(job))
        self.reload(job.name)

    def skip(self, name: str) -> float:
        """Leave out the next run, with any that is overdue. Gives the time that it had."""
        job = self.get(name)
        planned = self.states.get(name).next
        if not job.timed or job.is_one_off:
            raise UsageError(f"{name} runs {job.when()}. Pause, move or remove it instead.")
        upcoming = self.upcoming(job)
        if not planned or not upcoming:
            state = "is paused" if job.keys.paused and not job.ended else "has no more runs"
            raise UsageError(f"There is nothing to skip: {name} {state}.")
        skipped = max(planned, upcoming)
        if not (following := job.after(skipped)):
            raise UsageError(f"That is the last run of {name}. Pause or remove it instead.")
        self.states.set_next(name, following)
        self.reload(name)
        return skipped

    def upcoming(self, job: Job) -> float | None:
        """Its first due time from now, even if that is skipped."""
        now = self.runtime.now()
        planned = self.states.get(job.name).next
        if job.keys.every and not job.keys.at and planned:  # in step with its planned run
            now -= (now - planned) % job.keys.every
        return job.after(now)

    def skipped(self, job: Job) -> bool:
        """Whether its upcoming run is left out."""
        planned = self.states.get(job.name).next
        upcoming = self.upcoming(job)
        return bool(planned and upcoming and planned > upcoming + 0.5)

    def grant(self, name: str, rules: Sequence[str]) -> None:
        if name == heartbeat.NAME:
            from assistant.config.edit import extend_config

            extend_config(self.runtime.home, "heartbeat.allow", rules)
        else:
            allow = list(dict.fromkeys([*self.get(name).keys.allow, *rules]))
            self.save(name, jobfile.edited(self.path(name), lambda keys: keys.update(allow=allow)))
        self.refresh()

    def revoke(self, name: str, rule: str) -> None:
        rest = [own for own in self.get(name).keys.allow if own != rule]
        if name == heartbeat.NAME:
            from assistant.config.edit import set_config

            set_config(self.runtime.home, "heartbeat.allow", rest)
        else:
            self.save(name, jobfile.edited(self.path(name), lambda keys: keys.update(allow=rest)))

    def remove(self, *names: str) -> None:
        """Their history stays."""
        self.refresh()
        for name in names:
            if name not in self.faults and name not in self.all:
                self.get(name)
            self.path(name).unlink()
            self.states.delete(name)
        self.refresh()
