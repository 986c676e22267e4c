"""The spending caps, as they bear on jobs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from assistant.features.cost.spending import Cap, Spending
from assistant.features.jobs import heartbeat
from assistant.features.jobs.jobfile import Job

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime


def reached(runtime: Runtime, name: str) -> Cap | None:
    return next(
        (cap for cap in runtime.service(Spending).caps(name) if cap.spent >= cap.limit), None
    )


def in_the_way(runtime: Runtime, job: Job) -> str:
    """Why its runs must wait, if they must. The owner is told once for each cap."""
    model = job.keys.model or runtime.default_model
    # A beat is not worth holding: the next one looks at the same list.
    if not model or job.keys.kind in ("reminder", "command") or job.name == heartbeat.NAME:
        return ""
    spending, models = runtime.service(Spending), [model, *runtime.config.fallback_models]
    if not (cap := reached(runtime, job.name)) or all(map(spending.is_free, models)):
        return ""
    why = f"{cap}. Runs under it are paused until {cap.resets}, or until you raise {cap.setting}."
    spending.tell(f"cap:{cap.key}", f"{why} Reminders still arrive.")
    return why
