"""Starting, steering and stopping background tasks.

A task is a session with no parent, since nothing waits for it. So the runtime queues, gates,
meters and recovers it as it does any other, and the conversation that started it can be stopped or
rewound alone. What a subagent gets through its parent, a task is given as a copy when it starts.
"""

import asyncio
from hashlib import sha256

from msgspec.structs import replace

from assistant.context.workspace import PROMPT_FILES
from assistant.core import events as e
from assistant.core.errors import ToolError, UsageError
from assistant.core.messages import ToolResult, encode
from assistant.features.agents.api import UNFINISHED
from assistant.features.agents.catalog import Subagent, profile_for
from assistant.features.agents.delegate import child_name, delegate
from assistant.features.agents.progress import PREFIX, Progress, list_changes, task_id
from assistant.runtime.profile import Profile
from assistant.runtime.runtime import Runtime
from assistant.runtime.session import Session
from assistant.runtime.skills_in_use import SkillsInUse
from assistant.runtime.toolbox import Context
from assistant.store.journal import title_for

MAX_UNFINISHED = 5
MIN_REQUEST = 6  # words: fewer, as in "yes, please do that", rarely name the work
BRIEFING = (
    "You work on one task in the background. The owner sees only your last message: make it the "
    "whole result, written for them. A later message changes or adds to the task."
)
IN_A_CHAT = 'They are in a chat: send a file that you make by CallTool Message {"text", "files"}.'
NO_DAEMON = "no daemon is running (`yabby daemon` starts one)"


class Tasks:
    def __init__(self, runtime: Runtime, progress: Progress, skills: SkillsInUse) -> None:
        self.runtime = runtime
        self.progress = progress
        self.skills = skills
        self._admitting = asyncio.Lock()  # so that each of several calls counts those before it

    async def start(self, ctx: Context, agent: Subagent, prompt: str) -> ToolResult:
        """Safe to repeat: the same call finds the same task, or the same subagent."""
        chat = ctx.session
        sessions = self.runtime.sessions
        key = child_name(chat, ctx.call.id)
        id = sha256(f"{key}:{ctx.call.id}".encode()).hexdigest()[:8]
        task = sessions.find(PREFIX + id)
        if not task and (obstacle := self._obstacle(chat, agent, key)):
            result = await delegate(ctx, agent, prompt, files=_prompt_files(chat.profile))
            result.text = f"[It ran now, not in the background: {obstacle}.]\n{result.text}"
            return result
        if not prompt.strip():
            raise ToolError("Give the agent a prompt: it sees nothing of this conversation.")
        async with self._admitting:
            if not self.runtime.queue.find(key):
                self._check_room()
                task = task or sessions.open(PREFIX + id, _profile(ctx, agent))
                self.runtime.session_store.set_title(task.id, _title(ctx, prompt))
                for skill in agent.skills:
                    self.skills.use_skill(task, skill)
                await task.submit(self.message_from(chat, task, prompt), key=key)
                chat.record(e.Notice(f"Task {id} runs in the background. /tasks shows it."))
        return ToolResult(
            f"Started task {id}. Its result goes to the owner, and into this conversation: do not "
            "wait or poll. If they ask for progress, a change or a stop, use CallTool with name "
            f'Tasks and input {{"action": "show" | "send" | "stop", "id": "{id}", "text": "..."}}.',
            details={"task": id},
        )

    def _obstacle(self, chat: Session, agent: Subagent, subagent: str) -> str | None:
        """Why the caller has to wait for this work after all."""
        profile = chat.profile
        if not self.runtime.is_daemon or self.runtime.sessions.find(subagent):
            return NO_DAEMON
        if profile.kind != "chat" or chat.parent:
            return "only a conversation with the owner can start a task"
        # Only a parent can hold a second set of such rules, or a limit that the two share.
        has_rules = any("(" in rule for rule in agent.tools or ())
        if profile.max_cost is not None or (profile.only and has_rules):
            return "this conversation has limits that a task could not keep"
        return None

    def _check_room(self) -> None:
        busy = [one["id"] for one in self.progress.listing() if one["status"] in UNFINISHED]
        if len(busy) >= MAX_UNFINISHED:
            raise UsageError(
                f"{len(busy)} tasks are unfinished, which is the limit: {', '.join(busy)}. "
                "Let one end, or stop it."
            )

    def message_from(self, chat: Session, task: Session, text: str) -> e.MessageReceived:
        """A model's words for a task. Its taint and its skills' limits go with them."""
        for skill in self.skills.skills_in_use(chat):
            self.skills.use_skill(task, skill)
        return e.MessageReceived(
            text, source="agent", author="agent", outside=chat.conversation.outside
        )

    async def send(self, task: Session, message: e.MessageReceived) -> str:
        """It joins the work before the next step. A task that has ended goes on."""
        if not self.runtime.is_daemon:
            raise UsageError(f"The message was not sent: {NO_DAEMON}.")
        async with self._admitting:
            has_ended = self.progress.status(task) not in UNFINISHED
            if has_ended:
                self._check_room()
            await task.submit(message)
        self.runtime.changed("tasks")
        id = task_id(task.name)
        return f"Task {id} goes on." if has_ended else f"Task {id} gets that before its next step."

    async def stop(self, task: Session) -> str:
        id = task_id(task.name)
        if self.progress.status(task) not in UNFINISHED:
            return f"Task {id} has already ended."
        await task.stop()
        self.runtime.changed("tasks")
        ended = self.runtime.events.latest(task.id, e.TurnEnded)
        changes = list_changes(ended.event.changes) if ended else ""
        return f"Stopped task {id}. {changes}".rstrip()


