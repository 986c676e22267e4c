"""A copy of the owner's assistant that can change nothing but its own workspace."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from pathlib import Path

from assistant.config.edit import set_config
from assistant.core.messages import ToolCall, ToolResult
from assistant.core.middleware import Middleware, ToolHandler
from assistant.features.cost.spending import Spending
from assistant.features.extensions.config import ExtensionsConfig
from assistant.home import Home
from assistant.permissions import rules
from assistant.permissions.needs import Need, Runs, Writes
from assistant.permissions.places import Places
from assistant.runtime.plugin import Plugin, Stage
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

DENIED = "Denied: this is a trial, so nothing may change outside the workspace."
_READING_RULES = ("WebFetch", "WebSearch", "mcp__")
_PATH_RULES = ("read", "glob", "grep", "edit", "write", "move", "delete", "restore")


class WorkspaceOnly(Middleware):
    """Denies what would change anything else. It follows the gate, so no rule or hook lifts it."""

    def __init__(self, session: Session, mirror: "PathMirror") -> None:
        self.session = session
        if deny := session.stored_profile.deny:  # a subagent's own rules
            session.update_profile(deny=mirror.extend(deny))

    async def wrap_tool_call(self, call: ToolCall, handler: ToolHandler) -> ToolResult:
        tool, call = await self.session.resolve(call)
        if (effect := tool.effect(call.input)) in ("read", "delegate"):
            return await handler(call)
        if effect == "local" and tool.needs:
            needs = tool.needs(self.session.context(call), tool.arguments(call.input))
            if needs and all(map(self._stays_inside, needs)):
                return await handler(call)
        return ToolResult(DENIED, is_error=True)

    def _stays_inside(self, need: Need) -> bool:
        if isinstance(need, Writes):
            return need.real.is_relative_to(self.session.runtime.workspace.root)
        return isinstance(need, Runs) and need.sandboxed and not need.hosts


class TrialPlugin(Plugin):
    def __init__(self, mirror: "PathMirror") -> None:
        self.mirror = mirror

    def middleware(self, session: Session) -> Iterator[tuple[Stage, Middleware]]:
        yield Stage.SHORTCUT, WorkspaceOnly(session, self.mirror)


class PathMirror:
    """The copy lies at the real workspace's whole path, below `root`. So any rule about a path has
    a twin that means the same there, even one with wildcards above the workspace."""

    def __init__(self, root: Path, real: Path) -> None:
        self.root = root
        self.real = real
        self.workspace = Path(f"{root}{real}")

    def extend(self, own: list[str]) -> list[str]:
        return list(dict.fromkeys([*own, *(twin for rule in own for twin in self._twins(rule))]))

    def _twins(self, rule: str) -> Iterable[str]:
        name, pattern = rules.split(rule)
        if name in _PATH_RULES and pattern and str(self.root) not in pattern:
            for base, rest in rules.anchors(pattern, self.real, allowing=False):
                # At its real place too: a relative rule may reach a shared folder.
                for folder in (base, f"{self.root}{os.path.realpath(base)}"):
                    fixed = rules.for_path(rule.partition("(")[0].strip(), Path(folder))
                    yield f"{fixed[:-1]}/{rest})" if rest else fixed


@asynccontextmanager
async def copy_of(real: Runtime) -> AsyncIterator[Runtime]:
    """What it spends counts against the real caps."""
    with tempfile.TemporaryDirectory(prefix="yabby-eval-") as folder:
        home = Home(Path(folder, "home"))
        mirror = PathMirror(Path(folder, "copy").resolve(), real.workspace.root)
        await asyncio.to_thread(_copy_files, real.home, mirror, home)
        runtime = Runtime(home, now=real.now)
        runtime.service(Spending).charge_to(real)
        try:
            _confine(runtime, real, mirror)
            await runtime.start()
            runtime.keeps_to_inbox = True
            runtime.plugins.add(TrialPlugin(mirror))
            yield runtime
        finally:
            await runtime.close()


def _copy_files(real: Home, mirror: PathMirror, home: Home) -> None:
    home.create()
    for file in (real.config, real.env):
        if file.exists():
            shutil.copyfile(file, home.root / file.name)
    copy = mirror.workspace
    set_config(home, "workspace", str(copy))
    shutil.copytree(mirror.real, copy, symlinks=True, ignore=_not_copied)
    for link in [path for path in copy.rglob("*") if path.is_symlink()]:
        _repoint(link, mirror)
    (copy / ".yabby").mkdir()  # so that it is not filled from the template


def _repoint(link: Path, mirror: PathMirror) -> None:
    """A link within the workspace stays within the copy; any other leads where it did."""
    target = Path(os.path.realpath(mirror.real / link.relative_to(mirror.workspace)))
    link.unlink()
    link.symlink_to(f"{mirror.root}{target}" if target.is_relative_to(mirror.real) else target)


def _not_copied(folder: str, names: list[str]) -> list[str]:
    """A socket or a pipe, such as a command may leave in scratch/, cannot be copied."""
    special = (p.name for p in Path(folder).iterdir() if p.is_socket() or p.is_fifo())
    return [".git", ".yabby", *special]


def _confine(runtime: Runtime, real: Runtime, mirror: PathMirror) -> None:
    config = runtime.config
    own = config.permissions
    shared = (real.workspace.resolve(name).resolve() for name in (*own.directories, *own.writable))
    own.directories = [str(path) for path in shared]
    own.deny = mirror.extend(own.deny)
    own.ask = mirror.extend(own.ask)
    # The copy's gate protects only its own home, so deny the real one by rule.
    own.deny += [rules.for_path("Read", path) for path in Places(real).own]
    own.writable = []
    own.mode = "plan" if own.mode == "plan" else "dontAsk"
    own.allow = [rule for rule in own.allow if rule.startswith(_READING_RULES)]
    config.hooks = {
        event: groups for event, groups in config.hooks.items() if event == "PreToolUse"
    }
    extensions = runtime.settings.of(ExtensionsConfig).extensions
    for names in (extensions.tools, extensions.middleware):
        names[:] = [str(real.home.root / Path(n).expanduser()) if ".py:" in n else n for n in names]
