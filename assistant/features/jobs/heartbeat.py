"""The heartbeat is a job whose text is HEARTBEAT.md. While that is empty, there is no job."""

import re
from pathlib import Path

from assistant.config.document import Duration
from assistant.config.settings import Settings
from assistant.features.jobs.config import JobsConfig
from assistant.features.jobs.jobfile import MAX_BYTES, Job, Keys
from assistant.files import read_owner_file

NAME = "heartbeat"
USUAL_SECONDS = 1800
MAX_BACKOFF = 6 * 3600
_NO_TASK = re.compile(r"\s*(#+(\s.*)?|[-*+]\s*(\[[ xX]?\])?|```\w*|-{3,})?\s*")
_ALL_CLEAR = re.compile(
    r"(\W*(all( is|'s)? (well|good|clear|fine|ok|quiet)|everything (is|looks) (fine|good|ok)"
    r"|nothing (new|to report|needs( your)? attention)|all checks passed|checked))+\W*",
    re.IGNORECASE,
)


def checklist(settings: Settings) -> Path:
    return settings.workspace / "HEARTBEAT.md"


def tasks(source: str) -> str:
    """A checklist without its comments; empty if it holds no task."""
    text = re.sub(r"<!--.*?-->", "", source, flags=re.DOTALL).strip()
    return "" if all(map(_NO_TASK.fullmatch, text.splitlines())) else text


def job(settings: Settings) -> Job | None:
    config = settings.of(JobsConfig).heartbeat
    path = checklist(settings)
    if config.every == Duration(0) or not path.exists():
        return None
    if not (text := tasks(read_owner_file(path, MAX_BYTES))):
        return None
    every = config.every or Duration(USUAL_SECONDS)
    keys = Keys(every=every, allow=config.allow, model=config.model, deliver=config.deliver)
    keys.paused = config.paused
    return Job(NAME, text, keys, settings.zone)


def is_all_clear(text: str) -> bool:
    return bool(_ALL_CLEAR.fullmatch(text))


def pause(every: float, failures: int) -> float:
    """Seconds until the next beat. Each failure in a row doubles them."""
    return max(every, min(every * 2.0 ** min(failures, 20), MAX_BACKOFF))
