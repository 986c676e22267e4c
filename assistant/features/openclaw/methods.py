"""Moving in from OpenClaw."""

from pathlib import Path

from assistant.config.edit import set_config
from assistant.config.settings import Settings
from assistant.core.messages import Json
from assistant.features.jobs.jobs import Jobs
from assistant.features.openclaw import channels, history, install, jobs, settings
from assistant.features.openclaw.move import Move
from assistant.runtime.runtime import Runtime


async def import_(
    runtime: Runtime,
    folder: str,
    env: dict[str, str] | None = None,
    dry_run: bool = False,
    take_over: bool = False,
) -> list[Json]:
    """A row for each part: `status` (brought, kept, started, left, todo), `kind`, `name`, `detail`.

    `env` is the caller's environment, where OpenClaw's config may find its variables.
    """
    chats_on = [name for plugin in runtime.plugins for name in plugin.chat_services()]
    move = Move(install.Install(Path(folder), env or {}), Settings(runtime.home), dry_run, chats_on)
    settings.bring_models(move)
    settings.bring_rest(move)
    settings.bring_servers(move)
    settings.bring_skills(move)
    channels.bring_channels(move)
    jobs.bring_heartbeat(move)
    jobs.bring_jobs(move, runtime.now())
    runtime.reload_settings()  # takes up the new secrets, so that the history has them masked
    await history.bring_history(move, runtime)
    settings.bring_workspace(move)
    if take_over:
        _take_over(move, runtime)
    elif move.held:
        how = "Once OpenClaw is stopped, `yabby import openclaw --take-over` starts them all."
        move.note("todo", "switched off", ", ".join(name for _, name in move.held), how)
    runtime.changed("jobs")
    return move.report


def _take_over(move: Move, runtime: Runtime) -> None:
    for kind, name in move.held:
        with move.attempt(kind, name):
            if move.dry_run:
                pass
            elif kind == "job":
                runtime.service(Jobs).pause(name, False)
            else:
                key = f"gateways.{name}.enabled" if kind == "gateway" else "heartbeat.paused"
                set_config(runtime.home, key, None)
            move.note("started", kind, name)
    runtime.reload_settings()  # a daemon connects the gateways now
