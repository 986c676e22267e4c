"""The `webhook` trigger: a request's body becomes the input of a run."""

from functools import partial

from assistant.features.jobs.jobs import Jobs
from assistant.features.jobs.runner import JobRunner, QueueFull
from assistant.runtime.webhooks import WebhookReceiver, WebhookRefused


class Webhooks:
    def __init__(self, jobs: Jobs, runner: JobRunner) -> None:
        self.jobs = jobs
        self.runner = runner

    def receiver(self, name: str) -> WebhookReceiver | None:
        if name not in self.jobs.all:  # its file may be newer than the watcher knows
            self.jobs.refresh()
        if name in self.jobs.faults:
            text = f"The job {name} cannot run until its owner has fixed it."
            raise WebhookRefused("faulty", text)
        job = self.jobs.all.get(name)
        if not job or not job.keys.webhook:
            return None
        if job.keys.paused:
            state = "has ended" if job.ended else "is paused"
            raise WebhookRefused("paused", f"The job {name} {state}.")
        return partial(self._receive, name)

    def _receive(self, name: str, body: str, delivery_id: str | None) -> int:
        try:
            return self.runner.add(name, "webhook", body, delivery_id)
        except QueueFull as error:
            raise WebhookRefused("busy", str(error)) from None
