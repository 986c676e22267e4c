"""What has lately been changed in memory, from the copies that undo keeps."""

from difflib import unified_diff
from pathlib import Path

import msgspec

from assistant.core.messages import Json
from assistant.files import read_note
from assistant.permissions.undo import Step, Undo
from assistant.runtime.runtime import Runtime


def recent(runtime: Runtime, limit: int) -> list[Json]:
    """Newest first. A diff runs to the next kept version, so it may hold later edits by hand."""
    folder, root = runtime.part(Undo).folder, runtime.workspace.root
    own = {(root / name).resolve() for name in ("MEMORY.md", "USER.md")}
    later: dict[Path, list[str]] = {}
    found: list[Json] = []
    for row in runtime.db.rows("select * from changes order by id desc limit 1000"):
        paths, diff = [], list[str]()
        for step in msgspec.json.decode(row["steps"], type=list[Step]):
            if (path := Path(step.path)) in own or path.is_relative_to(root / "memory"):
                paths.append(name := runtime.workspace.show(path))
                after = later[path] if path in later else _lines(path)
                later[path] = _lines(folder / step.kept) if step.kept else []
                diff += unified_diff(later[path], after, name, name, n=1, lineterm="")
        if paths:
            about = {key: row[key] for key in ("id", "time", "label")}
            found.append(
                about | {"paths": paths, "undone": bool(row["undone"]), "diff": "\n".join(diff)}
            )
        if len(found) == limit:
            break
    return found


def _lines(path: Path) -> list[str]:
    return read_note(path).splitlines() if path.is_file() else []
