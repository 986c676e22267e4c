"""OpenClaw's models, MCP servers, skills and the rest of its config, in our words."""

import re
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from assistant.config.schema import Zone
from assistant.config.secrecy import is_secret, is_secret_argument
from assistant.core.errors import ConfigError
from assistant.core.messages import Json
from assistant.features.openclaw.channels import SERVICES
from assistant.features.openclaw.importer import Importer
from assistant.features.openclaw.install import dig, items, section
from assistant.providers import catalog
from assistant.providers.endpoint import KNOWN, key_variable

_RENAMED = {
    "google": "gemini",
    "together": "together_ai",
    "fireworks": "fireworks_ai",
    "vercel-ai-gateway": "vercel_ai_gateway",
}
_PROTOCOLS = {
    "anthropic-messages": "anthropic",
    "openai-completions": "openai",
    "openai-responses": "openai",
    "ollama": "openai",
    "google-generative-ai": "litellm",
}
# Subscriptions and cloud accounts, which have no key.
_BY_LOGIN = re.compile(r"codex|copilot|-cli$|antigravity|-portal$|-bedrock$|-vertex$")
# The config's own sections that do something for which we have no counterpart to fill in.
_UNMATCHED = {
    ("tools", "deny"): "Write such limits as rules under permissions.deny.",
    ("tools", "allow"): "Write such limits as rules under permissions.deny.",
    ("tools", "exec"): "Commands run in Yabby's sandbox, or ask.",
    ("tools", "web"): "Set up search under `web`.",
    ("hooks",): "Yabby's hooks have Claude Code's shape, and its webhooks are jobs.",
    ("plugins",): "They are programs for OpenClaw alone.",
    ("bindings",): "Yabby has one agent, so there is nothing to route.",
    ("browser",): "`yabby mcp add browser` sets one up.",
    ("auth", "profiles"): "Stored logins are never read.",
}
# Sections that are brought, are named above, or only keep OpenClaw itself running.
_ACCOUNTED_FOR = {
    "agent",
    "agents",
    "models",
    "channels",
    "commands",
    "accessGroups",
    "mcp",
    "skills",
    "cron",
    "env",
    "secrets",
    "$schema",
    "meta",
    "wizard",
    "update",
    "logging",
    "gateway",
    *SERVICES,
    *(path[0] for path in _UNMATCHED),
}


def bring_workspace(importer: Importer) -> None:
    with importer.attempt("setting", "workspace"):
        if not (folder := importer.install.workspace()):
            raise ConfigError("Its folder was not found.")
        if importer.home.root.is_relative_to(folder):
            raise ConfigError(f"{folder} holds Yabby's home folder.")
        if folder == importer.settings.workspace:
            importer.note("kept", "setting", "workspace")
        else:
            detail = f"{folder}, in place. {importer.settings.workspace} stays, unused."
            importer.set(["workspace"], str(folder).replace("${", "$${"), detail, force=True)


def bring_models(importer: Importer) -> None:
    agent = importer.install.agent
    providers = section(importer.install.config, "models", "providers")
    model = agent.get("model")
    primary = model if isinstance(model, str) else dig(model, "primary")
    chosen: dict[str, list[str]] = {"model": [], "fallback_models": []}
    for key, names in [("model", [primary]), ("fallback_models", items(model, "fallbacks"))]:
        for name in filter(None, names):
            with importer.attempt("model", str(name)):
                chosen[key].append(model_name(importer, name))
    used = dict(name.split("/", 1) for name in [*chosen["fallback_models"], *chosen["model"]])
    theirs = {_RENAMED.get(name, name): value for name, value in providers.items()}
    for name in theirs | used:
        with importer.attempt("provider", name):
            _bring_provider(importer, name, theirs.get(name, {}), used.get(name))
    for name in dict.fromkeys([*chosen["model"], *chosen["fallback_models"]]):
        with importer.attempt("price", name):
            _bring_price(importer, name, theirs.get(name.partition("/")[0]))
    for key, names in chosen.items():
        if names:
            with importer.attempt("setting", key):
                importer.set([key], names[0] if key == "model" else names, ", ".join(names))


def model_name(importer: Importer, name: str) -> str:
    for full, options in section(importer.install.agent, "models").items():
        if str(dig(options, "alias")).lower() == name.lower():
            name = full
    provider, _, model = (name if "/" in name else f"anthropic/{name}").partition("/")
    if _BY_LOGIN.search(provider):
        raise ConfigError("It works through a login. Yabby needs an API key.")
    if "/" not in name and not name.startswith("claude"):
        raise ConfigError("It names no provider.")
    return f"{_RENAMED.get(provider, provider)}/{model}"


