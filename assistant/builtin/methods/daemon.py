"""The runtime's own state."""

import os
import sqlite3
from contextlib import suppress

from assistant import __version__
from assistant.core.messages import Json
from assistant.runtime.runtime import Runtime


def status(runtime: Runtime) -> Json:
    settings = runtime.settings
    faults = filter(None, [runtime.config_error, *settings.warnings])
    config = [{"kind": "config", "name": "config.yaml", "ok": False, "detail": f} for f in faults]
    approvals = 0
    with suppress(sqlite3.DatabaseError):
        approvals = len(runtime.approvals.waiting())
    return {
        "version": __version__,
        "pid": os.getpid(),
        "daemon": runtime.is_daemon,
        "home": str(runtime.home.root),
        "workspace": str(settings.workspace),
        "timezone": str(settings.zone),
        "model": runtime.default_model,
        "approvals": approvals,
        "health": [*config, *runtime.health()],
    }
