"""Handing the conversation to a subagent, and taking it back."""

import msgspec

from assistant.core.errors import ToolError, UsageError
from assistant.core.events import MessageReceived
from assistant.features.agents.catalog import AgentCatalog, profile_for
from assistant.runtime.profile import Profile
from assistant.runtime.session import Session
from assistant.runtime.slash import command

BACK = ("back", "main", "default", "off")


@command("agent", "[NAME | back]")
def agent(session: Session, text: str, message: MessageReceived) -> str | None:
    """Hand this conversation to a subagent until `/agent back`. Alone, it lists them."""
    agents = session.runtime.service(AgentCatalog).fresh()
    now = session.stored_profile
    if not text:
        lines = [entry.line() for entry in agents]
        if "handoff" in now.data:
            lines.append(f"\n`{now.data['agent']}` has this conversation.")
        return "\n".join(lines) or "There are no agents in the workspace's agents/."
    if session.conversation.turn:
        raise UsageError("A turn is under way. Let it end first, or /stop it.")
    name, *rest = text.split(maxsplit=1)
    own = _taken_back(now)
    if name.lower() in BACK:
        session.update_profile(**msgspec.structs.asdict(own))
        return "Yabby has the conversation."
    try:
        theirs = profile_for(session.runtime, name, own)
    except ToolError as error:
        raise UsageError(str(error)) from None
    before = msgspec.structs.asdict(own)
    after = msgspec.structs.asdict(theirs)
    changed = {k: [before[k], after[k]] for k in before if before[k] != after[k] and k != "data"}
    session.update_profile(**after | {"data": theirs.data | {"handoff": changed}})
    return None if rest else f"`{theirs.data['agent']}` has the conversation until `/agent back`."


def _taken_back(profile: Profile) -> Profile:
    """What the owner changed meanwhile, with /mode or /model, stays."""
    changed = profile.data.get("handoff", {})
    old = {key: was for key, (was, given) in changed.items() if getattr(profile, key) == given}
    data = {k: v for k, v in profile.data.items() if k not in ("handoff", "agent")}
    return msgspec.structs.replace(profile, **old, data=data)
