"""The model call of the tidy and of the clean writer: what to change in the list of facts."""

from collections.abc import Iterable
from typing import TypeVar

import msgspec

from assistant.core.errors import EndTurn, YabbyError
from assistant.core.messages import Message, ModelRequest, Text
from assistant.runtime.session import Session
from assistant.runtime.structured import find_json

T = TypeVar("T")


def question(listed: str, messages: Iterable[str]) -> str:
    """The numbered facts, and then what the owner has written."""
    said = "\n".join(messages)
    return f"<list>\n{listed}\n</list>\n<messages>\n{said}\n</messages>"


async def consult(
    session: Session, model: str, system: str, prompt: str, *, purpose: str, answer: type[T]
) -> T:
    """Raises YabbyError if a cap stops the call, or if the reply is not the JSON for `answer`."""
    message = Message("user", [Text(session.runtime.secrets.mask(prompt))])
    try:
        reply = await session.complete(ModelRequest(model, system, [message], purpose=purpose))
        return msgspec.convert(find_json(reply.text), answer, strict=False)
    except EndTurn as stop:
        raise YabbyError(str(stop)) from None
    except (ValueError, msgspec.ValidationError):
        raise YabbyError(f"{model} gave no usable answer.") from None