def _bring_provider(importer: Importer, name: str, theirs: Json, model: str | None) -> None:
    api = theirs.get("api")
    url = theirs.get("baseUrl")
    variable = key_variable(name)
    if api and api not in _PROTOCOLS:
        raise ConfigError(f"Yabby does not speak {api}.")
    protocol = _PROTOCOLS.get(api or "")
    if url and (protocol == "anthropic" or api == "ollama"):
        url = url.rstrip("/").removesuffix("/v1") + ("/v1" if api == "ollama" else "")
    windows = {dig(one, "id"): dig(one, "contextWindow") for one in items(theirs, "models")}
    ours: dict[str, Any] = {
        "base_url": (url and protocol != "litellm" and importer.text(url)) or None,
        "protocol": protocol,
        "context_window": windows.get(model),
        "headers": importer.mapping(section(theirs, "headers"), name),
    }
    key = theirs.get("apiKey")
    why = "Its key is among OpenClaw's stored logins, if anywhere."
    if isinstance(key, str) and key in importer.install.env:  # older configs name a variable bare
        key = f"${{{key}}}"
    try:
        if str(key).startswith("sk-ant-oat"):
            raise ConfigError("Its key is a subscription's login.")
        ours["api_key"] = importer.secret(key, variable)
    except ConfigError as error:
        why = str(error)
    if any(ours.values()):
        importer.set(["providers", name], ours)
    needs_key = KNOWN[name].needs_key if name in KNOWN else str(url or "https").startswith("https")
    has_key = variable in importer.settings.env or importer.has(["providers", name, "api_key"])
    if needs_key and not ours.get("api_key") and not has_key:
        importer.note("todo", "provider", name, f"{why} Add {variable}=... to {importer.home.env}.")


def _bring_price(importer: Importer, name: str, provider: Any) -> None:
    """Only where ours would be a guess. A price of zero is a blank left in, and not believed."""
    costs = {dig(one, "id"): section(one, "cost") for one in items(provider, "models")}
    cost = costs.get(name.partition("/")[2], {})
    if cost.get("input") and cost.get("output") and not catalog.is_priced(catalog.describe(name)):
        keys = ("input", "output", "cacheRead", "cacheWrite")
        importer.set(["prices", name], {key: cost.get(key) or None for key in keys})


def bring_servers(importer: Importer) -> None:
    for name, theirs in section(importer.install.config, "mcp", "servers").items():
        with importer.attempt("MCP server", name):
            prefix = f"MCP_{name}"
            url = theirs.get("url")
            transport = theirs.get("transport") or theirs.get("type") or "sse"
            ours = {
                key: importer.text(theirs[key]) for key in ("command", "cwd") if theirs.get(key)
            }
            more = {
                "args": _arguments(importer, items(theirs, "args"), prefix),
                "env": importer.mapping(section(theirs, "env"), prefix),
                "url": url and _carried(importer, url, f"{prefix}_URL", is_secret("", url)),
                "type": "sse" if url and transport == "sse" else None,
                "headers": importer.mapping(section(theirs, "headers"), prefix),
                "enabled": theirs.get("enabled"),
                "toolFilter": theirs.get("toolFilter"),
            }
            if importer.set(["mcpServers", name], ours | more) and theirs.get("auth") == "oauth":
                importer.note("todo", "MCP server", name, f"Sign in with `yabby mcp login {name}`.")


def _arguments(importer: Importer, words: list[Any], prefix: str) -> list[str | None]:
    return [
        _carried(importer, word, f"{prefix}_{n}", is_secret_argument(last, word))
        for n, (last, word) in enumerate(zip(["", *words], words, strict=False), 1)
    ]


def _carried(importer: Importer, value: Any, variable: str, secret: bool) -> str | None:
    return importer.secret(value, variable) if secret and value else importer.text(value)


def bring_skills(importer: Importer) -> None:
    """Those in the workspace need nothing. The others are used where they are."""
    install = importer.install
    with importer.attempt("setting", "skills.directories"):
        extra = (
            install.path(name) for name in items(install.config, "skills", "load", "extraDirs")
        )
        workshop = install.root / "agents" / install.agent_id / "agent/workshop-skills"
        places = [install.root / "skills", workshop, *extra]
        if found := [str(place) for place in places if any(place.glob("*/"))]:
            importer.set(["skills", "directories"], found, ", ".join(found))
    for name, theirs in section(install.config, "skills", "entries").items():
        with importer.attempt("skill", name):
            key = theirs.get("apiKey")
            ours = {
                "enabled": theirs.get("enabled"),
                "api_key": key and importer.secret(key, f"SKILL_{name}_KEY"),
                "env": importer.mapping(section(theirs, "env"), f"SKILL_{name}"),
            }
            if any(value not in (None, {}) for value in ours.values()):
                importer.set(["skills", "entries", name], ours)


def bring_rest(importer: Importer) -> None:
    install = importer.install
    if zone := install.agent.get("userTimezone"):
        with importer.attempt("setting", "timezone"):
            if importer.set(["timezone"], zone, zone):
                importer.zone = ZoneInfo(Zone.parse(zone))
    with importer.attempt("setting", "memory.folders"):
        workspace = install.workspace() or install.root
        extra = items(install.agent, "memorySearch", "extraPaths")
        paths = (workspace / Path(name).expanduser() for name in extra)
        if folders := [str(path.resolve()) for path in paths if path.is_dir()]:
            importer.set(["memory", "folders"], folders, ", ".join(folders))
    for id in sorted(install.agents.keys() - {install.agent_id}):
        importer.note("left", "agent", id, "Yabby has one workspace. Its history is brought.")
    for path, advice in _UNMATCHED.items():
        if dig(install.config, *path):
            importer.note("left", "setting", ".".join(path), advice)
    if rest := sorted(install.config.keys() - _ACCOUNTED_FOR):
        importer.note("left", "settings", ", ".join(rest), "Yabby uses its own defaults.")
