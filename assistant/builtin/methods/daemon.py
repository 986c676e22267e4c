"""The runtime's own state."""

import os
import sqlite3
from contextlib import suppress

from assistant.rpc.daemon import DaemonApi, DaemonStatus
from assistant.rpc.health import Health
from assistant.runtime.runtime import Runtime
from assistant.version import __version__


class DaemonMethods(DaemonApi):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    async def status(self) -> DaemonStatus:
        runtime = self.runtime
        settings = runtime.settings
        config_faults = [
            Health(kind="config", name="config.yaml", ok=False, detail=fault)
            for fault in [runtime.config_error, *settings.warnings]
            if fault
        ]
        approvals = 0
        with suppress(sqlite3.DatabaseError):
            approvals = len(runtime.approvals.waiting())
        return DaemonStatus(
            version=__version__,
            pid=os.getpid(),
            daemon=runtime.is_daemon,
            home=str(runtime.home.root),
            workspace=str(settings.workspace),
            timezone=str(settings.zone),
            model=runtime.default_model,
            approvals=approvals,
            health=[*config_faults, *runtime.health()],
        )
