"""Moving in from OpenClaw."""

from pathlib import Path

from assistant.config.edit import set_config
from assistant.config.settings import Settings
from assistant.features.jobs.jobs import Jobs
from assistant.features.openclaw import channels, history, install, jobs, settings
from assistant.features.openclaw.api import ImportedPart, OpenClawApi
from assistant.features.openclaw.importer import Importer
from assistant.runtime.runtime import Runtime


class OpenClawMethods(OpenClawApi):
    def __init__(self, runtime: Runtime, jobs: Jobs) -> None:
        self.runtime = runtime
        self.jobs = jobs

    async def import_(
        self,
        folder: str,
        env: dict[str, str] | None = None,
        dry_run: bool = False,
        take_over: bool = False,
    ) -> list[ImportedPart]:
        runtime = self.runtime
        chats_on = [name for plugin in runtime.plugins for name in plugin.chat_services()]
        importer = Importer(
            install.Install(Path(folder), env or {}), Settings(runtime.home), dry_run, chats_on
        )
        settings.bring_models(importer)
        settings.bring_rest(importer)
        settings.bring_servers(importer)
        settings.bring_skills(importer)
        channels.bring_channels(importer)
        jobs.bring_heartbeat(importer)
        jobs.bring_jobs(importer, runtime.now())
        runtime.reload_settings()  # takes up the new secrets, so that the history has them masked
        await history.bring_history(importer, runtime)
        settings.bring_workspace(importer)
        if take_over:
            self._take_over(importer)
        elif importer.held:
            how = "Once OpenClaw is stopped, `yabby import openclaw --take-over` starts them all."
            importer.note("todo", "switched off", ", ".join(name for _, name in importer.held), how)
        runtime.changed("jobs")
        return importer.report

    def _take_over(self, importer: Importer) -> None:
        for kind, name in importer.held:
            with importer.attempt(kind, name):
                if importer.dry_run:
                    pass
                elif kind == "job":
                    self.jobs.pause(name, False)
                else:
                    key = f"gateways.{name}.enabled" if kind == "gateway" else "heartbeat.paused"
                    set_config(self.runtime.home, key, None)
                importer.note("started", kind, name)
        self.runtime.reload_settings()  # a daemon connects the gateways now
