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
from assistant.features.openclaw.install import dig, items, section
from assistant.features.openclaw.move import Move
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
    *("agent", "agents", "models", "channels", "commands", "accessGroups", "mcp", "skills", "cron"),
    *("env", "secrets", "$schema", "meta", "wizard", "update", "logging", "gateway"),
    *SERVICES,
    *(path[0] for path in _UNMATCHED),
}


def bring_workspace(move: Move) -> None:
    with move.attempt("setting", "workspace"):
        if not (folder := move.install.workspace()):
            raise ConfigError("Its folder was not found.")
        if move.home.root.is_relative_to(folder):
            raise ConfigError(f"{folder} holds Yabby's home folder.")
        if folder == move.settings.workspace:
            move.note("kept", "setting", "workspace")
        else:
            detail = f"{folder}, in place. {move.settings.workspace} stays, unused."
            move.set(["workspace"], str(folder).replace("${", "$${"), detail, force=True)


def bring_models(move: Move) -> None:
    agent, providers = move.install.agent, section(move.install.config, "models", "providers")
    model = agent.get("model")
    primary = model if isinstance(model, str) else dig(model, "primary")
    chosen: dict[str, list[str]] = {"model": [], "fallback_models": []}
    for key, names in [("model", [primary]), ("fallback_models", items(model, "fallbacks"))]:
        for name in filter(None, names):
            with move.attempt("model", str(name)):
                chosen[key].append(model_name(move, name))
    used = dict(name.split("/", 1) for name in [*chosen["fallback_models"], *chosen["model"]])
    theirs = {_RENAMED.get(name, name): value for name, value in providers.items()}
    for name in theirs | used:
        with move.attempt("provider", name):
            _bring_provider(move, name, theirs.get(name, {}), used.get(name))
    for name in dict.fromkeys([*chosen["model"], *chosen["fallback_models"]]):
        with move.attempt("price", name):
            _bring_price(move, name, theirs.get(name.partition("/")[0]))
    for key, names in chosen.items():
        if names:
            with move.attempt("setting", key):
                move.set([key], names[0] if key == "model" else names, ", ".join(names))


def model_name(move: Move, name: str) -> str:
    for full, options in section(move.install.agent, "models").items():
        if str(dig(options, "alias")).lower() == name.lower():
            name = full
    provider, _, model = (name if "/" in name else f"anthropic/{name}").partition("/")
    if _BY_LOGIN.search(provider):
        raise ConfigError("It works through a login. Yabby needs an API key.")
    if "/" not in name and not name.startswith("claude"):
        raise ConfigError("It names no provider.")
    return f"{_RENAMED.get(provider, provider)}/{model}"


def _bring_provider(move: Move, name: str, theirs: Json, model: str | None) -> None:
    api, url, variable = theirs.get("api"), theirs.get("baseUrl"), key_variable(name)
    if api and api not in _PROTOCOLS:
        raise ConfigError(f"Yabby does not speak {api}.")
    protocol = _PROTOCOLS.get(api or "")
    if url and (protocol == "anthropic" or api == "ollama"):
        url = url.rstrip("/").removesuffix("/v1") + ("/v1" if api == "ollama" else "")
    windows = {dig(one, "id"): dig(one, "contextWindow") for one in items(theirs, "models")}
    ours: dict[str, Any] = {
        "base_url": (url and protocol != "litellm" and move.text(url)) or None,
        "protocol": protocol,
        "context_window": windows.get(model),
        "headers": move.mapping(section(theirs, "headers"), name),
    }
    key, why = theirs.get("apiKey"), "Its key is among OpenClaw's stored logins, if anywhere."
    if isinstance(key, str) and key in move.install.env:  # older configs name a variable bare
        key = f"${{{key}}}"
    try:
        if str(key).startswith("sk-ant-oat"):
            raise ConfigError("Its key is a subscription's login.")
        ours["api_key"] = move.secret(key, variable)
    except ConfigError as error:
        why = str(error)
    if any(ours.values()):
        move.set(["providers", name], ours)
    needs_key = KNOWN[name].needs_key if name in KNOWN else str(url or "https").startswith("https")
    has_key = variable in move.settings.env or move.has(["providers", name, "api_key"])
    if needs_key and not ours.get("api_key") and not has_key:
        move.note("todo", "provider", name, f"{why} Add {variable}=... to {move.home.env}.")


