"""Commands for the prompt's size and cost."""

from assistant.core.errors import YabbyError
from assistant.core.events import MessageReceived
from assistant.features.compaction import window
from assistant.runtime.session import Session
from assistant.runtime.slash import command


@command("compact", "[WHAT TO KEEP]")
async def shrink(session: Session, text: str, message: MessageReceived) -> str:
    """Summarise the older part of this conversation. The history keeps all of it."""
    from assistant.features.compaction.compact import compact

    if session.conversation.turn:
        session.runtime.service(window.Requested).focus[session.id] = text
        return "It will be compacted before the model's next step."
    before = window.prompt_size(session)
    try:
        if not await compact(session, min(before, window.limit(session)), text):
            return "There is too little to compact."
    except YabbyError as error:
        raise YabbyError(f"Could not compact, and nothing was dropped. {error}") from None
    return f"Compacted from {before:,} to {window.prompt_size(session):,} tokens."


@command("context")
def context(session: Session, text: str, message: MessageReceived) -> str:
    """Show what fills the prompt."""
    from assistant.features.cost.chart import bars
    from assistant.features.cost.methods import context

    about = context(session.runtime, session.name)
    of = f" of {about['window']:,}" if about["window"] else ""
    lines = bars([(part["name"], part["tokens"]) for part in about["parts"]], "{:,}".format)
    head = f"About {about['tokens']:,}{of} tokens. It is compacted past {about['limit']:,}."
    return f"{head}\n{_block(lines)}"


@command("cost")
def cost(session: Session, text: str, message: MessageReceived) -> str:
    """Show what was spent this week, and on what."""
    from assistant.features.cost.chart import spending
    from assistant.features.cost.methods import report

    return _block(spending(report(session.runtime, days=7, limit=3)).splitlines())


def _block(lines: list[str]) -> str:
    return "\n".join(["```", *(line.replace("`", "'") for line in lines), "```"])
