"""Finding files by name and by content."""

import asyncio
import os
import re
import time
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from assistant.core.errors import ToolError
from assistant.core.messages import Json, ToolCall, ToolResult
from assistant.core.text import counted
from assistant.core.tools import tool
from assistant.features.files.lines import Flags, Search, time_left
from assistant.permissions.credentials import without_keys
from assistant.permissions.gate import Gate
from assistant.permissions.needs import Need, Reads
from assistant.permissions.places import those_within, within
from assistant.runtime.toolbox import Context

MAX_RESULTS = 500
MAX_SECONDS = 20
ONLY_SHARED = "[Only the shared folders were searched. Repeat the call to ask for all of ~.]"
SKIPPED = {".git", ".yabby", "node_modules", ".venv", "__pycache__"}


def _split(ctx: Context, path: str, pattern: str) -> tuple[Path, str]:
    """The folder that is really searched, since a pattern may start with one of its own."""
    if pattern.endswith("*/"):  # asks for folders
        root, rest = _split(ctx, path, pattern[:-1])
        return root, f"{rest}/"
    *folders, name = pattern.split("/")
    fixed = next((i for i, f in enumerate(folders) if set(f) & set("*?[{\\")), len(folders))
    prefix = "".join(f"{folder}/" for folder in folders[:fixed])
    root = ctx.path(prefix) if prefix.startswith(("/", "~/")) else ctx.path(path) / prefix
    return root, "/".join([*folders[fixed:], name or "*"])


def _roots(ctx: Context, root: Path, patterns: list[str]) -> list[Path]:
    """A search of all of `~` tries the shared folders first, to spare the owner a question."""
    home = Path.home()
    if root != home or not all(own.removeprefix("!").startswith("**/") for own in patterns):
        return [root]
    if ctx.call.id in ctx.session.conversation.approvals or _is_repeat(ctx):
        return [root]
    gate = Gate(ctx.session)

    def verdict(folders: list[Path]) -> str:
        policy = gate.policy(ctx.call, [Reads(own) for own in folders])
        return (policy.forbidden() or policy.weigh(None)).verdict

    if verdict([root]) != "ask":
        return [root]
    shared = set(those_within(gate.places.shared, [home.resolve()])) - {gate.places.workspace}
    outermost = sorted(own for own in shared if not within(own, shared - {own}))
    return outermost if outermost and verdict(outermost) == "allow" else [root]


def _allowed_roots(ctx: Context, root: Path, patterns: list[str]) -> list[Path]:
    """Those that the gate has judged, since the settings may have changed after that."""
    judged = ctx.runtime.gate_state.pins.of(ctx.session.id, ctx.call)
    return [need.path for need in judged] or _roots(ctx, root, patterns)


def _is_repeat(ctx: Context) -> bool:
    """Of an earlier reply's call. One beside it may finish after the gate has judged this one."""
    conversation = ctx.session.conversation
    finished = conversation.turn.history if conversation.turn else []
    same = [call.id for call, _ in finished if call.signature == ctx.call.signature]
    reply = conversation.messages[-1].blocks if same else []
    return bool(set(same) - {block.id for block in reply if isinstance(block, ToolCall)})


def _all_entries(
    gate: Gate, root: Path, searched: list[Path], patterns: list[str], deadline: float
) -> Iterator[str]:
    for folder in searched:
        if folder == root:
            yield from _entries(gate, root, patterns, deadline)
        elif folder.exists():  # a shared folder may be gone
            start = f"{folder.relative_to(root.resolve())}/"
            yield from _entries(gate, folder, patterns, deadline, start)


def _glob_needs(ctx: Context, input: Json) -> list[Need]:
    root, pattern = _split(ctx, input["path"], input["pattern"])
    return [Reads(own) for own in _roots(ctx, root, [pattern])]


def _grep_needs(ctx: Context, input: Json) -> list[Need]:
    roots = _roots(ctx, ctx.path(input["path"]), _grep_patterns(input["glob"]))
    return [Reads(own) for own in roots]


def _preview_glob(ctx: Context, input: Json) -> tuple[str, str]:
    root, pattern = _split(ctx, input["path"], input["pattern"])
    return f"list {pattern}\nin   {root}", "text"


def _preview_grep(ctx: Context, input: Json) -> tuple[str, str]:
    lines = [f"search for {input['pattern']}", f"in         {ctx.path(input['path'])}"]
    if input["glob"]:
        lines.append(f"only       {input['glob']}")
    return "\n".join(lines), "text"


def _matcher(patterns: list[str]) -> Callable[[str], bool]:
    """Letter case is ignored: a scanner's .PDF is a .pdf."""
    from wcmatch import glob as w

    flags = w.GLOBSTAR | w.DOTGLOB | w.BRACE | w.IGNORECASE | w.NEGATE | w.NEGATEALL
    return w.compile(patterns, flags=flags).match


def _grep_patterns(text: str) -> list[str]:
    """Such as `*.md`, `*.md,*.txt` or `!*.log`. One that names no folder holds in all of them."""
    patterns = []
    for piece in re.split(r", *(?![^{]*\})(?=[!*])", text or "*"):
        sign, rest = ("!", piece[1:]) if piece.startswith("!") else ("", piece)
        patterns.append(sign + (rest.removeprefix("./") if "/" in rest else f"**/{rest}"))
    return patterns


