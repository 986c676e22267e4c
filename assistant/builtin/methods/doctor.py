"""Checking each part that Yabby depends on."""

import asyncio
from functools import partial

from assistant.builtin.methods import daemon
from assistant.core.errors import YabbyError
from assistant.core.messages import Json
from assistant.features.accounts import methods as accounts
from assistant.features.jobs import service
from assistant.features.mcp import methods as mcp
from assistant.features.skills import methods as skills
from assistant.permissions import sandbox
from assistant.providers.trial import try_model
from assistant.runtime.runtime import Runtime
from assistant.runtime.storage import Storage

_INSTALL = "`yabby service install` starts it at login."


async def check(runtime: Runtime) -> list[Json]:
    """Rows of `kind`, `name`, `ok` and `detail`; a fault's detail gives the fix."""
    names = dict.fromkeys([runtime.default_model, *runtime.config.fallback_models])
    models = await asyncio.gather(*(_model(runtime, name) for name in names))
    await accounts.check(runtime)  # these two leave what they find in the health rows
    await mcp.list_(runtime, check=True)
    await runtime.service(Storage).look_for_damage()
    health = daemon.status(runtime)["health"]
    config = [row for row in health if row["kind"] == "config"]
    database = [row for row in health if row["kind"] == "database"]
    unusable = (row for row in skills.list_(runtime) + skills.agents(runtime) if row["reason"])
    return [
        *(config or [_row("config", "config.yaml", None, "valid")]),
        *models,
        _row("sandbox", "commands", await asyncio.to_thread(sandbox.problem), "confined"),
        *(database or [_row("database", runtime.home.database.name, None, "sound")]),
        *_daemon(runtime),
        *(row for row in health if row["kind"] not in ("config", "database")),
        *(_row("skill", row["name"], None, f"not in use: {row['reason']}") for row in unusable),
    ]


def _row(kind: str, name: str, fault: str | None, fine: str = "") -> Json:
    return {"kind": kind, "name": name, "ok": not fault, "detail": fault or fine}


async def _model(runtime: Runtime, name: str | None) -> Json:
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
        return _row("model", name, None, findings.no_call) | {"warning": True}
    return _row("model", name, None, "answers, and calls tools")


def _daemon(runtime: Runtime) -> list[Json]:
    gateways = runtime.config.gateways
    needed = [*gateways.chats(), "http"] if gateways.http else [*gateways.chats()]
    state = "running" if runtime.is_daemon else "not running"
    if service.installed(runtime.home):
        stopped = None if runtime.is_daemon else f"It is installed, but not running. {_INSTALL}"
        rows = [_row("service", "daemon", stopped, "running, and starts at login")]
    else:
        risk = " The gateways will be down after a reboot." if needed else ""
        rows = [_row("service", "daemon", None, f"{state}.{risk} {_INSTALL}")]
    down = "It needs the daemon. Start that with `yabby` or `yabby daemon`."
    return rows + [_row("gateway", name, down) for name in needed if not runtime.is_daemon]
