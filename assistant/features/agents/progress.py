"""What the owner learns of a background task. All of it is read from the task's journal."""

from contextlib import suppress
from itertools import islice

from assistant.core import events as e
from assistant.core.errors import UsageError
from assistant.core.text import dollars, headline, shorten
from assistant.features.agents.api import UNFINISHED, TaskDetails, TaskInfo, TaskStatus
from assistant.features.agents.store import TaskStore
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from assistant.store.journal import DamagedSession, title_for
from assistant.store.sessions import SessionRow

PREFIX = "task-"  # of a task's session, before its id
CALLS_SHOWN = 8
_ENDINGS: dict[str, TaskStatus] = {"done": "done", "stopped": "stopped"}


def task_id(session: str) -> str:
    return session.removeprefix(PREFIX)


def list_changes(changes: list[str]) -> str:
    listed = "; ".join(change.rstrip(".") for change in changes)
    return f"Its changes: {listed}." if changes else ""


class Progress:
    def __init__(self, runtime: Runtime, store: TaskStore) -> None:
        self.runtime = runtime
        self.events = runtime.events
        self.store = store

    def find(self, id: str, heard_in: Session | None = None) -> Session:
        """By its id, or by a start that only its id has."""
        wanted = task_id(id.strip().lower())
        rows = self.store.newest(heard_in=heard_in.id if heard_in else None)
        found = [row.name for row in rows if task_id(row.name).lower().startswith(wanted)]
        if not wanted or not found:
            raise UsageError(f"There is no task {shorten(id)!r}. The list of tasks has their ids.")
        if found[1:]:
            raise UsageError(f"Several tasks start with {id}: {', '.join(map(task_id, found))}.")
        return self.runtime.sessions.get(found[0])

    def listing(self, limit: int = 50, heard_in: Session | None = None) -> list[TaskInfo]:
        rows = self.store.newest(limit, heard_in.id if heard_in else None)
        return [self._info(row) for row in rows]

    def summary(self, limit: int, heard_in: Session | None = None) -> str:
        tasks = self.listing(limit, heard_in)
        lines = (f"- `{task['id']}` {task['status']}: {task['title']}" for task in tasks)
        return "\n".join(lines) or "There are no background tasks."

    def status(self, task: Session) -> TaskStatus:
        return self._info(self._row(task))["status"]

    def details(self, task: Session) -> TaskDetails:
        info = self._info(self._row(task))
        started = islice(self.events.newest_first(task.id, e.ToolStarted), CALLS_SHOWN)
        calls = [headline(one.event.call.name, one.event.call.input) for one in started][::-1]
        cards = task.waiting_approvals()
        ended = self.events.latest(task.id, e.TurnEnded)
        if ended and info["status"] not in UNFINISHED:
            result = _result(info["id"], ended.event)
        else:
            replies = self.events.newest_first(task.id, e.ModelReplied)
            result = next(filter(None, (one.event.reply.text for one in replies)), "")
        parts = [
            f"Task {info['id']} ({info['status']}, {dollars(task.total_cost())}): {info['title']}",
            "\n".join(["Latest calls:", *(f"- {call}" for call in calls)]) if calls else "",
            *(
                f"It waits for approval {card['id']}: {headline(card['tool'], card['input'])}"
                for card in cards
            ),
            result,
        ]
        return TaskDetails(
            **info,
            calls=calls,
            approvals=[card["id"] for card in cards],
            result=result,
            text="\n\n".join(filter(None, parts)),
        )

    def deliver(self, task: Session, ended: e.TurnEnded, seq: int) -> None:
        """Inside the write that ends the task's turn, so that both happen or neither does."""
        runtime = self.runtime
        profile = task.stored_profile
        id = task_id(task.name)
        how = {"done": "is done", "stopped": "was stopped"}.get(ended.status, "did not finish")
        text = f"Task {id} {how}: {self._row(task).title}\n\n{_result(id, ended)}".rstrip()
        source = f"task:{id}"
        outside = task.conversation.outside
        listeners = filter(None, [profile.started_by, profile.data["task"]["also_joins"]])
        names = list(filter(None, map(runtime.session_store.name_of, listeners)))
        if ended.changes:  # /undo reaches them only in the conversation that started the task
            is_there = names == [runtime.session_store.name_of(profile.started_by or 0)]
            text += " See /undo." if is_there else " See `yabby undo`."
        runtime.notify_owner(
            text,
            source,
            key=f"{source}:{seq}",
            session=names.pop() if names else "main",
            outside=outside,
            to=profile.asked_in,
            for_others=profile.audience == "others",
            silent=ended.status == "stopped",  # the owner did that, and has had an answer
        )
        for name in names:
            with suppress(DamagedSession):
                runtime.sessions.get(name).record(e.Delivered(text, source, outside))

    def _row(self, task: Session) -> SessionRow:
        if row := self.runtime.session_store.by_id(task.id):
            return row
        raise UsageError(f"Task {task_id(task.name)} has been deleted.")

    def _info(self, row: SessionRow) -> TaskInfo:
        queued = self.runtime.queue.waiting(row.id, limit=1)
        status: TaskStatus
        if row.state == "running" or queued:
            session = self.runtime.sessions.get(row.name)
            status = "running" if self.runtime.is_daemon or session.busy else "paused"
        elif row.state == "waiting":
            status = "waiting"
        elif ended := self.events.latest(row.id, e.TurnEnded):
            status = _ENDINGS.get(ended.event.status, "failed")
        else:
            status = "stopped"  # before it began
        return TaskInfo(
            id=task_id(row.name),
            status=status,
            title=row.title or (title_for(queued[0].text) if queued else ""),
            session=row.name,
            created=row.created,
            cost=row.cost,
        )


def _result(id: str, ended: e.TurnEnded) -> str:
    if ended.status == "done":
        words = ended.text or "It finished without a word."
    elif ended.status == "stopped":
        words = ""
    else:
        words = f"{ended.reason} To go on with it: `/tasks send {id} go on`"
    return "\n\n".join(filter(None, [words, list_changes(ended.changes)]))
