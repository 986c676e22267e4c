"""Commands that steer the conversation."""

from typing import get_args

from assistant.builtin.methods.daemon import DaemonMethods
from assistant.builtin.methods.sessions import SessionsMethods
from assistant.config.permissions import Mode
from assistant.core.errors import UsageError
from assistant.core.events import Answer, MessageReceived
from assistant.core.text import dollars
from assistant.providers.endpoint import endpoint_for
from assistant.rpc.approvals import Scope, commands_for, grouped, in_one_line
from assistant.runtime import answers
from assistant.runtime.prompt import start_epoch
from assistant.runtime.session import Session
from assistant.runtime.slash import available, command

_SCOPES: dict[str, Scope] = {"": "once", "turn": "turn", "always": "always", "share": "share"}


@command("help", for_guests=True)
def help_(session: Session, text: str, message: MessageReceived) -> str:
    """List the commands."""
    return "\n".join(
        f"- `{f'/{entry.name} {entry.usage}'.strip()}` {entry.help}"
        for entry in available(session.runtime).values()
        if entry.for_guests or not session.profile.guest
    )


@command("stop", for_guests=True)
async def stop(session: Session, text: str, message: MessageReceived) -> str:
    """Stop the turn and whatever it is running."""
    working = session.conversation.turn or session.runtime.approvals.waiting(session.id)
    dropped = await session.stop()
    unsent = f" Waiting messages were dropped: {len(dropped)}." if dropped else ""
    return f"Stopped.{unsent}" if working or dropped else "Nothing was running."


@command("new", for_guests=True)
async def new(session: Session, text: str, message: MessageReceived) -> str:
    """Start afresh. Memory and the history stay."""
    await session.stop(then=lambda: start_epoch(session, "new", []))
    return "Starting afresh."


@command("status")
async def status(session: Session, text: str, message: MessageReceived) -> str:
    """Show the model, the context, the cost and anything broken."""
    own = await session.runtime.service(SessionsMethods).status(session.name)
    whole = await session.runtime.service(DaemonMethods).status()
    window = f" of {own['window']:,}" if own["window"] else ""
    lines = [
        f"Session `{own['name']}` is {own['state']}, in {own['mode']} mode",
        f"Model: `{own['model'] or 'none'}`",
        f"Context: {own['tokens']:,}{window} tokens",
        f"Cost so far: {dollars(own['cost'])}",
        f"Waiting for you: {whole['approvals']}",
        *(f"{row['name']}: {row['detail']}" for row in whole["health"] if not row["ok"]),
    ]
    return "\n".join(f"- {line}" for line in lines)


@command("model", "[PROVIDER/MODEL]")
def model(session: Session, text: str, message: MessageReceived) -> str:
    """Show or change this conversation's model; `default` goes back to the configured one."""
    if text and text != "default":
        endpoint_for(session.runtime.settings, text)  # fails now if it has no key
    if text:
        session.update_profile(model=None if text == "default" else text)
    return f"The model is `{session.model}`."


@command("mode", "[MODE]")
def mode(session: Session, text: str, message: MessageReceived) -> str:
    """Show or change this conversation's permission mode."""
    modes = {name.lower(): name for name in get_args(Mode)}
    if text and text.lower() not in modes:
        raise UsageError(f"The modes are {', '.join(modes.values())}.")
    if text:
        session.update_profile(mode=modes[text.lower()])
    return f"The mode is {session.mode}."


@command("approvals")
def approvals(session: Session, text: str, message: MessageReceived) -> str:
    """List what waits for your answer."""
    lines: list[str] = []
    for group in grouped(session.runtime.approvals.waiting()):
        for number, card in enumerate(group, 1):
            place = f" (number {number})" if len(group) > 1 else ""
            lines.append(f"- `{card['id']}`{place} {card['asker']}: {in_one_line(card)}")
        lines += (f"  - `{typed}` {does}" for typed, does in commands_for(group, "/").items())
    return "\n".join(lines) or "Nothing waits for you."


@command("approve", "ID [all] [always|share|turn]")
def approve(session: Session, text: str, message: MessageReceived) -> str:
    """Allow a call that waits."""
    id, rest = _split_id(text)
    words = [word.removeprefix("--") for word in rest.lower().split()]
    whole_card = "all" in words
    scope = _SCOPES.get(" ".join(word for word in words if word != "all"))
    if scope:
        give = answers.answer_card if whole_card else answers.answer
        give(session.runtime, id, Answer(True, scope, surface=message.source))
    else:  # it is a comment
        answers.answer(session.runtime, id, Answer(True, message=rest, surface=message.source))
    return "Allowed."


@command("deny", "ID [MESSAGE]")
def deny(session: Session, text: str, message: MessageReceived) -> str:
    """Refuse a call that waits, with a word to the model."""
    id, rest = _split_id(text)
    answers.answer(session.runtime, id, Answer(False, message=rest, surface=message.source))
    return "Denied."


def _split_id(text: str) -> tuple[str, str]:
    if not text:
        raise UsageError("Give the id of the approval. /approvals lists them.")
    id, _, rest = text.partition(" ")
    return id, rest.strip()
