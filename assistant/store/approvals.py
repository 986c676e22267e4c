"""Approvals, as rows: they survive restarts and show on every surface."""

import msgspec

from assistant.core import events as e
from assistant.core.digest import digest
from assistant.core.errors import UsageError, YabbyError
from assistant.core.messages import Json, encode
from assistant.core.rule_words import allowed_by
from assistant.core.text import shorten
from assistant.rpc.approvals import Allowance, Card, in_words, only_opens_to_changes
from assistant.store.database import Database

# The job whose run a session is, or works for.
_RUN_OF = """with recursive line(own) as (
        select sessions.profile union
        select above.profile from sessions above join line on above.name = own ->> 'parent')
    select own ->> 'job' from line
    where own ->> 'parent' is null and own -> 'data' -> 'job' is not null"""
_SELECT = f"""select approvals.*, name, title, profile ->> 'label' as label,
        profile ->> 'auto_named' as auto_named, ({_RUN_OF}) as run_of
    from approvals join sessions on sessions.id = session"""


class Approvals:
    def __init__(self, db: Database) -> None:
        self.db = db

    def waiting(self, session: int | None = None) -> list[Card]:
        query = f"{_SELECT} where approvals.state = 'waiting' and (?1 is null or session = ?1)"
        return [_card(row) for row in self.db.rows(f"{query} order by approvals.rowid", session)]

    def card(self, id: str) -> Card:
        """All that a surface shows of an approval, answered or not."""
        return _card(self._row(id))

    def open(self, id: str) -> tuple[str, e.Approval]:
        """An approval that can still be answered, with its session's name."""
        row = self._row(id)
        if row["state"] != "waiting":
            raise YabbyError(f"Approval {id} was already {row['state']}.")
        return row["name"], msgspec.json.decode(row["body"], type=e.Approval)

    def _row(self, id: str) -> Json:
        if row := self.db.row(f"{_SELECT} where approvals.id = ?", id.strip().lower()):
            return row
        raise UsageError(f"There is no approval {id}. `yabby approvals` lists what waits.")

    def follow(self, session: int, event: e.Fact, time: float) -> None:
        """Keep the rows in step with an event that is being stored."""
        close = "update approvals set state = ?, answer = ? where id = ?"
        match event:
            case e.ApprovalRequested(approval):
                insert = "insert into approvals (id, session, body, time) values (?, ?, ?, ?)"
                self.db.run(insert, approval.id, session, encode(approval).decode(), time)
            case e.ApprovalAnswered(approval, answer):
                state = "allowed" if answer.allow else "denied"
                self.db.run(close, state, encode(answer).decode(), approval.id)
            case e.ApprovalCancelled(id):
                self.db.run(close, "cancelled", None, id)


def _allows(decision: e.Decision) -> list[Allowance]:
    """What "always" would allow."""
    allows: list[Allowance] = []
    for share in decision.shares:
        words = f"{'read and change' if share.changes else 'read'} the files in {share.folder}"
        allows.append({"words": words, "folder": share.folder, "changes": share.changes})
    for rule in decision.other_rules:
        bindings = [binding for binding in decision.bindings if binding.rule == digest(rule)]
        uses = list(dict.fromkeys(binding.use for binding in bindings))
        may_lapse = any(binding.folders for binding in bindings)
        allows.append({"words": allowed_by(rule, uses, may_lapse), "folder": "", "changes": False})
    return allows


def _asker(row: Json) -> str:
    if row["label"]:
        return str(row["label"])
    if row["auto_named"] and row["title"]:  # its name means nothing to the owner
        return f'chat "{shorten(row["title"], 40)}"'
    return f"chat {row['name']}"


def _plain_title(approval: e.Approval) -> str:
    """For one that has no question of its own, such as an MCP server's tool."""
    return f"Allow {approval.call.name}?" if approval.kind == "call" else "Do you approve?"


def _card(row: Json) -> Card:
    approval = msgspec.json.decode(row["body"], type=e.Approval)
    decision = approval.decision
    allows = _allows(decision)
    job = row["run_of"] or ""
    return {
        "id": approval.id,
        "session": row["name"],
        "tool": approval.call.name,
        "input": approval.call.input,
        "title": decision.title or _plain_title(approval),
        "reason": decision.reason,
        "kind": approval.kind,
        "asker": _asker(row),
        "preview": decision.preview,
        "language": decision.language,
        "rules": decision.rules,
        "allows": allows,
        "saves": in_words(allows),
        "job": job,
        "folders": [share.folder for share in decision.shares],
        # In a job's run, "always" is for that job alone.
        "always_is_share": only_opens_to_changes(allows) and not job,
        "outside": approval.outside,
        "together": approval.together or [approval.id],
        "needs_own_answer": decision.by == e.OWNER_ONLY,
        "time": row["time"],
        "state": row["state"],
        "answer": row["answer"] and msgspec.json.decode(row["answer"]),
    }
