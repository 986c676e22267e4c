"""The spending caps, as they bear on jobs."""

from assistant.features.cost.spending import Cap, Spending
from assistant.features.jobs import heartbeat
from assistant.features.jobs.jobfile import Job
from assistant.runtime.runtime import Runtime


class Caps:
    def __init__(self, runtime: Runtime, spending: Spending) -> None:
        self.runtime = runtime
        self.spending = spending

    def reached(self, name: str) -> Cap | None:
        """The first cap over this job that has been spent."""
        return next((cap for cap in self.spending.caps(name) if cap.spent >= cap.limit), None)

    def is_free(self, job: Job) -> bool:
        """Whether no model that its runs could use has a price."""
        model = job.keys.model or self.runtime.default_model
        models = filter(None, [model, *self.runtime.config.fallback_models])
        return bool(model) and all(map(self.spending.is_free, models))

    def reason_to_hold(self, job: Job) -> str:
        """Why its runs must wait, if they must. The owner is told once for each cap."""
        model = job.keys.model or self.runtime.default_model
        if not model or not job.calls_model:
            return ""
        if job.name == heartbeat.NAME:  # not worth holding: the next one looks at the same list
            return ""
        cap = self.reached(job.name)
        if not cap or self.is_free(job):
            return ""
        until = f"until {cap.resets}, or until you raise {cap.setting}"
        reason = f"{cap}. Runs under it are paused {until}."
        self.spending.tell(f"cap:{cap.key}", f"{reason} Reminders still arrive.")
        return reason
