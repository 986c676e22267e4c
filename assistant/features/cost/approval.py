"""The question at a cap: one for a conversation and all its agents, and what the answer buys."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

import msgspec
from msgspec import Struct

from assistant.core import events as e
from assistant.core.errors import EndTurn, Waiting, YabbyError
from assistant.core.messages import ToolCall
from assistant.core.text import dollars
from assistant.core.turn import new_id
from assistant.features.cost import store
from assistant.features.cost.spending import Cap, Spending
from assistant.permissions.gate import Gate

if TYPE_CHECKING:
    from assistant.runtime.runtime import Runtime
    from assistant.runtime.session import Session

KIND = "budget"
# Dollars that a yes gives the turn which asked, or a tiny cap would ask at each step.
TO_FINISH = 1.0
_RAISED = "budget.raised"  # the most that may be spent, by a cap's key or by that and a turn
_PAUSED = "budget.paused"


class Paused(Struct):
    sessions: list[str] = []  # those whose turns wait for an answer
    refused: dict[str, int | None] = {}  # by conversation, the turn in which the owner said no


class CapApproval:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.db = runtime, runtime.db

    def ceiling(self, cap: Cap, root: Session) -> float:
        """A yes raises a cap for all conversations, and further for the turn that asked."""
        if cap.spent < cap.limit:
            return cap.limit
        raised: dict[str, float] = self.db.get(_RAISED, {})
        own = f"{cap.key}:{self._turn(root)}"
        return max(cap.limit, raised.get(cap.key, 0), raised.get(own, 0))

    def ask(self, session: Session, cap: Cap) -> NoReturn:
        """Pause the turn. The question belongs to the conversation, whichever agent meets it."""
        root, paused = session.root, self._paused()
        stopped = f"Stopped: {cap}. To go on, raise {cap.setting}."
        if not session.conversation.turn:
            raise YabbyError(stopped)
        if Gate(session).mode == "dontAsk" or paused.refused.get(root.name, 0) == self._turn(root):
            raise EndTurn(stopped, "budget")
        with self.db.atomic():
            if session.name not in paused.sessions:
                paused.sessions.append(session.name)
                self.db.put(_PAUSED, paused)
            if not _open_questions(root):
                self._put(root, cap)
        raise Waiting

    def answered(self, root: Session, event: e.ApprovalAnswered) -> None:
        """Inside the write that stores the answer."""
        if event.answer.allow:
            self._raise_caps(root)
            for card in self.runtime.approvals.waiting():  # one yes answers them all
                if card["kind"] == KIND:
                    asker = self.runtime.sessions.get(card["session"])
                    asker.record(e.ApprovalCancelled(card["id"]))
        else:
            paused = self._paused()
            earlier = filter(None, map(self.runtime.sessions.find, paused.refused))
            paused.refused = {
                s.name: paused.refused[s.name] for s in earlier if s.conversation.turn
            }
            paused.refused[root.name] = self._turn(root)
            self.db.put(_PAUSED, paused)
        self.resume()

    def withdraw(self, root: Session) -> None:
        """For a conversation that no cap holds back any more, as after midnight."""
        if questions := _open_questions(root):
            with self.db.atomic():
                root.record(*(e.ApprovalCancelled(question.id) for question in questions))
                self.resume()

    def resume(self) -> None:
        """Have every paused turn look at the caps again."""
        paused = self._paused()
        if not paused.sessions:
            return
        found = filter(None, map(self.runtime.sessions.find, paused.sessions))
        waiters = {
            member for session in found if session.conversation.turn for member in session.lineage
        }
        with self.db.atomic():
            self.db.put(_PAUSED, Paused(refused=paused.refused))
            for waiter in waiters:
                if waiter.conversation.turn:
                    store.mark_running(self.db, waiter.id, self.runtime.now())
                    self.db.after_commit(waiter.wake)

    def _put(self, root: Session, cap: Cap) -> None:
        more = self.runtime.service(Spending).budget.daily_usd
        who = "Conversations" if more >= TO_FINISH else "This turn"
        reason = f"{cap}. Go on? {who} may then spend {dollars(max(more, TO_FINISH))} more."
        figures = {"name": cap.name, "spent": round(cap.spent, 4), "cap": cap.limit}
        subject = ToolCall(f"budget:{new_id()}", "Budget", figures)
        root.put_question(subject, e.Decision("ask", reason, "budget"), KIND)

    def _raise_caps(self, root: Session) -> None:
        caps = list(self.runtime.service(Spending).caps())
        current = tuple(cap.key for cap in caps)
        before = self.db.get(_RAISED, {})
        raised = {key: most for key, most in before.items() if key.startswith(current)}
        for cap in caps:
            if cap.spent >= self.ceiling(cap, root):
                raised[cap.key] = cap.spent + self.runtime.service(Spending).budget.daily_usd
                raised[f"{cap.key}:{self._turn(root)}"] = cap.spent + TO_FINISH
        self.db.put(_RAISED, raised)

    def _paused(self) -> Paused:
        return msgspec.convert(self.db.get(_PAUSED, {}), Paused)

    def _turn(self, root: Session) -> int | None:
        return self.runtime.journal.turn_start(root.id)


def _open_questions(root: Session) -> list[e.Approval]:
    questions = root.conversation.questions.values()
    return [q.approval for q in questions if q.approval.kind == KIND and not q.answer]
