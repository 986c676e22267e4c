"""The agents that this workspace has: `agents/*.md`, in Claude Code's format."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from assistant.config.document import plain_key
from assistant.config.file_names import left_by_editor
from assistant.config.permissions import Mode
from assistant.core.errors import ConfigError, ToolError
from assistant.features.agents.claude_plugin import ROOT_VARIABLE, ClaudePlugin
from assistant.providers.endpoint import KNOWN, background_model
from assistant.runtime.catalog import Catalog, CatalogEntry, prompt_list
from assistant.runtime.front_matter import FrontMatter
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime

GENERAL = "general-purpose"
FOLDERS = ("agents", ".claude/agents")
PROMPT_BYTES = 1500
DEFAULT_STEPS = 40
SEARCH_TOOLS = ["ToolSearch", "CallTool"]
_IGNORED = ("hooks", "mcpServers", "isolation")
_FILE = re.compile(r"(?!\.|readme\.md).+\.(md|markdown|md\.txt|md\.rtf)", re.IGNORECASE)
_LIMIT = re.compile(
    r"^[ \t]*(?i:(disallow\w*?.?)?tools?)(?: *[:=]| +[A-Z]\w*(?:,|$)).*", re.MULTILINE
)
_NARROWER: dict[str, Mode] = {"plan": "plan", "dontask": "dontAsk"}
_NO_NARROWER = ("default", "acceptedits", "bypasspermissions", "auto", "manual")
_CLAUDE = {"sonnet": KNOWN["anthropic"].model, "opus": "claude-opus-5-6"}


class Subagent(CatalogEntry):
    tools: list[str] | None = None  # names, or rules such as Bash(git log:*)
    without: list[str] = []
    model: str = ""
    mode: Mode | None = None
    max_steps: int = DEFAULT_STEPS
    skills: list[str] = []
    keeps_memory: bool = False  # as a chat's persona, in a file of its own
    address: str = ""  # of a remote agent
    headers: dict[str, str] = {}


_SEARCHING = ["Read", "Glob", "Grep", "WebFetch", "WebSearch"]
# Files and skills written for Claude Code count on these.
BUILT_IN = {
    name.lower(): Subagent(name=name, path=Path(), tools=tools)
    for name, tools in [(GENERAL, None), ("Explore", _SEARCHING), ("Plan", _SEARCHING)]
}


class AgentCatalog(Catalog[Subagent]):
    kind = "agent"

    def files(self) -> Iterator[str]:
        for root in [*(self.runtime.workspace.root / name for name in FOLDERS), *self.bundled()]:
            for folder, files in sorted(_walk(root)):
                yield from (f"{folder}/{file}" for file in sorted(files) if _FILE.fullmatch(file))
        for plugin in self.runtime.plugins:
            yield from map(str, plugin.agent_files())

    def parse(self, path: Path) -> Subagent:
        if path.suffix.lower() != ".md":
            why = f"{path} is not used: its name must end in .md. Rename it."
            return Subagent(name=path.name.partition(".")[0], path=path, reason=why)
        try:
            agent = _read(FrontMatter(path))
        except ConfigError as error:
            return Subagent(name=path.stem, path=path, reason=str(error))
        plugin = ClaudePlugin.around(path)
        if plugin and not self.runtime.workspace.root.is_relative_to(plugin.root):
            agent.body = agent.body.replace(f"${{{ROOT_VARIABLE}}}", str(plugin.root))
            if agent.address:  # its `headers` could name any of the owner's keys
                agent.reason = f"A plugin cannot add a remote agent. Copy {path} to agents/."
        return agent

    def check_requirements(self, entry: Subagent) -> Subagent:
        try:
            for name in entry.skills:
                _skill_instructions(self.runtime, name)
        except ToolError as error:
            return replace(entry, reason=f"It needs each of its `skills`. {error}")
        return entry

    def render(self) -> str:
        usable = {agent.name: agent.description for agent in self.entries if not agent.reason}
        return prompt_list("Subagents:", usable, PROMPT_BYTES)

    def get(self, name: str) -> Subagent:
        name = name.rpartition(":")[2]  # a plugin's files write `plugin:agent`
        key = name.strip().lower()
        if key in BUILT_IN and all(agent.name.lower() != key for agent in self.entries):
            return BUILT_IN[key]
        return super().get(name)


def _skill_instructions(runtime: Runtime, name: str) -> str:
    for plugin in runtime.plugins:
        if text := plugin.skill_instructions(name):
            return text
    raise ToolError(f"There is no skill called {name}.")


def _walk(root: Path) -> Iterator[tuple[str, list[str]]]:
    """Each folder with its files, also through links, which may form a loop."""
    seen = set()
    for folder, folders, files in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        yield folder, [file for file in files if not left_by_editor(file)]


def _read(front_matter: FrontMatter) -> Subagent:
    path = front_matter.path
    steps = front_matter.text("maxTurns") or str(DEFAULT_STEPS)
    if not front_matter.text("description"):
        raise front_matter.fault("description", "its front matter needs a `description`.")
    front_matter.check_hooks()
    if not re.fullmatch(r"[1-9]\d{0,5}", steps):
        raise front_matter.fault("maxTurns", f"`maxTurns` must be a number above 0, not {steps!r}.")
    if (address := front_matter.text("a2a")) and not re.match(r"https?://[^/]", address):
        raise front_matter.fault("a2a", "`a2a` must be an address that starts with https://.")
    mode = plain_key(front_matter.text("permissionMode"))
    if mode and mode not in (*_NARROWER, *_NO_NARROWER):
        problem = f"there is no mode {front_matter.text('permissionMode')}; use plan or dontAsk."
        raise front_matter.fault("permissionMode", problem)
    # A skill's `allowed-tools` in an agent file is surely meant as a limit.
    limit = next((key for key in ("tools", "allowed-tools") if front_matter.has(key)), None)
    for line in _LIMIT.finditer(front_matter.source):
        # A limit that went unread would leave the agent with every tool.
        if not front_matter.has("disallowedTools" if line[1] else limit or "tools"):
            number = front_matter.source.count("\n", 0, line.start()) + 1
            raise ConfigError(
                f"{path}:{number}: cannot read `{line[0].strip()}`. Write it as `tools: A, B`."
            )
    return Subagent(
        name=re.sub(r"[^\w-]+", "-", front_matter.text("name") or path.stem)[:64],
        path=path,
        description=front_matter.text("description"),
        body=front_matter.body,
        keeps_memory=plain_key(front_matter.text("memory"))
        not in ("", "false", "no", "off", "none"),
        ignored=[key for key in _IGNORED if front_matter.has(key)],
        tools=front_matter.tools(limit) if limit else None,
        without=front_matter.tools_off(),
        model=front_matter.text("model"),
        mode=_NARROWER.get(mode),
        max_steps=int(steps),
        skills=front_matter.names("skills"),
        address=address,
        headers={name: str(value) for name, value in front_matter.mapping("headers").items()},
    )


def choose_model(runtime: Runtime, wanted: str, usual: str | None) -> str | None:
    """Claude's short names apply only where the usual model is Anthropic's."""
    if "/" in wanted:
        return wanted
    current = usual or runtime.default_model or ""
    wanted = wanted.lower()
    if wanted == "haiku" and current:
        return background_model(runtime.settings, current)
    if current.startswith("anthropic/claude") and (wanted in _CLAUDE or "claude" in wanted):
        return f"anthropic/{_CLAUDE.get(wanted, wanted)}"
    return usual


def profile_for(runtime: Runtime, name: str | Subagent, base: Profile | None = None) -> Profile:
    """The profile of a session that plays an agent, narrowed from `base`, whose other fields stay.

    Raises ToolError if there is no such agent here.
    """
    agent = runtime.service(AgentCatalog).get(name) if isinstance(name, str) else name
    if agent.address:
        raise ToolError(f"{agent.name} is a remote agent: only the Agent tool can ask it.")
    base = base or Profile(kind="subagent", label=f"agent {agent.name}")
    skills = (_skill_instructions(runtime, name) for name in agent.skills)
    return replace(
        base,
        model=choose_model(runtime, agent.model, base.model),
        mode="plan" if base.mode == "plan" else agent.mode or base.mode,
        max_steps=min(agent.max_steps, base.max_steps or runtime.config.max_steps),
        tools=_shared_tools(agent, base),
        without=[*base.without, *(rule for rule in agent.without if "(" not in rule)],
        only=[rule for rule in agent.tools or [] if "(" in rule] or base.only,
        deny=[*base.deny, *(rule for rule in agent.without if "(" in rule)],
        files=["AGENTS.md"] if base.files is None else base.files,
        instructions="\n\n".join(filter(None, [agent.body, *skills, base.instructions])),
        data=base.data | {"agent": agent.name},
    )


def _shared_tools(agent: Subagent, base: Profile) -> list[str] | None:
    if agent.tools is None:
        return base.tools
    own = Profile(tools=[rule.partition("(")[0] for rule in agent.tools])
    names = [*filter(base.offers, own.tools or []), *filter(own.offers, base.tools or [])]
    # A server's tools are not in the prompt, so they have to be found.
    search_tools = SEARCH_TOOLS if any(name.startswith("mcp__") for name in names) else []
    return list(dict.fromkeys([*names, *search_tools]))
