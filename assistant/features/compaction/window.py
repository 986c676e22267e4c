"""How large a prompt is, and when it must be compacted."""

from assistant.features.compaction.config import CompactionConfig
from assistant.providers.models import context_window
from assistant.providers.sizes import size, tokens
from assistant.runtime.session import Session

FULL = 0.75  # of a window; the rest is for the reply and for a wrong estimate


def fixed_size(session: Session) -> int:
    """Of the system prompt and the tools, which no summary can shrink."""
    epoch = session.conversation.epoch
    return tokens([epoch.parts, epoch.tools]) if epoch else 0


def prompt_size(session: Session) -> int:
    """The provider's last count where there is one, and an estimate for what came after."""
    messages = session.conversation.messages
    usage = session.conversation.last_usage
    fixed = fixed_size(session)
    # Some servers count only what they had not cached, or give the same few tokens every time.
    if usage.prompt <= fixed // 2 or not messages:
        return fixed + size(messages)
    uncounted = messages[-1:] if messages[-1].role == "user" else []
    return usage.prompt + usage.output + size(uncounted)


def limit(session: Session) -> int:
    """The size past which a prompt is compacted."""
    settings = session.runtime.settings
    most: int = (
        session.profile.data.get("compact_at")
        or settings.of(CompactionConfig).compaction.max_tokens
    )
    window = context_window(settings, session.model)
    return min(most, int(window * FULL)) if window else most
