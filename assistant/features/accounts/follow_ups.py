"""A result that gives ids also shows the tools that take them, so the model need not search."""

from assistant.core.messages import ToolResult
from assistant.runtime.session import Session

FOR_MAIL = ("MailFile", "MailDraft", "MailDelete", "MailRsvp", "MailAddress")
FOR_EVENTS = ("CalendarChange", "CalendarFree")
HEADING = "More tools, to run with CallTool(name, input):"


def with_follow_ups(text: str, session: Session, names: tuple[str, ...]) -> str:
    """Adds how to call each of these tools, unless the prompt or an earlier result shows that."""
    conversation = session.conversation
    in_prompt = {spec.name for spec in conversation.epoch.tools} if conversation.epoch else set()
    if "CallTool" not in in_prompt:
        return text
    denied = session.runtime.config.permissions.deny
    usages = [
        session.runtime.tools.builtin[name].usage
        for name in names
        if name not in in_prompt and name not in denied and session.profile.offers(name)
    ]
    blocks = (block for message in conversation.messages for block in message.blocks)
    earlier = [block.text for block in blocks if isinstance(block, ToolResult)]
    new = [usage for usage in usages if not any(usage in result for result in earlier)]
    return "\n".join([text, "", HEADING, *new]) if new else text
