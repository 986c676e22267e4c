"""Handing the conversation to a subagent and taking it back, and following background tasks."""

from msgspec.structs import replace

from assistant.core.errors import ToolError, UsageError
from assistant.core.events import MessageReceived
from assistant.features.agents import handoff
from assistant.features.agents.catalog import AgentCatalog, profile_for
from assistant.features.agents.tools import TASKS_LISTED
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
    if "persona" in now.data and message.reply_to:
        raise UsageError("This chat's route names its persona. Change that with /route.")
    name, *rest = text.split(maxsplit=1)
    if name.lower() in BACK:
        handoff.take_back(session)
        return "Yabby has the conversation."
    try:
        theirs = profile_for(session.runtime, name, handoff.taken_back(now))
    except ToolError as error:
        raise UsageError(str(error)) from None
    handoff.hand_over(session, theirs)
    return None if rest else f"`{theirs.data['agent']}` has the conversation until `/agent back`."


@command("tasks", "[show|send|stop ID]")
async def tasks(session: Session, text: str, message: MessageReceived) -> str:
    """List the background tasks, or show one, send it a message or stop it."""
    from assistant.features.agents.progress import Progress
    from assistant.features.agents.tasks import Tasks

    progress = session.runtime.service(Progress)
    control = session.runtime.service(Tasks)
    action, *rest = text.split(maxsplit=2) or ["list"]
    match [action.lower(), *rest]:
        case ["list"]:
            return progress.summary(TASKS_LISTED)
        case ["show", id]:
            return progress.details(progress.find(id))["text"]
        case ["send", id, words]:
            # With no address to reply to, or the chat would hear each of the task's steps.
            steering = replace(message, text=words, reply_to=None, options={})
            return await control.send(progress.find(id), steering)
        case ["stop", id]:
            return await control.stop(progress.find(id))
    raise UsageError("Use /tasks, /tasks show ID, /tasks send ID TEXT or /tasks stop ID.")
