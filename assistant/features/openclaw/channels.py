"""OpenClaw's chat channels as gateways. Only its owner becomes ours; the rest become guests."""

import re
from collections.abc import Iterable
from typing import Any

from assistant.core.errors import ConfigError
from assistant.core.messages import Json
from assistant.features.openclaw.importer import Importer
from assistant.features.openclaw.install import LOGIN_FILES, dig, items, overlay, read_json, section
from assistant.files import read_owner_file

# Each service's token key, and the shape of a user's id. A name could come to mean another person.
SERVICES = {
    "telegram": ("botToken", r"\d+"),
    "discord": ("token", r"\d+"),
    "slack": ("botToken", r"[UW][A-Z0-9]+"),
    "matrix": ("accessToken", r"@.+:.+"),
}
_GROUP = r"-?\d+|[CG][A-Z0-9]+|!.+"


def bring_channels(importer: Importer) -> None:
    config = importer.install.config
    channels = {name: config[name] for name in SERVICES if name in config}  # the oldest place
    for name, theirs in (channels | section(config, "channels")).items():
        if name not in ("defaults", "modelByChannel"):
            with importer.attempt("gateway", name):
                _bring(importer, name, theirs)


def owners(importer: Importer, service: str) -> list[str]:
    entries = map(str, items(importer.install.config, "commands", "ownerAllowFrom"))
    return _ids(service, entries)[0] if service in SERVICES else []


def _bring(importer: Importer, name: str, theirs: Json) -> None:
    if name in ("signal", "whatsapp"):
        raise ConfigError(f"Yabby needs a link of its own. Run `yabby gateway add {name}`.")
    if name not in SERVICES:
        raise ConfigError(f"Yabby has gateways for {', '.join(SERVICES)}.")
    key = SERVICES[name][0]
    accounts = section(theirs, "accounts")
    account = theirs.get("defaultAccount") or "default"
    if accounts and account not in accounts and not theirs.get(key):
        account = next(iter(accounts))
    for other in sorted(accounts.keys() - {account}):
        importer.note("left", "gateway", f"{name}/{other}", "Yabby has one bot for each service.")
    theirs = overlay(theirs, accounts.get(account, {}))
    variable = "MATRIX_ACCESS_TOKEN" if name == "matrix" else f"{name.upper()}_BOT_TOKEN"
    if not (token := importer.secret(theirs.get(key) or _token_file(importer, theirs), variable)):
        raise ConfigError(f"Its token is not in the config. Run `yabby gateway add {name}`.")
    own = owners(importer, name)
    allowed, unusable = _ids(name, _allowed(importer, name, account, theirs))
    groups = _groups(theirs)
    ours: dict[str, Any] = {
        "token": token,
        "owner": own,
        "guests": [id for id in allowed if id not in own],
        "groups": [id for id in groups if re.fullmatch(_GROUP, id)],
        "enabled": False,  # or both programs would answer
    }
    if name == "slack":
        ours["app_token"] = importer.secret(theirs.get("appToken"), "SLACK_APP_TOKEN")
    if name == "matrix":
        ours["homeserver"] = importer.text(theirs["homeserver"])
    if name == "telegram" and theirs.get("apiRoot"):
        ours["base_url"] = importer.text(theirs["apiRoot"])
    detail = ", ".join(f"{role}: {len(ours[role])}" for role in ("owner", "guests", "groups"))
    new = importer.set(["gateways", name], ours, detail)
    if theirs.get("enabled") is not False and name not in importer.chats_on:
        importer.held.append(("gateway", name))
    unusable += [id for id in groups if id not in ours["groups"]]
    if new and unusable:
        why = "Yabby admits by id alone, not by name or wildcard."
        importer.note("left", "gateway", f"{name}: {', '.join(unusable)}", why)
    if not (own if new else importer.has(["gateways", name, "owner"])):
        fix = f"`yabby config set gateways.{name}.owner YOUR_ID`"
        importer.note("todo", "gateway", name, f"OpenClaw names no owner here. Run {fix}.")


def _token_file(importer: Importer, theirs: Json) -> str | None:
    path = theirs.get("tokenFile") and importer.install.path(theirs["tokenFile"])
    return read_owner_file(path).strip() if path and path.name not in LOGIN_FILES else None


def _allowed(importer: Importer, name: str, account: str, theirs: Json) -> list[str]:
    """Those whom the config lists, and those who paired."""
    if (theirs.get("dmPolicy") or dig(theirs, "dm", "policy")) == "disabled":
        return []
    install = importer.install
    entries = []
    for entry in map(str, items(theirs, "allowFrom") + items(theirs, "dm", "allowFrom")):
        members = section(install.config, "accessGroups", entry.removeprefix("accessGroup:"))
        entries += items(members, "members", name) + items(members, "members", "*") or [entry]
    for row in install.rows("channel_pairing_allow_entries"):
        if (row["channel_key"], row["account_id"]) == (name, account):
            entries.append(row["entry"])
    for stem in (name, f"{name}-{account}"):
        if (file := install.root / "credentials" / f"{stem}-allowFrom.json").exists():
            paired = read_json(file)
            entries += paired if isinstance(paired, list) else items(paired, "allowFrom")
    return [str(entry) for entry in entries]


def _ids(service: str, entries: Iterable[str]) -> tuple[list[str], list[str]]:
    """The user ids of this service, and the entries that are none."""
    names = "telegram|tg" if service == "telegram" else service
    prefix = rf"(?i)^(({names}|user):)+"
    plain = dict.fromkeys(re.sub(prefix, "", entry.strip()) for entry in entries)
    ids = [entry for entry in plain if re.fullmatch(SERVICES[service][1], entry)]
    return ids, [entry for entry in plain if entry not in ids]


def _groups(theirs: Json) -> list[str]:
    if theirs.get("groupPolicy") == "disabled":
        return []
    lists = [section(theirs, key) for key in ("groups", "rooms", "channels")]
    for id, guild in section(theirs, "guilds").items():
        lists.append(section(guild, "channels") or {f"all of the server {id}": {}})
    return [
        id
        for some in lists
        for id, options in some.items()
        if False not in (dig(options, "enabled"), dig(options, "allow"))
    ]
