"""Listing the approvals that wait, and answering them."""

from assistant.core.events import Answer
from assistant.core.messages import Json
from assistant.rpc.approvals import Answered, ApprovalsApi, Card, Scope
from assistant.runtime import answers
from assistant.runtime.runtime import Runtime


class ApprovalsMethods(ApprovalsApi):
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    async def list_(self, session: str | None = None) -> list[Card]:
        if session is None:
            return self.runtime.approvals.waiting()
        return self.runtime.sessions.get(session).waiting_approvals()

    async def answer(
        self,
        id: str,
        allow: bool,
        scope: Scope = "once",
        message: str = "",
        input: Json | None = None,
        surface: str = "cli",
        whole_card: bool = False,
    ) -> Answered:
        after = self.runtime.journal.last_seq()
        give = answers.answer_card if whole_card else answers.answer
        session = give(self.runtime, id, Answer(allow, scope, message, input, surface))
        goes_on = session.conversation.turn or session.conversation.due_calls()
        return Answered(session=session.name if goes_on else None, after=after)
