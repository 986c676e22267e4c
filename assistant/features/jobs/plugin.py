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
        return _commands(self.runtime)

    def save_always(self, session: Session, approval: e.Approval) -> bool:
        return _grant(session, approval)

    def on_event_stored(self, session: Session, event: e.Fact, seq: int) -> None:
        _follow(session, event, seq)

    def webhook(self, name: str) -> WebhookReceiver | None:
        from assistant.features.jobs.webhooks import Webhooks

        return self.runtime.service(Webhooks).receiver(name)

    async def check(self) -> list[Health]:
        from assistant.features.jobs import service

        return [service.check(self.runtime.home, self.runtime.is_daemon)]

    def health(self) -> list[Health]:
        return _health(self.runtime)


def _is_run(session: Session) -> bool:
    profile = session.stored_profile
    return bool(profile.job) and "job" in profile.data and not profile.parent


def _follow(session: Session, event: e.Fact, seq: int) -> None:
    if isinstance(event, e.ApprovalAnswered):  # the question may be a subagent's or a node's
        session = session.root
    if isinstance(event, e.TurnPaused | e.ApprovalAnswered | e.TurnEnded) and _is_run(session):
        from assistant.features.jobs.runner import Runner

        runner = session.runtime.service(Runner)
        if isinstance(event, e.TurnEnded) and event.changes:  # however the run itself ended
            runner.history.report_changes(session.stored_profile.job or "", event.changes)
        runner.executor.follow(session, event)


def _grant(session: Session, approval: e.Approval) -> bool:
    """An "always" in a run is added to its job's grants, and holds nowhere else."""
    run, rules = session.root, approval.decision.rules
    if not (_is_run(run) and (name := run.stored_profile.job)):
        return False
    from assistant.features.jobs.jobs import Jobs

    session.runtime.service(Jobs).grant(name, rules)
    for member in session.lineage:
        member.update_profile(grants=[*member.stored_profile.grants, *rules])
    return True


def _commands(runtime: Runtime) -> list[str]:
    """What runs unasked outside the sandbox, so that rewriting one of its scripts asks."""
    if not any(runtime.home.jobs.glob("*")):
        return []
    from assistant.features.jobs.jobs import Jobs

    jobs = runtime.service(Jobs).all.values()
    gates = [job.keys.gate for job in jobs if job.keys.gate]
    return [*gates, *(job.script for job in jobs if job.keys.kind == "command")]


def _health(runtime: Runtime) -> list[Health]:
    if not (any(runtime.home.jobs.glob("*")) or runtime.db.value("select 1 from jobs")):
        return []
    from assistant.features.jobs.overview import Overview

    return runtime.service(Overview).health()