def _bring_price(move: Move, name: str, provider: Any) -> None:
    """Only where ours would be a guess. A price of zero is a blank left in, and not believed."""
    costs = {dig(one, "id"): section(one, "cost") for one in items(provider, "models")}
    cost = costs.get(name.partition("/")[2], {})
    if cost.get("input") and cost.get("output") and not catalog.is_priced(catalog.describe(name)):
        keys = ("input", "output", "cacheRead", "cacheWrite")
        move.set(["prices", name], {key: cost.get(key) or None for key in keys})


def bring_servers(move: Move) -> None:
    for name, theirs in section(move.install.config, "mcp", "servers").items():
        with move.attempt("MCP server", name):
            prefix, url = f"MCP_{name}", theirs.get("url")
            transport = theirs.get("transport") or theirs.get("type") or "sse"
            ours = {key: move.text(theirs[key]) for key in ("command", "cwd") if theirs.get(key)}
            more = {
                "args": _arguments(move, items(theirs, "args"), prefix),
                "env": move.mapping(section(theirs, "env"), prefix),
                "url": url and _carried(move, url, f"{prefix}_URL", is_secret("", url)),
                "type": "sse" if url and transport == "sse" else None,
                "headers": move.mapping(section(theirs, "headers"), prefix),
                "enabled": theirs.get("enabled"),
                "toolFilter": theirs.get("toolFilter"),
            }
            if move.set(["mcpServers", name], ours | more) and theirs.get("auth") == "oauth":
                move.note("todo", "MCP server", name, f"Sign in with `yabby mcp login {name}`.")


def _arguments(move: Move, words: list[Any], prefix: str) -> list[str | None]:
    return [
        _carried(move, word, f"{prefix}_{n}", is_secret_argument(last, word))
        for n, (last, word) in enumerate(zip(["", *words], words, strict=False), 1)
    ]


def _carried(move: Move, value: Any, variable: str, secret: bool) -> str | None:
    return move.secret(value, variable) if secret and value else move.text(value)


def bring_skills(move: Move) -> None:
    """Those in the workspace need nothing. The others are used where they are."""
    install = move.install
    with move.attempt("setting", "skills.directories"):
        extra = (
            install.path(name) for name in items(install.config, "skills", "load", "extraDirs")
        )
        workshop = install.root / "agents" / install.agent_id / "agent/workshop-skills"
        places = [install.root / "skills", workshop, *extra]
        if found := [str(place) for place in places if any(place.glob("*/"))]:
            move.set(["skills", "directories"], found, ", ".join(found))
    for name, theirs in section(install.config, "skills", "entries").items():
        with move.attempt("skill", name):
            key = theirs.get("apiKey")
            ours = {
                "enabled": theirs.get("enabled"),
                "api_key": key and move.secret(key, f"SKILL_{name}_KEY"),
                "env": move.mapping(section(theirs, "env"), f"SKILL_{name}"),
            }
            if any(value not in (None, {}) for value in ours.values()):
                move.set(["skills", "entries", name], ours)


def bring_rest(move: Move) -> None:
    install = move.install
    if zone := install.agent.get("userTimezone"):
        with move.attempt("setting", "timezone"):
            if move.set(["timezone"], zone, zone):
                move.zone = ZoneInfo(Zone.parse(zone))
    with move.attempt("setting", "memory.folders"):
        workspace = install.workspace() or install.root
        extra = items(install.agent, "memorySearch", "extraPaths")
        paths = (workspace / Path(name).expanduser() for name in extra)
        if folders := [str(path.resolve()) for path in paths if path.is_dir()]:
            move.set(["memory", "folders"], folders, ", ".join(folders))
    for id in sorted(install.agents.keys() - {install.agent_id}):
        move.note("left", "agent", id, "Yabby has one workspace. Its history is brought.")
    for path, advice in _UNMATCHED.items():
        if dig(install.config, *path):
            move.note("left", "setting", ".".join(path), advice)
    if rest := sorted(install.config.keys() - _ACCOUNTED_FOR):
        move.note("left", "settings", ", ".join(rest), "Yabby uses its own defaults.")
