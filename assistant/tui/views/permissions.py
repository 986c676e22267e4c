"""What may run without asking, and what has run."""

import json
from functools import partial

from assistant.daemon.protocol import Json
from assistant.tui.dialogs import Field, Form, Option, Picker
from assistant.tui.draw import facts, text
from assistant.tui.prose import code
from assistant.tui.views.base import Details, Group, Row, View, act, tiles

MODES = {
    "default": "asks before anything that cannot be undone",
    "plan": "reads, and changes nothing",
    "acceptEdits": "also changes files without asking",
    "dontAsk": "refuses whatever it would ask about",
    "bypassPermissions": "never asks; only deny rules and hooks stop it",
}
RULES = {
    "allow": "Calls that match run without asking.",
    "ask": "Calls that match always ask first.",
    "deny": "Calls that match never run, in any mode.",
}


class Permissions(View):
    about = """The mode, your rules and hooks, what jobs were granted, and the audit trail: every
        call, who let it through or stopped it, and why."""
    topics = {"jobs", "sessions", "tool_started", "tool_finished", "approval_answered"}

    async def load(self, query: str) -> list[Group]:
        now = await self.call("permissions.show", session=self.yabby.chat.session)
        audit = await self.call("permissions.audit", limit=200)
        grants = await self.call("jobs.grants")
        self.summary.show(
            tiles(
                ("mode", (now["mode"], "bad" if now["mode"] == "bypassPermissions" else "")),
                ("sandbox", ("off", "bad") if now["sandbox"] else ("on", "good")),
                ("rules and grants", str(len(now["rules"]) + len(grants))),
                ("hooks", str(len(now["hooks"]))),
            ),
            text((now["sandbox"], "warn")) if now["sandbox"] else None,
        )
        rules = (
            Row("rule", (r["kind"], r["rule"]), r, r["rule"], "", r["kind"], r["kind"])
            for r in now["rules"]
        )
        granted = (
            Row("grant", (g["job"], g["rule"]), g, g["rule"], "", f"job {g['job']}", "allow")
            for g in grants
        )
        folders = (
            Row("folder", (key, path), {"path": path, "key": key}, path, "", access)
            for key, access in (("directories", "read"), ("writable", "read and write"))
            for path in now[key]
        )
        hooks = (
            Row(
                "hook",
                number,
                hook,
                hook["command"] or hook["type"],
                hook["matcher"] or "",
                hook["event"],
            )
            for number, hook in enumerate(now["hooks"])
        )
        return [
            Group("Rules", rules, 'None. Press n, or answer "always" when asked.'),
            Group("Granted to jobs", granted),
            Group("Shared folders", folders),
            Group("Hooks", hooks),
            Group("Audit trail", map(self._audited, audit), "No tool has been used yet."),
        ]

    def _audited(self, entry: Json) -> Row:
        when = self.when(entry["time"])
        return Row(
            "call",
            entry["seq"],
            entry,
            entry["call"],
            "",
            f"by {entry['by']} · {when}",
            entry["verdict"],
        )

    async def describe(self, row: Row) -> Details:
        item, title = row.data, text(row.title, style="title")
        match row.kind:
            case "rule":
                return title, text(RULES.get(item["kind"], "A ready-made set of rules."))
            case "grant":
                return title, text(f"The job {item['job']} may do this without asking.")
            case "folder":
                return title, text(f"Set under permissions.{item['key']} in config.yaml.")
            case "hook":
                when = facts(("Runs on", item["event"]), ("For", item["matcher"] or "every tool"))
                return title, when, text(("Set under hooks in config.yaml.", "muted"))
        about = facts(
            ("Verdict", item["verdict"]),
            ("By", item["by"]),
            ("Why", item["reason"]),
            ("Session", item["session"]),
            ("When", self.when(item["time"])),
        )
        return title, about, code(json.dumps(item["input"], indent=2, ensure_ascii=False), "json")

    @act("x", "Revoke", "rule", "grant")
    async def revoke(self, row: Row) -> None:
        item = row.data
        if row.kind == "grant":
            await self.call("jobs.revoke_grant", job=item["job"], rule=item["rule"])
        elif item["kind"] not in ("ask", "deny") or await self.confirm(
            f"Remove {item['rule']}?", "This rule holds calls back, so more could run without it."
        ):
            await self.call("permissions.revoke", kind=item["kind"], rule=item["rule"])
        else:
            return
        self.yabby.say(f"Revoked {item['rule']}.")

    @act("n", "New rule")
    async def new(self) -> None:
        kinds = [Option(kind, kind, meaning) for kind, meaning in RULES.items()]
        if kind := await self.yabby.ask(Picker("New rule", kinds)):
            rule = Field("rule", "Such as Bash(git status:*) or WebFetch(domain:example.com)")
            save = partial(self.call, "permissions.add", kind=kind)
            await self.yabby.ask(Form(f"New {kind} rule", [rule], save))

    @act("m", "Mode")
    async def mode(self) -> None:
        session = self.yabby.chat.session
        modes = [Option(mode, mode, meaning) for mode, meaning in MODES.items()]
        if mode := await self.yabby.ask(Picker(f"Mode for the session {session}", modes)):
            await self.call("permissions.set_mode", mode=mode, session=session)
