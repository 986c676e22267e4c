"""What may run without asking, and what has run."""

import json

from assistant.rpc import permissions as api
from assistant.rpc.permissions import PermissionsApi
from assistant.tui.dialogs import Field, FormDialog, Option, Picker
from assistant.tui.draw import facts, text
from assistant.tui.prose import code
from assistant.tui.views.base import Details, Group, Row, View, act, tiles
from assistant.tui.views.sections import PermissionsSection, Removable, sections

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


class RuleRow(Row[api.RuleRow], Removable):
    async def details(self, view: View) -> Details:
        meaning = RULES.get(self.data["kind"], "A ready-made set of rules.")
        return text(self.title, style="title"), text(meaning)

    async def remove(self, view: View) -> None:
        kind = self.data["kind"]
        rule = self.data["rule"]
        warning = "This rule holds calls back, so more could run without it."
        if kind in ("ask", "deny") and not await view.confirm(f"Remove {rule}?", warning):
            return
        await view.call(PermissionsApi.revoke, kind=kind, rule=rule)
        view.yabby.say(f"Revoked {rule}.")


class FolderRow(Row[str]):
    """Its data is the key of config.yaml that lists the folder."""

    async def details(self, view: View) -> Details:
        where = f"Set under permissions.{self.data} in config.yaml."
        return text(self.title, style="title"), text(where)


class HookRow(Row[api.HookRow]):
    async def details(self, view: View) -> Details:
        hook = self.data
        return (
            text(self.title, style="title"),
            facts(("Runs on", hook["event"]), ("For", hook["matcher"] or "every tool")),
            text(("Set under hooks in config.yaml.", "muted")),
        )


class AuditRow(Row[api.AuditEntry]):
    async def details(self, view: View) -> Details:
        entry = self.data
        about = facts(
            ("Verdict", entry["verdict"]),
            ("By", entry["by"]),
            ("Why", entry["reason"]),
            ("Session", entry["session"]),
            ("When", view.when(entry["time"])),
        )
        given = json.dumps(entry["input"], indent=2, ensure_ascii=False)
        return text(self.title, style="title"), about, code(given, "json")


def _rule(rule: api.RuleRow) -> RuleRow:
    return RuleRow((rule["kind"], rule["rule"]), rule, rule["rule"], "", rule["kind"], rule["kind"])


def _folder(key: str, path: str, access: str) -> FolderRow:
    return FolderRow((key, path), key, path, "", access)


def _hook(number: int, hook: api.HookRow) -> HookRow:
    title = hook["command"] or hook["type"]
    return HookRow(number, hook, title, hook["matcher"] or "", hook["event"])


class Permissions(View):
    about = """The mode, your rules and hooks, what jobs were granted, and the audit trail: every
        call, who let it through or stopped it, and why."""
    topics = {"sessions", "tool_started", "tool_finished", "approval_answered"}

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.sections = sections(PermissionsSection, self)

    async def load(self, query: str) -> list[Group]:
        now = await self.call(PermissionsApi.show, session=self.yabby.chat.session)
        audit = await self.call(PermissionsApi.audit, limit=200)
        grants = [Group(section.heading, await section.load()) for section in self.sections]
        granted = sum(len(group.rows) for group in grants)
        self.summary.show(
            tiles(
                ("mode", (now["mode"], "bad" if now["mode"] == "bypassPermissions" else "")),
                ("sandbox", ("off", "bad") if now["sandbox"] else ("on", "good")),
                ("rules and grants", str(len(now["rules"]) + granted)),
                ("hooks", str(len(now["hooks"]))),
            ),
            text((now["sandbox"], "warn")) if now["sandbox"] else None,
        )
        folders = [
            *(_folder("directories", path, "read") for path in now["directories"]),
            *(_folder("writable", path, "read and write") for path in now["writable"]),
        ]
        rules = map(_rule, now["rules"])
        hooks = (_hook(number, hook) for number, hook in enumerate(now["hooks"]))
        return [
            Group("Rules", rules, 'None. Press n, or answer "always" when asked.'),
            *grants,
            Group("Shared folders", folders),
            Group("Hooks", hooks),
            Group("Audit trail", map(self._audited, audit), "No tool has been used yet."),
        ]

    def _audited(self, entry: api.AuditEntry) -> AuditRow:
        right = f"by {entry['by']} · {self.when(entry['time'])}"
        return AuditRow(entry["seq"], entry, entry["call"], "", right, entry["verdict"])

    @act("x", "Revoke", Removable)
    async def revoke(self, row: Removable) -> None:
        await row.remove(self)

    @act("n", "New rule")
    async def new(self) -> None:
        kinds = [Option(kind, kind, meaning) for kind, meaning in RULES.items()]
        if kind := await self.yabby.ask(Picker("New rule", kinds)):
            field = Field("rule", "Such as Bash(git status:*) or WebFetch(domain:example.com)")

            async def save(rule: str) -> None:
                await self.call(PermissionsApi.add, kind, rule)

            await self.yabby.ask(FormDialog(f"New {kind} rule", [field], save))

    @act("m", "Mode")
    async def mode(self) -> None:
        session = self.yabby.chat.session
        modes = [Option(mode, mode, meaning) for mode, meaning in MODES.items()]
        if mode := await self.yabby.ask(Picker(f"Mode for the session {session}", modes)):
            await self.call(PermissionsApi.set_mode, mode=mode, session=session)
