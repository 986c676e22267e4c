"""/compact and /context."""

from collections import Counter

from assistant.core.charts import bars, monospaced
from assistant.core.errors import YabbyError
from assistant.core.events import MessageReceived
from assistant.core.messages import ToolCall, ToolResult
from assistant.features.compaction import window
from assistant.features.compaction.middleware import CompactRequests
from assistant.providers.models import context_window
from assistant.providers.sizes import block_tokens, tokens
from assistant.runtime.prompt import parts
from assistant.runtime.session import Session
from assistant.runtime.slash import command


@command("compact", "[WHAT TO KEEP]")
async def compact_now(session: Session, text: str, message: MessageReceived) -> str:
    """Summarise the older part of this conversation. The history keeps all of it."""
    from assistant.features.compaction.compact import compact

    if session.conversation.turn:
        session.runtime.service(CompactRequests).focus[session.id] = text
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
    sizes = _tokens_by_part(session)
    used = window.prompt_size(session) or sizes.total()
    whole = context_window(session.runtime.settings, session.model)
    of_whole = f" of {whole:,}" if whole else ""
    head = f"About {used:,}{of_whole} tokens. It is compacted past {window.limit(session):,}."
    chart = bars(list(sizes.items()), "{:,}".format)
    return f"{head}\n{monospaced(chart)}"


def _tokens_by_part(session: Session) -> Counter[str]:
    """Estimates, for each section of the system prompt, the tools and the conversation."""
    if epoch := session.conversation.epoch:
        sections = epoch.parts
        tools = epoch.tools
    else:
        sections = parts(session)
        tools = [tool.spec for tool in session.runtime.tools.listed(session)]
    sizes = Counter({name: tokens(text) for name, text in sections.items()})
    sizes[f"{len(tools)} tools"] = tokens(tools)
    for message in session.conversation.messages:
        for block in message.blocks:
            name = "calls and results" if isinstance(block, ToolCall | ToolResult) else "messages"
            sizes[name] += block_tokens(block)
    return sizes