def limits_of(profile: Profile) -> str:
    """A digest of what a session may do."""
    rules = profile.tools, profile.without, profile.grants, profile.deny, profile.only
    return sha256(encode([profile.mode, profile.audience, *rules])).hexdigest()[:16]


def _title(ctx: Context, prompt: str) -> str:
    """The model's own short title, or else the owner's request, or else how the brief begins."""
    given = ctx.call.input.get("description")  # models that know Claude Code's tool send one
    first, *rest = prompt.strip().splitlines()
    is_heading = not rest or not first.rstrip("* ").endswith((".", ":"))
    for text in (given, first.strip("#* ") if is_heading else ""):
        if isinstance(text, str) and text.strip() and title_for(text) == text.strip():
            return text.strip()
    return title_for(_owners_request(ctx) or prompt)


def _owners_request(ctx: Context) -> str:
    """Empty if it is too short to name the work, or if the reply did more than start this task."""
    turn = ctx.session.conversation.turn
    replied = ctx.runtime.events.latest(ctx.session.id, e.ModelReplied)
    if not (turn and turn.messages and replied) or len(replied.event.reply.calls) > 1:
        return ""
    asked = turn.messages[-1]
    return asked.text if asked.author == "owner" and len(asked.text.split()) >= MIN_REQUEST else ""


def _prompt_files(profile: Profile) -> list[str]:
    """A session's own. The prompt still leaves out those that its audience may not see."""
    if profile.bare:
        return []
    return list(PROMPT_FILES) if profile.files is None else profile.files


def _profile(ctx: Context, agent: Subagent) -> Profile:
    """The conversation's own, with its persona and this turn's options, narrowed by the agent."""
    chat = ctx.session
    own = chat.profile
    asked = chat.conversation.turn.messages if chat.conversation.turn else []
    if asked:
        address = asked[-1].reply_to or ("inbox" if asked[-1].source == "app" else None)
    else:  # the call was allowed after the talk had moved on
        address = ctx.runtime.events.reply_address_before(chat.id, ctx.call.id)
    in_chat = IN_A_CHAT if address not in (None, "inbox") else ""
    # The owner may never go back to the session of one `yabby run`.
    is_passing = own.auto_named and not address
    task = {
        "limits": limits_of(own),
        "also_joins": ctx.runtime.sessions.open("main").id if is_passing else None,
    }
    data = {key: value for key, value in own.data.items() if key not in ("handoff", "persona")}
    base = replace(
        own,
        kind="task",
        label="a background task",
        started_by=chat.id,
        asked_in=address,
        files=_prompt_files(own),
        instructions="\n\n".join(filter(None, [own.instructions, BRIEFING, in_chat])),
        output_schema=None,
        data=data | {"depth": 1, "task": task},
    )
    return profile_for(ctx.runtime, agent, base)
