"""A job as its card shows it: all that its file says, in words that need no manual."""

import math
import re
from textwrap import indent

from assistant.core.authorship import BREAK
from assistant.core.rule_words import allowed_by
from assistant.core.text import counted, dollars, shorten
from assistant.features.jobs import times
from assistant.features.jobs.caps import Caps
from assistant.features.jobs.jobfile import Job, Keys
from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.overview import Overview
from assistant.features.jobs.store import JobStore
from assistant.runtime.runtime import Runtime

MAX_BEFORE = 300  # characters of a changed job's old text
_USUAL = Keys(webhook=True)  # a job needs some trigger; the other keys have their defaults


class JobCard:
    def __init__(
        self, runtime: Runtime, jobs: Jobs, states: JobStore, overview: Overview, caps: Caps
    ) -> None:
        self.runtime = runtime
        self.jobs = jobs
        self.states = states
        self.overview = overview
        self.caps = caps

    def text(self, job: Job) -> str:
        """A fact takes one line and the job's own words are indented, so neither can fake one."""
        facts = {
            "When": job.when(),
            "Before": self._before(job),
            "Next run": self._next_run(job),
            "Results go to": self.overview.destination(job),
            "Without asking": _unasked(job),
            "Cost": self._cost(job),
            "Also": "; ".join(_other_settings(job)),
            "Note": job.keys.description,
        }
        lines = [f"{name}: {_one_line(words)}" for name, words in facts.items() if words]
        lines += filter(None, [_one_line(self.overview.missing_setup(job))])
        steps = (f"{what}:\n{indent(exact, '  ')}" for what, exact in _steps(job))
        return "\n".join([*lines, *steps])

    def _before(self, job: Job) -> str:
        """For a change to a job: how its time and its text were."""
        if not (old := self.jobs.all.get(job.name)):
            return ""
        was = [
            f"it ran {old.when()}" if old.when() != job.when() else "",
            f"its text said {_sentences_lost(old.text, job.text)}" if old.text != job.text else "",
        ]
        return ", and ".join(filter(None, was))

    def _next_run(self, job: Job) -> str:
        old = self.jobs.all.get(job.name)
        due = self.states.get(job.name).next
        if not (due and old and (old.terms, old.zone) == (job.terms, job.zone)):
            if job.keys.every and not job.keys.at:
                return f"{times.span(job.keys.every)} after it is switched on"
            due = job.after(self.runtime.now())
        return times.local(due, job.zone) if due and not job.is_one_off else ""

    def _cost(self, job: Job) -> str:
        keys = job.keys
        if not job.calls_model:
            return "it does not call the model"
        run = "each run that passes the check" if keys.gate else "each run"
        calls = "may call" if keys.kind == "workflow" else "calls"
        model = f"the model {keys.model}" if keys.model else "the model"
        if keys.kind == "prompt" and self.caps.is_free(job):
            price = "which Yabby counts as free"
        else:
            price = "which costs money"
        return f"{run} {calls} {model}, {price}. A run stops once it costs {dollars(keys.max_cost)}"


def _sentences_lost(old: str, new: str) -> str:
    lost = [sentence for sentence in re.split(BREAK, old) if sentence not in new]
    return f'"{shorten(" ".join(lost), MAX_BEFORE)}"' if lost else "less"


def _one_line(words: str) -> str:
    return r"\n".join(words.splitlines())


def _unasked(job: Job) -> str:
    keys = job.keys
    powers = []
    if job.runs_command:
        powers.append("run what is shown below, with all your access")
    powers += map(allowed_by, keys.allow)
    if not job.calls_model:
        return f"it may {'; '.join(powers)}" if powers else "it only sends the reminder"
    if not powers:
        return "only what Yabby may already do. For anything else it asks you"
    return f"what Yabby may already do, and it may {'; '.join(powers)}"


def _other_settings(job: Job) -> list[str]:
    """Those that are not as usual."""
    keys = job.keys
    late = f"more than {times.span(job.grace)} late" if 0 < job.grace < math.inf else "late"
    settings = [
        (keys.paused, "it is paused, and runs only once it is resumed"),
        (keys.timezone and not (keys.cron or keys.at), f"its time zone is {job.zone}"),
        (keys.voice, "results also come as a voice note"),
        (keys.session != _USUAL.session, f"results join the conversation {keys.session}"),
        (job.grace < math.inf, f"a run that would start {late} is left out"),
        (keys.timeout, f"a run stops after {times.span(job.timeout)}"),
        (keys.max_steps != _USUAL.max_steps, f"a run may take {counted(keys.max_steps, 'step')}"),
        (not keys.keep, "the job is removed once it is over"),
    ]
    return [words for applies, words in settings if applies]


def _steps(job: Job) -> list[tuple[str, str]]:
    """What a run does, each with the exact text."""
    keys = job.keys
    extra = "" if job.timed else ", with what set it off"
    does = {
        "prompt": "asks the model to do this",
        "reminder": f"sends this{', with what the check printed' if keys.gate else extra}",
        "command": "runs this command",
        "workflow": "runs this workflow",
    }[keys.kind]
    steps = [(f"It {does}", job.text)]
    if keys.gate:
        check = "First it runs this command, as a check", keys.gate
        steps = [check, (f"Only if that prints something, it {does}", job.text)]
    return steps + [(f"Its input {_one_line(name)} is", own) for name, own in keys.inputs.items()]
