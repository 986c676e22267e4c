"""The cap on spending."""

from assistant.core import events as e
from assistant.features.cost.meter import Meter
from assistant.features.cost.question import KIND, CapQuestion
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session


def install(runtime: Runtime) -> None:
    question = runtime.part(CapQuestion)

    def on_record(session: Session, event: e.Fact, seq: int) -> None:
        if isinstance(event, e.ApprovalAnswered) and event.approval.kind == KIND:
            question.answered(session.root, event)

    runtime.meters.append(Meter)
    runtime.on_record.append(on_record)
    runtime.on_settings.append(question.resume)  # a cap may have been raised
