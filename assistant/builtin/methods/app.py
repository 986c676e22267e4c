"""What only the terminal app needs."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from assistant.builtin.methods.sessions import SessionsMethods
from assistant.builtin.methods.turn import TurnMethods
from assistant.core import events as e
from assistant.core.errors import ConfigError
from assistant.core.messages import Json
from assistant.providers.endpoint import endpoint_for
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]+)"|(\S+))')
MAX_COMPLETIONS = 50
MAX_WALK = 5000  # files looked at for one completion
MAX_RECALLED = 200


def _is_first_run(runtime: Runtime) -> bool:
    """Whether nothing has been chosen or said yet, though a key may be in the environment."""
    if runtime.config.timezone or runtime.config.model:
        return False
    main = runtime.sessions.find("main")
    return not (main and main.conversation.epoch)


def settings(runtime: Runtime) -> Json:
    return {
        **msgspec.structs.asdict(runtime.config.app),
        "model": runtime.default_model,
        "first_run": _is_first_run(runtime),
        "now": runtime.now(),
        "timezone": runtime.settings.zone_name,
    }


def set_theme(runtime: Runtime, theme: str) -> None:
    from assistant.config.edit import set_config

    set_config(runtime.home, "app.theme", theme)


def history(runtime: Runtime, session: str, limit: int, before: int | None = None) -> Json:
    """The newest `entries` that a transcript shows, and the reply that is `streaming`."""
    target = runtime.sessions.get(session)
    rows = runtime.db.run(
        """select id, time,
        json_remove(body, '$.images', '$.result.images', '$.parts', '$.tools', '$.messages')
        from events where session = ? and rewound = 0 and id < coalesce(?, 1 << 62)
        and type not in ('note_added', 'marked') order by id desc limit ?""",
        *(target.id, before, limit),
    ).fetchall()
    entries = [{"seq": seq, "time": t, "event": msgspec.Raw(body)} for seq, t, body in rows[::-1]]
    return {"entries": entries, "streaming": "".join(target.draft)}


def delegated(runtime: Runtime, session: str, calls: list[str]) -> Json:
    """For each of these calls that started a subagent, the calls made under it."""
    children = runtime.db.rows(
        """select name, profile ->> '$.data.call' as call from sessions
        where profile ->> 'parent' = ? and call in (select value from json_each(?))""",
        *(session, msgspec.json.encode(calls).decode()),
    )
    return {row["call"]: _steps(runtime, runtime.sessions.get(row["name"])) for row in children}


def _steps(runtime: Runtime, session: Session) -> list[Json]:
    steps: dict[str, Json] = {}
    for _, event in runtime.journal.events(session.id):
        match event:
            case e.ApprovalRequested(e.Approval(call=call, kind="call")):
                steps[call.id] = {"call": call, "outcome": "awaiting"}
            case e.ToolStarted(call):
                steps[call.id] = {"call": call, "outcome": "running"}
            case e.ToolFinished(call, result, outcome):
                brief = msgspec.structs.replace(result, text=result.text[:2000], images=[])
                steps[call.id] = {"call": call, "outcome": outcome, "result": brief}
    for id, inner in delegated(runtime, session.name, list(steps)).items():
        steps[id]["steps"] = inner
    return list(steps.values())


def enter(runtime: Runtime, session: str) -> Json:
    """A session's `id` (it is made if new), its unsent `draft`, and what was `sent` lately."""
    id = runtime.sessions.open(session).id
    sent = runtime.db.run(
        """select body ->> 'text' from events where session = ? and rewound = 0
        and type = 'message_received' and body ->> 'author' = 'owner' order by id desc limit ?""",
        *(id, MAX_RECALLED),
    ).fetchall()
    draft = runtime.db.value("select text from drafts where session = ?", id)
    return {"id": id, "draft": draft or "", "sent": [text for (text,) in sent[::-1]]}


def name_of(runtime: Runtime, id: int) -> str | None:
    """A window holds its session by id, since it may be renamed or deleted elsewhere."""
    name: str | None = runtime.db.value("select name from sessions where id = ?", id)
    return name


async def status(runtime: Runtime, id: int) -> Json | None:
    """`sessions.status`, the `agent` that has the conversation, and whether news is `unseen`."""
    if not (name := name_of(runtime, id)):
        return None
    data = runtime.sessions.get(name).stored_profile.data
    return dict(await runtime.service(SessionsMethods).status(name)) | {
        "agent": data["agent"] if "handoff" in data else None,
        "unseen": bool(runtime.db.value("select not seen from inbox order by id desc limit 1")),
    }


def keep_draft(runtime: Runtime, session: str, text: str) -> None:
    if target := runtime.sessions.find(session):
        runtime.db.run("replace into drafts values (?, ?)", target.id, runtime.secrets.mask(text))


async def send(
    runtime: Runtime, session: str, text: str, key: str, cwd: str, steers: bool = True
) -> Json:
    """Like `turn.send`, with the files that the text names after an `@` attached."""
    files = mentioned(runtime, text, cwd)
    turn = runtime.service(TurnMethods)
    return dict(await turn.send(session, text, key, files, steers=steers, source="app"))


def mentioned(runtime: Runtime, text: str, cwd: str) -> list[str]:
    found: list[str] = []
    for quoted, bare in MENTION.findall(text):
        names = [quoted] if quoted else [bare, bare.rstrip(".,;:!?)")]
        bases = runtime.workspace.root, cwd
        paths = (os.path.join(base, os.path.expanduser(n)) for n in names for base in bases)
        found += islice(filter(os.path.isfile, paths), 1)
    return list(dict.fromkeys(found))


def complete_path(runtime: Runtime, text: str, cwd: str) -> list[str]:
    """Workspace files whose path holds the text or, for `/`, `~/` and `./`, a folder's entries."""
    if text.startswith(("/", "~/", "./", "../")):
        folder, _, start = text.rpartition("/")
        try:
            entries = list(os.scandir(Path(cwd, os.path.expanduser(f"{folder}/"))))
        except OSError:
            return []
        names = sorted(f"{entry.name}/" if entry.is_dir() else entry.name for entry in entries)
        fitting = (
            n for n in names if n.lower().startswith(start.lower()) and (start or n[0] != ".")
        )
        return [f"{folder}/{name}" for name in islice(fitting, MAX_COMPLETIONS)]
    paths = islice(_walk(runtime.workspace.root), MAX_WALK)
    return list(islice((path for path in paths if text.lower() in path.lower()), MAX_COMPLETIONS))


def _walk(root: Path) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if name[0] != ".")
        for name in sorted(files):
            if name[0] != ".":
                yield os.path.relpath(os.path.join(folder, name), root)


def models(runtime: Runtime) -> list[Json]:
    """Each model in use: `name`, `role`, `server` and, if it cannot be called, the `fault`."""
    config = runtime.config
    roles = [(runtime.default_model, "main"), (config.background_model, "background")]
    roles += [(name, "fallback") for name in config.fallback_models]
    rows = []
    for name, role in filter(itemgetter(0), roles):
        row: Json = {"name": name, "role": role, "server": None, "fault": None}
        try:
            row["server"] = urlsplit(
                endpoint_for(runtime.settings, str(name)).base_url or ""
            ).hostname
        except ConfigError as error:
            row["fault"] = str(error)
        rows.append(row)
    return rows
