"""Jobs and the heartbeat. The scheduler is loaded only when there is work for it."""

from __future__ import annotations

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from assistant.core import events as e
from assistant.core.messages import Json
from assistant.permissions.state import Extras

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session


def install(runtime: Runtime) -> None:
    runtime.on_record.append(_follow)
    runtime.on_always.append(_grant)
    runtime.on_tell.append(lambda *told: _carry(runtime, *told))
    runtime.part(Extras).commands.append(lambda: _commands(runtime))
    runtime.health.append(lambda: _health(runtime))


async def serve(runtime: Runtime) -> None:
    await asyncio.sleep(0.02)  # the daemon is ready first
    await asyncio.to_thread(import_module, "assistant.features.jobs.watching")
    from assistant.features.jobs.clock import Clock
    from assistant.features.jobs.watching import Watchers

    async def load() -> tuple[Clock, Watchers]:
        return runtime.part(Clock), runtime.part(Watchers)

    clock, watchers = await runtime.db.retrying(load)
    await asyncio.gather(clock.serve(), watchers.serve())


def _is_run(session: Session) -> bool:
    profile = session.stored_profile
    return bool(profile.job) and "job" in profile.data and not profile.parent


def _follow(session: Session, event: e.Fact, seq: int) -> None:
    if isinstance(event, e.ApprovalAnswered):  # the question may be a subagent's or a node's
        session = session.root
    if isinstance(event, e.TurnPaused | e.ApprovalAnswered | e.TurnEnded) and _is_run(session):
        from assistant.features.jobs.runner import Runner

        runner = session.runtime.part(Runner)
        if isinstance(event, e.TurnEnded) and event.changes:  # however the run itself ended
            runner.history.report_changes(session.stored_profile.job or "", event.changes)
        runner.performer.follow(session, event)


def _grant(session: Session, approval: e.Approval) -> bool:
    """An "always" in a run is added to its job's grants, and holds nowhere else."""
    run, rules = session.root, approval.decision.rules
    if not (_is_run(run) and (name := run.stored_profile.job)):
        return False
    from assistant.features.jobs.jobs import Jobs

    session.runtime.part(Jobs).grant(name, rules)
    for member in session.lineage:
        member.update_profile(grants=[*member.stored_profile.grants, *rules])
    return True


def _carry(runtime: Runtime, id: int, text: str, source: str, options: Json) -> None:
    if options.get("silent"):  # for the inbox alone: no chat, and no desktop notification
        return
    from assistant.features.jobs.delivery import carry

    carry(runtime, id, text, source, options)


def _commands(runtime: Runtime) -> list[str]:
    """What runs unasked outside the sandbox, so that rewriting one of its scripts asks."""
    if not any(runtime.home.jobs.glob("*")):
        return []
    from assistant.features.jobs.jobs import Jobs

    jobs = runtime.part(Jobs).all.values()
    gates = [job.keys.gate for job in jobs if job.keys.gate]
    return [*gates, *(job.script for job in jobs if job.keys.kind == "command")]


def _health(runtime: Runtime) -> list[Json]:
    if not (any(runtime.home.jobs.glob("*")) or runtime.db.value("select 1 from jobs")):
        return []
    from assistant.features.jobs.overview import Overview

    return runtime.part(Overview).health()
