"""Checking each part that Yabby depends on."""

import asyncio
from functools import partial

from assistant.builtin.methods.daemon import DaemonMethods
from assistant.core.errors import YabbyError
from assistant.permissions import sandbox
from assistant.permissions.sandbox.probe import broken_programs
from assistant.providers.trial import try_model
from assistant.rpc.doctor import DoctorApi
from assistant.rpc.health import Health
from assistant.runtime.runtime import Runtime
from assistant.runtime.storage import Storage


class DoctorMethods(DoctorApi):
    def __init__(self, runtime: Runtime, storage: Storage, daemon: DaemonMethods) -> None:
        self.runtime = runtime
        self.storage = storage
        self.daemon = daemon

    async def check(self) -> list[Health]:
        runtime = self.runtime
        names = dict.fromkeys([runtime.default_model, *runtime.config.fallback_models])
        models = await asyncio.gather(*(_model(runtime, name) for name in names))
        checked = await asyncio.gather(*(plugin.check() for plugin in runtime.plugins))
        await self.storage.look_for_damage()
        fault = await asyncio.to_thread(lambda: sandbox.problem() or broken_programs(runtime.home))
        health = (await self.daemon.status())["health"]
        config = [row for row in health if row["kind"] == "config"]
        database = [row for row in health if row["kind"] == "database"]
        return [
            *(config or [_row("config", "config.yaml", None, "valid")]),
            *models,
            _row("sandbox", "commands", fault, "confined"),
            *(database or [_row("database", runtime.home.database.name, None, "sound")]),
            *(row for row in health if row["kind"] not in ("config", "database")),
            *(row for rows in checked for row in rows),
        ]


def _row(kind: str, name: str, fault: str | None, fine: str = "") -> Health:
    return {"kind": kind, "name": name, "ok": not fault, "detail": fault or fine}


async def _model(runtime: Runtime, name: str | None) -> Health:
    if name is None:
        return _row("model", "none", "No model is set up. Run `yabby` to choose one.")
    try:
        count = partial(runtime.ledger.count, "(doctor)", None, name, "check")
        findings = await try_model(runtime.models, runtime.settings, name, count)
    except YabbyError as error:
        return _row("model", name, runtime.secrets.mask(str(error)))
    if findings.small_window:
        return _row("model", name, f"{findings.small_window} {findings.no_call or ''}".strip())
    if findings.no_call:  # one miss does not prove that it cannot
        return Health(kind="model", name=name, ok=True, detail=findings.no_call, warning=True)
    return _row("model", name, None, "answers, and calls tools")
