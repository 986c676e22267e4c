"""The jobs in words: their list, what is confirmed on saving one, and what is wrong."""

from assistant.core.errors import ToolError
from assistant.core.text import shorten
from assistant.features.accounts.registry import Accounts
from assistant.features.jobs import service, times
from assistant.features.jobs.api import JobInfo, RunStatus
from assistant.features.jobs.jobfile import Job
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.store import JobStore, RunStore
from assistant.rpc.health import Health
from assistant.runtime import outage
from assistant.runtime.audience import audience_of, is_set_up
from assistant.runtime.runtime import Runtime

_INBOX = "Yabby's inbox"
_NO_DAEMON = "The daemon is not running, so jobs wait."
_NO_SERVICE = (
    "After this computer restarts, reminders and jobs will not run until Yabby is started again. "
    "To have it start by itself, run this once in a terminal: `yabby service install`"
)
_TOLD_OF_SERVICE = "jobs.told_of_service"


class Overview:
    def __init__(self, runtime: Runtime, jobs: Jobs, states: JobStore, runs: RunStore) -> None:
        self.runtime = runtime
        self.jobs = jobs
        self.states = states
        self.runs = runs

    def listing(self) -> list[JobInfo]:
        self.jobs.refresh()
        return [self._describe(name) for name in sorted([*self.jobs.all, *self.jobs.faults])]

    def _describe(self, name: str) -> JobInfo:
        job = self.jobs.all.get(name)
        due = self.states.get(name).next
        return JobInfo(
            name=name,
            kind=job.keys.kind if job else None,
            schedule=job.when() if job else None,
            timezone=str(job.zone) if job else None,
            paused=job.keys.paused if job else False,
            ended=job.ended if job else False,
            next=times.iso(due, job.zone) if job and due else None,
            last=self._last_status(name),
            deliver=job.keys.deliver if job else None,
            destination=self.destination(job) if job else None,
            text=job.text if job else None,
            fault=self.jobs.faults.get(name),
        )

    def _last_status(self, name: str) -> RunStatus | None:
        run = self.runs.latest(name)
        if not run:
            return None
        if run.status == "running" and run.session:
            session = self.runtime.sessions.find(run.session)
            if session and outage.waiting_since(session):  # for a model that is unreachable
                return "waiting"
        return run.shown_status

    def summary(self) -> str:
        """The listing in Markdown."""
        return "\n".join(map(_summary_line, self.listing())) or "There are no jobs."

    def confirmation(self, job: Job) -> str:
        """What the owner is told of a job that was saved. Code writes it, so it is true."""
        sentences = [f"{job.name}: {job.when()}."]
        due = self.states.get(job.name).next
        if job.keys.paused:
            sentences.append("It has ended." if job.ended else "It is paused.")
        elif due and not job.is_one_off:
            sentences.append(f"Next: {times.local(due, job.zone)} ({job.zone}).")
        goes = "It goes" if job.keys.kind == "reminder" else "Results go"
        sentences += [f"{goes} to {self.destination(job)}.", self.missing_setup(job)]
        return " ".join(sentences).rstrip()

    def missing_setup(self, job: Job) -> str:
        """What its trigger needs and the config does not have."""
        keys = job.keys
        if keys.webhook and not any(plugin.takes_webhooks() for plugin in self.runtime.plugins):
            return "Nothing can call it until `gateways.http` is set up."
        try:
            if keys.mail:
                self.runtime.service(Accounts).mailbox(keys.mail)
            elif keys.calendar:
                self.runtime.service(Accounts).names("calendar")
        except ToolError as error:
            return f"It cannot run yet. {error}"
        return ""

    def health(self) -> list[Health]:
        self.jobs.refresh()
        faults = dict(self.jobs.faults)
        for state in self.states.all():
            if state.failures and state.name in self.jobs.all:
                see = f"see `yabby jobs history {state.name}`"
                faults[state.name] = f"{state.failures} failed in a row; {see}."
        for name, job in self.jobs.all.items():
            if not job.keys.paused and (missing := self.missing_setup(job)):
                faults[name] = missing
        rows = [
            Health(kind="job", name=name, ok=False, detail=fault) for name, fault in faults.items()
        ]
        if warning := self.warning():  # while the daemon runs, it is advice and nothing is broken
            rows.append(
                Health(kind="job", name="service", ok=self.runtime.is_daemon, detail=warning)
            )
        return rows

    def warning(self) -> str | None:
        """Why jobs would not run when they are due."""
        return " ".join(self._obstacles()) or None

    def new_warning(self) -> str | None:
        """The same, but with the advice to install the service only the first time ever."""
        obstacles = self._obstacles()
        if _NO_SERVICE in obstacles:
            if self.runtime.db.get(_TOLD_OF_SERVICE):
                obstacles.remove(_NO_SERVICE)
            else:
                self.runtime.db.put(_TOLD_OF_SERVICE, True)
        return " ".join(obstacles) or None

    def _obstacles(self) -> list[str]:
        ahead = self.states.has_due_times()
        if not ahead and all(job.timed or job.keys.paused for job in self.jobs.all.values()):
            return []
        found = [] if self.runtime.is_daemon else [_NO_DAEMON]
        return found if service.installed(self.runtime.home) else [*found, _NO_SERVICE]

    def destination(self, job: Job) -> str:
        """Where its results go, such as `your Telegram and Yabby's inbox`."""
        to = job.keys.deliver
        if to == "inbox":
            return _INBOX
        if to == "owner":
            chats = [name for plugin in self.runtime.plugins for name in plugin.chat_services()]
            return f"your {' or '.join(map(_brand, chats))} and {_INBOX}" if chats else _INBOX
        name, _, chat = to.partition(":")
        is_own = audience_of(self.runtime, to) == "owner"
        place = f"your {_brand(name)}" if is_own else f"the {_brand(name)} chat {chat}"
        remarks = [] if is_own else ["other people may read it"]
        remarks += [] if is_set_up(self.runtime, to) else ["it is not set up"]
        return (
            f"{place} ({'; '.join(remarks)}) and {_INBOX}" if remarks else f"{place} and {_INBOX}"
        )


def _brand(chat_service: str) -> str:
    return "WhatsApp" if chat_service == "whatsapp" else chat_service.capitalize()


def _summary_line(job: JobInfo) -> str:
    if job["fault"]:
        return f"- **{job['name']}** cannot run: {job['fault']}"
    facts = [job["kind"], job["schedule"]]
    if job["paused"]:
        facts.append("ended" if job["ended"] else "paused")
    elif job["next"]:
        facts.append(f"next {job['next'][:16]}")
    if job["last"]:
        facts.append(f"last {job['last']}")
    return f"- **{job['name']}**: {', '.join(filter(None, facts))}. {shorten(job['text'] or '')}"
