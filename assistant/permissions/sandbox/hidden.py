"""What a sandboxed command must not see in the folders that it is shown."""

import os
import time
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path

from assistant.home import Home
from assistant.permissions import envfiles, rules
from assistant.permissions.places import Places, those_within, within
from assistant.permissions.sandbox.jail import SYSTEM, SandboxView
from assistant.permissions.sandbox.toolchain import Toolchain
from assistant.permissions.secrets import masked_copy

_Listing = tuple[int, list[str], list[str]]  # a folder's time, its matches and its other folders


def view(
    places: Places,
    patterns: Sequence[str],
    notable: Sequence[Path] = (),
    named: Sequence[Path] = (),
    with_packages: bool = True,
) -> SandboxView:
    """`patterns` are those of the rules against reading, and `notable` is what the survey found.

    The files that the command `named` are judged by their content. Call this off the event loop.
    """
    shown = list(dict.fromkeys(places.readable))
    shown = [p for p in shown if p == places.workspace or not within(p, [places.workspace])]
    shown = [p for p in shown if not places.is_protected(p)]
    tools = Toolchain(places.home, with_packages)
    if not with_packages:  # it holds a secret, so the model must not choose what `gh` means
        tools.leave_off_path(places.writable)
    programs = [p for p in tools.folders if not within(p, shown) and not places.is_protected(p)]
    visible = [*shown, *programs, *_system_folders()]
    own = list(filter(os.path.exists, those_within([*places.own, *places.credentials], visible)))
    targets = {path: Path(os.path.realpath(path)) for path in notable if os.path.exists(path)}
    targets = {path: real for path, real in targets.items() if within(real, shown)}
    own += filter(places.credential, targets.values())
    own += (p for p in named if within(p, shown) and places.credential(p, any_name=True))
    own += (p for p in tools.programs.keys if not within(p, shown) or places.credential(p))
    searched = [*shown, *tools.programs.bins]  # libraries are too large, and hold public .pem files
    denied = [p for pattern in patterns for p in _matches(pattern, places.workspace, searched)]
    shown = [p for p in (*shown, *programs) if p == places.workspace or not within(p, denied)]
    hidden = [*own, *those_within(denied, visible), *_private_system_files()]
    outer = _outermost(hidden, places.workspace)
    env_files = [real for path, real in targets.items() if envfiles.is_env_file(path.name)]
    env_files = [path for path in env_files if not _is_hidden(path, outer, places.workspace)]
    copies = _masked_copies(env_files)
    return SandboxView(places.workspace, [*shown, *tools.own], outer, copies, env=tools.env)


def bare_view(home: Home, workspace: Path, off_path: Sequence[Path] = ()) -> SandboxView:
    """Programs and an empty `workspace`: none of the owner's files, and no installed package."""
    tools = Toolchain(home, with_packages=False)
    tools.leave_off_path(list(off_path))
    hidden = _outermost([*tools.programs.keys, *_private_system_files()], workspace)
    shown = [workspace, *tools.folders]
    return SandboxView(workspace, shown, hidden, env={"PATH": tools.env["PATH"]})


def _is_hidden(path: Path, hidden: list[Path], workspace: Path) -> bool:
    if within(path, [workspace]):
        hidden = [other for other in hidden if within(other, [workspace])]
    return within(path, hidden)


def _masked_copies(env_files: list[Path]) -> dict[Path, str]:
    """A command that never gets a value cannot print it in another form, or send it anywhere."""
    copies = {}
    for path in env_files:
        text = envfiles.read(path) or ""
        if (masked := masked_copy(text)) != text:
            copies[path] = masked
    return copies


def _outermost(paths: list[Path], workspace: Path) -> list[Path]:
    """Without those inside another. The workspace shows again inside a hidden folder."""
    outer: dict[bool, list[tuple[str, Path]]] = {True: [], False: []}  # by being in the workspace
    for name, path in sorted({f"{path}/": path for path in paths}.items()):
        kept = outer[name.startswith(f"{workspace}/")]
        if not (kept and name.startswith(kept[-1][0])):  # sorted, a folder's entries follow it
            kept.append((name, path))
    return [path for kept in outer.values() for _, path in kept]


@cache
def _system_folders() -> list[Path]:
    return list(map(Path, SYSTEM))


@cache
def _private_system_files() -> list[Path]:
    """What other users cannot read in /etc. Without its powers, root still owns those files."""
    found = []
    for folder, folders, files in os.walk("/etc") if os.geteuid() == 0 else ():
        for name in [*folders, *files]:
            status = os.lstat(path := os.path.join(folder, name))
            if not status.st_mode & 0o004 and status.st_size:
                found.append(Path(path))
        if folder.count("/") > 1:
            folders.clear()
    return found


def _matches(pattern: str, workspace: Path, shown: list[Path]) -> Iterator[Path]:
    for spelt, rest in rules.anchors(pattern, workspace, allowing=False):
        base = Path(os.path.realpath(spelt))
        if not rest:
            if base.exists():
                yield base
            continue
        roots = [base] if within(base, [*shown, *_system_folders()]) else []
        for root in roots or [folder for folder in shown if within(folder, [base])]:
            for path in _walk(str(root), str(base), rest):
                if os.path.exists(path):
                    yield Path(os.path.realpath(path))


@lru_cache(maxsize=64)
def _listings(base: str, rest: str) -> dict[str, _Listing]:
    return {}


def _walk(root: str, base: str, rest: str) -> Iterator[str]:
    """A folder is listed again only when it has changed, so a large vault costs little."""
    known = _listings(base, rest)
    wanted = rules.below(rest, False)
    if root != base and wanted(rules.relative(root, base) or ""):
        yield root
        return
    pending = [root]
    settled = time.time_ns() - 2 * 10**9  # file times are coarse
    while pending:
        folder = pending.pop()
        try:
            changed = os.stat(folder).st_ctime_ns
            if not (listing := known.get(folder)) or listing[0] != changed:
                listing = changed if changed < settled else 0, [], []
                for entry in os.scandir(folder):
                    if wanted(rules.relative(entry.path, base) or ""):
                        listing[1].append(entry.path)
                    elif entry.is_dir(follow_symlinks=False):
                        listing[2].append(entry.path)
                known[folder] = listing
        except OSError:
            continue
        yield from listing[1]
        pending += listing[2]
