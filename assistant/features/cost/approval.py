"""Asking the owner whether to go on at a cap: once for a session and all its subagents."""

from typing import NoReturn

from assistant.core import events as e
from assistant.core.errors import EndTurn, Waiting, YabbyError
from assistant.core.messages import ToolCall
from assistant.core.text import dollars
from assistant.core.turn import new_id
from assistant.features.cost.spending import Cap, Spending
from assistant.features.cost.store import CostStore, Paused
from assistant.permissions.gate import Gate
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session

KIND = "budget"
# The least that a yes gives the turn which asked. Otherwise a tiny cap would ask at each step.
TO_FINISH = 1.0


class CapApproval:
    def __init__(self, runtime: Runtime, spending: Spending, store: CostStore) -> None:
        self.runtime = runtime
        self.db = runtime.db
        self.spending = spending
        self.store = store

    def ceiling(self, cap: Cap, root: Session) -> float:
        """A yes raises a cap for all conversations, and further for the turn that asked."""
        if cap.spent < cap.limit:
            return cap.limit
        raised = self.store.raised_caps()
        own = f"{cap.key}:{self._turn(root)}"
        return max(cap.limit, raised.get(cap.key, 0), raised.get(own, 0))

    def ask(self, session: Session, cap: Cap) -> NoReturn:
        """Pause the turn. The approval is the root session's, whichever subagent met the cap."""
        root = session.root
        paused = self.store.paused()
        stopped = f"Stopped: {cap}. To go on, raise {cap.setting}."
        if not session.conversation.turn:
            raise YabbyError(stopped)
        if Gate(session).mode == "dontAsk" or paused.refused.get(root.name, 0) == self._turn(root):
            raise EndTurn(stopped, "budget")
        with self.db.atomic():
            if session.name not in paused.sessions:
                paused.sessions.append(session.name)
                self.store.set_paused(paused)
            if not _open_approvals(root):
                self._request(root, cap)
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
            paused = self.store.paused()
            paused.refused = {
                name: turn for name, turn in paused.refused.items() if self._in_a_turn(name)
            }
            paused.refused[root.name] = self._turn(root)
            self.store.set_paused(paused)
        self.resume()

    def withdraw(self, root: Session) -> None:
        """For a conversation that no cap holds back any more, as after midnight."""
        if approvals := _open_approvals(root):
            with self.db.atomic():
                root.record(*(e.ApprovalCancelled(approval.id) for approval in approvals))
                self.resume()

    def resume(self) -> None:
        """Have every paused turn look at the caps again."""
        paused = self.store.paused()
        if not paused.sessions:
            return
        found = filter(None, map(self._in_a_turn, paused.sessions))
        waiters = {member for session in found for member in session.lineage}
        with self.db.atomic():
            self.store.set_paused(Paused(refused=paused.refused))
            for waiter in waiters:
                if waiter.conversation.turn:
                    self.runtime.session_store.mark_running(waiter.id)
                    self.db.after_commit(waiter.wake)

    def _request(self, root: Session, cap: Cap) -> None:
        more = self.spending.budget.daily_usd
        who = "Conversations" if more >= TO_FINISH else "This turn"
        reason = f"{cap}. Go on? {who} may then spend {dollars(max(more, TO_FINISH))} more."
        figures = {"name": cap.name, "spent": round(cap.spent, 4), "cap": cap.limit}
        subject = ToolCall(f"budget:{new_id()}", "Budget", figures)
        root.request_approval(
            subject, e.Decision("ask", reason, "budget", title="Spend more?"), KIND
        )

    def _raise_caps(self, root: Session) -> None:
        caps = list(self.spending.caps())
        current = tuple(cap.key for cap in caps)
        before = self.store.raised_caps()
        raised = {key: most for key, most in before.items() if key.startswith(current)}
        for cap in caps:
            if cap.spent >= self.ceiling(cap, root):
                raised[cap.key] = cap.spent + self.spending.budget.daily_usd
                raised[f"{cap.key}:{self._turn(root)}"] = cap.spent + TO_FINISH
        self.store.set_raised_caps(raised)

    def _in_a_turn(self, name: str) -> Session | None:
        session = self.runtime.sessions.find(name)
        return session if session and session.conversation.turn else None

    def _turn(self, root: Session) -> int | None:
        return self.runtime.journal.turn_start(root.id)


def _open_approvals(root: Session) -> list[e.Approval]:
    questions = root.conversation.approvals.values()
    return [q.approval for q in questions if q.approval.kind == KIND and not q.answer]