def _entries(
    gate: Gate, root: Path, patterns: list[str], deadline: float, start: str = ""
) -> Iterator[str]:
    """Matching files, and folders with a slash at the end.

    Links that lead out of the folder are left out: only the folder was allowed.
    `start` is the folder's own path, as the patterns would spell it.
    """
    if not root.exists():
        raise ToolError(f"{root} does not exist.")
    if root.is_file():
        yield str(root)
    from assistant.permissions.path_filter import PathFilter

    real = root.resolve()
    gate.places.opened.append(real)
    wanted = _matcher(patterns)
    readable = PathFilter(gate)
    deep = any("**" in pattern or pattern.startswith("!") for pattern in patterns)
    depth = None if deep else max(pattern.rstrip("/").count("/") for pattern in patterns)
    # With `**` the files' paths show the folders, so those are listed only when asked for.
    with_folders = not deep or patterns[0].endswith("/")

    def walk(folder: str, below: str) -> Iterator[str]:
        time_left(deadline)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            return
        entries = [entry for entry in entries if entry.name not in SKIPPED]
        folders = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
        for name in folders if with_folders else ():
            if wanted(f"{below}{name}/") and readable.passes(folder, name):
                yield f"{folder}/{name}/"
        for entry in (entry for entry in entries if wanted(below + entry.name)):
            if not entry.is_symlink():
                if entry.is_file() and readable.passes(folder, entry.name):
                    yield entry.path
            elif (path := Path(entry)).is_file() and gate.can_read(path):
                inside = path.resolve().is_relative_to(real)
                yield from [entry.path] if inside else []
        for name in folders if below.count("/") != depth else ():
            yield from walk(os.path.join(folder, name), f"{below}{name}/")

    yield from walk(str(root), start)


def _collect(
    found: Iterator[str], root: Path, searched: list[Path], most: int = MAX_RESULTS
) -> ToolResult:
    lines: list[str] = []
    try:
        lines.extend(islice(found, most + 1))
    except TimeoutError:
        lines.append(f"[Stopped after {MAX_SECONDS} s. Narrow the search, or repeat it.]")
    if len(lines) > most:
        lines[-1] = "[There are more. Narrow the search.]"
    text = "\n".join(lines) or f"Nothing found in {', '.join(map(str, searched))}."
    return ToolResult(text if searched == [root] else f"{text}\n{ONLY_SHARED}", outside=bool(lines))


@tool(
    "Glob",
    question="Look for these files?",
    effect="read",
    needs=_glob_needs,
    preview=_preview_glob,
)
async def glob(ctx: Context, pattern: str, path: str = "") -> ToolResult:
    """List the files that match a pattern such as **/*.md."""
    root, rest = _split(ctx, path, pattern)
    roots = _allowed_roots(ctx, root, [rest])
    found = _all_entries(Gate(ctx.session), root, roots, [rest], time.monotonic() + MAX_SECONDS)
    names = (ctx.workspace.show(Path(name)) + "/" * name.endswith("/") for name in found)
    return await asyncio.to_thread(_collect, names, root, roots)


@tool(
    "Grep", question="Search these files?", effect="read", needs=_grep_needs, preview=_preview_grep
)
async def grep(
    ctx: Context,
    pattern: str,
    path: str = "",
    glob: str = "",
    output_mode: Literal["files_with_matches", "content", "count"] = "files_with_matches",
) -> ToolResult:
    """Search files and documents in path (else the workspace) for a regex; (?i) ignores case."""
    from assistant.documents.reader import Reader

    reader = ctx.runtime.service(Reader)
    flags = Flags.of(ctx.call.input)
    deadline = time.monotonic() + MAX_SECONDS
    mask = ctx.runtime.secrets.mask
    search = Search(pattern, flags, deadline, lambda text: without_keys(mask(text)), reader)
    gate = Gate(ctx.session)
    root = ctx.path(path)
    patterns = _grep_patterns(glob)
    roots = _allowed_roots(ctx, root, patterns)
    entries = _all_entries(gate, root, roots, patterns, deadline)

    def holds_keys(file: str) -> bool:
        return bool(gate.places.credential(Path(file).resolve(), any_name=True))

    def found() -> Iterator[str]:
        for file in (entry for entry in entries if not entry.endswith("/")):
            hits = search.hits(file)
            if not (first := next(hits, None)):
                continue
            name = ctx.workspace.show(Path(file))
            if output_mode == "content" and holds_keys(file):
                yield f"{name}: [It holds keys or passwords. Read asks the owner.]"
            elif output_mode == "content":
                lines = islice(chain([first], hits), flags.offset + MAX_RESULTS + 1)
                for some in search.with_context(file, dict(lines)):
                    yield "\n".join(name + line for line in some)
            else:
                yield f"{name}:{1 + sum(1 for _ in hits)}" if output_mode == "count" else name

    most = min(flags.head_limit or MAX_RESULTS, MAX_RESULTS)
    lines = islice(found(), flags.offset, None)
    result = await asyncio.to_thread(_collect, lines, root, roots, most)
    if missed := list(search.missed):
        some = ", ".join(ctx.workspace.show(Path(file)) for file in missed[:5])
        result.text += f"\n[{counted(len(missed), 'file')} could not be searched in full: {some}]"
        result.outside = True
    return result
