"""Jobs and the heartbeat. The scheduler is loaded only when there is work for it."""

from assistant.core import events as e
from assistant.rpc.health import Health
from assistant.runtime.plugin import Plugin
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from assistant.runtime.webhooks import WebhookReceiver


class JobsPlugin(Plugin):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def unconfined_commands(self) -> list[str]:
        if not self._has_job_files():
            return []
        from assistant.features.jobs.jobs import Jobs

        jobs = self.runtime.service(Jobs).all.values()
        prechecks = [job.keys.gate for job in jobs if job.keys.gate]
        return [*prechecks, *(job.script for job in jobs if job.keys.kind == "command")]

    def save_always(self, session: Session, approval: e.Approval) -> bool:
        """An "always" in a run is added to its job's grants, and holds nowhere else."""
        name = session.root.stored_profile.job
        if not name or not _is_run(session.root):
            return False
        from assistant.features.jobs.jobs import Jobs

        rules = approval.decision.rules
        self.runtime.service(Jobs).grant(name, rules)
        for member in session.lineage:
            member.update_profile(grants=[*member.stored_profile.grants, *rules])
        return True

    def on_event_stored(self, session: Session, event: e.Fact, seq: int) -> None:
        if isinstance(event, e.ApprovalAnswered):  # it may be a subagent's or a workflow node's
            session = session.root
        if isinstance(event, e.TurnPaused | e.ApprovalAnswered | e.TurnEnded) and _is_run(session):
            from assistant.features.jobs.runner import JobRunner

            executor = self.runtime.service(
                JobRunner
            ).executor  # the runner starts what is queued next
            if isinstance(event, e.TurnEnded):
                executor.report_changes(session, event)
            executor.follow(session, event)

    def webhook(self, name: str) -> WebhookReceiver | None:
        from assistant.features.jobs.webhooks import Webhooks

        return self.runtime.service(Webhooks).receiver(name)

    async def check(self) -> list[Health]:
        from assistant.features.jobs import service

        return [service.check(self.runtime.home, self.runtime.is_daemon)]

    def health(self) -> list[Health]:
        from assistant.features.jobs.store import JobStore

        if not self._has_job_files() and self.runtime.service(JobStore).is_empty():
            return []
        from assistant.features.jobs.overview import Overview

        return self.runtime.service(Overview).health()

    def _has_job_files(self) -> bool:
        return any(self.runtime.home.jobs.glob("*"))


def _is_run(session: Session) -> bool:
    profile = session.stored_profile
    return bool(profile.job) and "job" in profile.data and not profile.parent
